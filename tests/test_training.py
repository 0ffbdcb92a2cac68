"""The training loop, and each stage's `train` command on tiny invented data."""

import json
import math
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from torchvision.models.vgg import make_layers

from signing_at_scale import InputError, write_pose
from signing_at_scale.base.files import asset
from signing_at_scale.base.media import write_video
from signing_at_scale.base.storage import restore, store
from signing_at_scale.cli.main import main
from signing_at_scale.data.corpus import Sentence
from signing_at_scale.gloss import recipe as text
from signing_at_scale.nn.runs import STATE
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.nn.trainer import Trainer
from signing_at_scale.nn.transformer import TransformerConfig
from signing_at_scale.pose.sequence import Pose
from signing_at_scale.video import packing
from signing_at_scale.video.generator import Generator, GeneratorConfig
from signing_at_scale.video.pack import Pack
from signing_at_scale.video.perceptual import FIRST_THREE_STAGES
from signing_at_scale.video.presets import PRESETS, paper_preset_at
from signing_at_scale.video.recipe import train_signgan
from signing_at_scale.video.styles import SignGAN
from signing_at_scale.video.unet import UNetConfig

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


@pytest.fixture(scope="module")
def filmed(tmp_path_factory, pipeline, opencv):
    """Two generated clips, wider than high and of an odd size, with their poses."""
    if not find_spec("mediapipe"):
        pytest.skip("a pack holds MediaPipe's hand estimator")
    folder = tmp_path_factory.mktemp("filmed")
    for number, gloss in enumerate(("REGEN", "SONNE")):
        frames, pose = pipeline.frames(pipeline.sign_glosses([gloss]).pose[12:16], size=256)
        padded = [np.pad(frame, ((0, 2), (30, 0), (0, 0))) for frame in frames]
        write_video(folder / "me" / f"{number}.mp4", padded, 25)
        moved = Pose(pose.points + np.float32([30, 0, 0]), np.ones_like(pose.confidence), 25, (286, 258))
        write_pose(moved, folder / "me" / f"{number}.pose")
    return folder


def random_vgg():
    return {name: weight.numpy() for name, weight in make_layers(list(FIRST_THREE_STAGES)).state_dict().items()}


@pytest.fixture(scope="module")
def packed(tmp_path_factory, filmed):
    """The file of their pack, with random weights in place of VGG's."""
    path = tmp_path_factory.mktemp("packed") / "pack.safetensors"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "vgg_weights", random_vgg)
        assert main(["train", "pack", str(filmed), "-o", str(path)]) == 0
    return path


def small_video(folder, pack):
    network = UNetConfig(2, (4, 4), 4, 1)
    generator = GeneratorConfig("sketch", 64, network, network, network)
    config = replace(PRESETS["default"], generator=generator, sides=(128, 64), batch=1, discriminator_width=2)
    train_signgan(Pack.load(pack), folder, config, replace(SCHEDULE, steps=3, save_seconds=math.inf))
    return folder


@pytest.mark.parametrize("stage", ["text", "video"])
def test_an_interrupted_run_reaches_the_same_weights(tmp_path, monkeypatch, request, stage):
    train = small_text if stage == "text" else partial(small_video, pack=request.getfixturevalue("packed"))
    _, unbroken = restore(train(tmp_path / "unbroken") / STATE, "training state")
    advance = Trainer.advance

    def dying(trainer, batch):
        if trainer.step == 1:
            trainer.schedule = replace(trainer.schedule, save_seconds=0)
        if trainer.step == 2:
            raise KeyboardInterrupt
        return advance(trainer, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "advance", dying)
        train(tmp_path / "broken")
    (interrupted,) = (tmp_path / "broken").rglob(STATE)
    assert restore(interrupted, "training state")[0]["step"] == 2
    _, resumed = restore(train(tmp_path / "broken") / STATE, "training state")
    np.testing.assert_equal(resumed, unbroken)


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


SMALL_PAPER_PRESET = """
from dataclasses import replace
from signing_at_scale.video.presets import PRESETS, paper_preset_at
PRESETS["paper"] = replace(paper_preset_at(64), discriminator_width=4)
"""

TWO_PROCESSES = """
import json, os, sys, torch, zlib
from signing_at_scale.baselines.video import VIDEO_BASELINES
from signing_at_scale.cli.main import main
from signing_at_scale.nn.recipe import Recipe
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.nn.trainer import Trainer
from signing_at_scale.nn.training import train

for name, (title, method) in VIDEO_BASELINES.items():
    config = method.configured(64)
    generator = replace(config.generator, body=replace(config.generator.body, widths=(8, 8)))
    small = replace(config, generator=generator, discriminator_width=4)
    VIDEO_BASELINES[name] = title, replace(method, configured={64: small}.get)

class Mean(Recipe):
    def __init__(self):
        super().__init__()
        self.model = torch.nn.ParameterList([torch.zeros(1)])
        self.settings = {}
    def optimizers(self):
        return {"all": torch.optim.SGD(self.parameters(), 0.2)}
    def step(self, batch, update, used):
        loss = (self.model[0] - batch["value"]).square().sum()
        update(loss, "all")
        return {"loss": loss}

def zero_or_one(index, rng):
    return {"value": torch.tensor(float(index % 2))}

mean = train(Mean(), zero_or_one, Schedule(steps=40, warmup=1, device="cpu"), "mean").recipe.model[0].item()

advance = Trainer.advance
runs = {}
def watched(trainer, batch):
    values = advance(trainer, batch)
    weights = b"".join(weight.detach().numpy().tobytes() for weight in trainer.recipe.parameters())
    runs[str(trainer.folder)] = trainer.accelerator.num_processes, zlib.crc32(weights)
    return values
Trainer.advance = watched
for command in sys.argv[1:]:
    assert main(["train", *command.split(), "--steps", "2", "--device", "cpu"]) == 0
open(f"{os.environ['RANK']}.json", "w").write(json.dumps({"mean": mean, "runs": runs}))
"""


def test_every_trainer_runs_in_two_processes_that_share_gradients(tmp_path, unused_port, packed, sign):
    (tmp_path / "train.csv").write_text(
        "name,text,glosses\none,Es regnet.,REGEN/0/9\ntwo,Sonne,SONNE/0/7\nthree,Wind,WIND/0/8"
    )
    write_pose(sign, tmp_path / "poses" / "train" / "one.pose")
    (tmp_path / "job.py").write_text(SMALL_PAPER_PRESET + TWO_PROCESSES)
    shutil.copy(packed, tmp_path)
    on_corpus = ["text --members 1", "fsnet", "backtranslation", "baseline adversarial", "baseline momp"]
    commands = [f"{command} --corpus ." for command in on_corpus]
    commands.append(f"signgan {packed.name} --preset paper --batch 1")
    commands += [f"baseline {method} {packed.name} --size 64" for method in ("edn", "vid2vid")]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={unused_port}"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", *options]
    subprocess.run([*torchrun, "job.py", *commands], check=True, timeout=400, cwd=tmp_path)

    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first == second
    assert first["mean"] == pytest.approx(0.5, abs=0.01)  # one process sees only zeros, the other only ones
    assert [processes for processes, _ in first["runs"].values()] == [2] * 10
    for folder in ["mean", *first["runs"]]:  # only one process writes
        assert len((tmp_path / folder / "log.jsonl").read_text().splitlines()) == 1


def test_text_and_fsnet_train_on_the_meine_dgs_protocol(run, tmp_path, sign, monkeypatch):
    default = text.PRESETS["default"]
    config = replace(default.config, size=TransformerConfig(1, 2, 32, 32, 0))
    monkeypatch.setitem(text.PRESETS, "default", replace(default, config=config, schedule=Schedule(steps=1, warmup=5)))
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


def test_fine_tuning_on_own_videos_gives_a_usable_style(run, filmed, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "vgg_weights", random_vgg)
    monkeypatch.setitem(PRESETS, "default", replace(PRESETS["default"], sides=(256,), discriminator_width=4))
    result = run("train", "signgan", filmed, "--from", "bundled", "-o", tmp_path, "--steps", 1, "--batch", 1)
    assert "agreed" in result.err and (tmp_path / "preview-000001.jpg").exists()
    assert json.loads((tmp_path / "log.jsonl").read_text())["held-out SSIM"] > 0.8  # it began from the bundled weights
    style = ["--signgan", tmp_path / "signgan.safetensors", "--style", "me"]
    assert run("render", filmed / "me" / "0.pose", *style, "-o", tmp_path / "me.mp4").status == 0


def test_the_paper_preset_trains_from_a_pack_without_the_other_packages(packed, tmp_path):
    absent = "av pose_format spoken_to_signed simplemma num2words mediapipe tflite numba sacrebleu".split()
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})){SMALL_PAPER_PRESET}"
    code += "from signing_at_scale.cli.main import main; sys.exit(main())"
    arguments = ["train", "signgan", packed, "--preset", "paper", "-o", tmp_path, "--steps", "1", "--batch", "1"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    logged = json.loads((tmp_path / "log.jsonl").read_text())
    assert {"frame adversarial", "frame matching", "frame perceptual", "hands keypoint"} <= logged.keys()
    assert SignGAN.load(tmp_path / "signgan.safetensors").generator.config.conditioning == "heat maps"


def store_as_the_first_release(path):
    """Rewrite a SignGAN run's state with the names, the settings and the format that it had then."""
    info, arrays = restore(path, "training state")
    configuration = info["settings"]["configuration"]
    del configuration["deep_perceptual"], configuration["own_losses"], configuration["generator"]["body"]["fine_hidden"]
    del info["settings"]["start"], info["schedule"]["restart"]
    old_names = {
        r"objective\.networks\.hands keypoint": "judges.discriminators.keypoints",
        r"objective\.networks\.(\w+) adversarial\.": r"judges.discriminators.\1 ",
        r"objective\.perceptual": "perceptual",
    }
    for pattern, old_name in old_names.items():
        arrays = {re.sub(pattern, old_name, name): array for name, array in arrays.items()}
    assert "recipe/judges.discriminators.frame 64.scales.0.score.bias" in arrays
    save_file(arrays, path, {"signing_at_scale": json.dumps({"version": 1, "kind": "training state", "info": info})})


def test_files_as_the_first_release_wrote_them_still_open(packed, tmp_path):
    info, arrays = restore(asset("signgan.safetensors"), "SignGAN")
    del info["architecture"]
    store(tmp_path / "old.safetensors", "SignGAN", info, arrays)
    assert len(SignGAN.load(tmp_path / "old.safetensors").styles) == 4

    info, arrays = restore(packed, "training pack")
    arrays = {name: array for name, array in arrays.items() if not name.startswith("vgg/")}
    arrays |= {f"vgg/{name}": weight.astype(np.float16) for name, weight in random_vgg().items()}
    store(tmp_path / "pack.safetensors", "training pack", info, arrays)
    pack = Pack.load(tmp_path / "pack.safetensors")

    config = replace(paper_preset_at(64), batch=1, discriminator_width=4)
    config = replace(config, generator=replace(config.generator, body=UNetConfig(2, (4, 4))))
    start = SignGAN(Generator(config.generator), {}, {})
    train_signgan(pack, tmp_path / "run", config, replace(SCHEDULE, steps=1), start)
    store_as_the_first_release(tmp_path / "run" / STATE)
    with pytest.raises(InputError, match="another configuration"):
        train_signgan(pack, tmp_path / "run", config, SCHEDULE, start, losses=[torch.nn.functional.mse_loss])
    assert train_signgan(pack, tmp_path / "run", config, replace(SCHEDULE, steps=2), start).training["steps"] == 2
    with pytest.raises(InputError, match="Make it again"):
        train_signgan(pack, tmp_path / "polish", replace(config, deep_perceptual=True), SCHEDULE)
