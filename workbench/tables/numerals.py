"""Numbers as people write them: decimal commas, thousands marks, units, durations, and "missing"."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.inputs.checks import LARGEST
from workbench.tables.categories import are_answer_lists
from workbench.tables.cells import batches
from workbench.tables.options import TableOptions
from workbench.tables.sheet import BLANK, HEADER_SEARCH, MISSING_MARK, NO_NUMBER, TEXT, Sheet
from workbench.tables.wording import listed

MISSING_TEXT = r"^(?:\.|\?|NA|NULL|null|<NA>|NaT|\\N|(?i:n/a|n\.a\.?|nan|#[a-z/0_]+[!?]?)|缺失)$"
MISSING_NUMBER = r"^(?:None|[-–—－/]+|\.\.+|…|(?i:na|null|missing|unknown|k\.a\.)|未知|未测|不详)$"
POWERS = {"%": 2, "‰": 3}
"""Units that are fractions: 20% is 0.2, as in a workbook."""

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc})"
NUMBER_LIKE = rf"^[-+−(<>≤≥~'\s]*{_CURRENCY}?[-−\s]*[.,]?\d"
_FORMATTED_NUMBER = (
    rf"^'?(?<open>\()?(?<sign>[-+])?\s*(?<currency>{_CURRENCY})?\s*(?<later_sign>-)?"
    r"(?<digits>(?:\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d+)?|[.,]?\d[\d.,]*))(?:[eE](?<exponent>[-+]?\d{1,3}))?"
    r"\s*(?<unit>[%‰°℃℉\p{Sc}\p{L}㎀-㏟][%°/·²³\p{L}]*(?:/m[23])?)??(?<close>\))?(?<minus>-)?$"
)
_DURATION = (
    r"^(?:(?<days>-?\d+) days?,? \+?)?(?<negative>-)?(?<first>\d+):(?<second>[0-5]\d)"
    r"(?::(?<third>[0-5]\d))?(?<fraction>[.,]\d+)?$"
)
_WITH_POINT = r"^(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?$"
_WITH_COMMA = r"^(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?$"
_SURE_DECIMAL_COMMA = r"^-?[0-9]{1,20},([0-9]{1,2}|[0-9]{4,})$"
_TYPOGRAPHY = {chr(0xFEE0 + code): chr(code) for code in range(0x21, 0x7F)} | {"−": "-", "–": "-", "。": "."}


def parse(
    sheet: Sheet, options: TableOptions, labels: Collection[int], *, doubt_points: bool = False
) -> Sheet:
    """Read the cells as numbers. The columns of ``labels`` do not decide the decimal mark.

    With ``doubt_points``, as between semicolons, the point of 1.234 may be a thousands mark.
    """
    cells, words = sheet.cells, sheet.cells.words
    plain = words.cast(pl.Float64, strict=False).to_numpy(writable=True)
    reread = ~(np.abs(plain) <= LARGEST)
    reread[0] = False
    point, comma = np.full((2, len(words)), np.nan)
    absence, units = np.zeros(len(words), dtype=np.int8), np.full(len(words), "", dtype=object)

    def read(which: BoolArray) -> None:
        if which.any():
            for array, found in zip(
                (point, comma, units, absence), _read_words(words.filter(which)), strict=True
            ):
                array[which] = found.to_numpy()

    # The commonest case needs none of the slow patterns.
    simple = words.str.contains(_SURE_DECIMAL_COMMA).to_numpy()
    comma[simple] = words.filter(simple).str.replace(",", ".", literal=True).cast(pl.Float64).to_numpy()
    read(reread & ~simple)
    commas = (np.isfinite(comma) & (point != comma)).any()
    doubt = options.decimal != "point" and (
        commas or doubt_points or sheet.separator == ";" or options.decimal == "comma"
    )
    if doubt:
        # Also reread plain numbers with a point: 1.234 could be thousands, and 1.5 shows that it is not.
        pointed = words.str.contains(".", literal=True).to_numpy() & ~reread
        read(pointed)
        reread |= pointed
    marks = pl.Series([str(mark) for mark in options.na], dtype=pl.String)
    declared = words.is_in([*marks, ""]).to_numpy()
    absence[declared], point[declared], comma[declared] = BLANK, np.nan, np.nan

    worded = np.zeros(len(sheet.names), dtype=bool)
    for rows in batches(*cells.at.shape):
        if cells.at[rows].any():
            worded |= reread[cells.at[rows]].any(axis=0)
    with_comma = np.full(len(worded), options.decimal == "comma")
    if doubt and options.decimal is None:
        voting = np.setdiff1d(np.flatnonzero(worded), list(labels))
        at = cells.at[:, voting]
        other = (reread & np.isnan(point) & np.isnan(comma) & (absence == TEXT))[at].sum(axis=0)
        voting = voting[2 * other <= (~np.isnan(cells.values[:, voting]) | (absence == TEXT)[at]).sum(axis=0)]
        with_comma[voting] = _decimal_commas(sheet, point, comma, voting)
        if with_comma.any():
            names = listed(name for name, found in zip(sheet.names, with_comma, strict=True) if found)
            sheet = sheet.noting(f"Read {names} of {sheet.source} with a decimal comma (--decimal).")

    codes = marks.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    # A source that gives the cells of a frame may be read again, with other options.
    changes = len(codes) or np.isfinite(point).any() or np.isfinite(comma).any()
    values = cells.values.copy() if changes else cells.values
    for column in np.flatnonzero(worded) if changes else ():
        at = cells.at[:, column]
        replaced = reread[at]
        values[replaced, column] = (comma if with_comma[column] else point)[at[replaced]]
    if len(codes):
        coded = np.isin(values, codes)
        coded[:, sheet.positions([options.on])] = False
        values[coded], absence[cells.at[coded]] = np.nan, BLANK
    columns = [
        replace(column, worded=True, decimal_comma=bool(commas)) if words else column
        for column, words, commas in zip(sheet.columns, worded, with_comma, strict=True)
    ]
    return replace(sheet, cells=replace(cells, values=values), columns=columns, absence=absence, units=units)


def _read_words(words: pl.Series) -> pl.DataFrame:
    """Each word's value with either decimal mark, its unit, and its grade of absence."""
    text, digits = pl.col("text"), pl.col("digits").str.replace_all(r"[\s'’]", "")
    bracketed = pl.col("open").is_not_null()
    minuses = pl.sum_horizontal(
        bracketed, *(pl.col(name).eq_missing("-") for name in ("sign", "later_sign", "minus"))
    )
    sign = pl.when((bracketed == pl.col("close").is_not_null()) & (minuses < 2)).then(1.0 - 2.0 * minuses)
    unit = pl.concat_str("currency", "unit", ignore_nulls=True)
    # Moving the exponent, unlike dividing, gives for 7% exactly the float 0.07.
    exponent = pl.col("exponent").cast(pl.Int32, strict=False).fill_null(0) - unit.replace_strict(
        POWERS, default=0
    )

    def part(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False)

    # As in spreadsheets, 1:30 is an hour and a half, and 1:30.5 a minute and a half.
    scale = pl.when(part("third").is_null() & part("fraction").is_not_null()).then(1).otherwise(60)
    clock = scale * (60 * part("first") + part("second")) + pl.sum_horizontal(part("third"), part("fraction"))
    seconds = 86_400 * part("days").fill_null(0) + pl.when(pl.col("negative").is_null()).then(
        clock
    ).otherwise(-clock)

    def value(pattern: str, bare: pl.Expr) -> pl.Expr:
        number = sign * pl.concat_str(bare, pl.lit("e"), exponent).cast(pl.Float64, strict=False)
        return (
            pl.when(digits.str.contains(pattern) & (number.abs() <= LARGEST)).then(number).otherwise(seconds)
        )

    usual = text.str.replace_many(_TYPOGRAPHY)
    return (
        pl.DataFrame({"text": words})
        .with_columns(
            number=usual.str.extract_groups(_FORMATTED_NUMBER), duration=usual.str.extract_groups(_DURATION)
        )
        .unnest("number", "duration")
        .select(
            point=value(_WITH_POINT, digits.str.replace_all(",", "", literal=True)),
            comma=value(_WITH_COMMA, digits.str.replace_all(".", "", literal=True).str.replace(",", ".")),
            unit=pl.when(seconds.is_null()).then(unit).otherwise(pl.lit("s")),
            absence=pl.when(text.str.contains(MISSING_TEXT))
            .then(MISSING_MARK)
            .when(text.str.contains(MISSING_NUMBER))
            .then(NO_NUMBER)
            .otherwise(TEXT),
        )
    )


def _decimal_commas(sheet: Sheet, point: FloatArray, comma: FloatArray, columns: IntArray) -> BoolArray:
    """Which columns have decimal commas. A column's own numbers decide, or else the other columns do."""

    def first(cells: BoolArray, among: BoolArray) -> str:
        place = int(among.argmax())
        return sheet.cell(int(cells[:, place].argmax()), int(columns[place]))

    at = sheet.cells.at[:, columns]
    only_point = (np.isfinite(point) & np.isnan(comma))[at]
    only_comma = (np.isfinite(comma) & np.isnan(point))[at]
    points, commas = only_point.sum(axis=0), only_comma.sum(axis=0)
    # 1,2 may be two answers to one question. It is, if other columns show that decimals take a point.
    lists = np.zeros(len(columns), dtype=bool)
    for place in np.flatnonzero(commas):
        lists[place] = are_answer_lists(sheet.cells[:1_000, columns[place]].text().unique())
    # Between commas, so may a few cells such as "14,25" among whole numbers.
    lists |= (sheet.separator == ",") & (commas > 0) & (points == 0) & (4 * commas < len(sheet))
    if lists.any() and not commas[~lists].any():
        if points.any() or (sheet.cells.values[:HEADER_SEARCH] % 1 > 0).any():
            commas[lists] = 0
        elif sheet.separator != ";":
            sheet.ask(
                f"{first(only_comma, lists)}, which could be a decimal or a list of answers. "
                "Give --decimal comma, or the column as --categorical"
            )
    if (mixed := (points > 0) & (commas > 0)).any():
        usual, odd = ("point", only_comma) if (points >= commas)[mixed][0] else ("comma", only_point)
        sheet.ask(f"{first(odd, mixed)}, but most of its numbers have a decimal {usual}. Use one mark")
    if points.any() == commas.any():
        either = (np.abs(point - comma) > 0)[at]
        if (undecided := either.any(axis=0) & (points + commas == 0)).any():
            sheet.ask(
                f"{first(either, undecided)}, which could have decimals or thousands. "
                "Give --decimal point or --decimal comma"
            )
    with_comma: BoolArray = (commas > 0) | (commas.any() and not points.any())
    return with_comma
