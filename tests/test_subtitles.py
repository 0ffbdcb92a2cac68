"""Subtitle files as people save them, and the sentences that they hold."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signing_at_scale import InputError
from signing_at_scale.base.subtitles import Cue, is_subtitles, read_cues
from signing_at_scale.gloss.german import read_sentences
from signing_at_scale.gloss.transcript import transcript_of, typed_sentences

SRT = """1
00:00:01,000 --> 00:00:02,500
Morgen regnet es

2
00:00:02,500 --> 00:00:04,000
im Süden.

3
00:00:08,000 --> 00:00:10,000
Es werden
20
"""
VTT = """WEBVTT - Wetter
Kind: captions

STYLE
::cue { color: red }

NOTE nicht
vorlesen

erstens
00:01.000 --> 00:02.500 align:start line:90%
<v Anna>Morgen <00:01.500><c.yellow>regnet</c> es

00:02.500 --> 00:04.000
<v Anna>im&nbsp;S&#252;den.

NOTE auch nicht

drittens
00:00:08.000 --> 00:00:10.000
Es werden
20"""
BLOCKS = SRT.strip().split("\n\n")
FORMS = {
    "clean": SRT,
    "vtt": VTT,
    "vtt with commas": VTT.replace("02.500", "02,500"),
    "crlf": SRT.replace("\n", "\r\n"),
    "joined files": "\ufeff" + SRT.replace("\n3\n", "\n\ufeff1\n"),
    "blank lines": "\n\n" + SRT.replace("\n\n", "\n \n\n").replace("werden\n", "werden\n\n"),
    "no blank lines": SRT.replace("\n\n", "\n"),
    "no numbers": "\n\n".join(block.split("\n", 1)[1] for block in BLOCKS),
    "padded": SRT.replace("\n", " \n"),
    "unordered": "\n\n".join(reversed(BLOCKS)),
    "short times": SRT.replace("00:00:02,500", "0:0:2.5"),
    "positions": SRT.replace("04,000", "04,000  X1:40 X2:600 Y1:20 Y2:50"),
    "markup": SRT.replace("Morgen regnet", '{\\an8}<font color="#ff0">Morgen</font><br/><I>regnet</I>'),
    "decomposed": SRT.replace("ü", "u\u0308"),
    "empty cue": SRT + "\n4\n00:00:11,000 --> 00:00:12,000\n\n",
    "repeated cue": "\n\n".join([BLOCKS[0], *BLOCKS]),
    "dots": SRT.replace("regnet es", "regnet es …").replace("im S", "...im S"),
    "sounds": SRT.replace("Morgen", "(seufzt) Morgen").replace("Süden.", "Süden. [Donner]\n* Es klopft. *"),
}


def sentences_in(text):
    return transcript_of(read_cues(text)[0]).sentences


def srt(*texts, pause=0):
    starts = [number * (2 + pause) for number in range(len(texts))]
    return "".join(
        f"1\n0:00:{start:06.3f} --> 0:00:{start + 2:06.3f}\n{text}\n\n" for start, text in zip(starts, texts)
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_sentences(form):
    assert is_subtitles(FORMS[form])
    assert sentences_in(FORMS[form]) == [Cue(1, 4, "Morgen regnet es im Süden."), Cue(8, 10, "Es werden 20")]


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["- Kommst du\n- Nein."], ["Kommst du", "Nein."]),
        (["-Ja. -Nein.", ">> Gut."], ["Ja.", "Nein.", "Gut."]),
        (["Es wird kalt, bis", "-5 Grad."], ["Es wird kalt, bis -5 Grad."]),
        (["-5 Grad sind es."], ["-5 Grad sind es."]),
        (["- Wie warm?\n- 5 Grad."], ["Wie warm?", "5 Grad."]),
        (["Es regnet\n- vor allem nachts."], ["Es regnet vor allem nachts."]),
        (["Im Süden\n(Bayern) regnet es."], ["Im Süden (Bayern) regnet es."]),
        (["Es regnet", "(aber nicht im Süden) und stürmt."], ["Es regnet (aber nicht im Süden) und stürmt."]),
        (["Lehrer*innen und Schüler*innen."], ["Lehrer*innen und Schüler*innen."]),
        (["Es wird *nicht* warm."], ["Es wird *nicht* warm."]),
        (["♪ Musik ♪", "♪ Die Sonne scheint. ♪"], ["Die Sonne scheint."]),
        (["ACHTUNG: Sturm!"], ["ACHTUNG: Sturm!"]),
        (["Nachts < 5 und tags > 9 Grad &lt;b&gt;."], ["Nachts < 5 und tags > 9 Grad <b>."]),
        (["Ulm --> Bonn."], ["Ulm --> Bonn."]),
        (["Viel Nieder-", "schlag am 3.", "Mai."], ["Viel Niederschlag am 3. Mai."]),
        (["Nein!", "Nein!"], ["Nein!", "Nein!"]),
        (["Morgen", "Morgen regnet", "Morgen regnet es."], ["Morgen regnet es."]),
        (
            ["es regnet", "es regnet\nim süden", "im süden", "im süden\nund norden"],
            ["es regnet", "im süden", "und norden"],
        ),
    ],
)
def test_only_spoken_words_are_kept_and_all_of_them(cues, expected):
    assert [sentence.text for sentence in sentences_in(srt(*cues))] == expected


@pytest.mark.parametrize(
    ("second", "pause", "count"),
    [("Es regnet.", 1, 2), ("Regen.", 1, 1), ("Regen.", 3, 2), ("regnet es.", 3, 1), ("regnet es.", 9, 2)],
)
def test_a_pause_ends_a_sentence_without_a_full_stop(second, pause, count):
    assert len(sentences_in(srt("Im Süden", second, pause=pause))) == count


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SRT.replace("00:00:04,000", "00:00:0x,000"), "line 6"),
        (SRT.replace("02,500 -->", "02,500 ->"), "line 6"),
        (SRT.replace("02,500 -->", "02,500"), "line 6"),
        (SRT.replace("00:00:04,000", "00:00:94,000"), "line 6"),
        (SRT.replace("00:00:04,000", "00:00:02,000"), "line 6: the cue ends before"),
        (SRT[: SRT.index("00:00:10")], "line 10"),
        ("Wetter\n\n" + SRT, "line 1: 'Wetter' belongs to no cue"),
        (VTT.replace("werden\n", "werden\n\n"), "line 23: '20' belongs to no cue"),
    ],
)
def test_a_damaged_file_is_refused_and_no_cue_is_skipped(text, cause):
    with pytest.raises(InputError, match=cause):
        read_cues(text)


def test_a_timetable_is_text():
    assert not is_subtitles("Abfahrt\n08:00 --> 09:30\n10.15 -> 11.00")


PIECES = "Regen es Am 3. Mai z. B. -5 . ? ! ... … ( ) „ “ - – , Nieder- 😀 \u00ad \u200b ° [a] * <i> ♪ &amp;".split()


@given(st.lists(st.lists(st.sampled_from([*PIECES, " ", " ", " ", " ", "\n"]), max_size=12).map("".join), max_size=5))
def test_each_sentence_of_the_translator_has_a_text_and_a_time(texts):
    text = "\n\n".join([*texts, "Ende."])
    assert len(typed_sentences(text)) == len(read_sentences(text))
    transcript = transcript_of(read_cues(srt(*texts, "Ende."))[0])
    assert len(transcript.sentences) == len(read_sentences(transcript.text))
    assert all(0 <= cue.start <= cue.end <= 2 * len(texts) + 2 for cue in transcript.sentences)
