"""A table formatted for a page, a notebook, a terminal, CSV and LaTeX."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from workbench.report.cells import Padding, paddings
from workbench.report.cells import TableCell as TableCell
from workbench.report.files import write_text
from workbench.report.latex import ARTICLE_WIDTH, LAST_PDFLATEX_CHARACTER, Layout, lay_out
from workbench.report.place import Place
from workbench.report.templates import fragment
from workbench.report.text import FAILED, MISSING, csv_text, number

UNCONVERGED, NOISY, BROKEN = "‡", "§", "!"
LEGEND = {
    "*": "best",
    "~": "not significantly worse",
    FAILED: "missed some fits",
    UNCONVERGED: "some did not converge",
    NOISY: "too noisy to place",
    BROKEN: "breaks its promised level",
}
GAP, WIDTH_WITHOUT_TERMINAL = "  ", 100
MOST_TYPESET = 500
"""Rows of a cut table in LaTeX. They fill a dozen pages."""


class Cut(NamedTuple):
    """How much of a long table a page or terminal shows. Its ``frame`` has all."""

    shown: int
    total: int
    which: str
    above: int
    """Rows at the top that are not counted, such as the intercept's."""

    def words(self, rows: int) -> str:
        return f"the {self.which} {rows:,} of {self.total:,}" if rows < self.total else ""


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
    """Any second line explains the marks. A terminal has a legend in its place."""
    spans: Sequence[str] = ()
    """For each column, a heading above its own. Equal neighbours are joined."""
    place: Place = field(default_factory=Place)
    cut: Cut | None = None

    def cut_to(self, most: int, total: int, which: str = "first", above: int = 0) -> "FormattedTable":
        """Show only about ``most`` rows. It need have no more than MOST_TYPESET of the ``total``."""
        if total <= min(most + most // 4, len(self.rows) - above):
            return self
        return replace(self, cut=Cut(most, total, which, above))

    @property
    def shown(self) -> "FormattedTable":
        return replace(self, rows=self.rows[: self.cut.above + self.cut.shown]) if self.cut else self

    @property
    def extent(self) -> str:
        """For beside the title of a cut table."""
        if not self.cut:
            return ""
        return f"{self.cut.words(self.cut.shown)}; all in CSV{'' if self._typeset_extent else ' and LaTeX'}"

    @property
    def _typeset_extent(self) -> str:
        return self.cut.words(len(self.rows) - self.cut.above) if self.cut else ""

    def _titled(self, extent: str) -> str:
        return f"{self.title} ({extent})" if extent else self.title

    def at(self, place: Place) -> "FormattedTable":
        """Its files will say where it stood."""
        return replace(self, place=place)

    @cached_property
    def paddings(self) -> list[list[Padding]]:
        return paddings(self.rows, self.align)

    @property
    def span_runs(self) -> list[tuple[str, int]]:
        return [(span, len(list(run))) for span, run in groupby(self.spans)]

    @property
    def _labels(self) -> int:
        """How many columns of labels come first."""
        return len(self.align) - len(self.align.lstrip("l")) if "r" in self.align else 1

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, title: str, note: str = "", most: int = 200) -> "FormattedTable":
        """Show ``most`` rows of a frame as it is, with floats to three significant digits."""
        rows = [list(map(_plain, row)) for row in frame.head(max(most, MOST_TYPESET)).iter_rows()]
        if "method" in frame.columns:
            j = frame.get_column_index("method")
            for row in rows:
                row[j] = row[j]._replace(method=row[j].text)
        header = [TableCell(name, method=_method_of(name)) for name in frame.columns]
        align = "".join("r" if dtype.is_numeric() else "l" for dtype in frame.dtypes)
        return cls(title, header, rows, frame, align, note).cut_to(most, frame.height)

    def to_csv(self, path: str | Path | None = None) -> str:
        """The unrounded figures. They are also written to ``path``, if given."""
        return _written(csv_text(self._placed_frame), path)

    @property
    def _placed_frame(self) -> pl.DataFrame:
        taken = {name.lower() for name in self.frame.columns}
        about = {
            key.lower(): pl.lit(name) for key, name in self.place.about.items() if key.lower() not in taken
        }
        return self.frame.with_columns(**about)

    def noted_csv(self) -> str:
        """For a file made from a page. CSV has no comments, so the words go in the first row's last cell."""
        frame, name = self._placed_frame, "note"
        while name in frame.columns:
            name += "_"
        words = filter(None, (self.title, self.place.origin, self.note.partition("\n")[0]))
        note = pl.lit(" ".join(f"{part.removesuffix('.')}." for part in words))
        return csv_text(frame.with_columns(pl.when(pl.int_range(pl.len()) == 0).then(note).alias(name)))

    def to_latex(self, path: str | Path | None = None, *, width: float = ARTICLE_WIDTH) -> str:
        """Booktabs LaTeX for a text ``width`` in points. It is also written to ``path``, if given."""
        comments, layout = self._latex(width)
        return _written(comments + str(layout), path)

    def _latex(self, width: float) -> tuple[str, Layout]:
        layout = lay_out(self.header, self.spans, self.rows, self.paddings, self.align, self._labels, width)
        needs = r"Needs \usepackage{booktabs}"
        if max(str(layout)) > LAST_PDFLATEX_CHARACTER:
            needs += ", and XeLaTeX or LuaLaTeX with a font for its text (ctex for Chinese)"
        lines = (self._titled(self._typeset_extent), *self.place.lines, self.note, needs)
        comments = (" ".join(line.split()) for line in lines if line)
        return "".join(f"% {line}\n" for line in comments), layout

    def for_page(self) -> dict[str, object]:
        """Its two files, and the method of each of their rows and columns, for a reader who hides some."""
        comments, layout = self._latex(ARTICLE_WIDTH)
        down = [next((cell.method for cell in row if cell.method), "") for row in self.rows]
        methods = {*down, *(cell.method for cell in self.header)} - {""}
        texts = self.frame.select(pl.col(pl.String, pl.Enum, pl.Categorical))
        named: list[str] = next((own.to_list() for own in texts if methods and methods <= set(own)), [])
        across = [name if name in methods else _method_of(name) for name in self.frame.columns]
        return {
            "csv": {"text": self.noted_csv(), "down": named, "across": [] if named else across},
            "tex": {"comments": comments, "layout": layout, "down": down},
        }

    def _repr_html_(self) -> str:
        return fragment([self])

    def __repr__(self) -> str:
        title = self._titled(self.cut.words(self.cut.shown) if self.cut else "")
        return "\n".join(filter(None, [title, self.shown._text(), self.note.partition("\n")[0]]))

    def _text(self) -> str:
        from rich.cells import cell_len

        signs = {"best": "*", "tied": "~"}
        rows = [list(self.spans)] if self.spans else []
        rows.append([str(cell) for cell in self.header])
        for cells, pads in zip(self.rows, self.paddings, strict=True):
            rows.append(
                [
                    ""
                    if cell.repeated
                    else signs.get(cell.mark, "")
                    + str(cell)
                    + " " * (len(pad.value + pad.error) - len(cell.flag))
                    for cell, pad in zip(cells, pads, strict=True)
                ]
            )
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

        def line(row: list[str], columns: list[int]) -> str:
            pads = {j: " " * (widths[j] - cell_len(row[j])) for j in columns}
            padded = (row[j] + pad if self.align[j] == "l" else pad + row[j] for j, pad in pads.items())
            return GAP.join(padded).rstrip()

        labels = len(self.align) - len(self.align.lstrip("l"))
        blocks = ("\n".join(line(row, columns) for row in rows) for columns in _blocks(widths, labels))
        used = {sign for row in self.rows for cell in row for sign in signs.get(cell.mark, "") + cell.flag}
        legend = "   ".join(f"{sign} {meaning}" for sign, meaning in LEGEND.items() if sign in used)
        return "\n".join(filter(None, ["\n\n".join(blocks), legend]))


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


def _method_of(heading: str) -> str:
    """As in "bh: adjusted p-value"."""
    return heading.rpartition(": ")[0]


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
