"""DTW, lexicon folders, and what a signed sentence must look like."""

from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from signing_at_scale import InputError, Pipeline, dtw_path, write_pose
from signing_at_scale.metrics.dtw import keep_mask
from signing_at_scale.motion.dictionary import Sign
from signing_at_scale.motion.interpolation import Interpolated
from signing_at_scale.motion.lexicon import Lexicon, bundled_lexicons
from signing_at_scale.pose.body import hand_sizes, reference_body
from signing_at_scale.pose.skeleton import HANDS

sequences = arrays(float, st.tuples(st.integers(1, 12), st.just(3)), elements=st.floats(-5, 5))
GLOSSES = sorted(gloss for lexicon in bundled_lexicons() for gloss in lexicon.takes)


@given(sequences, sequences, st.sampled_from([0, 1e6]))
def test_dtw_finds_the_optimum(first, second, offset):
    distances = np.linalg.norm(first[:, None] - second, axis=-1)
    best = np.full((len(first) + 1, len(second) + 1), np.inf)
    best[0, 0] = 0
    for row, column in np.ndindex(distances.shape):
        best[row + 1, column + 1] = distances[row, column] + min(
            best[row, column], best[row, column + 1], best[row + 1, column]
        )
    path = dtw_path(first + offset, second + offset)
    assert path[0].tolist() == [0, 0] and path[-1].tolist() == [len(first) - 1, len(second) - 1]
    assert {tuple(step) for step in np.diff(path, axis=0)} <= {(0, 1), (1, 0), (1, 1)}
    assert distances[tuple(path.T)].sum() == pytest.approx(best[-1, -1], abs=1e-4)


def test_dtw_takes_5000_frames_and_refuses_nan():
    walk = np.random.default_rng(0).normal(size=(2500, 10))
    assert (np.diff(dtw_path(walk.repeat(2, axis=0), walk.repeat(2, axis=0)) // 2, axis=1) == 0).all()
    with pytest.raises(InputError, match="NaN"):
        dtw_path([[np.nan]], [[0]])


@given(sequences, sequences)
def test_a_mask_keeps_one_frame_for_each_real_one(source, target):
    assert keep_mask(source, target).sum() == min(len(source), len(target))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.integers(0, 6))
def test_interpolation_keeps_the_signs_and_moves_evenly(lengths, gap):
    signs = [Sign("A", np.full((length, 178, 3), float(number)), "", "") for number, length in enumerate(lengths)]
    sequence = Interpolated(signs, gap)
    values = sequence.frames()[:, 0, 0]
    between, _, _ = sequence.places
    assert (values[~between] == np.repeat(np.arange(len(lengths)), lengths)).all()
    assert np.abs(values - sequence.owners).max() <= 0.5 + 1e-6
    assert np.diff(values).max(initial=0) <= 1 / (gap + 1) + 1e-6


@given(st.lists(st.sampled_from([*GLOSSES, "ULM", "neg-REGEN", "125"]), min_size=1, max_size=30))
def test_any_sentence_is_whole_and_smooth(pipeline, glosses):
    signed = pipeline.sign_glosses(glosses)
    points = signed.production.pose.points
    assert signed.glosses == glosses and min(sign["end"] - sign["start"] for sign in signed.report["signs"]) >= 6
    assert np.allclose(points[[0, -1]], reference_body().points, atol=0.02)
    assert np.linalg.norm(np.diff(points[:, [4, 5], :2], axis=0), axis=-1).max() < 0.6
    for hand in HANDS:
        assert hand_sizes(points[:, hand]).min() > 0.55 * reference_body().hand_size


def test_fsnet_is_shorter_and_smoother_than_concatenation(pipeline):
    ours, plain = (
        pipeline.sign_glosses("MORGEN SUED REGEN SONNE WIND", method).production.pose.points
        for method in ("fsnet", "concatenate")
    )
    jolts = [np.abs(np.diff(points[:, [4, 5], :2], 2, axis=0)).max() for points in (ours, plain)]
    assert len(ours) < len(plain) and jolts[0] < jolts[1] / 3


def test_spelling_runs_at_a_signers_pace_and_names_differ(pipeline):
    anna, otto = (pipeline.sign_glosses([name]) for name in ("ANNA", "OTTO"))
    (line,) = anna.report["signs"]
    assert 5 <= (line["end"] - line["start"]) / 4 <= 7 and np.abs(anna.pose.points - otto.pose.points).max() > 10


def test_the_alignment_matrix_is_equation_6(pipeline):
    (joined,) = pipeline.sign_glosses("MORGEN REGEN").production.sentences
    selected = np.einsum("qjc,qt->tjc", joined.sequence.frames(), joined.alignment)
    assert np.median(np.abs(selected - joined.points[joined.bounds[0] : joined.bounds[-1]])[..., :2]) < 0.005


def test_a_spoken_to_signed_folder_loads_unchanged():
    (line,) = (
        Pipeline.load(str(files("spoken_to_signed") / "assets" / "fingerspelling_lexicon"))
        .sign_glosses(["W"])
        .report["signs"]
    )
    assert (line["source"], line["lexicon"], line["language"]) == ("lexicon", "fingerspelling_lexicon", "gsg")


@pytest.mark.parametrize(
    "index",
    [
        "path,glosses,words\nsigns/0.pose,NULL,null\n",
        "\ufeffMy lexicon;;\r\n\r\nPath;Glosses;Words\r\n;;\r\nsigns\\0.pose;NULL;null\r\n",
        '"words"\t"glosses"\t"path"\n"null"\t"NULL"\t"signs/0.pose"',
    ],
)
def test_an_index_as_spreadsheets_save_it(tmp_path, sign, index):
    write_pose(sign, tmp_path / "signs" / "0.pose")
    (tmp_path / "index.csv").write_bytes(index.encode())
    (entry,) = Lexicon.load(tmp_path).entries
    assert (entry.gloss, entry.source) == ("NULL", "signs/0.pose") and len(entry.pose) > 10


def test_an_index_cannot_leave_its_folder(tmp_path):
    (tmp_path / "index.csv").write_text("path,glosses\n../other.pose,HAUS\n")
    with pytest.raises(InputError, match="leads out of"):
        Lexicon.load(tmp_path)
