"""A column of times, as numbers that put the rows in order."""

import numpy as np
import polars as pl

from workbench.arrays import FloatArray
from workbench.errors import UsageError
from workbench.tables.sheet import Sheet
from workbench.tables.wording import quoted

# The patterns are for text whose separators have all been made hyphens.
_DAYS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%d-%B-%Y", "%d-%B-%y", "%B-%d-%Y")
_MONTHS = ("%Y-%m", "%m-%Y", "%B-%Y", "%Y-%B")
_CLOCKS = ("", "-%H:%M", "-%H:%M:%S%.f", "-%I:%M-%p", "-%I:%M:%S-%p", "-%H:%M:%S%.f%#z")
PERIOD = r"^(\d{4})[-_ ]?[QqWwHhMm](\d\d?)$"


def read(parts: list[tuple[Sheet, int]], time_format: str | None) -> list[FloatArray]:
    """The times of several sheets on one scale. NaN where a row has none."""
    if time_format is None and not any(sheet.non_numeric(column).any() for sheet, column in parts):
        return [sheet.cells.values[:, column].copy() for sheet, column in parts]
    texts = [sheet.text(column).set(pl.Series(sheet.absent(column)), None) for sheet, column in parts]
    distinct = pl.concat(texts).drop_nulls().unique(maintain_order=True)

    def first_cell(text: str) -> str:
        sheet, column, found = next(
            (sheet, column, cells == text)
            for (sheet, column), cells in zip(parts, texts, strict=True)
            if text in cells
        )
        return sheet.cell(found.arg_true()[0], column)

    readings = _readings(distinct) if time_format is None else [_parse(distinct, time_format)]
    complete = [reading for reading in readings if not reading.has_nulls()]
    if not complete:
        best = min(readings, key=lambda reading: reading.null_count())
        expected = (
            "a time written like the others" if time_format is None else f"a time like {quoted(time_format)}"
        )
        raise UsageError(
            f"{first_cell(distinct.filter(best.is_null())[0])}, which is not {expected}. "
            "--time needs numbers or dates, and --time-format takes a pattern such as %d/%m/%Y"
        )
    for other in complete[1:]:
        if (differs := other.rank("dense") != complete[0].rank("dense")).any():
            raise UsageError(
                f"{first_cell(distinct.filter(differs)[0])}, which could have the day or the month first. "
                "Give --time-format, such as %d/%m/%Y or %m/%d/%Y"
            )
    return [
        np.asarray(text.replace_strict(distinct, complete[0], default=None).to_numpy(), dtype=float)
        for text in texts
    ]


def _parse(text: pl.Series, pattern: str) -> pl.Series:
    try:
        instants = text.str.to_datetime(pattern, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise UsageError(
            f"--time-format {quoted(pattern)} is not usable: {str(error).splitlines()[0]}"
        ) from None
    # A year of two digits also fits %Y.
    return instants.dt.epoch("us").cast(pl.Float64).set((instants.dt.year() < 1000).fill_null(False), None)


def _readings(distinct: pl.Series) -> list[pl.Series]:
    """One reading for each order of day, month and year. The time of day may differ in form between cells."""
    period = distinct.str.extract_groups(PERIOD).struct.unnest().cast(pl.Float64)
    readings = [period[:, 0] * 100 + period[:, 1]]
    text = (
        distinct.str.replace_all(r"(\d)T(\d)", "$1 $2")
        .str.replace_all(r"[\s/,年月日]+", "-")
        .str.strip_chars_end("-")
    )
    text = text.str.replace(r"^(\d+)\.(\d+)\.(\d+)", "$1-$2-$3")
    for day in _DAYS:
        reading = pl.Series(np.full(len(text), np.nan), nan_to_null=True)
        for clock in _CLOCKS:
            if reading.has_nulls():
                reading = reading.fill_null(_parse(text, day + clock))
        readings.append(reading)
    return [*readings, *(_parse("1-" + text, f"%d-{month}") for month in _MONTHS)]
