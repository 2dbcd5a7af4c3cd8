"""Printing components, faults and the outcomes of checks. Plugins' text is never read as markup."""

import sys
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from workbench.system.console import PlainTextConsole

if TYPE_CHECKING:
    from workbench.testing import Outcome

Listing = dict[str, list[dict[str, Any]]]
HEADINGS = {"penalty": "Penalties (each is also a method)", "family": "Families", "study": "Studies"}
MARKS = {"passed": ("ok     ", "green"), "failed": ("FAILED ", "bold red"), "skipped": ("skipped", "yellow")}


def _console() -> Console:
    return PlainTextConsole(sys.stdout)


def _package(entry: dict[str, Any]) -> str:
    return f"{entry['package']} {entry['version']}".strip()


def _plain(text: str) -> str:
    return text.replace("``", "`")


def _setting(parameter: dict[str, Any]) -> str:
    return str(parameter["name"] if parameter["required"] else f"{parameter['name']}={parameter['default']}")


def _rows(console: Console, rows: Iterable[tuple[Any, Any]], width: int | None = None) -> None:
    table = Table.grid(
        Column(style="bold", min_width=width, overflow="fold"), Column(overflow="fold"), padding=(0, 2)
    )
    for row in rows:
        table.add_row(*row)
    console.print(Padding(table, (0, 0, 0, 2), expand=False))


def show_all(found: Listing) -> None:
    console = _console()
    width = max((len(entry["name"]) for entry in found["components"]), default=0)
    for (kind, package), entries in groupby(
        found["components"], lambda entry: (entry["kind"], _package(entry))
    ):
        console.print(
            Text.assemble((HEADINGS.get(kind, f"{kind.title()}s"), "bold underline"), f" from {package}")
        )
        _rows(console, ((entry["name"], _brief(entry)) for entry in entries), width)
        console.print()
    _show_faults(console, found, in_full=False)
    console.print("Other code needs no plugin: estimator('package.Class'), python('mine.py') or r('mine.R')")
    console.print("For one in full: workbench plugins NAME")


def _brief(entry: dict[str, Any]) -> Text:
    # Every method takes tune=, so the overview leaves it out.
    settings = ", ".join(_setting(each) for each in entry["parameters"] if each["name"] != "tune")
    lines = [Text(_plain(entry["summary"])), Text(settings, "cyan")]
    return Text("\n").join(line for line in lines if line)


def show_in_full(found: Listing) -> None:
    console = _console()
    for entry in found["components"]:
        console.print(Text.assemble((entry["name"], "bold"), f": a {entry['kind']} from {_package(entry)}\n"))
        if entry["help"]:
            paragraphs = _plain(entry["help"]).split("\n\n")
            console.print(*(_reflowed(text) for text in paragraphs), sep="\n\n", end="\n\n")
        for key, heading in (("parameters", "Parameters"), ("method_parameters", "As a method, also")):
            if entry.get(key):
                console.print(heading, style="underline")
                _rows(console, ((_setting(each), each["accepts"]) for each in entry[key]))
                console.print()
        for key, heading in (("better", "Better"), ("needs", "Needs"), ("families", "Families")):
            if key in entry:
                console.print(f"{heading}: {entry[key] if key == 'better' else ', '.join(entry[key])}")
    _show_faults(console, found, in_full=True)


def _reflowed(paragraph: str) -> str:
    """Join a paragraph's lines, unless it is a list or an indented formula."""
    laid_out = any(line.startswith((" ", "-", "*")) for line in paragraph.splitlines())
    return paragraph if laid_out else " ".join(paragraph.split())


def _show_faults(console: Console, found: Listing, in_full: bool) -> None:
    if found["faults"]:
        console.print("Broken plugins", style="bold red underline")
    for fault in found["faults"]:
        console.print(f"  {fault['plugin']} ({_package(fault)}): {fault['cause']}", soft_wrap=True)
        if in_full and fault["traceback"]:
            console.print(f"\n{fault['traceback']}", soft_wrap=True)
    if found["faults"] and not in_full:
        console.print()


def show_outcomes(outcomes: Iterable["Outcome"]) -> bool:
    """Print each as it comes. True if none failed."""
    console, counts = _console(), Counter[str]()
    for component, group in groupby(outcomes, lambda outcome: outcome.component):
        console.print(component, style="bold", soft_wrap=True)
        for outcome in group:
            counts[outcome.status] += 1
            console.print(Text.assemble("  ", MARKS[outcome.status], " ", outcome.check), soft_wrap=True)
            if outcome.message:
                console.print(f"          {outcome.message}", soft_wrap=True)
    console.print(", ".join(f"{counts[status]} {status}" for status in MARKS if counts[status]))
    return not counts["failed"]
