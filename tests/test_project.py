"""The package matches the notebooks, stays light, and keeps its promises about bundled files."""

import json
import re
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
    assert sum(path.stat().st_size for path in assets) <= 30e6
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


EXTRAS = "accelerate numba sacrebleu torchvision huggingface_hub tflite mediapipe cv2 skimage lpips pytorch_fid matplotlib seaborn pandas tabulate papermill nbclient ipywidgets IPython"
WITHOUT_EXTRAS = f"""
import sys
sys.modules.update(dict.fromkeys({EXTRAS.split()}))
import signing_at_scale
from signing_at_scale.cli.main import main
print(signing_at_scale.__file__, *(main(command.split()) for command in sys.argv[1:]))
"""


def test_the_wheel_signs_without_extras_and_names_the_ones_it_lacks(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(PACKAGE, source / PACKAGE.name)
    for name in ("pyproject.toml", "setup.py", "settings.ini", "MANIFEST.in", "README.md", "LICENSE", "NOTICE.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source], check=True)
    assert {path.name for path in (site / PACKAGE.name / "assets").iterdir()} == {
        path.name for path in (PACKAGE / "assets").iterdir()
    }
    working = [
        "sign 3-Eier -o out.mp4 --size 256",
        "sign Regen -o out.pt",
        "render out.pt -o out.gif --skeleton",
        "data",
    ]
    lacking = [
        "train text",
        "train signgan",
        "train baseline mdn",
        "evaluate text a b",
        "evaluate pose a b",
        "evaluate video",
    ]
    lacking += ["predict -o out.pt", "study make ratings -o study", "study analyse study", "reproduce"]
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS, *working, *lacking], cwd=site, capture_output=True, text=True, check=True
    )
    path, *statuses = result.stdout.splitlines()[-1].split()
    assert Path(path).is_relative_to(site) and statuses == ["0"] * len(working) + ["2"] * len(lacking)
    assert result.stderr.count("Run: pip install 'signing-at-scale[") == len(lacking)


def test_links_between_pages_and_notebooks_lead_somewhere():
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("nbs/**/[!.]*.ipynb")]:
        text = path.read_text(encoding="utf-8")
        if path.suffix == ".ipynb":
            text = "".join(
                line for cell in json.loads(text)["cells"] if cell["cell_type"] == "markdown" for line in cell["source"]
            )
        if ".ipynb_checkpoints" not in path.parts:
            assert not [
                link for link in re.findall(r"\]\((?!https:|#)([^)#]+)", text) if not (path.parent / link).exists()
            ], path


def test_the_readmes_figures_are_in_the_results_that_it_links():
    rows = re.findall(
        r"^\| \[.*?\]\((figures/\w+)\.md\)[^|]*\|(.*)$", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    assert len(rows) >= 4
    for result, cells in rows:
        measured = re.findall(r"\d+\.\d+", (ROOT / f"{result}.csv").read_text(encoding="utf-8"))
        assert set(re.findall(r"\d+\.\d+", cells)) <= set(measured), result


@pytest.mark.parametrize("path", sorted((ROOT / "nbs" / "paper").glob("*.ipynb")), ids=lambda path: path.stem)
def test_result_notebooks_take_parameters(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    (parameters,) = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", []))
    assert 'figures = "figures"' in "".join(parameters["source"])
