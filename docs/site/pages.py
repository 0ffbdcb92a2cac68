"""Notebooks and results as pages of the site.

nbdev's own command would replace each definition by its signature, and here the code is what the reader came for.
"""

import re
from pathlib import Path

import nbformat

from signing_at_scale.evaluation.catalogue import NOTEBOOKS
from signing_at_scale.evaluation.starting import picture_of

DIRECTIVE = re.compile(r"^#\|.*\n?", re.MULTILINE)
EXPORTED_MODULE = re.compile(r"#\| *default_exp (\S+)")
DISPLAY_MATHS = re.compile(r"\$\$(.+?)\$\$", re.DOTALL)
TAG = re.compile(r"\\tag\{(\w+)\}")


def _numbered(maths: re.Match[str]) -> str:
    """MathML has no tags, so an equation's number is put beside it."""
    tag = TAG.search(maths[1])
    if not tag:
        return maths[0]
    formula = TAG.sub("", maths[1]).strip()
    return f"\n\n::: {{#equation-{tag[1]} .equation}}\n$${formula}$$\n\n[({tag[1]})]{{.equation-number}}\n:::\n\n"


def notebook_page(path: Path) -> nbformat.NotebookNode:
    """A notebook with all its prose, code and outputs, and without nbdev's directives."""
    notebook = nbformat.read(path, as_version=4)
    cells = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = DISPLAY_MATHS.sub(_numbered, cell.source)
        elif module := EXPORTED_MODULE.match(cell.source):
            cell = nbformat.v4.new_markdown_cell(f"*This notebook is the source of `signing_at_scale.{module[1]}`.*")
        else:
            cell.source = DIRECTIVE.sub("", cell.source)
        cells.append(cell)
    for result_notebook in NOTEBOOKS:
        if path.parts[-3:] == result_notebook.path.parts:
            links = ", ".join(f"[{name}](../../figures/{name}.md)" for name in result_notebook.result_names)
            cells.insert(1, nbformat.v4.new_markdown_cell(f"**The committed results:** {links}."))
    notebook.cells = cells
    return notebook


def result_page(table: Path) -> str:
    """A table of `figures/` with a title, its picture, and links to its other formats."""
    title = table.stem.replace("_", " ").capitalize()
    picture = picture_of(table.stem, table.parent)
    formats = ", ".join(f"[{ending}]({table.stem}.{ending})" for ending in ("csv", "tex", "json"))
    return f"# {title}\n\n{table.read_text('utf-8')}\n![]({picture.name})\n\n{formats}\n"


def contents_page(title: str, folder: Path) -> str:
    """A list of a folder's notebooks, each with its title and its summary."""
    lines = [f"# {title}", ""]
    for path in sorted(folder.glob("*.ipynb")):
        heading, summary = nbformat.read(path, as_version=4).cells[0].source.split("\n\n")[:2]
        lines.append(f"- [**{heading.removeprefix('# ')}**]({path.name}): {summary.removeprefix('> ')}")
    return "\n".join(lines) + "\n"
