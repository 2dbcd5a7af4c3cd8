"""Kaplan-Meier curves of held-out rows, by predicted risk."""

from functools import cache
from typing import Any

import altair as alt
import numpy as np
import polars as pl

import workbench as wb
from workbench_plugins.families.kaplan_meier import KaplanMeier

GROUPS = {"Low risk": "#2a78b5", "Middle": "#6d747d", "High risk": "#d1442f"}
STEPS_PER_TICK, MOST_TICKS = 25, 5
SHOWN_SHARE = 0.95
"""Of the times. The few later ones would stretch the axis."""
FEWEST_AT_RISK = 0.03
"""A curve ends when less than this share of its largest number is still at risk."""
ENOUGH_ENTERED = 30
"""With late entry the curves wait for this many, since an event among the first few would end them."""
Z = 1.959964


def blocks(results: wb.Results) -> list[Any]:
    chart = cache(panels)

    def one_scenario(scenario: wb.ScenarioInfo) -> list[Any]:
        if not scenario.censored:
            return []
        stored = results.records.predictions.filter(pl.col("event").is_not_null(), scenario=scenario.label)
        predictions = _each_row_once(stored.collect(), scenario)
        if (curves := survival_curves(predictions)).is_empty():
            return []
        methods = tuple(results.palette.among(curves["method"]))
        ticks = tuple(curves.drop_nulls("at_risk")["time"].unique().sort())
        note = _note(predictions, scenario, curves["time"].to_numpy().min())
        return [wb.Figure("Held-out survival by risk group", chart(methods, ticks), note, curves)]

    return results.by_scenario(one_scenario)


def _each_row_once(predictions: pl.DataFrame, scenario: wb.ScenarioInfo) -> pl.DataFrame:
    """Later splits of a table hold the same rows out again, which would narrow the intervals."""
    if not scenario.overlap:
        return predictions
    if scenario.trains_on_all_rows:
        # These are the two halves of a file of test rows.
        return predictions.filter(pl.col("rep") < 2)
    sizes = predictions.group_by("rep").agg(size=pl.col("y").list.len().max()).sort("rep")
    first_round = sizes.filter(pl.col("size").cum_sum() <= (scenario.whole_n or scenario.n))
    return predictions.join(first_round, on="rep", how="semi")


def _note(predictions: pl.DataFrame, scenario: wb.ScenarioInfo, start: float) -> str:
    within = ", within each stratum" if predictions["stratum"].is_not_null().any() else ""
    once = " Each row counts once." if scenario.overlap else ""
    late = " A row is at risk only after its entry." if predictions["entry"].is_not_null().any() else ""
    late += f" The curves are for those who reach time {start:g}." if start else ""
    return (
        f"Each held-out set is cut into thirds by its risk scores{within}, and the sets are pooled, "
        f"unweighted, for Kaplan-Meier curves with 95% intervals.{once}{late} Under each panel are the "
        "numbers at risk. The further apart the curves lie, the better the method tells risks apart."
    )


def survival_curves(predictions: pl.DataFrame) -> pl.DataFrame:
    """Of one scenario. Equal scores share a group, and a method that gives no others is left out."""
    place = ((pl.col("predicted").rank() - 0.5) * len(GROUPS) / pl.len()).floor().cast(pl.Int8)
    lists = [name for name in ("y", "predicted", "event", "entry", "stratum") if predictions[name].count()]
    if predictions.is_empty():
        return predictions
    rows = (
        predictions.explode(lists)
        .with_columns(group=place.over("method", "rep", *{"stratum"}.intersection(lists)))
        .filter(pl.col("group").n_unique().over("method") > 1)
        .sort("method", "group")
    )
    if rows.is_empty():
        return rows
    start = 0.0
    if "entry" in lists:
        start = _first_time(rows.filter(method=rows["method"][0]))
        rows = rows.filter(pl.col("y") > start).with_columns(pl.col("entry").clip(start))
    else:
        rows = rows.with_columns(entry=-np.inf)
    times, is_tick = _grid(start, float(np.quantile(rows["y"].to_numpy(), SHOWN_SHARE)))
    return pl.concat(
        _curve(_estimate(part), times, is_tick).select(
            pl.lit(method).alias("method"), pl.lit(list(GROUPS)[group]).alias("group"), pl.all()
        )
        for (method, group), part in rows.partition_by("method", "group", as_dict=True).items()
    )


def _estimate(rows: pl.DataFrame) -> KaplanMeier:
    time, entry = rows.select(pl.col("y", "entry").cast(pl.Float64)).to_numpy().T
    return KaplanMeier(time, rows["event"].to_numpy(), entry, np.ones(len(rows)))


def _first_time(rows: pl.DataFrame) -> float:
    estimate = _estimate(rows)
    entries = np.unique(estimate.entry)
    counts = estimate.at_risk(np.nextafter(entries, np.inf))
    return float(entries[(counts >= min(ENOUGH_ENTERED, counts.max() / 2)).argmax()])


def _grid(start: float, end: float) -> tuple[wb.FloatArray, wb.BoolArray]:
    """Times to draw, and which of them are round enough to get numbers at risk."""
    least = (end - start) / MOST_TICKS or 1.0
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 2.5, 5, 10])
    step = steps[steps >= least][0] / STEPS_PER_TICK
    numbers = np.arange(np.ceil(start / step), np.floor(end / step) + 1)
    # Stored times have single precision.
    times = np.append(start, numbers * step).astype(np.float32).astype(float)
    times, first = np.unique(times[::-1], return_index=True)
    return times, np.append(False, numbers % STEPS_PER_TICK == 0)[::-1][first]


def _curve(estimate: KaplanMeier, times: wb.FloatArray, is_tick: wb.BoolArray) -> pl.DataFrame:
    """With Greenwood's intervals for the logarithm, as in R's survfit. Its end has numbers at risk alone."""
    steps, shares, variances = estimate.steps()
    done = steps.searchsorted(times, "right")
    share, spread = shares[done], np.exp(Z * np.sqrt(np.where(shares > 0, variances, 0)[done]))
    at_risk = estimate.at_risk(np.append(np.nextafter(times[0], np.inf), times[1:]))
    is_shown = np.maximum.accumulate(at_risk[::-1])[::-1] >= FEWEST_AT_RISK * at_risk.max()
    curve = {"survival": share, "low": share / spread, "high": np.minimum(share * spread, 1)}
    columns = {name: np.where(is_shown, values, np.nan) for name, values in curve.items()}
    frame = pl.DataFrame({"time": times, **columns, "at_risk": np.where(is_tick, at_risk, np.nan)})
    return frame.fill_nan(None).filter(is_shown | is_tick)


def panels(methods: tuple[str, ...], ticks: tuple[float, ...]) -> alt.FacetChart:
    title = "Share without the event"
    axis = alt.Axis(values=list(ticks), format=",.6~r", labelFlush=False)
    base = alt.Chart().encode(
        alt.X("time:Q", title="Time", axis=axis, scale=alt.Scale(zero=False, nice=False, padding=12)),
        alt.Color("group:N", scale=alt.Scale(domain=list(GROUPS), range=list(GROUPS.values())), title=None),
    )
    shown = base.transform_filter(alt.FieldValidPredicate(field="survival", valid=True))
    bands = shown.mark_area(interpolate="step-after", fillOpacity=0.15).encode(
        alt.Y("low:Q", title=title), alt.Y2("high")
    )
    numbers = {"survival": "Survival", "low": "95% from", "high": "95% to"}
    lines = shown.mark_line(interpolate="step-after").encode(
        alt.Y("survival:Q", title=title).scale(domain=[0, 1]),
        tooltip=[
            alt.Tooltip("group:N", title="Group"),
            alt.Tooltip("time:Q", title="Time", format=".4~g"),
            *(alt.Tooltip(f"{field}:Q", title=words, format=".3f") for field, words in numbers.items()),
        ],
    )
    counted = base.transform_filter(alt.FieldValidPredicate(field="at_risk", valid=True))
    at_risk = [
        counted.transform_filter(alt.FieldEqualPredicate(field="group", equal=group))
        .mark_text(dy=48 + 13 * line, fontSize=11)
        .encode(alt.Text("at_risk:Q", format=",d"), y=alt.value("height"))
        for line, group in enumerate(GROUPS)
    ]
    facets = alt.LayerChart(layer=[bands, lines, *at_risk], width=220, height=170).facet(
        alt.Facet("method:N", title=None, sort=list(methods)), columns=3, data=alt.NamedData("none")
    )
    # A shared axis would also be drawn under the empty places of the last row.
    chart: alt.FacetChart = facets.resolve_axis(x="independent")
    return chart
