"""The manual's pages, with their code blocks, links and anchors. docs/contributing.md has the conventions."""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "plugins/example/README.md",
    ROOT / "benchmarks/README.md",
    *sorted(DOCS.glob("*.md")),
]


class Block(NamedTuple):
    language: str
    code: str
    is_run: bool

    @property
    def file(self):
        """The name to save it under, if its first line is a comment that gives one."""
        named = re.match(r"# (\w+\.\w+)\n", self.code)
        return named and named[1]


def text(name):
    return (DOCS / name).read_text(encoding="utf-8")


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    """Those that name their language."""
    return [
        Block(token.info, token.content, not before.content.startswith("<!-- not run: "))
        for before, token in pairwise(tokens(page))
        if token.type == "fence" and token.info
    ]


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [target for child in inline if (target := child.attrs.get("href") or child.attrs.get("src"))]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = (after.content for token, after in pairwise(tokens(page)) if token.type == "heading_open")
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
