"""A trained model is never lost, and never handed back for another recipe."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from signing_at_scale import InputError, Pose, write_pose
from signing_at_scale.base.storage import restore, store, stored_info
from signing_at_scale.nn import processes
from signing_at_scale.nn.recipe import Recipe
from signing_at_scale.nn.runs import STATE
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.nn.training import train

SCHEDULE = Schedule(steps=4, warmup=1, device="cpu")
COMMANDS = {
    "text --members 1 --preset paper": "translator",
    "fsnet --lexicon signs": "fsnet",
    "backtranslation --lexicon signs": "backtranslator",
    "baseline mdn --lexicon signs": "baseline",
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.safetensors") if path.parent.name != "features"}


@pytest.fixture
def trainer(run, tmp_path, sign, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text("text,glosses\nEs regnet.,REGEN/0/9 REGEN/9/15\nRegen,REGEN/0/7\n")
    write_pose(sign, "signs/Regen.pose")
    return lambda command, *more: run("train", *command.split(), "--corpus", ".", "-o", "run", "--steps", 2, *more)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_finished_model_is_kept(trainer, tmp_path, command):
    model = tmp_path / "run" / f"{COMMANDS[command]}.safetensors"
    assert trainer(command).status == 0
    finished = contents(tmp_path)
    assert "another seed" in trainer(command, "--seed", 7).err
    assert "a larger budget" in trainer(command, "--steps", 1).err
    assert contents(tmp_path) == finished

    model.unlink()
    assert trainer(command).status == 0
    assert contents(tmp_path) == finished

    assert trainer(command, "--steps", 3).status == 0
    longer = model.read_bytes()
    assert longer != finished[model]
    assert [path.read_bytes() for path in model.parent.glob(f"earlier-*/{model.name}")] == [finished[model]]

    next(model.parent.rglob(STATE)).unlink()
    assert "to continue from" in trainer(command).err
    assert model.read_bytes() == longer


def test_an_ensemble_is_not_replaced_by_a_smaller_one(trainer, tmp_path):
    assert trainer("text --preset paper --members 2").status == 0
    assert "number of members" in trainer("text --preset paper --members 1").err
    assert stored_info("run/translator.safetensors", "translator")["members"] == 2


@pytest.mark.parametrize("command", list(COMMANDS)[1:])
def test_a_sign_that_was_recorded_again_is_noticed(trainer, sign, command):
    assert trainer(command).status == 0
    write_pose(Pose(sign.points[::-1], sign.confidence, 25, sign.size), "signs/Regen.pose")
    assert "holds a run with another" in trainer(command).err


def test_changed_timings_are_noticed(trainer, tmp_path):
    assert trainer("fsnet --lexicon signs").status == 0
    (tmp_path / "train.csv").write_text("text,glosses\nEs regnet.,REGEN/0/9 REGEN/9/15\nRegen,REGEN/0/17\n")
    assert "another set of timings" in trainer("fsnet --lexicon signs").err


@pytest.mark.parametrize("name", ["lexicon.safetensors", "log.jsonl"])
def test_a_users_file_in_the_folder_is_spared(trainer, tmp_path, name):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / name).write_text("mine")
    assert f"holds {name}" in trainer("fsnet").err
    assert [path.read_text() for path in (tmp_path / "run").iterdir()] == ["mine"]


class Mean(Recipe):
    outputs = ("model.txt",)

    def __init__(self, rate=0.1, **settings):
        super().__init__()
        self.model = torch.nn.ParameterList([torch.zeros(1)])
        self.rate = rate
        self.settings = settings

    def optimizers(self):
        return {"all": torch.optim.SGD(self.parameters(), self.rate)}

    def step(self, batch, update, used):
        loss = (self.model[0] - batch["value"]).square().sum()
        update(loss, "all")
        return {"loss": loss}

    def review(self, averaged, folder, record):
        (folder / "model.txt").write_text(str(record["steps"]))
        return {}


class OtherMean(Mean):
    pass


def ones(index, rng):
    return {"value": torch.ones(1)}


@pytest.mark.parametrize(
    ("recipe", "schedule", "cause"),
    [
        (Mean(rate=0.2), SCHEDULE, "optimiser"),
        (Mean(weight=2), SCHEDULE, "list of settings"),
        (OtherMean(), SCHEDULE, "recipe"),
        (Mean(), replace(SCHEDULE, warmup=3), "warmup"),
        (Mean(), replace(SCHEDULE, average=0.5), "average"),
    ],
)
def test_a_changed_recipe_is_refused(tmp_path, recipe, schedule, cause):
    train(Mean(), ones, SCHEDULE, tmp_path)
    with pytest.raises(InputError, match=f"another {cause}"):
        train(recipe, ones, schedule, tmp_path)


def test_a_state_with_fewer_settings_resumes_but_not_from_other_weights(tmp_path):
    train(Mean(start=None), ones, SCHEDULE, tmp_path)
    info, arrays = restore(tmp_path / STATE, "training state")
    store(tmp_path / STATE, "training state", info | {"settings": {"seed": 0}}, arrays)
    with pytest.raises(InputError, match="another start"):
        train(Mean(start=123), ones, SCHEDULE, tmp_path)
    resumed = train(Mean(start=None), ones, SCHEDULE, tmp_path)
    assert np.array_equal(resumed.averaged[0].numpy(), arrays["averaged/0"])


def test_under_restart_a_model_without_a_state_is_set_aside(tmp_path):
    (tmp_path / "model.txt").write_text("old")
    train(Mean(), ones, replace(SCHEDULE, restart=True), tmp_path)
    assert [path.read_text() for path in tmp_path.glob("earlier-*/model.txt")] == ["old"]
    assert (tmp_path / "model.txt").read_text() == "4"


def test_a_moved_run_resumes(trainer, tmp_path):
    assert trainer("fsnet --lexicon signs").status == 0
    shutil.move("run", "elsewhere")
    assert trainer("fsnet --lexicon signs", "-o", "elsewhere", "--steps", 3).status == 0
    assert stored_info("elsewhere/fsnet.safetensors", "FS-Net")["training"]["steps"] == 3


def test_a_second_gpu_becomes_the_current_one(monkeypatch):
    current = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    monkeypatch.setattr(processes, "accelerator_for", lambda device: SimpleNamespace(num_processes=1))
    assert processes.place("cuda:1") == (torch.device("cuda:1"), 1) and current == [torch.device("cuda:1")]
