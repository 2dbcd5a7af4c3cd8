"""Real Chromium, Firefox and pdflatex for tests. Import the fixtures: ``from browser import open_page``."""

import os
import shutil
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from marionette_driver.marionette import Marionette
from playwright.sync_api import Page, sync_playwright

MARKS = "svg .role-mark > :is(path, line, text)"
# Chromium draws parts of its own window as web pages, which take over a second for each page that is opened.
OWN_PAGES = "InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup"
# Naming any features replaces Playwright's list of them, so those that call home are named again.
ONLINE = "AimEnabled,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch"
SWITCHES = [f"--disable-features={OWN_PAGES},{ONLINE},PaintHolding"]
DRAW_ALL = """async (marks) => {
    document.querySelectorAll(".away").forEach((panel) => panel.classList.remove("away"));
    document.querySelectorAll("details").forEach((details) => (details.open = true));
    const found = [];
    for (const figure of document.querySelectorAll("figure.chart")) {
        const name = figure.dataset.file, deadline = performance.now() + 30_000;
        while (!figure.querySelector(".drawn")?.checkVisibility({visibilityProperty: true})) {
            if (performance.now() > deadline) throw new Error(`${name} is not drawn`);
            // Each time, since the charts above it grow as they are drawn.
            figure.scrollIntoView();
            await new Promise((resolve) => setTimeout(resolve, 20));
        }
        const hasNaN = figure.querySelector("svg").innerHTML.includes("NaN");
        found.push([name, figure.querySelectorAll(marks).length, hasNaN]);
    }
    return found;
}"""


def tool(*names: str) -> str:
    """The first of these programs on PATH. Without one the test skips, or fails where tools are required."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    reason = f"{names[0]} is not on PATH"
    if os.environ.get("WORKBENCH_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)


@dataclass
class OpenPage:
    page: Page
    problems: list[str] = field(default_factory=list)
    """Console errors and warnings, uncaught exceptions, and attempts to use the network."""

    def check(self) -> int:
        """Draw every chart, in every panel, and require marks in each and no problem. Returns how many."""
        figures = self.page.evaluate(DRAW_ALL, MARKS)
        for name, marks, has_nan in figures:
            assert marks > 0, f"{name} has no marks"
            assert not has_nan, f"{name} draws at NaN"
        assert self.problems == []
        return len(figures)


@pytest.fixture(scope="module")
def open_page() -> Iterator[Callable[..., OpenPage]]:
    """``open_page(path, width=1280)`` opens a file with the network blocked."""
    executable = tool("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=SWITCHES)

        def open_file(path: Path, width: int = 1280, ending: str = "") -> OpenPage:
            page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
            opened = OpenPage(page)
            note = opened.problems.append
            page.on("console", lambda said: note(said.text) if said.type in ("error", "warning") else None)
            page.on("pageerror", lambda error: note(str(error)))
            page.on("request", lambda sent: note(sent.url) if sent.url.startswith(("http", "ws")) else None)
            page.goto(Path(path).resolve().as_uri() + ending)
            return opened

        yield open_file
        browser.close()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory) -> Iterator[Marionette]:
    """Headless Firefox with a fresh profile. Marionette's own settings turn off its use of the network."""
    tmp_path = tmp_path_factory.mktemp("firefox")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    browser = Marionette(
        bin=tool("firefox-esr", "firefox"),
        port=port,
        headless=True,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "gecko.log"),
    )
    try:
        browser.start_session()
        browser.timeout.implicit = 60
        browser.set_window_rect(width=1280, height=900)
        yield browser
    finally:
        browser.quit(in_app=False)
        browser.cleanup()
