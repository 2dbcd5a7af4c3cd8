"""A metric with its interval: by method, against a parameter, and against another metric."""

from collections.abc import Sequence

import polars as pl

from workbench.analysis.scenarios import lines, short_names
from workbench.records import Stat
from workbench.report.chart import Chart
from workbench.report.charts import parts
from workbench.report.charts.parts import category, field, focused, layer, only, panels, tooltip, where
from workbench.report.context import Context
from workbench.report.palette import GREY

ROW_HEIGHT = 21
MOST_TICKS = 7
LOG_SWEEP = 12


def interval_chart(context: Context, figures: pl.DataFrame, metric: str, stat: Stat) -> Chart:
    """A row per method and a panel per scenario. ``figures`` are rows of ``Analysis.figures``."""
    data = _named(context, figures)
    present = context.palette.among(data["method"])
    contestants = [method for method in present if method in context.analysis.contestants]
    references = [method for method in present if method not in contestants]
    if data["panel"].n_unique() == 1 and (sign := context.analysis.signs[metric]):
        values = dict(data["method", "value"].rows())
        contestants.sort(key=lambda method: -sign * values[method])
    scale, start = parts.interval_axis(data, "value", "low")
    data = data.with_columns(start=start, reference=pl.col("method").is_in(references))
    x = {"title": f"{stat.capitalize()} {metric}", **scale}
    y = category("method", contestants + references)
    looks = context.palette.channels(present, "shape", legend=False)
    tips = tooltip({"Method": "method"}, parts.INTERVAL)
    reference = {"condition": {"test": "datum.reference", "value": 1}, "value": 0}
    layers = [
        only(where("standing", "best"), layer("rect", {"y": y}, color="#2c7fb8", opacity=0.22)),
        only(where("standing", "tied"), layer("rect", {"y": y}, color="#2c7fb8", opacity=0.09)),
        layer("rule", {"x": field("value", **x), "opacity": reference}, color=GREY, strokeDash=[3, 3]),
        layer(
            "rule",
            {"x": field("start", **x), "x2": {"field": "high"}, "y": y, "color": looks["color"]},
            strokeWidth=1.8,
        ),
        layer("point", {"x": field("value", **x), "y": y, **looks, "tooltip": tips}),
    ]
    spec = panels(
        data.select("panel", "method", "value", "low", "high", "start", "standing", "reference"),
        layers,
        list(context.names.values()),
        height={"step": ROW_HEIGHT},
        narrowest=190,
        margin=parts.text_width(present) + 24,
        independent=["x"],
    )
    note = "Bars are 95% intervals."
    if data["standing"].is_not_null().any():
        note += (
            " Shaded rows: the best, and more lightly those that paired tests cannot tell from it."
            " Methods share their data, so bars can overlap where the difference is clear."
        )
    note += " The scale is logarithmic." * ("type" in scale["scale"])
    return Chart(context.quantity(metric, stat), spec, note)


def sweep_chart(context: Context, figures: pl.DataFrame, metric: str, stat: Stat, parameter: str) -> Chart:
    """A panel for each set of scenarios that differ only in ``parameter``."""
    present = set(figures["scenario"])
    found = lines([info for label, info in context.scenarios.items() if label in present], parameter)
    titles = short_names([line.scenarios[0] for line in found], without=parameter)
    places = [
        (scenario.label, title, x)
        for line, title in zip(found, titles, strict=True)
        for scenario, x in zip(line.scenarios, line.positions, strict=True)
    ]
    placed = pl.DataFrame(places, {"scenario": pl.String, "panel": pl.String, "x": pl.Float64}, orient="row")
    data = parts.drawable(figures).join(placed, "scenario", maintain_order="left")
    scale, start = parts.interval_axis(data, "value", "low")
    data = data.with_columns(start=start)
    x = field("x", parameter, **parts.axis_scale(parts.spread(placed, "x"), log_from=LOG_SWEEP))
    if placed["x"].n_unique() <= MOST_TICKS:
        x["axis"] = {"values": placed["x"].unique().sort().to_list(), "format": ".5~g", "labelOverlap": True}
    y = {"title": f"{stat.capitalize()} {metric}", **scale}
    looks = context.palette.channels(data["method"], "shape", "strokeDash")
    colour = {"x": x, "color": looks["color"]}
    tips = tooltip({"Method": "method"}, {"At": "x", **parts.INTERVAL})
    band = {
        **colour,
        "y": field("start", **y),
        "y2": {"field": "high"},
        "opacity": focused(parts.band_opacity(data)),
    }
    trace = {**colour, "y": field("value", **y), "opacity": focused()}
    layers = [
        layer("area", band),
        layer("line", {**trace, "strokeDash": looks["strokeDash"]}),
        layer("point", {**trace, "shape": looks["shape"], "tooltip": tips}, size=42),
    ]
    shares = data.select(pl.col("value").is_between(0, 1).all() & (context.analysis.signs[metric] > 0)).item()
    spec = panels(
        data.select("panel", "method", "x", "value", "low", "high", "start"),
        layers,
        titles,
        height=300 if len(titles) == 1 else 210,
        independent=["x"] if shares else ["x", "y"],
        legend=data["method"].unique(),
        highlight=True,
    )
    note = f"Bands are 95% intervals. Within a panel only {parameter} changes. Click the legend to highlight."
    return Chart(f"{context.quantity(metric, stat)} against {parameter}", spec, note)


def scatter_chart(
    context: Context,
    across: pl.DataFrame,
    up: pl.DataFrame,
    axes: Sequence[str],
    title: str,
    note: str = "",
    *,
    linear: bool = False,
) -> Chart:
    """Two estimates per method, a panel per scenario. ``linear`` rules out a vertical log scale."""
    sideways = parts.drawable(across).select("scenario", "method", x="value", x_low="low", x_high="high")
    data = _named(context, up).join(sideways, ["scenario", "method"], maintain_order="left")
    x, x_start = parts.interval_axis(data, "x", "x_low")
    y, start = parts.interval_axis(data, "value", "low", linear=linear)
    x["title"], y["title"] = axes
    data = data.with_columns(x_start=x_start, start=start)
    looks = context.palette.channels(data["method"], "shape")
    centre = {"x": field("x", **x), "y": field("value", **y), "color": looks["color"]}
    bars = {**centre, "opacity": focused(0.6)}
    tips = tooltip({"Method": "method"}, {"Across": "x", "Up": "value"})
    layers = [
        layer("rule", bars | {"x": field("x_start", **x), "x2": {"field": "x_high"}}),
        layer("rule", bars | {"y": field("start", **y), "y2": {"field": "high"}}),
        layer("point", centre | {"shape": looks["shape"], "opacity": focused(), "tooltip": tips}, size=75),
    ]
    alone = data["panel"].n_unique() == 1
    spec = panels(
        data.select("panel", "method", "x", "x_start", "x_high", "value", "start", "high"),
        layers,
        list(context.names.values()),
        height=300 if alone else 210,
        widest=480,
        narrowest=170,
        independent=["x", "y"],
        legend=data["method"].unique(),
        highlight=True,
    )
    return Chart(title, spec, f"{note} Bars are 95% intervals.".strip())


def _named(context: Context, figures: pl.DataFrame) -> pl.DataFrame:
    return parts.drawable(figures).with_columns(panel=pl.col("scenario").replace(context.names))
