"""`reproduce` runs every result notebook, and leaves the committed results alone."""

import contextlib
import hashlib
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from signing_at_scale.evaluation.catalogue import NOTEBOOKS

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


def test_the_catalogue_names_every_committed_result():
    listed = {name for notebook in NOTEBOOKS for name in notebook.result_names}
    assert listed == {path.stem for path in (ROOT / "figures").glob("*.csv")}


@pytest.fixture
def open_in_own_folder(tmp_path, monkeypatch):
    """Runs a result notebook as JupyterLab does, in a copy of the clone that has no data."""
    shutil.copytree(ROOT / "nbs" / "paper", tmp_path / "nbs" / "paper")
    shutil.copytree(ROOT / "figures", tmp_path / "figures")
    monkeypatch.setenv("SIGNING_AT_SCALE_DATA", str(tmp_path / "nowhere"))

    def open_in_own_folder(name):
        notebook = nbformat.read(tmp_path / "nbs" / "paper" / f"{name}.ipynb", as_version=4)
        with contextlib.suppress(CellExecutionError):
            NotebookClient(notebook, resources={"metadata": {"path": tmp_path / "nbs" / "paper"}}).execute()
        return [output for cell in notebook.cells for output in cell.get("outputs", [])]

    return open_in_own_folder


def test_from_its_own_folder_a_notebook_leaves_the_committed_results_alone(open_in_own_folder, tmp_path):
    outputs = open_in_own_folder("findings")
    assert not [output for output in outputs if output.output_type == "error"]
    assert (tmp_path / "runs/figures/findings.csv").read_bytes() == (ROOT / "figures/findings.csv").read_bytes()
    assert (tmp_path / "figures/findings.json").read_bytes() == (ROOT / "figures/findings.json").read_bytes()
    assert not (tmp_path / "nbs/paper/figures").exists()


def test_without_data_a_notebook_shows_the_committed_result(open_in_own_folder):
    table, picture, stop = open_in_own_folder("coverage")
    assert (ROOT / "figures/coverage.md").read_text(encoding="utf-8") in table.data["text/markdown"]
    assert "image/png" in picture.data
    assert "data download phoenix14t" in stop.evalue and stop.traceback == [stop.evalue]
