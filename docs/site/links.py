"""Finding broken links in a built site."""

from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    """The links and the anchors of one page."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.links: set[str] = set()
        self.anchors = {""}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.links |= {value for name, value in attrs if name in ("href", "src") and value}
        self.anchors |= {value for name, value in attrs if name == "id" and value}


read_page = cache(Page)
resolve = cache(Path.resolve)


def _is_broken(link: str, page: Path) -> bool:
    parts = urlsplit(link)
    if parts.scheme or parts.netloc:
        return False
    target = resolve(page.parent / unquote(parts.path)) if parts.path else page
    if not target.exists() or target.suffix in (".ipynb", ".md"):
        return True
    return target.suffix == ".html" and unquote(parts.fragment) not in read_page(target).anchors


def broken_links(site: Path) -> list[str]:
    """Each link within the site whose file or anchor is missing, or that leads to a page's source."""
    site = site.resolve()
    return [
        f"{page.relative_to(site)}: {link}"
        for page in sorted(site.rglob("*.html"))
        for link in sorted(read_page(page).links)
        if _is_broken(link, page)
    ]
