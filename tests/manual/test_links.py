"""Links in the manual, and to it from the source, lead somewhere."""

import re

import pytest
from pages import DOCS, PAGES, ROOT, anchors, links


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_and_anchors_exist(page):
    for link in links(page):
        if not link.startswith("https://"):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists(), link
            assert not anchor or anchors(target).count(anchor) == 1, link


def test_the_index_has_every_page():
    assert {page.name for page in DOCS.glob("*.md")} - set(links(DOCS / "README.md")) == {"README.md"}


def test_the_source_names_only_pages_that_exist():
    files = [
        *ROOT.glob("workbench/**/*.py"),
        *ROOT.glob("workbench/**/*.jinja"),
        *ROOT.glob("plugins/**/*.py"),
    ]
    named = {
        name for file in files for name in re.findall(r"docs/([\w-]+\.md)", file.read_text(encoding="utf-8"))
    }
    assert named
    assert named <= {page.name for page in DOCS.glob("*.md")}
