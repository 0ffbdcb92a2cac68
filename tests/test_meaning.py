"""The default signs what was typed: nothing false, and nothing lost in silence.

The sentences here and in meaning.tsv are model-written. A row gives runs of the notation that must occur in this order, and
glosses that must not occur.
"""

import csv
import json
import random
import re
from dataclasses import replace
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signing_at_scale import Pipeline, read_pose, write_pose
from signing_at_scale.base.spelling import NUMBERS
from signing_at_scale.gloss.analysis import analyse
from signing_at_scale.gloss.check import Check
from signing_at_scale.gloss.german import read_sentences
from signing_at_scale.gloss.units import KnownSigns
from signing_at_scale.motion.nonmanuals import brow_height
from signing_at_scale.motion.numbers import signs_of_number
from signing_at_scale.motion.producer import HOLD_FRAMES, METHODS
from signing_at_scale.pose.skeleton import FACE, MANUAL, WRISTS

with Path(__file__).with_name("meaning.tsv").open(encoding="utf-8") as file:
    CASES = list(csv.DictReader(file, delimiter="\t"))


EXAMPLES = 40  # of each kind of generated sentence


def translate_all(pipeline, texts):
    """One translation for each text, which must be one sentence. A batch is several times as fast as single calls."""
    return [translation for (translation,) in pipeline.translate(texts)]


def translated(pipeline, text):
    return translate_all(pipeline, [text])[0]


@pytest.fixture(scope="module")
def notations(pipeline):
    texts = [case["text"] for case in CASES]
    return {text: translation.notation for text, translation in zip(texts, translate_all(pipeline, texts))}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["text"])
def test_a_sentence_keeps_its_meaning(notations, case):
    notation = notations[case["text"]]
    runs = (rf"(?<!\S){re.escape(run)}(?![\w-])" for run in case["holds"].split(" … "))
    assert re.search(".*".join(runs), notation), notation
    assert not set(case["lacks"].split()) & set(re.split("[ ,?]", notation)), notation


DAYS = {"Morgen": "MORGEN", "Heute": "HEUTE", "Am Montag": "MONTAG", "Am Freitagabend": "FREITAG ABEND"}
PLACES = {
    "im Norden": "NORD",
    "im Südwesten": "SUEDWEST",
    "an der Küste": "KUESTE",
    "in den Alpen": "ALPEN",
    "in Hamburg": "HAMBURG",
    "im Schwarzwald": "SCHWARZWALD",
}
WEATHER = {"Regen": "REGEN", "Schnee": "SCHNEE", "Hagel": "HAGEL", "Nebel": "NEBEL", "Frost": "FROST", "Sturm": "STURM"}
COMPARISONS = {
    "über": "UEBER",
    "unter": "UNTER",
    "mehr als": "MEHR ALS",
    "weniger als": "WENIGER ALS",
    "etwa": "UNGEFAEHR",
}
UNITS = {"Grad": "GRAD", "cm": "ZENTIMETER", "km/h": "KILOMETER PRO STUNDE", "Liter": "LITER", "%": "PROZENT"}
FRAMES = [
    "{day} {place} {no}{weather}, {comparison} {number} {unit}.",
    "{day} gibt es {place} {no}{weather} bei {comparison} {number} {unit}.",
    "{day} ist {place} {no}{weather} zu erwarten, es werden {comparison} {number} {unit}.",
]
NO_FACTS = {"IX", "REGION", "BEI", "ERWARTEN", "UND"}
FACTS = {
    "day": list(DAYS),
    "place": list(PLACES),
    "no": ["", "kein "],
    "weather": list(WEATHER),
    "comparison": list(COMPARISONS),
    "unit": list(UNITS),
}


def draw_facts(rng):
    facts = {name: rng.choice(values) for name, values in FACTS.items()}
    minus = rng.choice(["", "-"])
    whole = rng.randint(1, rng.choice([9, 99, 999]))
    fraction = rng.choice(["", ",5", ",25"])
    return facts | {"number": f"{minus}{whole}{fraction}"}


def number_glosses(number):
    whole, _, fraction = number.lstrip("-").partition(",")
    minus = ["MINUS"] if number.startswith("-") else []
    decimals = ["KOMMA", *(NUMBERS[int(digit)] for digit in fraction)] if fraction else []
    return " ".join(minus + signs_of_number(int(whole)) + decimals)


def assert_same_facts(translation, facts):
    line = " ".join(gloss for gloss in translation.glosses if gloss not in NO_FACTS)
    weather = f"KEIN {WEATHER[facts['weather']]}" if facts["no"] else WEATHER[facts["weather"]]
    quantity = f"{COMPARISONS[facts['comparison']]} {number_glosses(facts['number'])} {UNITS[facts['unit']]}"
    day = DAYS[facts["day"]]
    place = PLACES[facts["place"]]
    orders = (f"{place} {weather} {quantity}", f"{weather} {place} {quantity}", f"{weather} {quantity} {place}")
    assert line in [f"{day} {order}" for order in orders], translation.text
    negated = [gloss.name for gloss in translation.marked if gloss.negated]
    assert negated == (weather.split() if facts["no"] else []), translation.text


def test_no_fact_is_changed_lost_or_added(pipeline):
    rng = random.Random(0)
    drawn = [draw_facts(rng) for _ in range(EXAMPLES)]
    texts = [rng.choice(FRAMES).format(**facts) for facts in drawn]
    texts[::2] = [text.lower().replace(", ", " ").removesuffix(".") for text in texts[::2]]  # typed carelessly
    for translation, facts in zip(translate_all(pipeline, texts), drawn):
        assert_same_facts(translation, facts)


def test_weather_stays_with_its_place(pipeline):
    rng = random.Random(0)
    drawn = [list(zip(rng.sample(list(PLACES), 2), rng.sample(list(WEATHER), 2))) for _ in range(EXAMPLES)]
    texts = ["morgen " + rng.choice([", ", " und ", " "]).join(map(" ".join, pairs)) for pairs in drawn]
    for text, translation, pairs in zip(texts, translate_all(pipeline, texts), drawn):
        clauses = translation.notation.replace("fs-", "").split(",")
        facts = [set(clause.split()) - NO_FACTS - {"MORGEN"} for clause in clauses]
        assert facts == [{PLACES[place], WEATHER[kind]} for place, kind in pairs], text


def same_pose(first, second):
    return first.pose.points.shape == second.pose.points.shape and np.allclose(first.pose.points, second.pose.points)


def test_one_other_fact_gives_another_pose(pipeline):
    rng = random.Random(0)
    texts = []
    for name in islice(cycle([*FACTS, "number"]), EXAMPLES):
        facts = draw_facts(rng)
        other = dict(facts)
        while other == facts:
            other[name] = draw_facts(rng)[name]
        frame = rng.choice(FRAMES)
        texts += [frame.format(**facts), frame.format(**other)]
    translations = translate_all(pipeline, texts)
    for first, second in zip(translations[::2], translations[1::2]):
        assert not same_pose(pipeline.sign_glosses(first.notation), pipeline.sign_glosses(second.notation)), first.text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Am Morgen Nebel.", "Morgen Nebel."),
        ("Sie haben Fieber?", "Sie haben Fieber."),
        ("Wind aus Westen.", "Wind im Westen."),
        ("Es wird um 5 Grad kälter.", "Es wird um 5 Grad kalt."),
        ("5\n20", "25"),
        ("Die dritte Stunde fällt aus.", "Drei Stunden fallen aus."),
        ("Morgen Schauer.", "Morgen Regen."),
    ],
)
def test_near_sentences_give_other_poses(pipeline, first, second):
    assert not same_pose(pipeline.sign(first), pipeline.sign(second))


def test_the_check_rejects_what_the_model_alone_gets_wrong(pipeline):
    """With the search unconstrained, the same model fails the sentences that the default passes."""
    texts = [case["text"] for case in CASES[:20]]
    unchecked = replace(pipeline.translator, decoding=replace(pipeline.translator.decoding, guards=False))
    checks = [Check(analyse(read_sentences(text)[0], KnownSigns())) for text in texts]
    alone = Pipeline.load(translator=unchecked).gloss_lines(texts)
    assert sum(bool(check.read(line.split())) for check, line in zip(checks, alone)) <= 4
    assert all(check.read(line.split()) for check, line in zip(checks, pipeline.gloss_lines(texts)))


def test_less_than_stays_before_its_number(pipeline):
    assert translated(pipeline, "Frost, weniger als -9 Liter.").notation == "FROST, WENIGER ALS MINUS NEUN LITER"
    check = Check(analyse(read_sentences("Morgen weniger als -9 Grad.")[0], KnownSigns()))
    assert check.read("MORGEN WENIGER ALS MINUS NEUN GRAD".split())
    assert not check.read("MORGEN ALS MINUS NEUN GRAD WENIGER".split())


def test_the_model_signs_a_forecast_clause_of_a_sentence_that_it_cannot_take_whole(pipeline):
    translation = translated(pipeline, "Tante Gudrun flickt hektisch Zeltplanen, morgen regnet es im Süden.")
    assert translation.notation.endswith(", MORGEN SUED REGEN") and translation.repairs == ["clause by clause"]


@pytest.mark.parametrize(("text", "name"), [("Ich fahre nach Essen.", "ESSEN"), ("Der Weg ist lang.", "WEG")])
def test_a_namesake_of_a_sign_is_spelled(pipeline, text, name):
    sources = {line["gloss"]: line["source"] for line in pipeline.sign(text).report["signs"]}
    assert sources[name] == "fingerspelled" and pipeline.dictionary.takes(name)


def test_line_breaks_neither_cut_words_nor_join_numbers(pipeline):
    assert translated(pipeline, "Kein Nieder-\nschlag").notation == "!KEIN !NIEDERSCHLAG"
    assert translated(pipeline, "100\n200").notation == "HUNDERT, ZWEIHUNDERT"


def test_what_is_left_out_is_reported(run, tmp_path):
    result = run("sign", "Morgen regnet es im Süden ☂.", "-o", tmp_path / "out.pose", "--json")
    (sentence,) = json.loads(result.out)["sentences"]
    assert (sentence["method"], sentence["unsigned"], sentence["lost"]) == ("model", ["es", "im", "☂"], ["☂"])
    assert "NOT SIGNED: ☂" in result.err
    result = run("translate", stdin="Morgen regnet es im Süden ☂".encode())
    assert "line 1: by the model, without es, im, ☂, NOT SIGNED: ☂" in result.err


@given(st.lists(st.sampled_from(" ".join(case["text"] for case in CASES).split()) | st.text(max_size=4), max_size=12))
def test_any_text_translates(pipeline, words):
    for translation in pipeline.translate([" ".join(words)])[0]:
        assert all(translation.glosses) and (translation.glosses or translation.unsigned)


def test_the_notation_signs_as_its_text_does(pipeline):
    signed = pipeline.sign("Es regnet nicht, aber es schneit. Fährst du nach Essen? Wann kommst du?")
    notation = " . ".join(translation.notation for translation in signed.translations)
    assert same_pose(signed, pipeline.sign_glosses(notation))
    assert not any(re.search("[!,?]|fs-", gloss) for gloss in signed.glosses)


def test_a_users_gloss_may_look_like_notation(sign, tmp_path):
    write_pose(sign, tmp_path / "a.pose")
    (tmp_path / "index.csv").write_text("path,glosses\na.pose,WAS?\n")
    (line,) = Pipeline.load(tmp_path).sign_glosses("WAS?").report["signs"]
    assert (line["gloss"], line["lexicon"]) == ("WAS?", tmp_path.name)


@pytest.mark.parametrize(("method", "first"), list(product(METHODS, ["REGEN", "ULM"])))
def test_a_clause_ends_in_a_hold(pipeline, method, first):
    held = pipeline.sign_glosses(f"{first}, SONNE", method)
    plain = pipeline.sign_glosses(f"{first} SONNE", method)
    end = held.report["signs"][0]["end"]
    assert end == plain.report["signs"][0]["end"] + HOLD_FRAMES and len(held.pose) == len(plain.pose) + HOLD_FRAMES
    wrist = held.production.pose.points[end - 2 * HOLD_FRAMES : end, WRISTS[1]]
    speeds = np.linalg.norm(np.diff(wrist, axis=0), axis=-1)
    assert (speeds < 0.005).sum() >= 4


def test_the_head_shakes_over_what_is_negated_and_nowhere_else(pipeline):
    negated = pipeline.sign_glosses("MORGEN !REGEN !SCHNEE SONNE")
    plain = pipeline.sign_glosses("MORGEN REGEN SCHNEE SONNE")
    difference = negated.production.pose.points - plain.production.pose.points
    start = negated.report["signs"][1]["start"]
    stop = negated.report["signs"][2]["end"]
    assert not difference[:start].any() and not difference[stop:].any() and not difference[:, MANUAL].any()
    sideways = negated.production.pose.points[start:stop, FACE, 0].mean(axis=1)
    assert sideways.min() < -0.03 and sideways.max() > 0.03


def test_the_brows_of_a_question_survive_a_file_and_retargeting(pipeline, tmp_path):
    def height(text):
        pipeline.sign(text).save(tmp_path / "out.pose")
        shown = pipeline.frames(read_pose(tmp_path / "out.pose"), skeleton=True)[1]
        return np.median(brow_height(shown.normalised().points))

    statement = height("Du kommst morgen.")
    assert height("Kommst du morgen?") > statement + 0.01 and height("Wann kommst du morgen?") < statement - 0.01
