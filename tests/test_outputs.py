"""No command writes over its inputs or a user's files, and a failing machine gets one line."""

import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
import torch
from PIL import Image

from signing_at_scale import InputError, Pose, read_pose, write_pose
from signing_at_scale.base.devices import choose_device
from signing_at_scale.base.outputs import lock_folder
from signing_at_scale.cli import data as data_commands
from signing_at_scale.pose.clips import write_clips


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def home(tmp_path, sign, monkeypatch):
    """A working folder with a corpus, two lexicons, videos and models."""
    monkeypatch.chdir(tmp_path)
    for split in ("train", "dev", "test"):
        write_clips([("one", sign), ("two", sign[:5])], f"corpus/{split}.skels")
        (tmp_path / f"corpus/{split}.text").write_text("es regnet\ndie sonne scheint\n")
        (tmp_path / f"corpus/{split}.gloss").write_text("REGEN\nSONNE\n")
    (tmp_path / "corpus/test.skels").unlink()
    write_pose(sign, "plain/Haus.pose")
    write_pose(sign, "indexed/poses/1.pose")
    (tmp_path / "indexed/index.csv").write_text("path,glosses\nposes/1.pose,HAUS\n")
    for name in ("plain/Haus.mp4", "videos/me/a.mp4", "videos/me/a.pose", "me/signgan.safetensors", "notes.files"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("precious")
    Image.new("RGB", (64, 64)).save("me.gif")
    os.link("corpus/train.skels", "hard.skels")
    os.link("me/signgan.safetensors", "model.pt")
    (tmp_path / "soft").symlink_to("corpus")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("render corpus/train.skels --clip 0 -o corpus/train.skels", "is an input"),
        ("render corpus/train.skels --clip 0 -o soft/train.skels", "is an input"),
        ("render corpus/train.skels --clip 0 -o hard.skels", "is an input"),
        ("render corpus/train.skels --clip 0 -o new/../corpus/train.skels", "is an input"),
        ("render corpus/train.skels --clip 0 -o corpus/train.SKELS", "is an input"),
        ("render plain/Haus.pose -o notes.skels", "notes.files would be overwritten"),
        ("render plain/Haus.pose --style me.gif -o me.gif", "is an input"),
        ("sign Haus --lexicon plain -o plain/Haus.pose", "is an input"),
        ("sign Haus --lexicon plain -o plain/Haus.mp4", "is an input"),
        ("sign Haus --lexicon indexed/index.csv -o indexed/poses/1.pose", "is an input"),
        ("sign Haus --fsnet model.pt -o model.pt", "is an input"),
        ("predict --corpus corpus -o corpus/train.skels", "corpus's own"),
        ("predict --corpus corpus -o soft/test.skels", "corpus's own"),
        ("predict --corpus corpus -o corpus/poses/dev", "corpus's own"),
        ("predict --corpus corpus -o hard.skels", "is an input"),
        ("predict --corpus corpus -o notes.skels", "notes.files would be overwritten"),
        ("predict --corpus corpus --baseline model.pt -o model.pt", "is an input"),
        ("train pack videos -o videos/me/a.mp4", "is an input"),
        ("train pack videos -o videos/me/a.pose", "is an input"),
        ("train signgan videos --from me/signgan.safetensors -o me", "is an input"),
        ("train signgan videos --from model.pt -o me", "is an input"),
        ("train signgan videos --from bundled -o me", "no state"),
        ("train baseline edn videos -o me", "no state"),
        ("train text --corpus corpus -o me.gif", "is a file"),
    ],
)
def test_a_command_that_would_lose_a_file_is_refused(run, home, command, cause):
    before = contents(home)
    result = run(*command.split())
    assert result.status == 2 and cause in result.err and result.err.count("\n") == 1
    assert contents(home) == before


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("sign REGEN --glosses --lexicon indexed -o indexed/demo.pose", "indexed/demo.pose"),
        ("render corpus/train.skels --clip 0 -o corpus/first.skels", "corpus/first.skels"),
        ("predict --corpus corpus --from gloss -o corpus/ours.skels --lexicon bundled", "corpus/ours.skels"),
        ("predict --corpus corpus --from gloss -o corpus/ours --lexicon bundled", "corpus/ours/two.pose"),
    ],
)
def test_an_earlier_output_is_replaced(run, home, command, written):
    assert run(*command.split()).status == 0
    os.utime(written, (1, 1))
    assert run(*command.split()).status == 0
    assert (home / written).stat().st_mtime > 1


def test_predictions_spare_a_real_pose_in_their_folder(run, home, sign):
    write_pose(Pose(sign.points, 0.9 * sign.confidence, 25, sign.size), "real/two.pose")
    result = run("predict", "--corpus", "corpus", "--from", "gloss", "--lexicon", "bundled", "-o", "real")
    assert "two.pose is no earlier prediction" in result.err
    assert [path.name for path in (home / "real").iterdir()] == ["two.pose"]
    assert read_pose("real/two.pose").confidence.max() == pytest.approx(0.9)


HOLDER = """
import sys
from signing_at_scale.base.outputs import lock_folder
with lock_folder(sys.argv[1]):
    print(flush=True)
    input()
"""


def test_a_folder_is_taken_until_its_run_is_killed(run, home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, "out"], **pipes) as holder:
        holder.stdout.readline()
        for command in ("train text", "train fsnet", "train backtranslation", "train baseline mdn", "predict"):
            assert "Another run is writing to out" in run(*command.split(), "--corpus", "corpus", "-o", "out").err
        assert "Another run is writing to out" in run("train", "signgan", "videos", "-o", "out").err
        holder.kill()
    with lock_folder("out"):
        pass
    assert not list((home / "out").iterdir())


@pytest.mark.parametrize("name", ["out.pose", "out.skels", "out.pt", "out.mp4", "out.gif"])
def test_a_disk_that_takes_no_more_gets_one_line(run, home, name):
    (home / name).write_text("old")
    before = contents(home)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        result = run("render", "plain/Haus.pose", "--skeleton", "-o", name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.status == 2 and "File too large" in result.err and result.err.count("\n") == 1
    assert contents(home) == before


def die(*arguments):
    os.kill(os.getpid(), signal.SIGKILL)


def killed_pool(options):
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        pool.submit(die).result()


def killed_loader(options):
    list(torch.utils.data.DataLoader([0], num_workers=1, collate_fn=die, multiprocessing_context="fork"))


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (killed_pool, "worker process was killed"),
        (killed_loader, "worker process was killed"),
        (lambda options: torch.empty(2**60, dtype=torch.uint8), "not enough memory"),
    ],
)
def test_a_killed_worker_or_a_lack_of_memory_gets_one_line(run, monkeypatch, work, cause):
    monkeypatch.setattr(data_commands, "run_status", work)
    result = run("data")
    assert result.status == 2 and cause in result.err and result.err.count("\n") == 1


@pytest.mark.parametrize("device", ["mps", "cuda:2", "cuda:01"])
def test_a_device_that_is_not_there_is_refused(monkeypatch, device):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert choose_device("cuda:1").index == 1
    with pytest.raises(InputError, match="Use cpu or cuda or cuda:0 or cuda:1"):
        choose_device(device)
