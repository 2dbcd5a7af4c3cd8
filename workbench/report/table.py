"""A table formatted for a page, a notebook, a terminal, CSV and LaTeX."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from workbench.report.files import write_text
from workbench.report.templates import fragment
from workbench.report.text import MISSING, csv_text, latex_text, number

Mark = Literal["", "best", "tied", "muted", "good", "bad", "open", "code"]
LATEX_MARKS = {"best": r"\textbf", "tied": r"\underline", "muted": r"\textit", "code": r"\texttt"}
LAST_PDFLATEX_CHARACTER = "\u017e"
FAILED, UNCONVERGED, NOISY = "†", "‡", "§"
LEGEND = {
    "*": "best",
    "~": "not significantly worse",
    FAILED: "missed some fits",
    UNCONVERGED: "some did not converge",
    NOISY: "too noisy to place",
}
GAP, WIDTH_WITHOUT_TERMINAL = "  ", 100


@dataclass(frozen=True)
class TableCell:
    text: str
    error: str = ""
    """Shown after the text, in brackets."""
    mark: Mark = ""
    flag: str = ""
    """A footnote sign."""
    hint: str = ""
    """A tooltip."""
    colour: str = ""
    """The colour of a dot in front of the text."""

    def __str__(self) -> str:
        return self.text + self.flag + (f" ({self.error})" if self.error else "")

    def to_latex(self) -> str:
        text = latex_text(self.text)
        if self.mark in LATEX_MARKS:
            text = f"{LATEX_MARKS[self.mark]}{{{text}}}"
        return text + latex_text(self.flag) + (f" ({latex_text(self.error)})" if self.error else "")


@dataclass(frozen=True, repr=False)
class FormattedTable:
    """Cells as they are shown, with the unrounded figures behind them in ``frame``."""

    title: str
    header: Sequence[TableCell]
    rows: Sequence[Sequence[TableCell]]
    frame: pl.DataFrame
    align: str
    """An "l" or "r" for each column."""
    note: str = ""

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, title: str, note: str = "") -> "FormattedTable":
        """Show a frame as it is, with floats to three significant digits."""
        rows = [[_plain(value) for value in row] for row in frame.iter_rows()]
        align = "".join("r" if dtype.is_numeric() else "l" for dtype in frame.dtypes)
        return cls(title, [TableCell(name) for name in frame.columns], rows, frame, align, note)

    def to_csv(self, path: str | Path | None = None) -> str:
        """The unrounded figures. They are also written to ``path``, if given."""
        return _written(csv_text(self.frame), path)

    def to_latex(self, path: str | Path | None = None) -> str:
        """A booktabs ``tabular``. It is also written to ``path``, if given."""
        header, *body = (
            " & ".join(cell.to_latex() for cell in row) + r" \\" for row in (self.header, *self.rows)
        )
        lines = [rf"\begin{{tabular}}{{{self.align}}}", r"\toprule", header, r"\midrule", *body]
        tabular = "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
        needs = r"Needs \usepackage{booktabs}"
        if max(tabular) > LAST_PDFLATEX_CHARACTER:
            needs += ", and XeLaTeX or LuaLaTeX with a font for its text (ctex for Chinese)"
        comments = (" ".join(line.split()) for line in (self.title, self.note, needs) if line)
        return _written("".join(f"% {line}\n" for line in comments) + tabular, path)

    def _repr_html_(self) -> str:
        return fragment([self])

    def __repr__(self) -> str:
        from rich.cells import cell_len

        signs = {"best": "*", "tied": "~"}
        rows = [[signs.get(cell.mark, "") + str(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

        def line(row: list[str], columns: list[int]) -> str:
            pads = {j: " " * (widths[j] - cell_len(row[j])) for j in columns}
            padded = (row[j] + pad if self.align[j] == "l" else pad + row[j] for j, pad in pads.items())
            return GAP.join(padded).rstrip()

        labels = len(self.align) - len(self.align.lstrip("l"))
        blocks = ("\n".join(line(row, columns) for row in rows) for columns in _blocks(widths, labels))
        used = {sign for row in self.rows for cell in row for sign in signs.get(cell.mark, "") + cell.flag}
        legend = "   ".join(f"{sign} {meaning}" for sign, meaning in LEGEND.items() if sign in used)
        return "\n".join(filter(None, [self.title, "\n\n".join(blocks), legend]))


def _blocks(widths: Sequence[int], labels: int) -> list[list[int]]:
    """Groups of columns that fit the terminal, each starting with the columns of labels."""
    room = shutil.get_terminal_size((WIDTH_WITHOUT_TERMINAL, 0)).columns
    blocks = [list(range(labels))]
    for column in range(labels, len(widths)):
        needed = sum(widths[j] + len(GAP) for j in blocks[-1]) + widths[column]
        if needed > room and len(blocks[-1]) > labels:
            blocks.append(list(range(labels)))
        blocks[-1].append(column)
    return blocks


def _plain(value: object) -> TableCell:
    if isinstance(value, float):
        return TableCell(number(value))
    if isinstance(value, bool):
        return TableCell("yes" if value else "no")
    return TableCell(MISSING if value is None else str(value))


def _written(text: str, path: str | Path | None) -> str:
    if path is not None:
        write_text(path, text)
    return text
