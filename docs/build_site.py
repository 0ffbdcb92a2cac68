"""Builds the site in _docs/ from the notebooks, the manual and the results, and fails if a link in it is broken.

nbdev prepares the notebooks and Quarto renders them. nbdev's own command would replace each definition by its signature,
and here the code is what the reader came for.
"""

import json
import re
import shutil
import subprocess
import sys
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

from fastcore.nbio import write_nb
from nbdev.frontmatter import FrontmatterProc
from nbdev.process import NBProcessor
from nbdev.processors import strip_ansi

ROOT = Path(__file__).resolve().parents[1]
SOURCE, SITE = ROOT / "_proc", ROOT / "_docs"


def section(title: str, folder: str) -> dict[str, object]:
    """A folder of pages, for the sidebar, with a section for each folder in it."""
    pages = [path for path in sorted((SOURCE / folder).iterdir()) if path.is_dir() or path.suffix in (".ipynb", ".md")]
    contents = [
        section(page.name.partition("_")[2], f"{folder}/{page.name}") if page.is_dir() else f"{folder}/{page.name}"
        for page in pages
    ]
    return {"section": title, "contents": contents}


def stage() -> None:
    """Lay the pages out as the repository does, so that every relative link holds in both."""
    shutil.rmtree(SOURCE, ignore_errors=True)
    for folder in ("docs", "figures"):
        shutil.copytree(ROOT / folder, SOURCE / folder, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    for name, renamed in {"README.md": "index.md", "NOTICE.md": "", "CHANGELOG.md": "", "LICENSE": ""}.items():
        shutil.copy(ROOT / name, SOURCE / (renamed or name))
    for table in (SOURCE / "figures").glob("*.md"):
        picture = next(path.name for path in table.parent.glob(f"{table.stem}.*") if path.suffix in (".png", ".jpg"))
        files = ", ".join(f"[{ending}]({table.stem}.{ending})" for ending in ("csv", "tex", "json"))
        text = (
            f"# {table.stem.replace('_', ' ').capitalize()}\n\n{table.read_text('utf-8')}\n![]({picture})\n\n{files}\n"
        )
        table.write_text(text, "utf-8")
    for path in (ROOT / "nbs").rglob("*.ipynb"):
        if ".ipynb_checkpoints" not in path.parts:
            processor = NBProcessor(path, [FrontmatterProc, strip_ansi])
            processor.process()
            processor.nb.cells = [cell for cell in processor.nb.cells if cell.source]
            (target := SOURCE / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
            write_nb(processor.nb, target)
    sections = {"Manual": "docs", "Components": "nbs/api", "Result notebooks": "nbs/paper"}
    pages = ["index.md", "nbs/index.ipynb", "figures/findings.md", *map(section, sections, sections.values())]
    settings = {
        "project": {"type": "website", "output-dir": "_docs"},
        "website": {"title": "Signing at Scale", "sidebar": {"collapse-level": 1, "contents": pages}},
        "format": {
            "html": {
                "theme": "cosmo",
                "toc": True,
                "html-math-method": "mathml",
                "code-overflow": "wrap",
                "grid": {"body-width": "1000px"},
            }
        },
        "execute": {"enabled": False},
    }
    (SOURCE / "_quarto.yml").write_text(json.dumps(settings))  # JSON is YAML


class Page(HTMLParser):
    """The links and the anchors of one page."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.links, self.anchors = list[str](), {""}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.links += [value for name, value in attrs if name in ("href", "src") and value]
        self.anchors |= {value for name, value in attrs if name == "id" and value}


def broken_links(site: Path) -> list[str]:
    """Each link within the site whose file or anchor is missing, or that leads to a page's source."""
    page, broken = cache(Page), []
    for path in sorted(site.resolve().rglob("*.html")):
        for link in page(path).links:
            parts = urlsplit(link)
            if parts.scheme or parts.netloc:
                continue
            target = (path.parent / unquote(parts.path)).resolve() if parts.path else path
            missing = not target.exists() or re.search(r"\.(ipynb|md)$", parts.path)
            if missing or (target.suffix == ".html" and unquote(parts.fragment) not in page(target).anchors):
                broken.append(f"{path.relative_to(site.resolve())}: {link}")
    return broken


def main() -> None:
    if not shutil.which("quarto"):
        sys.exit("The site needs Quarto: see https://quarto.org, or install it from conda-forge.")
    stage()
    subprocess.run(["quarto", "render", SOURCE, "--log-level", "warning"], check=True)
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.move(SOURCE / "_docs", SITE)
    if broken := broken_links(SITE):
        sys.exit("\n".join(["Broken links:", *broken]))
    print(f"Wrote {SITE / 'index.html'}: {len(list(SITE.rglob('*.html')))} pages, and no broken link.")


if __name__ == "__main__":
    main()
