"""Numbers as people write them: decimal commas, thousands marks, units, and words for "missing"."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from workbench.contracts.arrays import BoolArray, FloatArray, IntArray
from workbench.contracts.checks import LARGEST
from workbench.contracts.errors import UsageError
from workbench.tables.cells import CellStore, Positions, Sheet
from workbench.tables.options import TableOptions
from workbench.tables.wording import listed

_NO_VALUE = r"|\.|\?|NA|NULL|null|<NA>|NaT|\\N|(?i:n/a|n\.a\.?|nan|#[a-z/0_]+[!?]?)|缺失"
MISSING_TEXT = f"^(?:{_NO_VALUE})$"
MISSING_NUMBER = (
    rf"^(?:{_NO_VALUE}|None|[-–—－/]+|\.\.+|…|(?i:na|null|missing|unknown|k\.a\.)|未知|未测|不详)$"
)
"""Numeric columns have more marks for "missing": in a text column, "-" and "None" are levels."""

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc})"
NUMBER_LIKE = rf"^[-+−(<>≤≥~'\s]*{_CURRENCY}?[-−\s]*[.,]?\d"
_FORMATTED_NUMBER = (
    rf"^'?(?<open>\()?(?<sign>[-+])?\s*(?<currency>{_CURRENCY})?\s*(?<later_sign>-)?"
    r"(?<digits>(?:\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d+)?|[.,]?\d[\d.,]*)(?:[eE][-+]?\d+)?)"
    r"\s*(?<unit>[%‰°℃℉\p{Sc}\p{L}㎀-㏟][%°/·²³\p{L}]*(?:/m[23])?)??(?<close>\))?(?<minus>-)?$"
)
_WITH_POINT = r"^(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?(?:[eE][-+]?\d+)?$"
_WITH_COMMA = r"^(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:[eE][-+]?\d+)?$"
_TYPOGRAPHY = {chr(0xFEE0 + code): chr(code) for code in range(0x21, 0x7F)} | {"−": "-", "–": "-", "。": "."}


@dataclass(frozen=True, eq=False)
class Numerals:
    """A sheet's cells as numbers. The matrices have its shape."""

    values: FloatArray
    """NaN where a cell is missing or is not a number."""
    word_at: IntArray
    """For the columns in ``slot``: each cell's entry in ``words``, or -1 for a plain number."""
    slot: IntArray
    """Each column's place in ``word_at``, or -1 if it holds only plain numbers."""
    words: list[str]
    units: list[str]
    """The units and currencies that stand beside numbers. The first is none."""
    unit_at: IntArray
    absent_as_number: BoolArray
    absent_as_text: BoolArray
    """The last three arrays are indexed like ``words``, with an extra last entry for the code -1."""
    notices: tuple[str, ...]

    def take(self, rows: BoolArray) -> Numerals:
        return replace(self, values=self.values[rows], word_at=np.asfortranarray(self.word_at[rows]))

    def codes(self, column: int) -> IntArray:
        slot = self.slot[column]
        return np.full(len(self.values), -1) if slot < 0 else self.word_at[:, slot]

    def non_numeric(self, column: int) -> BoolArray:
        """The cells that are neither numbers nor missing."""
        return np.isnan(self.values[:, column]) & ~self.absent_as_number[self.codes(column)]


def number_like(store: CellStore, at: Positions) -> BoolArray:
    return store.text.gather(at.ravel()).str.contains(NUMBER_LIKE).to_numpy().reshape(at.shape)


def parse(sheet: Sheet, options: TableOptions, numeric: BoolArray) -> Numerals:
    """Read the cells as numbers. Only the columns marked ``numeric`` decide the decimal mark."""
    values = sheet.store.plain[sheet.at]
    extra = [str(token) for token in options.na]
    irregular = np.isnan(values)
    if len(codes := pl.Series(extra, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()):
        irregular |= np.isin(values, codes.to_numpy())
    words, word_at, columns = _vocabulary(sheet, irregular, extra, codes)
    commas = (words["point"].ne_missing(words["comma"]) & words["comma"].is_not_null()).any()
    ambiguous = options.decimal != "point" and (
        commas or sheet.point_is_ambiguous or options.decimal == "comma"
    )
    if ambiguous:
        # Reread cells with a point: 1.234 could be thousands, and 1.5 shows that the point is decimal.
        pointed = sheet.store.text.str.contains(".", literal=True).to_numpy() & ~sheet.store.exact
        if (more := pointed[sheet.at] & ~irregular).any():
            words, word_at, columns = _vocabulary(sheet, irregular | more, extra, codes)

    def by_word(name: str, last: float | bool) -> NDArray[Any]:
        return np.append(words[name].to_numpy(), last)

    point, comma = by_word("point", np.nan), by_word("comma", np.nan)
    absent = by_word("absent_as_number", False)
    with_comma = np.full(len(columns), options.decimal == "comma")
    notices: tuple[str, ...] = ()
    if ambiguous and options.decimal is None:
        non_numeric = (np.isnan(point) & np.isnan(comma) & ~absent)[word_at] & (word_at >= 0)
        voting = numeric[columns] & (2 * non_numeric.sum(axis=0) <= (~absent[word_at]).sum(axis=0))
        with_comma[voting], notices = _decimal_commas(
            sheet, point, comma, word_at[:, voting], columns[voting]
        )
    read = np.where(with_comma, comma[word_at], point[word_at]) if with_comma.any() else point[word_at]
    values[:, columns] = np.where(word_at < 0, values[:, columns], read)
    slot = np.full(len(sheet.names), -1)
    slot[columns] = np.arange(len(columns))
    units = pl.concat([words["unit"], pl.Series([""])])
    unit_at = units.rank("dense").to_numpy().astype(np.intp) - 1
    return Numerals(
        values,
        word_at,
        slot,
        words["text"].to_list(),
        units.unique().sort().to_list(),
        unit_at,
        absent,
        by_word("absent_as_text", False),
        notices,
    )


def _vocabulary(
    sheet: Sheet, irregular: BoolArray, extra: Collection[str], codes: pl.Series
) -> tuple[pl.DataFrame, IntArray, IntArray]:
    """The distinct irregular cells, parsed with either decimal mark; their positions; their columns."""
    columns = np.flatnonzero(irregular.any(axis=0))
    mask = irregular[:, columns]
    cells = sheet.store.text.gather(sheet.at[:, columns][mask])
    distinct = cells.unique(maintain_order=True)
    word_at = np.full(mask.shape, -1, dtype=np.intp, order="F")
    if len(cells):
        word_at[mask] = cells.replace_strict(distinct, pl.int_range(len(distinct), eager=True)).to_numpy()
    return _read_words(distinct, extra, codes), word_at, columns


def _read_words(distinct: pl.Series, extra: Collection[str], codes: pl.Series) -> pl.DataFrame:
    text, digits = pl.col("text"), pl.col("digits").str.replace_all(r"[\s'’]", "")
    bracketed = pl.col("open").is_not_null()
    minuses = pl.sum_horizontal(
        bracketed, *(pl.col(name).eq_missing("-") for name in ("sign", "later_sign", "minus"))
    )
    sign = pl.when((bracketed == pl.col("close").is_not_null()) & (minuses < 2)).then(1.0 - 2.0 * minuses)

    def value(pattern: str, bare: pl.Expr) -> pl.Expr:
        number = pl.when(digits.str.contains(pattern)).then(sign * bare.cast(pl.Float64, strict=False))
        return pl.when(number.abs() <= LARGEST).then(number)

    declared = text.is_in(list(extra)) | pl.any_horizontal(
        pl.col("point", "comma").is_in(codes.implode())
    ).fill_null(False)
    return (
        pl.DataFrame({"text": distinct})
        .with_columns(parts=text.str.replace_many(_TYPOGRAPHY).str.extract_groups(_FORMATTED_NUMBER))
        .unnest("parts")
        .select(
            text,
            point=value(_WITH_POINT, digits.str.replace_all(",", "", literal=True)),
            comma=value(_WITH_COMMA, digits.str.replace_all(".", "", literal=True).str.replace(",", ".")),
            unit=pl.concat_str("currency", "unit", ignore_nulls=True),
        )
        .with_columns(
            pl.when(~declared).then(pl.col("point")).alias("point"),
            pl.when(~declared).then(pl.col("comma")).alias("comma"),
            absent_as_number=declared | text.str.contains(MISSING_NUMBER),
            absent_as_text=declared | text.str.contains(MISSING_TEXT),
        )
    )


def _decimal_commas(
    sheet: Sheet, point: FloatArray, comma: FloatArray, word_at: IntArray, columns: IntArray
) -> tuple[BoolArray, tuple[str, ...]]:
    """Which columns have decimal commas. A column's own numbers decide, or else the other columns do."""

    def first(cells: BoolArray, among: BoolArray) -> str:
        place = int(among.argmax())
        return sheet.cell(int(cells[:, place].argmax()), int(columns[place]))

    only_point = (np.isfinite(point) & np.isnan(comma))[word_at]
    only_comma = (np.isfinite(comma) & np.isnan(point))[word_at]
    points, commas = only_point.sum(axis=0), only_comma.sum(axis=0)
    if (mixed := (points > 0) & (commas > 0)).any():
        usual, odd = ("point", only_comma) if (points >= commas)[mixed][0] else ("comma", only_point)
        raise UsageError(f"{first(odd, mixed)}, but most of its numbers have a decimal {usual}. Use one mark")
    if points.any() == commas.any():
        either = (np.abs(point - comma) > 0)[word_at]
        if (undecided := either.any(axis=0) & (points + commas == 0)).any():
            raise UsageError(
                f"{first(either, undecided)}, which could have decimals or thousands. "
                "Give --decimal point or --decimal comma"
            )
    if not commas.any():
        return commas > 0, ()
    if not points.any():
        return points == 0, (f"Read the numbers of {sheet.source} with a decimal comma (--decimal).",)
    names = listed(sheet.names[column] for column in columns[commas > 0])
    return commas > 0, (f"Read {names} with a decimal comma, and the other columns with a point.",)
