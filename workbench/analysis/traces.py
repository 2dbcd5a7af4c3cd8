"""One replicate's paths and tuning curves, thinned to what a chart can show."""

from collections.abc import Collection

import polars as pl

from workbench.analysis.records import SPARSE


def chosen_branches(traces: pl.DataFrame, points: int) -> pl.DataFrame:
    """Of one scenario: about ``points`` candidates per method, from the branch that holds the chosen one.

    ``x`` rises from simple to rich: it is -log10 of a lambda, and any other parameter as it is.
    """
    on_branch = pl.col("branch").eq_missing(pl.col("branch").filter("chosen").first()).over("method")
    position, is_lambda = pl.col("position"), pl.col("parameter") == "lam"
    placed = traces.filter(on_branch).with_columns(
        x=pl.when(is_lambda).then(-position.log10()).otherwise(position)
    )
    ordered = placed.filter(pl.col("x").is_finite()).sort("method", "candidate")
    place, length = pl.int_range(pl.len()).over("method"), pl.len().over("method")
    kept = (place % ((length + points - 1) // points) == 0) | (place == length - 1) | pl.col("chosen")
    return ordered.filter(kept, length > 1)


def coefficient_paths(branches: pl.DataFrame, true: Collection[int], most: int) -> pl.DataFrame:
    """method, column, x, value and ``selected`` (at the chosen fit), for at most ``most`` columns per method.

    True columns go first, then selected ones, then those that grow largest.
    """
    long = branches.select("method", "candidate", "chosen", *SPARSE).explode(*SPARSE)
    long = long.rename({"columns": "column", "values": "value"}).filter(pl.col("value") != 0)
    columns = long.group_by("method", "column").agg(
        selected=pl.col("chosen").any(), peak=pl.col("value").abs().max()
    )
    is_true = pl.col("column").is_in(list(true))
    ranked = columns.sort(is_true, "selected", "peak", "column", descending=True)
    # Some room is always left for noise variables, or a dense truth would hide them.
    ranked = ranked.filter(~is_true | (pl.int_range(pl.len()).over("method") < most * 3 // 4))
    shown = ranked.group_by("method").head(most)
    grid = shown.join(branches.select("method", "candidate", "x"), "method")
    filled = grid.join(long, ["method", "column", "candidate"], "left").sort("method", "column", "candidate")
    value = pl.col("value").fill_null(0.0)
    # Only the ends of a run of zeros are needed to draw it.
    inside_zeros = (value.abs() + value.shift(1).abs() + value.shift(-1).abs()).over("method", "column") == 0
    return filled.filter(~inside_zeros.fill_null(False)).select("method", "column", "x", value, "selected")
