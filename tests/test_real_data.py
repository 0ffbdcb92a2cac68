"""Checks against the real corpora. They skip where the data folder is absent, and never touch a test split."""

import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import papermill
import pytest
import torch

from signing_at_scale import Pipeline, bleu, read_pose
from signing_at_scale.data.corpus import corpus_statistics, read_corpus
from signing_at_scale.data.signers import signer_clips
from signing_at_scale.metrics.image import hand_ssim, ssim
from signing_at_scale.metrics.pose import dtw_error
from signing_at_scale.motion.lexicon import Lexicon, bundled_lexicons
from signing_at_scale.pose.cleaning import standardise_pose
from signing_at_scale.pose.skeleton import HANDS, KNUCKLE
from signing_at_scale.video.crops import upright_hand_maps, warp
from signing_at_scale.video.hands import ESTIMATOR_SIDE, HandEstimator, read_landmark_model
from signing_at_scale.video.packing import choose_held_out, crop_to_signer
from signing_at_scale.video.pixels import from_bytes


@pytest.fixture(scope="module")
def phoenix(data):
    return read_corpus()


@pytest.fixture(scope="module")
def filmed(data):
    """A held-out frame in which both hands are found and are slow, with its pose and style."""
    clips = signer_clips()
    clip = clips[choose_held_out(clips).index(True)]
    frames, pose = crop_to_signer(clip.video, read_pose(clip.video.with_suffix(".pose")), 256)
    speeds = np.abs(np.gradient(pose.points[:, 8:50, :2], axis=0)).mean(axis=(1, 2))
    index = np.where(pose.hands_found().all(axis=1), speeds, np.inf).argmin()
    return list(frames)[index], pose[index : index + 1], clip.style


def test_phoenix_has_its_published_size(phoenix):
    assert [len(sentences) for sentences in phoenix.values()] == [7096, 519, 642]
    assert corpus_statistics(phoenix["train"], phoenix["train"], "gloss")["vocabulary"] == 1085
    assert sum(bool(sentence.timings) for sentence in phoenix["dev"]) == 495


def test_the_bundled_translator_keeps_its_dev_score(phoenix, pipeline):
    texts = [sentence.text for sentence in phoenix["dev"]]
    references = [" ".join(sentence.glosses) for sentence in phoenix["dev"]]
    unchecked = replace(pipeline.translator, decoding=replace(pipeline.translator.decoding, guards=False))
    assert bleu(Pipeline.load(translator=unchecked).gloss_lines(texts), references) >= 26.5

    translations = [translation for (translation,) in pipeline.translate(texts)]
    assert bleu([" ".join(translation.glosses) for translation in translations], references) >= 15.5
    assert np.mean([translation.method == "model" for translation in translations]) > 0.75


def test_openpose_and_mediapipe_agree_on_sides_and_orientation(data):
    name = "01April_2010_Thursday_heute-6697"
    squeezed = read_pose(data / "samples" / "openpose" / name)  # estimated on the frames as published
    theirs = standardise_pose(replace(squeezed, points=squeezed.points * np.float32([1.43, 1, 1])))
    ours = standardise_pose(read_pose(data / "phoenix14t" / "poses" / "dev" / f"{name}.pose"))[: len(theirs)]
    assert dtw_error(theirs.points, ours.points) < 0.5 * dtw_error(theirs.mirrored().points, ours.points)


def test_real_skels_have_each_hand_at_its_wrist(data):
    points = read_pose(data / "samples" / "skels" / "train.skels", clip=0).points[..., :2]
    own, other = (
        np.linalg.norm(points[:, [4, 5]] - points[:, wrists], axis=-1).mean() for wrists in ([8, 29], [29, 8])
    )
    assert own < other / 3 and points[:, 2:4, 1].mean() > 0


def test_a_lexicon_built_from_video_matches_the_bundled_sign(data, tmp_path, run, opencv):
    (tmp_path / "filmed").mkdir()
    shutil.copy(data / "muensterland" / "videos" / "bus.mp4", tmp_path / "filmed" / "Bus.mp4")
    (tmp_path / "filmed" / "Kaputt.mp4").write_text("not a video")
    assert "Kaputt.mp4 cannot be read" in run("lexicon", "build", tmp_path / "filmed", "-o", tmp_path / "built").err
    (tmp_path / "filmed" / "Kaputt.mp4").unlink()
    assert run("lexicon", "build", tmp_path / "filmed", "-o", tmp_path / "built", "--no-mirror").status == 0
    assert (
        dtw_error(Lexicon.load(tmp_path / "built").find("Bus")[0].points, bundled_lexicons()[1].find("Bus")[0].points)
        < 0.05
    )


def test_extract_resumes(data, tmp_path, run, opencv):
    video = min((data / "phoenix14t" / "videos" / "train").iterdir(), key=lambda path: path.stat().st_size)
    assert "Wrote 1 " in run("extract", video, "-o", tmp_path, "--widen", 1.43).err
    assert "kept 1 " in run("extract", video, "-o", tmp_path, "--widen", 1.43).err
    scores = json.loads(run("evaluate", "pose", tmp_path, data / "phoenix14t" / "poses" / "train", "--json").out)
    assert scores["DTW error"]["value"] < 0.15


@pytest.mark.parametrize("variant", ["lite", "full"])
def test_the_converted_estimator_finds_mediapipes_keypoints(filmed, variant):
    frame, pose, _ = filmed
    joints = torch.from_numpy(np.stack([pose.points[0, hand, :2] for hand in HANDS]))
    maps = upright_hand_maps(joints, 256, 0.28 * 256)
    found = HandEstimator(*read_landmark_model(variant))(
        warp(from_bytes(torch.tensor(frame[None])), maps[None], ESTIMATOR_SIDE)
    )
    assert (((found @ maps[..., :2].mT + maps[:, None, :, 2]) + 1) * 128 - joints).norm(dim=-1).mean() < 2.5


def test_the_bundled_generator_reproduces_a_held_out_frame(filmed, pipeline):
    frame, pose, style = filmed
    (generated,) = pipeline.frames(pose, style, 256, retarget=False, label=None)[0]
    assert (
        ssim(generated, frame) > 0.8
        and hand_ssim(generated, frame, pose.points[0, [hand.start + KNUCKLE for hand in HANDS], :2]) > 0.55
    )


@pytest.mark.parametrize("name", ["table09_10_corpus_statistics", "open_domain"])
def test_papermill_regenerates_a_result(data, tmp_path, monkeypatch, name):
    notebook = Path(__file__).parents[1] / "nbs" / "paper" / f"{name}.ipynb"
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # for the kernel
    papermill.execute_notebook(
        notebook, tmp_path / "out.ipynb", {"figures": str(tmp_path)}, cwd=notebook.parent, progress_bar=False
    )
    fresh, committed = (pd.read_csv(folder / f"{name}.csv") for folder in (tmp_path, notebook.parents[2] / "figures"))
    assert list(fresh.columns) == list(committed.columns) and fresh.iloc[:, 0].equals(committed.iloc[:, 0])
    assert "commit" in json.loads((tmp_path / f"{name}.json").read_text())
