"""The chapters, the library's documentation, and the pages that the site makes of them."""

import pkgutil
import re
from importlib import import_module
from pathlib import Path

import nbformat
import pytest
from links import broken_links
from pages import notebook_page
from reference import reference_page

import signing_at_scale

NOTEBOOKS = Path(__file__).parents[1] / "nbs"
CHAPTERS = sorted((NOTEBOOKS / "chapters").glob("*.ipynb"))
SUBPACKAGES = [
    import_module(module.name)
    for module in pkgutil.iter_modules(signing_at_scale.__path__, "signing_at_scale.")
    if module.ispkg
]
PACKAGES = [package for package in [signing_at_scale, *SUBPACKAGES] if hasattr(package, "__all__")]


def prose(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def words(text):
    return set(re.findall(r"\w+", text.replace(r"\tag", "")))


def test_the_chapters_write_all_ten_equations():
    tags = [tag for path in CHAPTERS for tag in re.findall(r"\\tag\{(\w+)\}", prose(nbformat.read(path, 4)))]
    assert set(tags) == {str(number) for number in range(1, 11)}


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_a_chapter_exports_a_module_and_is_stored_with_its_pictures(path):
    code = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    assert any(cell.source.startswith("#| default_exp") for cell in code)
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]


def test_no_prose_is_lost_on_the_way_to_the_site():
    for path in NOTEBOOKS.glob("**/[!.]*.ipynb"):
        assert words(prose(nbformat.read(path, 4))) <= words(prose(notebook_page(path))), path
    assert "no substitute for an interpreter" in prose(notebook_page(NOTEBOOKS / "index.ipynb"))


def test_an_equation_keeps_its_number_on_the_site():
    page = prose(notebook_page(NOTEBOOKS / "chapters" / "05_fsnet.ipynb"))
    assert "[(7)]{.equation-number}" in page and r"\tag" not in page


def test_broken_links_are_found(tmp_path):
    (tmp_path / "a.html").write_text('<a href="b.html#here"></a><a href="b.html#gone"></a><img src="lost.png">')
    (tmp_path / "b.html").write_text('<h1 id="here"></h1>')
    assert broken_links(tmp_path) == ["a.html: b.html#gone", "a.html: lost.png"]


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_public_names_have_an_example_and_a_place_in_the_reference(package):
    page = reference_page(package.__name__)
    for name in package.__all__:
        exported = getattr(package, name)
        assert callable(exported), f"{name} is hidden by a module of that name"
        assert ">>>" in exported.__doc__, name
        assert f"## {name}\n" in page
