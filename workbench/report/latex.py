"""A table as booktabs LaTeX that fits the page.

Widths are estimated from Computer Modern's, in ems. A table that is too wide is set smaller, then has its
first labels turned into headings, and then is cut into several. One that is too long is cut too.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from workbench.report.cells import Padding, TableCell
from workbench.report.text import latex_text

ARTICLE_WIDTH = 345
"""The text width of the article class at 10 points."""
SIZES = {r"\small": 9.7, r"\footnotesize": 8.9}
"""Points per em, at the most that they take of that width in an article of 10, 11 or 12 points."""
ERROR_SIZE, GAP = 0.95, 0.9
WIDEST_TEXT, NARROWEST_HEADING, MOST_LINES = 13.0, 4.5, 38
MARKS = {"best": r"\textbf", "tied": r"\underline", "muted": r"\textit", "code": r"\texttt"}
BREAK = re.compile(r"(?<=[ _(,=/])")
LAST_PDFLATEX_CHARACTER = "\u017e"
CHARACTER_WIDTHS = {
    **dict.fromkeys(" .,:;il[]'fj-", 0.32),
    **dict.fromkeys("()rst", 0.4),
    **dict.fromkeys("0123456789acegoz–*/†‡§", 0.5),
    **dict.fromkeys("bdhknpquvxy_", 0.56),
    **dict.fromkeys("MW…", 1.25),
}


@lru_cache(maxsize=4096)
def ems(text: str) -> float:
    return sum(
        CHARACTER_WIDTHS.get(c) or (1.0 if unicodedata.east_asian_width(c) == "W" else 0.8) for c in text
    )


@dataclass(frozen=True)
class Column:
    heading: str
    span: str
    side: str
    cells: list[str]
    lines: list[int]
    """How many each cell takes."""
    repeated: list[bool]
    width: float
    method: str


@dataclass(frozen=True)
class Part:
    """Columns that fit beside one another."""

    columns: list[Column]
    titles: dict[str, str]
    """The LaTeX of each span."""
    pages: list[tuple[int, int]]
    """The first row of each ``tabular``, and that after its last."""


@dataclass(frozen=True)
class Layout:
    """A page carries this, and its script (``latex.js``) joins it without the methods that are hidden."""

    start: str
    parts: list[Part]
    groups: list[str]
    """For each row, the heading that its first labels have become. Empty if they are still columns."""

    def __str__(self) -> str:
        tabulars = (_tabular(part, range(*page), self.groups) for part in self.parts for page in part.pages)
        body = "\\par\\medskip\n".join(rf"\noindent{tabular}%" + "\n" for tabular in tabulars)
        return f"{self.start}\n{body}}}\n"


def lay_out(
    header: Sequence[TableCell],
    spans: Sequence[str],
    rows: Sequence[Sequence[TableCell]],
    padded: Sequence[Sequence[Padding]],
    align: str,
    labels: int,
    points: float,
) -> Layout:
    """One or more ``tabular`` in a group. The first ``labels`` columns are repeated in each."""
    widest = min(WIDEST_TEXT, points / min(SIZES.values()) / 3)
    columns = [
        _column(
            heading,
            spans[j] if spans else "",
            align[j],
            [(row[j], pads[j]) for row, pads in zip(rows, padded, strict=True)],
            widest,
        )
        for j, heading in enumerate(header)
    ]
    size = next((size for size, em in SIZES.items() if _width(columns) <= points / em), r"\footnotesize")
    room, lifted = points / SIZES[size], 0
    while (
        _width(columns[lifted:]) > room
        and lifted < labels - 1
        and 2 * sum(columns[lifted].repeated) >= len(rows)
    ):
        lifted += 1
    groups = [_wrapped(_group(header[:lifted], row), room - GAP)[0] for row in rows] if lifted else []
    columns, labels = columns[lifted:], labels - lifted
    while (
        labels and _width(columns[:labels]) + max((c.width for c in columns[labels:]), default=0) + GAP > room
    ):
        labels -= 1
    parts = [
        Part(part, _titles(part), list(_pages(part, groups)))
        for part in _fitting(columns[:labels], columns[labels:], room)
    ]
    # Bold type that is not extended has digits of the usual width.
    start = rf"{{{size}\setlength{{\tabcolsep}}{{{GAP / 2}em}}\def\bfseries{{\fontseries{{b}}\selectfont}}%"
    return Layout(start, parts, groups)


def _column(
    heading: TableCell, span: str, side: str, cells: Sequence[tuple[TableCell, Padding]], widest: float
) -> Column:
    texts, lines, width = [], [], 0.0
    for cell, pad in cells:
        own = (0.53 * len(cell.text) if cell.mark == "code" else ems(cell.text)) + ems(pad.value)
        text, count = latex_text(cell.text), 1
        if own > widest:
            text, count = _wrapped(cell.text, widest)
            own = widest
        if cell.mark in MARKS and not (count > 1 and cell.mark == "tied"):
            text = f"{MARKS[cell.mark]}{{{text}}}"
        error = f" ({cell.error})" if cell.error else ""
        flag = rf"\rlap{{\textsuperscript{{{latex_text(cell.flag)}}}}}" if cell.flag else ""
        if error:
            text += (
                _phantom(pad.value) + rf"{{\scriptsize{{}}{latex_text(error)}{flag}{_phantom(pad.error)}}}"
            )
        else:
            text += (
                flag + _phantom(pad.value) + (rf"{{\scriptsize{_phantom(pad.error)}}}" if pad.error else "")
            )
        texts.append(text)
        lines.append(count)
        width = max(width, own + ERROR_SIZE * ems(error + pad.error))
    title = latex_text(heading.text)
    if (own := ems(heading.text)) > max(width, NARROWEST_HEADING):
        longest_word = max(map(ems, BREAK.split(heading.text)))
        own = max(width, min(widest, max(NARROWEST_HEADING, longest_word, own / 3)))
        title = _wrapped(heading.text, own, "b", r"\raggedright" if side == "l" else r"\centering")[0]
    if any(cell.error for cell, _ in cells):
        # Centred over the value and its error.
        title += r"\hfil\null"
    repeated = [cell.repeated for cell, _ in cells]
    return Column(title, span, side, texts, lines, repeated, max(width, own), heading.method)


def _group(headings: Sequence[TableCell], row: Sequence[TableCell]) -> str:
    """Labels as the heading of their rows. A parameter's value is named, and a method or scenario is not."""
    pairs = zip(headings, row, strict=False)
    return ", ".join(
        cell.text if name.text.istitle() else f"{name.text} = {cell.text}" for name, cell in pairs
    )


def _phantom(text: str) -> str:
    return rf"\phantom{{{text}}}" if text else ""


def _wrapped(text: str, width: float, anchor: str = "t", ragged: str = r"\raggedright") -> tuple[str, int]:
    """The text, in a box that breaks lines if it is wider than this; and about how many lines it takes."""
    if ems(text) <= width and 0.53 * len(text) <= width:
        return latex_text(text), 1
    # A word that is longer than a line may break anywhere.
    pieces = [
        latex_text(part) for word in BREAK.split(text) for part in (word if ems(word) > width else [word])
    ]
    body = "".join(piece if piece.endswith(" ") else piece + r"\allowbreak{}" for piece in pieces)
    return rf"\parbox[{anchor}]{{{width:.1f}em}}{{{ragged}\strut{{}}{body}\strut}}", int(
        1.3 * ems(text) / width
    ) + 1


def _width(columns: Sequence[Column]) -> float:
    return sum(column.width + GAP for column in columns) - GAP


def _fitting(labels: list[Column], others: Sequence[Column], room: float) -> list[list[Column]]:
    """Groups of columns, each after the labels. Those under one span stay together if they can."""
    parts = [labels]
    for span, run in groupby(others, lambda column: column.span):
        together = list(run)
        whole = span and _width([*labels, *together]) <= room
        for unit in [together] if whole else [[column] for column in together]:
            if _width([*parts[-1], *unit]) > room and len(parts[-1]) > len(labels):
                parts.append(labels)
            parts[-1] = [*parts[-1], *unit]
    return parts


def _titles(columns: Sequence[Column]) -> dict[str, str]:
    runs = groupby(columns, lambda column: column.span)
    return {span: _wrapped(span, _width(list(run)), "b", r"\centering")[0] for span, run in runs}


def _pages(columns: Sequence[Column], groups: Sequence[str]) -> Iterator[tuple[int, int]]:
    start, used = 0, 0.0
    for i, lines in enumerate(map(max, zip(*(column.lines for column in columns), strict=True))):
        needed = lines + (1.5 if groups and (not i or groups[i] != groups[i - 1]) else 0)
        if used + needed > MOST_LINES and i > start:
            yield start, i
            start, used = i, 0
        used += needed
    yield start, len(columns[0].cells)


def _tabular(part: Part, rows: range, groups: Sequence[str]) -> str:
    columns = part.columns
    lines = [rf"\begin{{tabular}}{{@{{}}{''.join(column.side for column in columns)}@{{}}}}", r"\toprule"]
    if any(column.span for column in columns):
        titles, rules, first = [], "", 1
        for span, run in groupby(columns, lambda column: column.span):
            under = list(run)
            titles.append(rf"\multicolumn{{{len(under)}}}{{@{{}}c@{{}}}}{{{part.titles[span]}}}")
            rules += rf"\cmidrule(lr){{{first}-{first + len(under) - 1}}}" if span else ""
            first += len(under)
        lines += [_row(titles), rules]
    lines += [_row([column.heading for column in columns]), r"\midrule"]
    for i in rows:
        starts = i == rows.start or bool(groups and groups[i] != groups[i - 1])
        if groups and starts:
            space = "" if i == rows.start else r"\addlinespace"
            lines.append(rf"{space}\multicolumn{{{len(columns)}}}{{@{{}}l}}{{\textit{{{groups[i]}}}}} \\")
        lines.append(
            _row(["" if column.repeated[i] and not starts else column.cells[i] for column in columns])
        )
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
