"""The training loop, and each stage's `train` command on tiny invented data."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torchvision.models.vgg import make_layers

from signing_at_scale import InputError, write_pose
from signing_at_scale.base.files import asset
from signing_at_scale.base.media import write_video
from signing_at_scale.base.storage import restore, store
from signing_at_scale.data.corpus import Sentence
from signing_at_scale.gloss import recipe as text
from signing_at_scale.nn.runs import STATE
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.nn.trainer import Trainer
from signing_at_scale.nn.transformer import TransformerConfig
from signing_at_scale.pose.sequence import Pose
from signing_at_scale.video import packing
from signing_at_scale.video import recipe as video
from signing_at_scale.video.generator import GeneratorConfig, Shape
from signing_at_scale.video.pack import Pack
from signing_at_scale.video.styles import SignGAN

CORPUS = [
    Sentence("", f"am {day} {kind}", (kind.upper(), day.upper()))
    for day in ("montag", "freitag")
    for kind in ("regen", "sonne", "wind")
]
SCHEDULE = Schedule(steps=6, warmup=2, save_seconds=0, device="cpu")


def small_text(folder, schedule=SCHEDULE, corpus=CORPUS):
    config = replace(text.PRESETS["default"].config, size=TransformerConfig(1, 2, 16, 16, 0.2), batch_tokens=14)
    text.train_translator(corpus, folder, replace(text.PRESETS["default"], config=config, schedule=schedule, members=1))
    return folder / "seed-0"


@pytest.fixture
def videos(tmp_path, pipeline, monkeypatch, opencv):
    """Two generated clips, wider than high and of an odd size, with their poses. The VGG weights are random."""
    vgg = make_layers([64, 64, "M", 128, 128, "M", 256, 256, 256]).state_dict()
    monkeypatch.setattr(packing, "vgg_weights", lambda: {name: weight.numpy() for name, weight in vgg.items()})
    for number, gloss in enumerate(("REGEN", "SONNE")):
        frames, pose = pipeline.frames(pipeline.sign_glosses([gloss]).pose[12:16], size=256)
        write_video(
            tmp_path / "videos" / "me" / f"{number}.mp4",
            (np.pad(frame, ((0, 2), (30, 0), (0, 0))) for frame in frames),
            25,
        )
        write_pose(
            Pose(pose.points + np.float32([30, 0, 0]), np.ones_like(pose.confidence), 25, (286, 258)),
            tmp_path / "videos" / "me" / f"{number}.pose",
        )
    return tmp_path / "videos"


@pytest.fixture
def pack(videos, run, tmp_path):
    assert run("train", "pack", videos, "-o", tmp_path / "pack.safetensors").status == 0
    return tmp_path / "pack.safetensors"


@pytest.mark.parametrize("stage", ["text", "video"])
def test_an_interrupted_run_reaches_the_same_weights(tmp_path, monkeypatch, request, stage):
    def small_video(folder):
        shape = Shape(2, (4, 4), 4, 1)
        config = replace(
            video.PRESETS["default"],
            generator=GeneratorConfig("sketch", 64, shape, shape, shape),
            sides=(128, 64),
            batch=1,
            discriminator_width=2,
        )
        video.train_signgan(Pack.load(request.getfixturevalue("pack")), folder, config, replace(SCHEDULE, steps=4))
        return folder

    train, advance = small_text if stage == "text" else small_video, Trainer.advance
    _, unbroken = restore(train(tmp_path / "unbroken") / STATE, "training state")

    def dying(run, batch):
        if run.step == 3:
            raise KeyboardInterrupt
        return advance(run, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "advance", dying)
        train(tmp_path / "broken")
    _, resumed = restore(train(tmp_path / "broken") / STATE, "training state")
    assert unbroken.keys() == resumed.keys() and all(np.array_equal(unbroken[name], resumed[name]) for name in unbroken)


def test_a_run_is_not_resumed_on_other_data(tmp_path):
    small_text(tmp_path)
    with pytest.raises(InputError, match="another corpus"):
        small_text(tmp_path, corpus=CORPUS[1:])


def test_under_restart_a_run_with_other_inputs_is_set_aside(tmp_path):
    restarting = replace(SCHEDULE, restart=True)
    first = (small_text(tmp_path, restarting) / STATE).read_bytes()
    assert (small_text(tmp_path, restarting) / STATE).read_bytes() == first
    small_text(tmp_path, restarting, CORPUS[1:])
    folder = small_text(tmp_path, replace(restarting, steps=2), CORPUS[1:])
    assert restore(folder / STATE, "training state")[0]["step"] == 2
    kept = [path.read_bytes() for path in folder.glob(f"earlier-*/{STATE}")]
    assert len(kept) == 2 and first in kept


def test_a_time_budget_ends_the_run(tmp_path):
    log = (small_text(tmp_path, replace(SCHEDULE, steps=10**9, minutes=1e-9)) / "log.jsonl").read_text()
    assert [json.loads(line)["step"] for line in log.splitlines()] == [1]


TWO_PROCESSES = """
import os, sys, torch
from signing_at_scale.nn.training import train
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.nn.recipe import Recipe

class Mean(Recipe):
    def __init__(self):
        super().__init__()
        self.model, self.settings = torch.nn.ParameterList([torch.zeros(1)]), {}
    def optimizers(self):
        return {"all": torch.optim.SGD(self.parameters(), 0.2)}
    def step(self, batch, update, used):
        update(loss := (self.model[0] - batch["value"]).square().sum(), "all")
        return {"loss": loss}

run = train(Mean(), lambda index, rng: {"value": torch.tensor(float(index % 2))}, Schedule(steps=40, warmup=1, device="cpu"), sys.argv[1])
torch.save(run.recipe.model[0].data, f"{sys.argv[1]}/{os.environ['RANK']}.pt")
"""


@pytest.fixture
def torchrun(tmp_path, unused_port):
    def torchrun(script, *arguments):
        (tmp_path / "job.py").write_text(script)
        options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={unused_port}"]
        command = [sys.executable, "-m", "torch.distributed.run", *options, tmp_path / "job.py", *arguments]
        subprocess.run(command, check=True, timeout=400, cwd=tmp_path)

    return torchrun


def test_two_processes_share_gradients_and_one_writes(tmp_path, torchrun):
    torchrun(TWO_PROCESSES, tmp_path)
    first, second = (torch.load(tmp_path / f"{rank}.pt").item() for rank in (0, 1))
    assert first == second == pytest.approx(0.5, abs=0.01)  # one process sees only zeros, the other only ones
    assert len((tmp_path / "log.jsonl").read_text().splitlines()) == 1


EVERY_TRAINER = """
import json, os, sys, zlib
from signing_at_scale.cli.main import main
from signing_at_scale.nn.runs import STATE
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.nn.trainer import Trainer

advance, seen = Trainer.advance, {}
def watched(run, batch):
    values = advance(run, batch)
    weights = b"".join(weight.detach().numpy().tobytes() for weight in run.recipe.parameters())
    seen[str(run.folder)] = run.accelerator.num_processes, zlib.crc32(weights)
    return values
Trainer.advance = watched
for command in sys.argv[1:]:
    assert main(["train", *command.split(), "--steps", "2", "--device", "cpu"]) == 0
open(f"{os.environ['RANK']}.json", "w").write(json.dumps(seen))
"""


def test_every_trainer_runs_in_two_processes(tmp_path, torchrun, pack, sign):
    (tmp_path / "train.csv").write_text(
        "name,text,glosses\none,Es regnet.,REGEN/0/9\ntwo,Sonne,SONNE/0/7\nthree,Wind,WIND/0/8"
    )
    write_pose(sign, tmp_path / "poses" / "train" / "one.pose")
    on_corpus = ["text --members 1", "fsnet", "backtranslation", "baseline adversarial", "baseline momp"]
    on_video = [f"signgan {pack.name} --preset paper --batch 1"]
    on_video += [f"baseline {method} {pack.name} --size 64" for method in ("edn", "vid2vid")]
    torchrun(EVERY_TRAINER, *(f"{command} --corpus ." for command in on_corpus), *on_video)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first == second and len(first) == 10 and {processes for processes, _ in first.values()} == {2}
    assert all(len((tmp_path / folder / "log.jsonl").read_text().splitlines()) == 1 for folder in first)


def test_text_and_fsnet_train_on_the_meine_dgs_protocol(run, tmp_path, sign):
    rows = [
        f"900000{number}A-1|A|der hund schläft|HUND1/0/20 SCHLAFEN2A/20/{2 * len(sign)}|100|160" for number in range(3)
    ]
    rows += [f"900001{number}B-1|B|das haus brennt|HAUS1A/4/19 FEUER2/25/48|10|70" for number in range(4)]
    (tmp_path / "mDGS_Protocol_Train.csv").write_text(
        "\n".join(["filename|camera|ger_text|gloss|start_time|stop_time", *rows]), encoding="utf-8"
    )
    for number in range(2):
        write_pose(sign, tmp_path / "poses" / "train" / f"900000{number}A-1.pose")
    assert (
        run("train", "text", "--corpus", tmp_path, "-o", tmp_path / "text", "--steps", 60, "--members", 1).status == 0
    )
    assert (
        run("train", "fsnet", "--corpus", tmp_path, "-o", tmp_path / "mine", "--steps", 3, "--preset", "paper").status
        == 0
    )
    stages = [
        "--translator",
        tmp_path / "text/translator.safetensors",
        "--fsnet",
        tmp_path / "mine/fsnet.safetensors",
        "--lexicon",
        tmp_path / "mine/lexicon.safetensors",
    ]
    report = json.loads(run("sign", "Der Hund schläft.", *stages, "-o", tmp_path / "out.pose", "--json").out)
    assert [(sign["gloss"], sign["lexicon"]) for sign in report["signs"]] == [("HUND1", "mine"), ("SCHLAFEN2A", "mine")]


def test_fine_tuning_on_own_videos_gives_a_usable_style(run, videos, tmp_path):
    result = run("train", "signgan", videos, "--from", "bundled", "-o", tmp_path / "run", "--steps", 1, "--batch", 1)
    assert "agreed" in result.err and (tmp_path / "run" / "preview-000001.jpg").exists()
    assert (
        json.loads((tmp_path / "run" / "log.jsonl").read_text())["held-out SSIM"] > 0.8
    )  # it began from the bundled weights
    assert (
        run(
            "render",
            videos / "me" / "0.pose",
            "--signgan",
            tmp_path / "run" / "signgan.safetensors",
            "--style",
            "me",
            "-o",
            tmp_path / "me.mp4",
        ).status
        == 0
    )


def test_the_paper_preset_trains_from_a_pack_without_the_other_packages(pack, tmp_path):
    absent = [
        "av",
        "pose_format",
        "spoken_to_signed",
        "simplemma",
        "num2words",
        "mediapipe",
        "tflite",
        "numba",
        "sacrebleu",
    ]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); from signing_at_scale.cli.main import main; sys.exit(main())"
    subprocess.run(
        [
            sys.executable,
            "-c",
            code,
            "train",
            "signgan",
            pack,
            "--preset",
            "paper",
            "-o",
            tmp_path / "run",
            "--steps",
            "1",
            "--batch",
            "1",
        ],
        check=True,
    )
    assert {"frame adversarial", "frame matching", "frame perceptual", "hands keypoint"} <= json.loads(
        (tmp_path / "run" / "log.jsonl").read_text()
    ).keys()
    assert SignGAN.load(tmp_path / "run" / "signgan.safetensors").generator.config.conditioning == "heat maps"


def test_files_as_the_first_release_wrote_them_still_open(pack, tmp_path):
    info, arrays = restore(asset("signgan.safetensors"), "SignGAN")
    del info["architecture"]
    store(tmp_path / "old.safetensors", "SignGAN", info, arrays)
    assert len(SignGAN.load(tmp_path / "old.safetensors").styles) == 4

    (info, arrays), vgg = restore(pack, "training pack"), Pack.load(pack).vgg
    arrays = {name: array for name, array in arrays.items() if not name.startswith("vgg/")}
    store(
        pack, "training pack", info, arrays | {f"vgg/{name}": weight.astype(np.float16) for name, weight in vgg.items()}
    )
    config = replace(video.SignGANRecipe.configured(64), batch=1)
    start = video.train_signgan(Pack.load(pack), tmp_path / "first", config, replace(SCHEDULE, steps=1))
    video.train_signgan(Pack.load(pack), tmp_path / "run", config, replace(SCHEDULE, steps=1), start)
    info, arrays = restore(tmp_path / "run" / STATE, "training state")
    assert "deep_perceptual" not in info["settings"]["configuration"]
    del info["settings"]["start"], info["schedule"]["restart"]
    store(tmp_path / "run" / STATE, "training state", info, arrays)
    assert (
        video.train_signgan(Pack.load(pack), tmp_path / "run", config, replace(SCHEDULE, steps=2), start).training[
            "steps"
        ]
        == 2
    )
    with pytest.raises(InputError, match="Make it again"):
        video.train_signgan(Pack.load(pack), tmp_path / "polish", replace(config, deep_perceptual=True), SCHEDULE)
