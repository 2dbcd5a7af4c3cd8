"""Remake the manual's pictures, by following the walk-through and running the tour."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from pages import DOCS, blocks  # noqa: E402


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True)


def first_screen(report: Path, picture: Path) -> None:
    """The report from its top to the end of the verdict."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1000})
        page.goto(report.resolve().as_uri())
        page.locator("#verdict .drawn").wait_for()
        box = page.locator("#verdict figure").bounding_box()
        page.screenshot(
            path=picture, clip={"x": 0, "y": 0, "width": 1200, "height": box["y"] + box["height"] + 16}
        )


def typeset(document: str, picture: Path) -> None:
    """The document on a page just large enough for its table and figure."""
    small_page = r"\usepackage[paperwidth=135mm, paperheight=135mm, margin=4mm]{geometry}\pagestyle{empty}"
    Path("paper.tex").write_text(document.replace(r"\begin{document}", small_page + r"\begin{document}"))
    run("pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex")
    run("pdftoppm", "-png", "-singlefile", "-r", 120, "paper.pdf", picture.with_suffix(""))


def main() -> None:
    steps = blocks(DOCS / "walkthrough.md")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for block in steps:
            if block.file:
                Path(block.file).write_text(block.code, encoding="utf-8")
        run(sys.executable, "-m", "workbench", "run", "study.toml")
        first_screen(Path("reports/study/report.html"), HERE / "report.png")
        run(sys.executable, "paper.py")
        typeset(next(block.code for block in steps if block.language == "latex"), HERE / "paper.png")
        run(sys.executable, "-m", "workbench", "run", "tour")
        first_screen(Path("reports/tour/report.html"), HERE / "tour.png")


if __name__ == "__main__":
    main()
