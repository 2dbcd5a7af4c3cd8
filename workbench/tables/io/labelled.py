"""SPSS, Stata and SAS files, with their variable and value labels."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from workbench.contracts.errors import UsageError
from workbench.tables import limits
from workbench.tables.io.frames import from_polars
from workbench.tables.sheet import Sheet

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read(name: str, path: Path, file: BinaryIO, encoding: str | None) -> Sheet:
    """A column is categorical if all its values have labels. Its levels follow their codes."""
    try:
        import pyreadstat
    except ImportError:
        raise UsageError(
            f"reading SPSS, Stata and SAS files such as {name} needs pyreadstat: pip install pyreadstat"
        ) from None
    reader, catalog = getattr(pyreadstat, READERS[path.suffix.lower()]), path.with_suffix(".sas7bcat")
    try:
        _, about = reader(file, metadataonly=True, encoding=encoding, output_format="polars")
        limits.check_shape(name, about.number_rows or 0, about.number_columns)
        file.seek(0)
        frame, about = reader(file, encoding=encoding, output_format="polars")
        formats = pyreadstat.read_sas7bcat(catalog, output_format="polars")[1] if catalog.exists() else about
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise UsageError(
            f"{name} is damaged, needs --encoding, or is not a {path.suffix} file ({error})"
        ) from None

    sheet = from_polars(name, frame)
    cells, words = sheet.cells, [sheet.cells.words]
    for place, column in enumerate(frame):
        found = sheet.columns[place]._replace(label=about.column_names_to_labels.get(column.name) or "")
        labels = formats.value_labels.get(about.variable_to_label.get(column.name), {})
        codes = sorted(set(column.drop_nulls()) - {""}) if labels else []
        if codes and all(code in labels for code in codes):
            given = [str(labels[code]).strip() for code in codes]
            levels = [
                f"{text} ({code})" if given.count(text) > 1 else text
                for code, text in zip(codes, given, strict=True)
            ]
            positions = sum(map(len, words)) + np.arange(len(codes))
            cells.at[:, place] = column.replace_strict(codes, positions, default=0)
            words.append(pl.Series(levels))
            found = found._replace(categorical=True, order=tuple(levels))
        sheet.columns[place] = found
    return replace(sheet, cells=replace(cells, words=pl.concat(words).rechunk()))
