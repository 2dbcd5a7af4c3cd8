"""SPSS, Stata and SAS files, with their variable and value labels."""

import re
from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from workbench.errors import UsageError
from workbench.inputs import limits
from workbench.tables import missing_codes
from workbench.tables.io.frames import from_polars
from workbench.tables.sheet import Column, Sheet, name_key

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
SECOND, DAY, YEAR = timedelta(seconds=1), timedelta(days=1), timedelta(days=365.2425)
SPSS_START, START = datetime(1582, 10, 14), datetime(1960, 1, 1)
# The middle of a period is in that period, whatever its length.
_PERIODS = {"w": 52, "m": 12, "q": 4, "h": 2}
SPSS = {r"[DM]?TIME": (SECOND, None), r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS": (SECOND, SPSS_START)}
STATA = {
    r"%-?t[cC][Hh][HhMmSsAaPp:._]*$": (SECOND / 1000, None),
    r"%-?t[cC]": (SECOND / 1000, START),
    r"%-?t?d": (DAY, START),
    **{f"%-?t{code}": (YEAR / count, START + YEAR / count / 2) for code, count in _PERIODS.items()},
}
SAS = {
    r"TIME|HHMM|MMSS|HOUR|TOD|NLTIM|(E|B|IS)8601T": (SECOND, None),
    r"DATETIME|DATEAMPM|MDYAMPM|DT|NLDATM|(E|B|IS)8601D[TNZX]": (SECOND, START),
    r"DATE|DDMMYY|MMDDYY|YY|MMYY|MONYY|WEEKDAT|WORDDAT|JULIAN|NLDATE|EURDF|(E|B|IS)8601DA": (DAY, START),
}
"""By the start of a column's format: the unit of its numbers, and where they count from unless durations."""
FORMATS = {"read_sav": SPSS, "read_dta": STATA, "read_sas7bdat": SAS, "read_xport": SAS}


def read(name: str, path: Path, file: BinaryIO, encoding: str | None, numeric: Collection[str]) -> Sheet:
    """A column is categorical if all its values have labels. Dates named in ``numeric`` stay numbers."""
    try:
        import pyreadstat
    except ImportError:
        raise UsageError(
            f"reading SPSS, Stata and SAS files such as {name} needs pyreadstat: pip install pyreadstat"
        ) from None
    kind = READERS[path.suffix.lower()]
    reader, catalog = getattr(pyreadstat, kind), path.with_suffix(".sas7bcat")
    try:
        _, about = reader(file, metadataonly=True, encoding=encoding, output_format="polars")
        limits.check_shape(name, about.number_rows or 0, about.number_columns)
        file.seek(0)
        # Its own conversion knows few formats, and wraps durations at 24 hours.
        frame, about = reader(
            file, encoding=encoding, output_format="polars", disable_datetime_conversion=True
        )
        formats = pyreadstat.read_sas7bcat(catalog, output_format="polars")[1] if catalog.exists() else about
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise UsageError(
            f"{name} is damaged, needs --encoding, or is not a {path.suffix} file ({error})"
        ) from None

    times, undated = {}, {*map(name_key, numeric)}
    for title, style in about.original_variable_types.items():
        for pattern, (unit, start) in FORMATS[kind].items():
            if (
                re.match(pattern, style or "")
                and frame[title].dtype.is_numeric()
                and not (start and name_key(title) in undated)
            ):
                times[title] = unit, start
                break
    sheet = from_polars(
        name, frame.with_columns(_times(frame[title], *time) for title, time in times.items())
    )
    for column, found in zip(frame, sheet.columns, strict=True):
        found.label = about.column_names_to_labels.get(column.name) or ""
        found.dates = column.name in times and times[column.name][1] is not None
        if given := formats.value_labels.get(about.variable_to_label.get(column.name)):
            _label(found, column, {code: str(label).strip() for code, label in given.items()})
    return sheet


def _times(numbers: pl.Series, unit: timedelta, start: datetime | None) -> pl.Series:
    """Durations in seconds, or dates as text. A number that is no date stays as it is."""
    seconds = numbers.cast(pl.Float64) * unit.total_seconds()
    if start is None:
        return seconds.cast(pl.String) + " s"
    first, last = ((datetime(year, 12, 31) - start).total_seconds() for year in (1000, 9999))
    valid = seconds.is_between(first, last)
    since = (seconds.set(~valid.fill_null(False), None) * 1e3).round().cast(pl.Int64).cast(pl.Duration("ms"))
    dates = pl.select(start + pl.lit(since)).to_series().cast(pl.Datetime if unit < DAY else pl.Date)
    return dates.cast(pl.String).fill_null(numbers.cast(pl.String)).alias(numbers.name)


def _label(found: Column, column: pl.Series, given: dict[Any, str]) -> None:
    numeric = column.dtype.is_numeric()
    # Stata's own missing values, .a to .z, may have labels too.
    given = {code: label for code, label in given.items() if label and isinstance(code, str) != numeric}
    present, uses = sorted(set(column.drop_nulls()) - {""}), Counter(given.values())
    texts = {code: f"{code:.15g}" if numeric else code for code in given}
    found.labels = {
        texts[code]: f"{label} ({code})" if uses[label] > 1 else label for code, label in given.items()
    }
    found.na = missing_codes.labelled_missing(given, present) if numeric else ()
    if present and len(found.na) < len(given) and all(code in given for code in present):
        found.categorical, found.order = True, tuple(found.labels[texts[code]] for code in present)
