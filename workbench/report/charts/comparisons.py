"""Ranks across scenarios, paired differences, and distances from published values."""

import polars as pl

from workbench.analysis.published import AGREEMENT
from workbench.records import Stat
from workbench.report.chart import Chart, Spec
from workbench.report.charts import parts
from workbench.report.charts.estimates import ROW_HEIGHT
from workbench.report.charts.parts import category, field, layer, panels, tooltip
from workbench.report.context import Context
from workbench.report.palette import ACCENT, GREY, INK

STANDINGS = {
    "best": "Best",
    "tied": "Cannot be told from the best",
    "erratic": "Too erratic to compare",
    "behind": "Clearly behind",
}
FILLS = dict(
    zip(
        [*STANDINGS.values(), "Not ranked"], [ACCENT, "#9cc4e4", "#e6dcf2", "#eceef1", "#fbe5d8"], strict=True
    )
)
STANDING = pl.col("standing").replace_strict(STANDINGS, default="Not ranked")


def _fill(present: pl.Series) -> Spec:
    domain = [name for name in FILLS if name in set(present)]
    scale = {"domain": domain, "range": [FILLS[name] for name in domain]}
    return {"field": "standing", "type": "nominal", "scale": scale, "legend": {"title": None}}


def _contestants(context: Context, metric: str, stat: Stat) -> tuple[pl.DataFrame, list[str]]:
    """Their figures, and their labels from most to least often at the top."""
    figures = context.analysis.figures(metric, stat).filter(
        pl.col("method").is_in(context.analysis.contestants)
    )
    record = figures.group_by("method", maintain_order=True).agg(
        top=pl.col("standing").is_in(["best", "tied"]).sum(), rank=pl.col("rank").mean()
    )
    ordered = record.sort("top", "rank", descending=[True, False], nulls_last=True, maintain_order=True)
    return figures, ordered["method"].to_list()


def rank_chart(context: Context, metric: str, stat: Stat) -> Chart:
    figures, methods = _contestants(context, metric, stat)
    place = pl.when(pl.col("reps") > 1).then(pl.lit("†")).otherwise(pl.lit("–"))
    data = figures.select(
        "method",
        "value",
        "se",
        standing=pl.when(pl.col("rank").is_null()).then(pl.lit("Not ranked")).otherwise(STANDING),
        scenario=pl.col("scenario").replace(context.names),
        place=pl.col("rank").cast(pl.String).fill_null(place),
    )
    margin = parts.text_width(context.names.values()) + 20
    step = min(100, (parts.PAGE_WIDTH - margin - 60) // len(methods))
    slanted = parts.text_width(methods) + 6 > step
    top = {"orient": "top", "labelAngle": -35 if slanted else 0} | ({"labelAlign": "left"} if slanted else {})
    cell = {
        "x": category("method", methods, axis=top),
        "y": category("scenario", list(context.names.values())),
    }
    ink = {"condition": {"test": parts.where("standing", "Best"), "value": "white"}, "value": INK}
    tips = tooltip({"Method": "method", "Scenario": "scenario"}, {"Value": "value", "Standard error": "se"})
    spec = {
        "data": data,
        "width": min(step, 56) * len(methods) if slanted else step * len(methods),
        "height": {"step": 28 if len(context.names) < 10 else ROW_HEIGHT},
        "layer": [
            layer(
                "rect",
                cell | {"fill": _fill(data["standing"]), "tooltip": tips},
                stroke="white",
                strokeWidth=2,
            ),
            layer("text", cell | {"text": {"field": "place"}, "color": ink, "tooltip": tips}, fontSize=12),
        ],
        "usermeta": {"margin": margin + 50 * slanted, "least": (24 if slanted else step) * len(methods)},
    }
    note = "Methods are ordered by how often they are at the top."
    note += " † Some fits failed or were skipped." * ("†" in data["place"])
    return Chart(f"Ranks by {stat} {metric}", spec, note + " – Too few results." * ("–" in data["place"]))


def tally_chart(context: Context, metric: str, stat: Stat) -> Chart:
    figures, methods = _contestants(context, metric, stat)
    data = figures.group_by("method", standing=STANDING, maintain_order=True).len("scenarios")
    data = data.with_columns(order=pl.col("standing").cast(pl.Enum(list(FILLS))).to_physical())
    encoding = {
        "x": field("scenarios", "Scenarios", axis={"tickMinStep": 1, "grid": False}, scale={"nice": False}),
        "y": category("method", methods),
        "fill": _fill(data["standing"]),
        "order": field("order"),
        "tooltip": tooltip({"Method": "method", "Standing": "standing"}, {"Scenarios": "scenarios"}),
    }
    spec = {"data": data, "width": 560, "height": {"step": ROW_HEIGHT}, **layer("bar", encoding)}
    spec["usermeta"] = {"margin": parts.text_width(methods) + 24}
    return Chart(f"Standing by {stat} {metric}, over all scenarios", spec)


def difference_chart(context: Context, pairs: pl.DataFrame, metric: str, stat: Stat) -> Chart:
    """``pairs`` are rows of paired differences from one ``other`` method."""
    other = pairs["other"][0]
    data = parts.drawable(pairs.select("method", "low", "high", value="difference", panel=pl.lit("")))
    y = category("method", data["method"].to_list())
    x: Spec = {
        "title": f"{stat.capitalize()} {metric} minus that of {other}",
        "axis": {"format": parts.TICKS},
    }
    x["scale"] = {"zero": True, "nice": False, "padding": 12}
    looks = context.palette.channels(data["method"], "shape", legend=False)
    tips = tooltip({"Method": "method"}, parts.INTERVAL)
    layers = [
        layer("rule", {"x": {"datum": 0}}, color=GREY),
        layer(
            "rule",
            {"x": field("low", **x), "x2": {"field": "high"}, "y": y, "color": looks["color"]},
            strokeWidth=1.8,
        ),
        layer("point", {"x": field("value", **x), "y": y, **looks, "tooltip": tips}),
    ]
    margin = parts.text_width(data["method"]) + 24
    spec = panels(data, layers, [""], height={"step": ROW_HEIGHT}, margin=margin)
    return Chart(f"Paired differences from {other}", spec, "Bars are 95% intervals.")


def z_chart(context: Context, compared: pl.DataFrame) -> Chart:
    data = compared.filter(pl.col("z").is_finite()).select(
        "method",
        "z",
        "published",
        "ours",
        "metric",
        pl.col("scenario").replace(context.names),
        panel=pl.lit(""),
    )
    methods = context.palette.among(data["method"])
    tips = tooltip(
        {"Method": "method", "Scenario": "scenario", "Metric": "metric"},
        {"Published": "published", "Ours": "ours", "z": "z"},
    )
    x = field("z", "z: ours minus published, in standard errors", scale={"nice": False, "padding": 12})
    points = {"x": x, "y": category("method", methods), "tooltip": tips}
    layers = [
        {"data": {"values": [{}]}}
        | layer(
            "rect", {"x": {"datum": -AGREEMENT}, "x2": {"datum": AGREEMENT}}, color="#2c7fb8", opacity=0.1
        ),
        layer("point", points | context.palette.channels(methods, "shape", legend=False), opacity=0.7),
    ]
    spec = panels(data, layers, [""], height={"step": 24}, margin=parts.text_width(methods) + 24)
    return Chart(
        "Distance from the published figures",
        spec,
        "By chance alone, about one figure in twenty falls outside the band.",
    )
