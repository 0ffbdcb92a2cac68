"""The package matches the notebooks, stays light, and keeps its promises about bundled files."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "signing_at_scale"


def sources(folder):
    return {
        path.relative_to(folder): path.read_text(encoding="utf-8")
        for path in folder.rglob("*.py")
        if path.name != "__init__.py"
    }


def test_package_is_what_the_notebooks_export(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=tmp_path, check=True)
    assert sources(tmp_path / PACKAGE.name) == sources(PACKAGE), "run `make export`"


def test_assets_are_small_and_each_has_a_card():
    assets = list((PACKAGE / "assets").iterdir())
    assert sum(path.stat().st_size for path in assets) <= 24e6
    assert {path.stem for path in assets if path.suffix == ".safetensors"} == {
        path.stem for path in assets if path.suffix == ".md"
    }


def modules_after(code):
    printed = subprocess.run(
        [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], capture_output=True, text=True, check=True
    )
    return set(printed.stdout.split())


def test_import_and_help_load_nothing_heavy():
    assert not {"torch", "numpy"} & modules_after(
        "from signing_at_scale.cli.main import build_parser; build_parser().format_help()"
    )


def test_signing_needs_no_extra(tmp_path):
    code = f"from signing_at_scale import Pipeline; Pipeline.load().sign('3 Eier').save({str(tmp_path / 'out.mp4')!r}, size=256)"
    assert not {"accelerate", "numba", "cv2", "mediapipe", "torchvision", "sacrebleu", "matplotlib"} & modules_after(
        code
    )


@pytest.mark.parametrize("path", sorted((ROOT / "nbs" / "paper").glob("*.ipynb")), ids=lambda path: path.stem)
def test_result_notebooks_take_parameters(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    (parameters,) = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", []))
    assert 'figures = "figures"' in "".join(parameters["source"])
