"""Selection frequencies, and estimates beside the truth. Coefficients can outgrow memory, so they stream."""

import numpy as np
import polars as pl

from workbench.analysis.records import CELL, SELECTS, SPARSE, Records
from workbench.analysis.scores import FINISHED

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
VARIABLE = ["scenario", "column"]


def _finished(records: Records) -> pl.LazyFrame:
    return records.fits.filter(pl.col("status").is_in(FINISHED))


def _estimating(records: Records) -> pl.LazyFrame:
    """A fit that is not linear has no coefficients, which is not to have estimated them as 0."""
    return _finished(records).drop_nulls("intercept")


def _nonzero(sparse: pl.LazyFrame, *keys: str) -> pl.LazyFrame:
    long = sparse.select(*keys, *SPARSE).explode(*SPARSE).rename({"columns": "column", "values": "value"})
    return long.filter(pl.col("value") != 0)


def _selected(fits: pl.LazyFrame, *keys: str) -> pl.LazyFrame:
    stated = fits.drop_nulls("support").select(*keys, column="support").explode("column").drop_nulls("column")
    return pl.concat([_nonzero(fits.filter(pl.col("support").is_null()), *keys).drop("value"), stated])


def _true(truths: pl.LazyFrame, *keys: str) -> pl.LazyFrame:
    """The coefficients of the variables that count as true, which is 0 for some in a curved term."""
    long, support = _nonzero(truths, *keys, "support"), pl.col("support")
    zeros = truths.drop_nulls("support").select(*keys, column=support.list.set_difference("columns"))
    return pl.concat(
        [
            long.filter(support.list.contains(pl.col("column")).fill_null(True)).drop("support"),
            zeros.explode("column").drop_nulls("column").with_columns(value=0.0),
        ]
    )


def _cell_codes(records: Records) -> tuple[list[pl.Expr], list[pl.Expr]]:
    """Expressions from labels to enum codes, and back. A label per coefficient takes too much memory."""
    study = records.study
    labels = {"scenario": [s.label for s in study.scenarios], "method": [m.label for m in study.methods]}
    coded = [pl.col(key).cast(pl.Enum(names)) for key, names in labels.items()]
    return coded, [pl.col(key).cast(pl.String) for key in CELL]


def selecting_fits(records: Records) -> pl.DataFrame:
    """scenario, method and reps: the finished fits that selected, even if it was nothing."""
    return _finished(records).filter(SELECTS).group_by(*CELL).len("reps").collect(engine="streaming")


def selection_frequency(records: Records) -> pl.DataFrame:
    """scenario, method, column, share and reps, for each column that the method ever selected."""
    coded, labelled = _cell_codes(records)
    fits = _finished(records).filter(SELECTS).with_columns(coded)
    counted = _selected(fits, *CELL).group_by(*CELL, "column").len("times")
    shares = counted.join(fits.group_by(*CELL).len("reps"), list(CELL))
    share = pl.col("times") / pl.col("reps")
    return shares.select(*labelled, "column", share.alias("share"), "reps").collect(engine="streaming")


def true_variables(records: Records, *, small_too: bool = False) -> pl.DataFrame:
    """scenario, column, ``always`` (true in every replicate), and ``truth``, which is null if it varies.

    ``small_too`` adds the coefficients that are too small to count as true.
    """
    value = pl.col("value")
    seen = (_nonzero if small_too else _true)(records.truths, "scenario").group_by(VARIABLE)
    ranges = seen.agg(times=pl.len(), least=value.min(), most=value.max())
    always = pl.col("times") == pl.col("reps")
    return (
        ranges.join(records.truths.group_by("scenario").len("reps"), "scenario")
        .select(
            *VARIABLE, always=always, truth=pl.when(always, pl.col("least") == pl.col("most")).then("most")
        )
        .sort(VARIABLE)
        .collect(engine="streaming")
    )


def notable_columns(frequency: pl.DataFrame, true: list[int], p: int, most: int) -> list[int]:
    """At most ``most`` columns to show: evenly spaced true ones, then the most often selected others."""
    if p <= most:
        return list(range(p))
    room = min(len(true), max(most * 3 // 4, most - (p - len(true))))
    kept = [true[i] for i in np.linspace(0, len(true) - 1, room).round().astype(int)]
    others = frequency.filter(~pl.col("column").is_in(true)).group_by("column")
    # Rounding keeps the order of summation from breaking ties.
    most_selected = others.agg(pl.col("share").sum().round(9)).sort(
        "share", "column", descending=[True, False]
    )
    return sorted(kept + most_selected["column"].head(most - room).to_list())


def estimate_quantiles(records: Records, variables: pl.DataFrame, reps: int | None = None) -> pl.DataFrame:
    """Quantiles, mean and sd of each method's estimates of these (scenario, column) pairs, zeros included."""
    fits = _estimating(records) if reps is None else _estimating(records).filter(pl.col("rep") < reps)
    coded, labelled = _cell_codes(records)
    candidates = _nonzero(fits.with_columns(coded), *CELL).filter(
        pl.col("column").is_in(variables["column"].implode())
    )
    chosen = candidates.with_columns(labelled).join(variables.lazy(), VARIABLE, "semi")
    estimates = chosen.group_by(*CELL, "column").agg("value")
    cells = fits.group_by(*CELL).len("reps").join(variables.lazy(), "scenario")
    found = cells.join(estimates, [*CELL, "column"], "left").sort(*CELL, "column").collect(engine="streaming")
    some = pl.col("value").fill_null([])
    zeros = pl.lit(0.0).repeat_by(pl.col("reps") - some.list.len())
    filled = found.with_columns(value=pl.concat_list(some, zeros))
    figures = {name: pl.element().quantile(q, "linear") for name, q in QUANTILES.items()}
    return filled.select(
        *CELL,
        "column",
        "reps",
        sd=pl.col("value").list.std(),
        **{name: pl.col("value").list.agg(figure) for name, figure in figures.items()},
        mean=pl.col("value").list.mean(),
        mean_se=pl.col("value").list.std() / pl.col("reps").sqrt(),
    )


def estimates_of_true(records: Records, scenarios: list[str], most: int) -> pl.DataFrame:
    """scenario, method, truth, estimate: the first ``most`` true coefficients, for truths that vary."""
    drawn = _true(records.truths.filter(pl.col("scenario").is_in(scenarios)), "scenario", "rep")
    first = drawn.filter(pl.col("rep") < most).sort("rep", "column").group_by("scenario").head(most)
    truths = first.rename({"value": "truth"}).collect().lazy()
    fits = _estimating(records).join(truths, ["scenario", "rep"], "semi")
    wanted = fits.select(*CELL, "rep").join(truths, ["scenario", "rep"])
    keys = [*CELL, "rep", "column"]
    joined = wanted.join(_nonzero(fits, *CELL, "rep"), keys, "left").sort(keys)
    return joined.select(*CELL, "truth", estimate=pl.col("value").fill_null(0.0)).collect(engine="streaming")
