"""How often each variable is selected, and how its coefficient is estimated."""

from collections.abc import Sequence

import polars as pl

from workbench.analysis.uncertainty import share_interval
from workbench.records import ScenarioInfo
from workbench.report.chart import Chart
from workbench.report.charts import parts
from workbench.report.charts.parts import category, field, layer, only, panels, tooltip, where
from workbench.report.context import Context
from workbench.report.palette import ACCENT, GREY, INK

WARM = "#b8480f"


def frequency_chart(context: Context, scenario: ScenarioInfo, columns: Sequence[int]) -> Chart:
    """Methods by variables, in the order given. If the truth is known, true variables come first."""
    finished = context.analysis.counts.filter(pl.col("finished") > 0, scenario=scenario.label)
    if (selecting := finished.filter(~pl.col("method").is_in(context.analysis.baselines))).height:
        finished = selecting
    true = set(context.support(scenario.label))
    names = parts.variable_names(scenario, sorted(columns, key=lambda column: column not in true))
    grid = finished.select("method", reps="finished").join(
        pl.DataFrame(
            {"column": list(names), "variable": list(names.values())},
            {"column": pl.UInt32, "variable": pl.String},
        ),
        how="cross",
    )
    shares = context.frequency[scenario.label].select("method", "column", "share")
    data = grid.join(shares, ["method", "column"], "left", maintain_order="left")
    data = data.with_columns(pl.col("share").fill_null(0.0))
    low, high = share_interval(data["share"].to_numpy(), data["reps"].to_numpy(), scenario.overlap)
    data = data.select(
        "method",
        "variable",
        noise=~pl.col("column").is_in(list(true)) & bool(true),
        **{name: (100 * pl.lit(pl.Series(share))).round(1) for name, share in (("low", low), ("high", high))},
        value=(100 * pl.col("share")).round(1),
    )
    methods = finished["method"].to_list()
    margin = parts.text_width(methods) + 24
    step = min(44, (parts.PAGE_WIDTH - margin - 40) // len(names))
    slanted = parts.text_width(names.values()) + 2 > step
    top = {"orient": "top", "labelAngle": -45 if slanted else 0, "labelFontSize": 11, "labelLimit": 140}
    top |= {"labelAlign": "left"} if slanted else {}
    cell = {
        "x": category("variable", list(names.values()), axis=top),
        "y": category("method", methods),
        "tooltip": tooltip({"Method": "method", "Variable": "variable"}, parts.INTERVAL),
    }
    depth = field("value", scale={"domain": [0, 100], "range": [0.03, 1]}, legend=None)
    hue = {"condition": {"test": "datum.noise", "value": WARM}, "value": ACCENT}
    ink = {"condition": {"test": "datum.value > (datum.noise ? 78 : 62)", "value": "white"}, "value": INK}
    spec = {
        "data": data,
        "width": step * len(names),
        "height": {"step": 24},
        "layer": [
            layer("rect", cell | {"fill": hue, "fillOpacity": depth}, stroke="white", strokeWidth=1.5),
            layer("text", cell | {"text": field("value", format=".0f"), "color": ink}, fontSize=10),
        ],
        "usermeta": {"margin": margin + 30 * slanted, "least": min(step, 26) * len(names)},
    }
    note = "True variables are blue and noise variables orange. " * bool(true)
    if len(names) < scenario.p:
        which = "; the noise variables are" if true else ":"
        note += f"{len(names)} of {scenario.p:,} variables are shown{which} the most often selected. "
    note += "Point at a cell for its 95% interval."
    return Chart(f"Selection frequency, % of {context.replication}s", spec, note)


def box_chart(context: Context, scenario: ScenarioInfo, boxes: pl.DataFrame) -> Chart:
    """A panel per variable. ``boxes`` are rows of ``estimate_quantiles`` with a ``truth`` column."""
    truths = dict(boxes.sort(pl.col("truth") == 0, "column")["column", "truth"].rows())
    names = parts.variable_names(scenario, truths)
    titles = {column: f"{names[column]} = {truth:.4g}" for column, truth in truths.items()}
    data = boxes.with_columns(panel=pl.col("column").replace_strict(titles)).drop("scenario", "column")
    data = data.with_columns(pl.col(pl.Float64).round_sig_figs(4))
    methods = context.palette.among(data["method"])
    y = {"y": category("method", methods)}
    colour = y | context.palette.channels(methods, legend=False)
    x = {"title": "Estimate", **parts.axis_scale()}
    tips = tooltip(
        {"Method": "method"},
        {"Truth": "truth", "Median": "median", "Mean": "mean", "Standard error of the mean": "mean_se"},
    )
    layers = [
        layer("rule", colour | {"x": field("q05", **x), "x2": {"field": "q95"}}),
        layer(
            "bar",
            colour | {"x": field("q25", **x), "x2": {"field": "q75"}, "tooltip": tips},
            size=10,
            opacity=0.55,
        ),
        layer(
            "tick",
            y | {"x": field("median", **x), "tooltip": tips},
            color=INK,
            size=12,
            thickness=2,
            opacity=1,
        ),
        only(
            where("method", methods[0]),
            layer("rule", {"x": field("truth", **x)}, color=GREY, strokeDash=[4, 2]),
        ),
    ]
    spec = panels(
        data,
        layers,
        list(titles.values()),
        height={"step": 16},
        widest=300,
        narrowest=170,
        margin=parts.text_width(methods) + 24,
        independent=["x"],
        titled=True,
    )
    note = "Dashed: the true value. Boxes hold the middle 50% of estimates and whiskers 90%; "
    note += "not selected counts as zero."
    note += f" {len(titles)} of {scenario.p:,} variables are shown." * (len(titles) < scenario.p)
    return Chart("Estimates against the truth", spec, note)


def recovery_chart(context: Context, estimates: pl.DataFrame) -> Chart:
    """A panel per method, for coefficients that are drawn afresh in each replicate."""
    data = estimates.select("method", pl.col("truth", "estimate").round_sig_figs(4), panel="method")
    methods = context.palette.among(data["method"])
    x = field("truth", "True coefficient", **parts.axis_scale())
    y = {"title": "Estimate", **parts.axis_scale()}
    points = {"x": x, "y": field("estimate", **y), **context.palette.channels(methods, legend=False)}
    points["tooltip"] = tooltip({}, {"Truth": "truth", "Estimate": "estimate"})
    layers = [
        layer("line", {"x": x, "y": field("truth", **y)}, color=GREY, strokeDash=[4, 2], strokeWidth=1),
        layer("point", points, size=18, opacity=0.55),
    ]
    spec = panels(data, layers, methods, height=170, widest=260, narrowest=170, titled=True)
    note = "Each point is a true variable in one of the first replications. On the dashed line it is exact."
    return Chart("Estimates against the truth", spec, note)
