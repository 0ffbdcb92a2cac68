"""Files of format version 1. `format_1/text` is a run that version 0.2.0 stored, on the corpus below."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from safetensors import safe_open

from signing_at_scale import InputError, Translator, train_translator
from signing_at_scale.base import migration, storage
from signing_at_scale.data.corpus import Sentence
from signing_at_scale.gloss.recipe import PRESETS
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.nn.transformer import TransformerConfig

STORED = Path(__file__).parent / "format_1" / "text"
STORED_STEPS = 150
CORPUS = [
    Sentence("", f"am {day} {kind}", (kind.upper(), day.upper()))
    for day in ("montag", "freitag")
    for kind in ("regen", "sonne", "wind")
]


def version_of(path):
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()["signing_at_scale"])["version"]


def translates_the_corpus(translator):
    return translator.decode([sentence.words for sentence in CORPUS]) == [list(sentence.glosses) for sentence in CORPUS]


def test_a_model_opens_and_is_saved_in_the_present_format(tmp_path):
    assert version_of(STORED / "translator.safetensors") == 1
    Translator.load(STORED / "translator.safetensors").save(tmp_path / "again.safetensors")
    assert version_of(tmp_path / "again.safetensors") == 2
    assert translates_the_corpus(Translator.load(tmp_path / "again.safetensors"))


def test_without_the_migration_it_would_not(monkeypatch):
    monkeypatch.setattr(migration, "RENAMED_WEIGHTS", {})
    with pytest.raises((RuntimeError, InputError)):
        Translator.load(STORED / "translator.safetensors")


def test_a_run_goes_on_from_where_it_was(tmp_path):
    shutil.copytree(STORED, tmp_path / "run")
    size = TransformerConfig(layers=1, heads=2, width=16, hidden=16, dropout=0.0)
    config = replace(PRESETS["paper"].config, size=size, batch_tokens=42, learning_rate=0.01, word_dropout=0)
    schedule = Schedule(steps=STORED_STEPS + 2, warmup=2, average=0.5, device="cpu")
    translator = train_translator(CORPUS, tmp_path / "run", replace(PRESETS["paper"], config=config, schedule=schedule))
    before, after = map(json.loads, (tmp_path / "run/seed-0/log.jsonl").read_text().splitlines())
    assert after["step"] == STORED_STEPS + 2 and after["translation"] < before["translation"]
    assert translates_the_corpus(translator)


def test_a_file_from_a_later_version_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(storage, "FORMAT_VERSION", migration.FORMAT_VERSION + 1)
        storage.store(tmp_path / "new.safetensors", "toy", {}, {})
    with pytest.raises(InputError, match="Upgrade"):
        storage.restore(tmp_path / "new.safetensors", "toy")
