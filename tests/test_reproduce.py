"""`reproduce` runs every result notebook, and leaves the committed results alone."""

import hashlib
from pathlib import Path

import pytest

from signing_at_scale.reproduce import NOTEBOOKS

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def in_the_clone(monkeypatch):
    monkeypatch.chdir(ROOT)


def committed():
    return {path.name: hashlib.sha256(path.read_bytes()).digest() for path in (ROOT / "figures").iterdir()}


def test_every_result_notebook_is_listed():
    assert {notebook.name for notebook in NOTEBOOKS} == {path.stem for path in (ROOT / "nbs" / "paper").glob("*.ipynb")}


def test_the_smoke_profile_makes_every_result(run, tmp_path, data, opencv):
    before, result = committed(), run("reproduce", "--profile", "smoke", "--runs", tmp_path)
    assert result.status == 0, result.err
    assert committed() == before
    made = {path.name for path in (tmp_path / "smoke" / "figures").iterdir()}
    assert made == {name for name in before if not name.startswith("signgan_control")}  # the control needs a GPU


def test_finished_work_is_reused_until_its_results_change(run, tmp_path):
    command, table = ("reproduce", "table05", "--runs", tmp_path), tmp_path / "smoke/figures/table05_coarticulation.csv"
    assert "finished" in run(*command).err and table.read_bytes() == (ROOT / "figures" / table.name).read_bytes()
    assert "up to date" in run(*command).err
    table.unlink()
    assert "finished" in run(*command).err and table.exists()


def test_missing_data_stops_it_before_any_work(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNING_AT_SCALE_DATA", str(tmp_path / "nowhere"))
    assert "data download phoenix14t" in run("reproduce", "--runs", tmp_path).err and not any(tmp_path.iterdir())
    assert "no result 'table11'" in run("reproduce", "table11").err
