"""Kaplan-Meier curves of held-out rows, by predicted risk."""

from functools import cache
from typing import Any

import altair as alt
import numpy as np
import polars as pl

import workbench as wb

GROUPS = {"Low risk": "#2a78b5", "Middle": "#8a919b", "High risk": "#d1442f"}
POINTS = 60
SHOWN_SHARE = 0.95
"""Of the times. The few later ones would stretch the axis."""
FEWEST_AT_RISK = 0.03
"""A curve ends when less than this share of its group is still at risk."""
NOTE = (
    "Each held-out set is cut into thirds by its risk scores, and the sets are pooled, unweighted, for the "
    "Kaplan-Meier curves. The further apart they lie, the better the method tells risks apart."
)


def blocks(results: wb.Results) -> list[Any]:
    chart = cache(panels)

    def one_scenario(scenario: wb.ScenarioInfo) -> list[Any]:
        if not scenario.censored:
            return []
        stored = results.records.predictions.filter(pl.col("event").is_not_null(), scenario=scenario.label)
        if (curves := survival_curves(stored.collect())).is_empty():
            return []
        methods = tuple(results.palette.among(curves["method"]))
        return [wb.Figure("Held-out survival by risk group", chart(methods), NOTE, curves)]

    return results.by_scenario(one_scenario)


def survival_curves(predictions: pl.DataFrame) -> pl.DataFrame:
    """Of one scenario. Equal scores share a group, and a method that gives no others is left out."""
    place = ((pl.col("predicted").rank() - 0.5) * len(GROUPS) / pl.len()).floor().cast(pl.Int8)
    rows = (
        predictions.explode("y", "predicted", "event")
        .with_columns(group=place.over("method", "rep"))
        .filter(pl.col("group").n_unique().over("method") > 1)
        .sort("method", "group")
    )
    if rows.is_empty():
        return rows
    times = np.linspace(0, np.quantile(rows["y"].to_numpy(), SHOWN_SHARE), POINTS + 1)
    parts = []
    for (method, group), part in rows.partition_by("method", "group", as_dict=True).items():
        time = part["y"].to_numpy()
        shown = times[times <= np.quantile(time, 1 - FEWEST_AT_RISK)]
        survival = kaplan_meier(time, part["event"].to_numpy(), shown)
        curve = {"time": np.append(0, shown), "survival": np.append(1, survival)}
        parts.append(pl.DataFrame({"method": method, "group": list(GROUPS)[group], **curve}))
    return pl.concat(parts).unique(maintain_order=True)


def kaplan_meier(time: wb.FloatArray, event: wb.BoolArray, at: wb.FloatArray) -> wb.FloatArray:
    from scipy.stats import CensoredData, ecdf

    return np.asarray(ecdf(CensoredData.right_censored(time, ~event)).sf.evaluate(at))


def panels(methods: tuple[str, ...]) -> alt.FacetChart:
    scale = alt.Scale(domain=list(GROUPS), range=list(GROUPS.values()))
    lines = alt.Chart(width=220, height=170).mark_line(interpolate="step-after")
    lines = lines.encode(
        alt.X("time:Q", title="Time"),
        alt.Y("survival:Q", title="Share without the event").scale(domain=[0, 1]),
        alt.Color("group:N", scale=scale, title=None),
        tooltip=[
            alt.Tooltip("group:N", title="Group"),
            alt.Tooltip("time:Q", title="Time", format=".4~g"),
            alt.Tooltip("survival:Q", title="Survival", format=".3f"),
        ],
    )
    chart: alt.FacetChart = lines.facet(
        alt.Facet("method:N", title=None, sort=list(methods)), columns=3, data=alt.NamedData("none")
    )
    return chart
