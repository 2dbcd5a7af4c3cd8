"""Frames that hold more than numbers are sent to ``wb.fit_table``."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import workbench as wb
from workbench.sklearn import Selector

X = np.arange(12.0) ** 2
Y = np.sin(np.arange(12.0))
CODES = [1, 2, 3] * 4
NOT_NUMBERS = {
    "integer categories": pd.Series(CODES, dtype="category"),
    "text": pd.Series(list("abc") * 4),
    "numerals as objects": pd.Series(CODES).astype(str).astype(object),
    "pandas dates": pd.Series(pd.date_range("2020-01-01", periods=12)),
    "polars categories": pl.Series(CODES).cast(pl.String).cast(pl.Categorical),
    "polars enum": pl.Series(["1", "2"] * 6, dtype=pl.Enum(["1", "2"])),
    "polars text": pl.Series(list("abc") * 4),
    "polars dates": pl.Series([date(2020, 1, day) for day in CODES]),
}
GAPS = {
    "NaN": pd.Series([np.nan, *CODES[1:]]),
    "NA": pd.Series([None, *CODES[1:]], dtype="Int64"),
    "null": pl.Series([None, *CODES[1:]]),
}


def frame(column):
    return (pd if isinstance(column, pd.Series) else pl).DataFrame({"x": X, "site": column})


@pytest.mark.parametrize("kind", NOT_NUMBERS | GAPS)
def test_they_are_refused_by_name(kind):
    column = (NOT_NUMBERS | GAPS)[kind]
    takers = [wb.fit, wb.path, wb.infer, wb.Data]
    if kind in NOT_NUMBERS:
        numbers = frame(pd.Series(CODES))
        fits = wb.fit(numbers, Y, "ols"), Selector("ols").fit(numbers, Y)
        takers += [Selector().fit, *(lambda X, y, fit=fit: fit.predict(X) for fit in fits)]
    for take in takers:
        with pytest.raises(wb.UsageError, match=r"column 'site'.*wb\.fit_table"):
            take(frame(column), Y)
    for arguments in ((X, column), (column, Y))[: 2 if kind in NOT_NUMBERS else 1]:
        with pytest.raises(wb.UsageError, match=r"wb\.fit_table"):
            wb.fit(*arguments)


@pytest.mark.parametrize(
    "column",
    [
        *(pd.Series([0, 1, 1] * 4).astype(kind) for kind in (bool, "boolean", "Int64", object)),
        pd.Series(map(Decimal, [0, 1, 1] * 4)),
        *(pl.Series([0, 1, 1] * 4).cast(kind) for kind in (pl.Boolean, pl.UInt8, pl.Decimal(5, 2))),
    ],
)
def test_numbers_of_any_type_are_taken(column):
    assert wb.Data(frame(column), Y).X[:, 1].tolist() == [0, 1, 1] * 4


def test_an_outcome_of_categories_0_and_1_is_taken():
    assert wb.Data(X, pd.Series([1, 0] * 6, dtype="category")).y.tolist() == [1, 0] * 6


def test_fit_table_does_encode_integer_categories():
    table = frame(NOT_NUMBERS["integer categories"]).assign(y=Y)
    assert wb.fit_table(table, "y", "ols").fit.names == ("x", "site=2", "site=3")
