"""Builds the site in _docs/ with Quarto, and fails if a link in it is broken."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from links import broken_links
from pages import contents_page, notebook_page, result_page
from reference import PACKAGE, reference_page

from signing_at_scale import Pipeline

ROOT = Path(__file__).resolve().parents[2]
STAGED = ROOT / "_proc"
SITE = ROOT / "_docs"
DEMO_SENTENCE = "Morgen regnet es im Süden."
DEMO_PICTURE = re.compile(r"!\[(.*?)\]\(figures/demo\.jpg\)")
MANUAL = "signing translation lexicons extending data training comparing studies results developing".split()


def stage_front_page() -> None:
    """The README, with a video in place of its strip of frames."""
    Pipeline.load().sign(DEMO_SENTENCE).save(STAGED / "demo.mp4", captions=True)
    video = r'<video src="demo.mp4" title="\1" width="384" controls muted loop playsinline></video>'
    readme = (ROOT / "README.md").read_text("utf-8")
    (STAGED / "index.md").write_text(DEMO_PICTURE.sub(video, readme), "utf-8")


def stage_reference() -> None:
    """A page for the package, and for each subpackage that exports names."""
    subpackages = [path.parent.name for path in (ROOT / PACKAGE).glob("*/__init__.py") if "__all__" in path.read_text()]
    (STAGED / "reference").mkdir()
    for package in [PACKAGE, *(f"{PACKAGE}.{name}" for name in subpackages)]:
        (STAGED / "reference" / f"{package}.md").write_text(reference_page(package), "utf-8")


def stage_contents() -> None:
    """A page of contents for each folder of notebooks. The sidebar would be too long with all of them."""
    api = STAGED / "nbs" / "api"
    titles = {folder: folder.name.partition("_")[2] for folder in api.iterdir() if folder.is_dir()}
    titles[api] = "The pipeline, and reproduce"
    titles[STAGED / "nbs" / "paper"] = "Result notebooks"
    for folder, title in titles.items():
        (folder / "contents.md").write_text(contents_page(title, folder), "utf-8")


def stage_pages() -> None:
    """Lay the pages out as the repository does, so that every relative link holds in both."""
    shutil.rmtree(STAGED, ignore_errors=True)
    for folder in ("docs", "figures", "nbs"):
        shutil.copytree(ROOT / folder, STAGED / folder, ignore=shutil.ignore_patterns(".*", "*.py", "__pycache__"))
    for name in ("NOTICE.md", "CHANGELOG.md", "LICENSE"):
        shutil.copy(ROOT / name, STAGED)
    for table in (STAGED / "figures").glob("*.md"):
        table.write_text(result_page(table), "utf-8")
    for notebook in (STAGED / "nbs").rglob("*.ipynb"):
        nbformat.write(notebook_page(notebook), notebook)
    stage_contents()
    stage_front_page()
    stage_reference()


def section(title: str, pattern: str) -> dict[str, object]:
    """A section of the sidebar, with the pages whose paths match `pattern`."""
    paths = sorted(STAGED.glob(pattern), key=lambda path: path.with_suffix(""))
    return {"section": title, "contents": [path.relative_to(STAGED).as_posix() for path in paths]}


def quarto_settings() -> dict[str, object]:
    sidebar = [
        section("The book", "nbs/chapters/*.ipynb"),
        {"text": "The tour", "href": "nbs/index.ipynb"},
        {"text": "Findings", "href": "figures/findings.md"},
        {"section": "Manual", "contents": [f"docs/{page}.md" for page in MANUAL]},
        section("API reference", "reference/*.md"),
        section("Supporting notebooks", "nbs/api/**/contents.md"),
        {"text": "Result notebooks", "href": "nbs/paper/contents.md"},
    ]
    return {
        "project": {"type": "website", "output-dir": SITE.name, "resources": ["demo.mp4"]},
        "website": {"title": "Signing at Scale", "sidebar": {"collapse-level": 1, "contents": sidebar}},
        "format": {
            "html": {
                "theme": "cosmo",
                "css": "docs/site/style.css",
                "toc": True,
                "toc-expand": 2,
                "html-math-method": "mathml",
                "code-overflow": "wrap",
                "grid": {"body-width": "1000px"},
            }
        },
        "execute": {"enabled": False},
    }


def main() -> None:
    if not shutil.which("quarto"):
        sys.exit("The site needs Quarto: see https://quarto.org, or install it from conda-forge.")
    stage_pages()
    (STAGED / "_quarto.yml").write_text(json.dumps(quarto_settings()))  # JSON is YAML
    subprocess.run(["quarto", "render", STAGED, "--log-level", "warning"], check=True)
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.move(STAGED / SITE.name, SITE)
    if broken := broken_links(SITE):
        sys.exit("\n".join(["Broken links:", *broken]))
    print(f"Wrote {SITE / 'index.html'}: {len(list(SITE.rglob('*.html')))} pages, and no broken link.")


if __name__ == "__main__":
    main()
