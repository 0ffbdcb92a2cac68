"""German as people type it, and what must survive translation."""

import runpy
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signing_at_scale import Pipeline, Translator, bleu, rouge_l, train_translator
from signing_at_scale.base.errors import InputError
from signing_at_scale.base.spelling import NUMBER_VALUES, fold, is_negation
from signing_at_scale.data.corpus import Sentence
from signing_at_scale.gloss import translator as translator_module
from signing_at_scale.gloss.german import MONTHS, WEEKDAYS, split_into_words
from signing_at_scale.gloss.recipe import PRESETS
from signing_at_scale.motion.numbers import signs_of_number


def said(text):
    return " | ".join(" ".join(words).lower() for words in split_into_words(text))


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("-3 °C", "minus drei grad"),
        ("−3℃", "minus drei grad"),
        ("18–24 Grad", "achtzehn bis vierundzwanzig grad"),
        ("-5 bis -1°", "minus fünf bis minus eins grad"),
        ("-5–-1 Grad", "minus fünf bis minus eins grad"),
        ("Tiefstwerte um 3 Grad Celsius", "tiefstwerte um drei grad"),
        ("um 6 -3 Grad", "um sechs minus drei grad"),
        ("3 - 5 Grad", "drei bis fünf grad"),
        ("12. August", "zwölfte august"),
        ("am 3. Tag", "am dritte tag"),
        ("3.–5. Mai", "dritte bis fünfte mai"),
        ("2027-01-02", "zweite januar zweitausendsiebenundzwanzig"),
        ("2,05 m", "zwei komma null fünf meter"),
        ("80 km/h", "achtzig kilometer pro stunde"),
        ("9.30 Uhr", "neun uhr dreißig"),
        ("20 %", "zwanzig prozent"),
        ("Es sind 3. Wer kommt?", "es sind drei | wer kommt"),
        ("Dr. Roth, d. h. sie", "doktor roth das heißt sie"),
        ("Wie geht’s?", "wie geht es"),
    ],
)
def test_written_forms(typed, words):
    assert said(typed) == words


@given(st.text(max_size=80))
def test_any_text_becomes_words_without_digits(text):
    assert not any(
        character in "0123456789 " for words in split_into_words(text) for word in words for character in word
    )


@pytest.mark.parametrize("text", ["Morgen 25 Grad.", "Im Süden weht mäßiger Wind.", "Ich möchte fünf Äpfel."])
def test_spelling_does_not_change_the_glosses(pipeline, text):
    variants = [
        text,
        text.lower(),
        text.upper(),
        unicodedata.normalize("NFD", text),
        " ".join(map(fold, text.split())).lower(),
        text.replace("25", "fünfundzwanzig"),
    ]
    assert len(set(pipeline.gloss_lines(variants))) == 1


@given(st.integers(-30, 999), st.sampled_from(WEEKDAYS), st.sampled_from(MONTHS), st.integers(1, 31), st.booleans())
def test_numbers_days_months_and_negation_survive(pipeline, degrees, weekday, month, day, negated):
    weather = "kein Regen" if negated else "Regen"
    text = f"Am {weekday.title()}, den {day}. {month.title()}, im Norden {weather} bei {degrees} Grad."
    glosses = pipeline.gloss_lines([text])[0].split()
    numbers = signs_of_number(day) + signs_of_number(abs(degrees))
    assert [NUMBER_VALUES[gloss] for gloss in glosses if gloss in NUMBER_VALUES] == [
        NUMBER_VALUES[sign] for sign in numbers
    ]
    assert [gloss for gloss in glosses if gloss in WEEKDAYS + MONTHS] in ([weekday, month], [month, weekday])
    assert ("MINUS" in glosses) == (degrees < 0)
    assert any(map(is_negation, glosses)) == negated


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("In Osnabrück regnet es morgen.", "OSNABRUECK"),
        ("Andreas kommt.", "ANDREAS"),
        ("Ich heiße Sommer.", "SOMMER"),
        ("Die Hochzeit ist am 21. Juni.", "HOCHZEIT"),
        ("Herr Nowak kommt.", "HERR"),
    ],
)
def test_names_survive(pipeline, text, name):
    assert name in pipeline.gloss_lines([text])[0].split()


def test_every_negation_survives(pipeline):
    (line,) = pipeline.gloss_lines(["Morgen regnet es nicht, aber es ist nicht warm."])
    assert sum(map(is_negation, line.split())) == 2


def test_a_sentence_translates_alike_alone_and_in_a_batch(pipeline):
    texts = [
        "Morgen regnet es im Süden.",
        "Der Wind weht schwach bis mäßig aus West, an der Küste auch frisch.",
        "Heute Nacht Nebel.",
    ]
    assert pipeline.gloss_lines(texts) == [pipeline.gloss_lines([text])[0] for text in texts]


def test_a_translator_is_called_on_a_text(pipeline):
    assert pipeline.translator("Morgen regnet es im Süden. Kommst du?") == ["MORGEN", "SUED", "REGEN", "DU", "KOMMEN"]
    assert pipeline.translator("") == []
    with pytest.raises(InputError, match="one text"):
        pipeline.translator(["Morgen regnet es."])


def test_a_saved_translator_translates_alike(pipeline, tmp_path):
    text = "Am Sonntag regnet es im Norden, im Süden scheint die Sonne."
    pipeline.translator.save(tmp_path / "copy.safetensors")
    assert Translator.load(tmp_path / "copy.safetensors")(text) == pipeline.translator(text)


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("is_redefined", [False, True])
def test_the_pipeline_takes_a_translator_as_a_model_and_not_as_a_function(pipeline, is_redefined):
    translator = pipeline.translator
    if is_redefined:  # as running its notebook does
        translator = runpy.run_module(translator_module.__name__)["Translator"].load()
        assert not isinstance(translator, Translator)
    plugged = Pipeline.load(translator=translator)
    ((translation,),) = plugged.translate(["Morgen kein Regen."])
    assert (translation.method, translation.notation) == ("model", "MORGEN !KEIN !REGEN")
    assert plugged.translator is translator


@pytest.mark.parametrize(
    ("corpus", "members", "cause"),
    [([], 1, "no sentences"), ([Sentence("", "Es regnet.", ("REGEN",))], 0, "at least one member")],
)
def test_training_on_nothing_is_refused(tmp_path, corpus, members, cause):
    with pytest.raises(InputError, match=cause):
        train_translator(corpus, tmp_path, replace(PRESETS["paper"], members=members))


def test_metrics_at_their_limits():
    assert bleu(["A B C D"], ["A B C D"]) == pytest.approx(100) and rouge_l(["A B"], ["A B"]) == pytest.approx(100)
    assert bleu(["A B C"], ["A B C"]) == 0  # no 4-gram, and no smoothing
    assert rouge_l(["", "a"], ["A", "A"]) == 0
