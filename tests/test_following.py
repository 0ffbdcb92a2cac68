"""Captions, speed, signing at the times of subtitles, and backgrounds."""

import io
import json
import tracemalloc

import av
import numpy as np
import pytest
from PIL import Image

from signing_at_scale import read_pose
from signing_at_scale.base.media import read_frames
from signing_at_scale.motion.producer import METHODS
from signing_at_scale.pose.body import reference_body
from signing_at_scale.pose.chunks import iterate_chunks
from signing_at_scale.pose.skeleton import WRISTS
from signing_at_scale.video import compositing
from signing_at_scale.video.captions import Band, CaptionedSign

FORECAST = "Morgen regnet es im Süden."
LONG = "Am Sonntag gibt es im Norden Regen und im Süden Schnee."
SKELETON = ("--skeleton", "--no-retarget", "--size", 256)


def srt(*cues):
    def time(seconds):
        return f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:06.3f}".replace(".", ",")

    return "".join(f"1\n{time(start)} --> {time(end)}\n{text}\n\n" for start, end, text in cues)


def track_of(path):
    with av.open(path) as video:
        samples = [packet for packet in video.demux(subtitles=0) if packet.size > 2]
        return [(float(sample.pts * sample.time_base), bytes(sample)[2:].decode()) for sample in samples]


@pytest.mark.parametrize("method", METHODS)
def test_sentences_start_at_their_cues_and_the_signer_rests_between(pipeline, method):
    signed = pipeline.sign(srt((2, 9, FORECAST), (12, 19, "Schnee.")), method)
    first, second = (sentence.signs for sentence in signed.sentences)
    points = signed.production.pose.points
    assert (first[0].frames.start, second[0].frames.start, len(points)) == (50, 300, 475)
    for rest in (points[:38], points[first[-1].frames.stop + 12 : 288], points[-1:]):
        assert np.allclose(rest, reference_body().points)
    alone = pipeline.sign(FORECAST, method)
    start = alone.report["signs"][0]["start"]
    end = alone.report["signs"][-1]["end"]
    assert np.array_equal(points[50 : first[-1].frames.stop], alone.production.pose.points[start:end])
    assert np.linalg.norm(np.diff(points[:51, WRISTS, :2], axis=0), axis=-1).max() < 0.3
    assert np.array_equal(signed.production[40:310:3].points, points[40:310:3])


def test_signing_that_does_not_fit_is_sped_up_and_then_runs_late(pipeline):
    plain = pipeline.sign(LONG)
    seconds = (plain.report["signs"][-1]["end"] - plain.report["signs"][0]["start"]) / 25
    (tight,) = pipeline.sign(srt((1, 1 + 0.93 * seconds, LONG))).report["sentences"]
    assert 1 < tight["speed"] < 1.3 and tight["late"] == 0

    signed = pipeline.sign(srt((1, 1.4, LONG), (1.4, 9, LONG), (20, 29, LONG)))
    hurried, pushed, relaxed = signed.report["sentences"]
    assert signed.glosses == plain.glosses * 3
    assert hurried["late"] == signed.report["late"] == (signed.sentences[0].signs[-1].frames.stop - 35) / 25 > 0
    assert pushed["delay"] == (signed.sentences[1].signs[0].frames.start - 35) / 25 > hurried["late"]
    assert (relaxed["speed"], relaxed["delay"], relaxed["late"]) == (1, 0, 0)


def test_overlapping_cues_and_cues_without_a_sign_lose_nothing(pipeline):
    signed = pipeline.sign(srt((0, 1, "😀."), (1, 5, FORECAST), (1, 3, "Schnee."), (2, 3, "Sonne."), (9, 10, "😀!")))
    assert signed.glosses == ["MORGEN", "SUED", "REGEN", "SCHNEE", "SONNE"]
    bounds = [line[edge] for line in signed.report["signs"] for edge in ("start", "end")]
    assert bounds == sorted(bounds) and bounds[0] == 25
    assert [fields["lost"] for fields in signed.report["sentences"]] == [["😀"], [], [], [], ["😀"]]


def test_a_long_rest_is_drawn_once(pipeline, monkeypatch):
    drawn = []
    draw = compositing.draw_skeleton
    monkeypatch.setattr(compositing, "draw_skeleton", lambda pose, side: drawn.append(len(pose)) or draw(pose, side))
    signed = pipeline.sign(srt((1, 3, "Es regnet."), (599, 602, "Schnee.")))
    frames = signed.frames(size=64, skeleton=True, retarget=False, label=False)
    kept = {number: frame for number, frame in enumerate(frames) if number in (5000, 14980, 15049, 15050)}
    assert sum(drawn) < 200 and list(kept) == [5000, 14980, 15049]
    for number, frame in kept.items():
        assert np.array_equal(frame, next(draw(signed.production[number : number + 1], 64)))


def test_a_schedule_does_not_keep_its_frames(pipeline):
    signed = pipeline.sign(srt(*[(10 * number, 10 * number + 9, LONG) for number in range(30)]), "interpolate")
    tracemalloc.start()
    for _ in iterate_chunks(signed.production, 500):
        pass
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 6e6  # the frames take 16 MB


def test_speed_changes_the_length(run, tmp_path):
    reports = [
        json.loads(run("sign", FORECAST, "-o", tmp_path / "out.pose", "--json", "--speed", speed).out)
        for speed in ("2", "1", "0,5")
    ]
    assert reports[0]["frames"] < reports[1]["frames"] < reports[2]["frames"] == len(read_pose(tmp_path / "out.pose"))


@pytest.mark.parametrize(("name", "start"), [("Wetter heute.TXT", 12), ("wetter.srt", 50), ("-", 50)])
def test_files_and_standard_input_are_read(run, tmp_path, monkeypatch, name, start):
    monkeypatch.chdir(tmp_path)
    raw = (FORECAST if name.endswith("TXT") else srt((2, 6, FORECAST))).replace("\n", "\r\n").encode("utf-8-sig")
    (tmp_path / name).write_bytes(raw)
    signs = json.loads(run("sign", name, "-o", "out.pose", "--json", stdin=raw).out)["signs"]
    assert [line["gloss"] for line in signs] == ["MORGEN", "SUED", "REGEN"] and signs[0]["start"] == start


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.srt", "no file missing.srt"),
        ("script.docx", "only .txt, .srt and .vtt"),
        ("plain.srt", "holds no cues"),
        ("empty.vtt", "no spoken words"),
        ("music.srt", "no spoken words"),
        ("film.srt", "the limit is 60"),
        ("huge.txt", "limit of 5 MB"),
        ("linked.txt", "is an input"),
        ("music.srt --glosses", "holds subtitles"),
        ("Regen --speed 2.1", "from 0.5 to 2"),
        ("Regen --speed nan", "from 0.5 to 2"),
        ("Regen --speed schnell", "from 0.5 to 2"),
        ("Regen --background transparent", ".webm"),
        ("Regen --background weiß", "not a colour"),
        ("Regen --background #ffffff80", "partly transparent"),
        ("Regen --captions -o out.pose", "a pose file has no captions"),
    ],
)
def test_bad_input_is_one_line_and_keeps_the_output(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    files = {
        "out.mp4": FORECAST,
        "script.docx": FORECAST,
        "plain.srt": FORECAST,
        "empty.vtt": "WEBVTT\n",
        "music.srt": srt((1, 2, "[Musik]")),
        "film.srt": srt((36000, 36002, FORECAST)),
        "huge.txt": "Regen " * 10**6 if "huge" in arguments else "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "linked.txt").symlink_to("out.mp4")
    result = run("sign", "-o", "out.mp4", *arguments.split())
    assert result.status == 2 and cause in result.err and result.err.count("\n") == 1
    assert (tmp_path / "out.mp4").read_text(encoding="utf-8") == FORECAST


@pytest.mark.parametrize("name", ["out.mp4", "out.pose"])
def test_a_misspelled_option_of_save_is_refused(pipeline, tmp_path, name):
    with pytest.raises(TypeError, match="stlye"):
        pipeline.sign_glosses("REGEN").save(tmp_path / name, stlye="blue-top")
    assert not list(tmp_path.iterdir())


def test_an_mp4_carries_the_sentences_as_they_were_typed(run, tmp_path):
    typed = ["„Süden“ & {Regen} <b>.", "Ca. 3 °C!"]
    report = json.loads(run("sign", " ".join(typed), "-o", tmp_path / "out.mp4", "--json", *SKELETON).out)
    second = report["signs"][len(report["sentences"][0]["glosses"])]
    assert track_of(tmp_path / "out.mp4") == [(0.48, typed[0]), (second["start"] / 25, typed[1])]
    frames = list(read_frames(tmp_path / "out.mp4"))
    assert len(frames) == report["frames"] and frames[0].shape == (256, 256, 3)


def test_captions_follow_the_signs_and_leave_the_picture_alone(pipeline):
    signed = pipeline.sign_glosses("REGEN fs-ÖL")
    options = {"size": 256, "skeleton": True, "retarget": False}
    frames = np.array(list(signed.frames(captions=True, **options)))
    assert np.array_equal(frames[:, :256], list(signed.frames(**options)))
    for line, marks in zip(signed.report["signs"], [(), ("spelled",)]):
        band = Band(256).draw("REGEN fs-ÖL", CaptionedSign(range(0), line["gloss"], marks))
        assert (frames[line["start"] : line["end"], 256:] == band[..., :3]).all()


def test_letters_have_their_own_shapes_and_long_text_fits():
    band = Band(256)
    letters = "aäoöuüÄÖÜßẞéçłşğЖΩ€„“–中"  # the font lacks the last, and draws a box
    assert len({band.draw(letter, None).tobytes() for letter in letters}) == len(letters)
    text = "W" * 70 + " Wörter" * 40
    pages = band.pages(text)
    assert "".join("".join(pages).split()) == text.replace(" ", "")
    for page in pages:
        picture = band.draw(page, CaptionedSign(range(0), "W" * 64, ("spelled", "not DGS")))
        assert (picture[:, [0, -1], :3] == 17).all()


def test_a_gif_shows_captions_and_rests(pipeline, tmp_path):
    signed = pipeline.sign(srt((2, 4, "Es regnet.")))
    options = {"size": 256, "skeleton": True, "retarget": False, "label": False, "captions": True}
    signed.save(tmp_path / "out.gif", **options)
    frames = list(signed.frames(**options))
    with Image.open(tmp_path / "out.gif") as gif:
        assert gif.n_frames == 100
        for number in (20, 55, 99):
            gif.seek(number)
            assert np.abs(np.asarray(gif.convert("RGB"), int) - frames[number])[256:].max() < 16


@pytest.mark.parametrize("style", ["grey-tee", "black-tee", "blue-top", "sleeveless", "image"])
def test_every_style_takes_a_colour_without_a_green_fringe(pipeline, sign, tmp_path, style):
    if style == "image":
        Image.new("RGB", (64, 64), "maroon").save(style := tmp_path / "me.png")
    pose = sign[len(sign) // 2 :][:1]
    (frame,), shown = pipeline.frames(pose, style, 256, label=None, background="#ff00ff")
    assert (frame[:, :24] == (255, 0, 255)).all() and (frame[:24] == (255, 0, 255)).all()
    assert (frame[..., 1] <= np.maximum(frame[..., 0], frame[..., 2])).all()
    (cut,), _ = pipeline.frames(pose, style, 256, label=None, background="transparent")
    (painted,), _ = pipeline.frames(pose, style, 256, label=None)
    x, y = shown.points[0, :2, :2].mean(axis=0).astype(int)
    chest = np.s_[y + 10 : y + 40, x - 15 : x + 15]
    assert (cut[chest][..., 3] == 255).all() and np.abs(cut[chest][..., :3] - painted[chest].astype(int)).mean() < 2


def test_a_transparent_webm_keeps_the_label_and_the_metadata(run, tmp_path):
    assert run("sign", "Regen", "-o", tmp_path / "out.webm", "--background", "transparent", *SKELETON).status == 0
    with av.open(io.BytesIO((tmp_path / "out.webm").read_bytes())) as video:
        assert video.metadata["COMMENT"].startswith("Synthetic video")
        decoder = av.CodecContext.create("libvpx-vp9", "r")  # FFmpeg's own decoder ignores opacity
        (frame,) = decoder.decode(next(video.demux(video=0)))
    opacity = frame.to_ndarray(format="rgba")[..., 3]
    assert opacity[:10, :60].min() > 250 and opacity[30:, :30].max() < 3 and opacity[60:].max() > 250
