"""A word gets the sign of its meaning, or is spelled. The sentences are model-written."""

import csv
from itertools import combinations

import numpy as np
import pytest

from signing_at_scale import Pipeline
from signing_at_scale.base.notation import Gloss
from signing_at_scale.base.spelling import NUMBER_VALUES, NUMBERS, fold
from signing_at_scale.base.storage import restore, store
from signing_at_scale.base.words import word_table
from signing_at_scale.motion.dictionary import Dictionary
from signing_at_scale.motion.lexicon import DGS, Entry, Lexicon, bundled_lexicon, bundled_lexicons
from signing_at_scale.motion.meanings import compound_parts
from signing_at_scale.motion.numbers import held_frame, number_parts
from signing_at_scale.motion.pointing import rule_lexicon
from signing_at_scale.pose.body import reference_body
from signing_at_scale.pose.sequence import Pose
from signing_at_scale.pose.skeleton import HANDS, WRISTS

INDEX_TIP = 8


def take(gloss, words=(), quality=1.0, language=DGS):
    points = reference_body().points[None].repeat(8, axis=0)
    return Entry(gloss, words, language, "toy", lambda: Pose.certain(points), quality=quality)


def signdict(*words, quality=1.0):
    return Lexicon("signdict", [take(fold(word), (word,), quality) for word in words], bundled=True)


def shown(dictionary, gloss):
    return " ".join(sign.gloss.lower() if sign.spelled else sign.gloss for sign in dictionary.resolve(gloss))


def notation(pipeline, text):
    return pipeline.translate([text])[0][0].notation


def notation_with_signs(pipeline, text, words):
    """As if each of the words had a sign, whichever are bundled."""
    return pipeline.translator.translate([text], {fold(word): fold(word) for word in words.split()})[0][0].notation


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("Ich mähe den Rasen.", "rasen", "ICH MAEHEN fs-RASEN"),
        ("Wir rasen.", "rasen", "WIR RASEN"),
        ("Wir laden den Akku.", "Laden", "WIR fs-LADEN AKKU"),
        ("Der Laden ist klein.", "Laden", "LADEN KLEIN"),
        ("Das Paket wurde geschickt.", "geschickt", "PAKET fs-GESCHICKT"),
        ("Anna Holland wohnt in Holland.", "Holland", "fs-ANNA fs-HOLLAND WOHNEN HOLLAND"),
        ("Herr Koch ruft den Koch.", "Koch", "HERR fs-KOCH RUFEN KOCH"),
        ("Der Film ist unheimlich.", "heimlich", "FILM UNHEIMLICH"),
        ("Der Film ist unwichtig.", "wichtig", "FILM !NICHT !WICHTIG"),
        ("Der Film ist unbekannt.", "bekannt unbekannt", "FILM UNBEKANNT"),
        ("Ich trinke weder Kaffee noch Tee.", "noch", "ICH TRINKEN !WEDER !KAFFEE !fs-NOCH !TEE"),
        ("Das Brot ist frisch.", "frisch", "BROT fs-FRISCH"),
        ("Ich wohne in Baden-Württemberg.", "Baden-Württemberg", "ICH WOHNEN BADEN-WUERTTEMBERG"),
        ("Ich wohne in Baden-Württemberg.", "baden", "ICH WOHNEN fs-BADEN-WUERTTEMBERG"),
    ],
)
def test_a_namesake_does_not_get_the_sign(pipeline, text, words, expected):
    assert notation_with_signs(pipeline, text, words) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ich sehe sie.", "ICH SEHEN SIE"),
        ("Ich sehe Sie.", "ICH SEHEN DU"),
        ("ich sehe sie", "ICH SEHEN fs-SIE"),
        ("Sie schläft.", "SIE SCHLAFEN"),
        ("Sie schlafen.", "fs-SIE SCHLAFEN"),
        ("Ich sehe ihren Hund.", "ICH SEHEN IHRE HUND"),
        ("Ich sehe Ihren Hund.", "ICH SEHEN DEIN HUND"),
        ("Ich tanze mit ihr.", "ICH TANZEN MIT SIE"),
    ],
)
def test_a_pronoun_points_only_if_its_person_is_clear(pipeline, text, expected):
    assert notation(pipeline, text) == expected


def test_a_word_of_unknown_sense_is_spelled_and_its_take_can_still_be_seen(pipeline):
    starred = [gloss for gloss in bundled_lexicon("signdict").takes if gloss.endswith("*")]
    assert len(starred) > 50
    for gloss in starred:
        assert "signdict" not in {sign.lexicon for sign in pipeline.dictionary.resolve(gloss.rstrip("*"))}
    assert pipeline.sign_glosses(starred[0]).report["signs"][0]["lexicon"] == "signdict"
    assert pipeline.sign("Die Bank ist alt.").report["signs"][0]["source"] == "fingerspelled"


def test_a_users_sign_wins_over_the_table_and_every_bundled_sign():
    mine = Lexicon(
        "mine", [take(gloss, quality=0.1, language="ase") for gloss in ("BANK", "ICH", "RASEN", "10", "ELF", "FRISCH")]
    )
    pipeline = Pipeline.load(mine)
    for signed in (pipeline.sign("Ich: Bank, der Rasen, zehn, frisch."), pipeline.sign_glosses("11 ZEHN")):
        assert {line["lexicon"] for line in signed.report["signs"]} == {"mine"}


def test_a_stand_in_is_marked_and_used_only_where_it_is_better():
    (sign,) = Dictionary([signdict("Schnee")]).resolve("SCHNEIEN")
    assert (sign.gloss, sign.stands_in_for, sign.made_by_rule) == ("SCHNEE", "SCHNEIEN", False)
    assert Dictionary([signdict("Schnee", "schneien")]).resolve("SCHNEIEN")[0].stands_in_for == ""
    assert shown(Dictionary([signdict("schneien", quality=0.6), signdict("Schnee")]), "SCHNEIEN") == "SCHNEE"
    assert Dictionary([signdict("Schnee")]).signs(Gloss("SCHNEIEN", spelled=True))[0].spelled


def test_without_bundled_signs_nothing_stands_in_or_is_made():
    dictionary = Dictionary([Lexicon("mine", [take("SCHNEE"), take("APFEL", ("Apfel",)), take("KUCHEN")])])
    assert [shown(dictionary, gloss) for gloss in ("SCHNEIEN", "ICH", "APFELKUCHEN")] == [
        "schneien",
        "ich",
        "apfelkuchen",
    ]


@pytest.mark.parametrize(
    ("gloss", "expected"),
    [
        ("APFELKUCHEN", "APFEL KUCHEN"),
        ("ARBEITSZIMMER", "ARBEIT ZIMMER"),
        ("BIRNENKUCHEN", "birnenkuchen"),
        ("HOCHZEIT", "hochzeit"),
        ("BAUMSCHULE", "baumschule"),
        ("FRAUENZIMMER", "frauenzimmer"),
        ("EISKUCHEN", "eiskuchen"),
    ],
)
def test_a_compound_is_split_only_where_its_parts_give_its_meaning(gloss, expected):
    words = ("Apfel", "Kuchen", "Arbeit", "Zimmer", "hoch", "Zeit", "Baum", "Schule", "Frau", "Ei")
    assert shown(Dictionary([signdict(*words)]), gloss) == expected


def test_a_long_compound_asks_few_questions():
    asked = []
    assert compound_parts("X" + "BUS" * 19, lambda word: bool(asked.append(word))) == []
    assert len(asked) < 100


def test_every_number_to_9999_is_signed_in_dgs(pipeline):
    glosses = {gloss for value in range(10_000) for gloss in number_parts(str(value))}
    assert glosses == set(NUMBERS.values())
    for gloss in glosses:
        (sign,) = pipeline.dictionary.resolve(gloss)
        assert (NUMBER_VALUES[sign.gloss], sign.spelled, sign.language) == (NUMBER_VALUES[gloss], False, DGS)
    assert [sign.made_by_rule for sign in pipeline.dictionary.resolve("394")] == [True, False, True]


def test_no_two_numbers_share_a_take(pipeline):
    hands = {gloss: pipeline.dictionary.resolve(gloss)[0].points[:, 8:50] for gloss in NUMBERS.values()}
    assert not [pair for pair in combinations(hands, 2) if np.array_equal(hands[pair[0]], hands[pair[1]])]


@pytest.mark.parametrize("digit", [3, 4, 6, 7, 8, 9])
def test_a_hundred_has_the_handshapes_of_its_digit_and_moves_down(digit):
    points = rule_lexicon().find(NUMBERS[100 * digit])[0].points
    real = {
        value: held_frame(bundled_lexicon("gebaerdenlernen").find(str(value))[0].points)
        for value in (1, 2, 3, 4, 6, 7, 8, 9, 10)
    }

    def shapes(frame):
        return np.stack([frame[hand, :2] - frame[hand.start, :2] for hand in HANDS])

    assert min(real, key=lambda value: np.abs(shapes(real[value]) - shapes(points[-1])).mean()) == digit
    assert points[-1, WRISTS[1], 1] - points[0, WRISTS[1], 1] > 0.2


def test_pronouns_point_at_their_person(pipeline):
    def end(gloss):
        (sign,) = pipeline.dictionary.resolve(gloss)
        assert sign.made_by_rule and sign.language == DGS
        hand = sign.points[-1, HANDS[1]]
        direction = hand[INDEX_TIP] - hand[0]
        return direction / np.linalg.norm(direction)

    assert end("ICH")[2] > 0.3 and end("DU")[2] < -0.8 and end("ER")[0] < -0.6 and end("SIE")[0] < -0.6


def test_qualities_are_stored_and_a_file_without_them_opens(tmp_path):
    path = tmp_path / "mine.safetensors"
    Lexicon("mine", [take("HAUS", quality=0.5)]).save(path)
    assert Lexicon.load(path).entries[0].quality == 0.5
    info, arrays = restore(path, "lexicon")
    store(path, "lexicon", {"name": info["name"], "entries": info["entries"]}, arrays)
    assert Lexicon.load(path).entries[0].quality == 1


def test_loading_and_signing_unpack_only_the_signs_that_are_used():
    bundled_lexicons.cache_clear()
    Pipeline.load().sign("Das Krankenhaus ist alt.")
    assert sum("pose" in vars(entry) for lexicon in bundled_lexicons() for entry in lexicon.entries) < 10


def test_the_table_speaks_of_real_recordings(data):
    with (data / "signdict" / "words.csv").open(encoding="utf-8") as file:
        labels = {fold(row["word"]) for row in csv.DictReader(file)}
    table = word_table()
    assert table.set_aside <= labels
    assert set(table.lemmas) <= labels | set(bundled_lexicon("muensterland").takes)


@pytest.mark.parametrize("digit", range(3, 10))
def test_only_the_hundred_sinks(pipeline, digit):
    plain, hundred = (
        pipeline.dictionary.resolve(str(value))[0].points[:, WRISTS[1], 1] for value in (digit, 100 * digit)
    )
    assert len(plain) >= 8 and np.ptp(plain) < 0.16 and np.ptp(hundred) > 0.3


def test_listing_and_searching_unpack_no_sign(run):
    bundled_lexicons.cache_clear()
    assert len(run("lexicon", "list").out.splitlines()) > 2_000
    found = [line.split("#")[0] for line in run("lexicon", "list", "--search", "Schlüssel").out.splitlines()]
    assert found[0] == "SCHLUESSEL" and all("SCHLUESSEL" in gloss for gloss in found)
    assert not any("pose" in vars(entry) for lexicon in bundled_lexicons() for entry in lexicon.entries)


def test_at_least_2000_dgs_signs_are_bundled_and_each_unpacks():
    entries = [entry for lexicon in bundled_lexicons() for entry in lexicon.entries if entry.language == DGS]
    assert len({entry.gloss for entry in entries if not entry.gloss.endswith("*")}) >= 2_000
    for entry in entries:
        points = entry.read().points
        assert len(points) and np.abs(points[..., :2]).max() < 3, entry
