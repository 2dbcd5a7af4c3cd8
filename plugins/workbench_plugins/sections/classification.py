"""ROC and calibration curves of yes/no outcomes."""

from functools import cache, partial
from typing import Any

import altair as alt
import polars as pl

import workbench as wb
from workbench_plugins.sections.curves import calibration, roc_curves

ROC_AXES = ("False-positive rate", "True-positive rate")
CALIBRATION_AXES = ("Predicted probability", "Observed share of events")
ROC_NOTE = "Each held-out set's curve, averaged. Bands are 95% intervals."
CALIBRATION_NOTE = "Held-out rows in bins of about equal size, with 95% intervals. The diagonal is perfect."


def blocks(results: wb.Results) -> list[Any]:
    # Scenarios with the same methods share a chart.
    chart = cache(partial(unit_square, results.palette))

    def figure(
        title: str, note: str, data: pl.DataFrame, axes: tuple[str, str], *, binned: bool
    ) -> wb.Figure:
        # A missing interval gets no width, because Vega cannot scale an empty column.
        data = data.drop_nulls("value").with_columns(pl.col("low", "high").fill_null(pl.col("value")))
        return wb.Figure(title, chart(frozenset(data["method"]), axes, binned=binned), note, data)

    def one_scenario(scenario: wb.ScenarioInfo) -> list[Any]:
        if scenario.family != "binomial":
            return []
        predictions = (
            results.records.predictions.filter(scenario=scenario.label).sort("method", "rep").collect()
        )
        if predictions.is_empty():
            return []
        figures = []
        if len(curves := roc_curves(predictions, scenario.overlap)):
            # A curve that rises at once still starts from the corner.
            corner = curves.select("method").unique(maintain_order=True).with_columns(rate=0.0, value=0.0)
            data = pl.concat([corner, curves], how="diagonal").rename({"rate": "x"})
            figures.append(figure("ROC curves", ROC_NOTE, data, ROC_AXES, binned=False))
        bins = calibration(predictions, scenario.overlap).rename({"predicted": "x"})
        figures.append(figure("Calibration", CALIBRATION_NOTE, bins, CALIBRATION_AXES, binned=True))
        return [wb.SideBySide(figures)]

    return results.by_scenario(one_scenario)


def unit_square(
    palette: wb.Palette, methods: frozenset[str], axes: tuple[str, str], *, binned: bool
) -> alt.LayerChart:
    """A curve per method, with a band around it, or a bar at each point if the data are ``binned``."""
    x_title, y_title = axes
    diagonal = (
        alt.Chart(alt.InlineData([{}]))
        .mark_rule(color="#c3c9d1")
        .encode(x=alt.datum(0), y=alt.datum(0), x2=alt.datum(1), y2=alt.datum(1))
    )
    curves = alt.Chart().encode(
        alt.X("x:Q", title=x_title).scale(domain=[0, 1]),
        alt.Y("value:Q", title=y_title).scale(domain=[0, 1]),
        palette.color(methods),
    )
    intervals = (curves.mark_rule() if binned else curves.mark_area()).encode(
        y=alt.Y("low:Q", title=y_title),
        y2=alt.Y2("high"),
        opacity=alt.value(0.4 if binned else palette.band_opacity(methods)),
    )
    lines = curves.mark_line().encode(strokeDash=palette.dash(methods))
    numbers = {"x": x_title, "value": y_title, "low": "95% from", "high": "95% to"}
    points = curves.mark_point(size=42 if binned else 14).encode(
        palette.shape(methods),
        tooltip=[
            alt.Tooltip("method:N", title="Method"),
            *(alt.Tooltip(f"{field}:Q", title=title, format=".4~g") for field, title in numbers.items()),
        ],
    )
    layers = [diagonal, intervals, lines, points]
    return alt.LayerChart(layer=layers, width=380, height=340, usermeta={"margin": 60})
