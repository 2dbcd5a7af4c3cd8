"""Text files: CSV, TSV and their relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from operator import xor

import numpy as np
import polars as pl
from turbohtml.detect import detect

from workbench.arrays import IntArray
from workbench.errors import UsageError
from workbench.inputs import limits
from workbench.tables.cells import CELLS_PER_BATCH, Cells
from workbench.tables.sheet import Sheet

SEPARATORS = "\t;|,"
"""In order of preference: a comma may be a decimal mark, and the others seldom occur by chance."""
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
SAMPLE_LINES = 60
SAMPLE_CHARACTERS = 200_000
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
MOST_CONTROLS = 0.02
"""Text has a smaller share of control characters than this."""


def _decode(name: str, content: bytes, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    if encoding is not None:
        try:
            return content.decode(encoding), ()
        except (LookupError, UnicodeError):
            raise UsageError(f"{name} is not text in the encoding {encoding!r}") from None
    match = detect(content)
    note = f"Read {name} as {match.encoding}; if names look wrong, give --encoding."
    return content.decode(match.codec or "ascii", "replace"), (
        note,
    ) if match.confidence < 1 and content else ()


def read(name: str, content: bytes, separator: str | None, encoding: str | None) -> Sheet:
    text, notes = _decode(name, content, encoding)
    start = text[:SAMPLE_CHARACTERS].rstrip("\0")
    if len(CONTROL_CHARACTER.findall(start)) > MOST_CONTROLS * len(start) + 1:
        raise UsageError(f"{name} is not a CSV, TSV, Excel or Parquet file. If it is text, give --encoding")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):
        separator, text = separator or declared[1], text[declared.end() - 1 :]
    separator = _guess_separator(text) if separator is None else SEPARATOR_NAMES.get(separator, separator)
    if len(separator) != 1 or separator in '"\n':
        raise UsageError(f"--separator must be one character, or tab or space, not {separator!r}")
    if separator == " ":
        text = re.sub(r"(?m) +$", "", text)
    rows = text.count("\n") + (not text.endswith("\n"))
    limits.check_shape(name, rows, 1 if separator == " " else text.count(separator) // rows + 1)

    if '"' in text or separator == " ":
        flat, widths, lines = _split_quoted(name, text, separator)
    else:
        split = pl.Series([text]).str.split("\n").explode().str.split(separator)
        flat, widths = split.explode(), split.list.len().to_numpy().astype(np.intp)
        lines = np.arange(1, len(widths) + 1)
    limits.check_shape(name, min(rows, len(widths)), int(widths.max(initial=0)))
    present = np.arange(widths.max(initial=0)) < widths[:, None]
    found = Cells.of(flat)
    cells = Cells(found.words, np.zeros(present.shape, dtype=np.uint32), np.full(present.shape, np.nan))
    cells.at[present], cells.values[present] = found.at, found.values
    return Sheet(name, cells, lines, separator=separator, widths=widths, notes=notes)


def _records(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _guess_separator(text: str) -> str:
    """The separator that cuts the most of the first lines into the same number of cells."""
    sample: list[str] = []
    for line in islice(re.finditer(r"[^\n]+", text), SAMPLE_LINES):
        sample.append(line[0])
        if len(sample) > 5 and line.end() > SAMPLE_CHARACTERS and len(line[0]) > SAMPLE_CHARACTERS / 100:
            break

    def agreement(separator: str) -> int:
        try:
            widths = [
                len(record)
                for record in _records(
                    map(str.strip, sample) if separator == " " else sample, separator, strict=False
                )
            ]
        except csv.Error:
            return 0
        usual = Counter(width for width in widths if width > 1).most_common(1)
        if not usual:
            return 0
        # A lone name above numbers such as 1,5 is one column, not two.
        if (
            separator in ", "
            and usual[0][0] == 2
            and widths[0] == 1
            and re.fullmatch(r"-?\d+,\d+", sample[widths.index(2)])
        ):
            return 0
        # Also count lines of other widths: R omits the first column's name, and titles vary in width.
        return usual[0][1] + sum(width > 1 for width in widths)

    scores = {separator: agreement(separator) for separator in SEPARATORS}
    best = max(scores, key=lambda separator: scores[separator])
    # A quoted cell may span many lines of prose.
    records = sum(not inside for inside in accumulate((line.count('"') % 2 for line in sample), xor))
    if scores[best] < records and len(sample) < agreement(" "):
        return " "
    return best if scores[best] else "\t"


def _split_quoted(name: str, text: str, separator: str) -> tuple[pl.Series, IntArray, IntArray]:
    """Every cell in reading order, with each record's number of cells and its first line."""
    reader = _records(io.StringIO(text), separator, strict=True)
    batches: list[pl.Series] = []
    batch: list[str] = []
    widths, lines = [], [1]
    try:
        for record in reader:
            batch += record
            widths.append(len(record))
            lines.append(reader.line_num + 1)  # type: ignore[attr-defined]
            if len(batch) > CELLS_PER_BATCH:
                batches.append(pl.Series(batch, dtype=pl.String))
                batch = []
    except csv.Error as error:
        raise UsageError(
            f"{name}, line {lines[-1]}: a cell opens a quotation mark and does not end where it closes "
            f"({error})"
        ) from None
    flat = pl.concat([*batches, pl.Series(batch, dtype=pl.String)])
    return flat, np.array(widths, dtype=np.intp), np.array(lines[:-1], dtype=np.intp)
