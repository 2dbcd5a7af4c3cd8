"""Coefficient paths and tuning curves, a panel per method. Both take the frame from ``chosen_branches``."""

from collections.abc import Collection, Sequence

import polars as pl

from workbench.analysis.traces import coefficient_paths
from workbench.report.chart import Chart, Spec
from workbench.report.charts import parts
from workbench.report.charts.parts import field, layer, only, panels, tooltip, where
from workbench.report.palette import COLOURS, INK, PALE, Palette

AXES = {"lam": "−log₁₀\xa0λ"}
GREYED, COLOURED, CHOSEN = range(3)


def path_chart(
    branches: pl.DataFrame,
    palette: Palette,
    names: Sequence[str] | None = None,
    true: Collection[int] = (),
    most: int = 30,
) -> Chart:
    """True variables are coloured, or else selected ones. A lone panel names them in a legend."""
    paths = coefficient_paths(branches, true, most)
    named = {j: names[j] if names else f"x{j + 1}" for j in paths["column"].unique().sort()}
    data = paths.select(
        "method",
        pl.col("x", "value").round_sig_figs(4),
        variable=pl.col("column").replace_strict(named, return_dtype=pl.String),
        kind=(pl.col("column").is_in(list(true)) if true else pl.col("selected")).cast(pl.Int8),
    ).sort("kind", maintain_order=True)
    chosen = branches.filter("chosen").select("method", "x", kind=pl.lit(CHOSEN, pl.Int8))
    x = _x(branches)
    line: Spec = {
        "x": x,
        "y": field("value", "Coefficient", axis={"format": parts.TICKS}),
        "detail": {"field": "variable"},
    }
    line["tooltip"] = tooltip({"Variable": "variable"}, {})
    coloured = data.filter(kind=COLOURED)["variable"].unique(maintain_order=True).to_list()
    if branches["method"].n_unique() == 1 and 0 < len(coloured) <= len(COLOURS):
        colour = Palette(coloured).channels(coloured, field="variable")["color"]
    else:
        colour = palette.channels(branches["method"], legend=False)["color"]
    line["color"] = {"condition": {"test": "datum.kind", **colour}, "value": PALE}
    line["strokeWidth"] = {"condition": {"test": "datum.kind", "value": 1.5}, "value": 1}
    layers = [
        only(where("kind", GREYED, COLOURED), layer("line", line)),
        only(where("kind", CHOSEN), layer("rule", {"x": x}, color=INK, strokeDash=[4, 2])),
    ]
    spec = _panels(pl.concat([data, chosen], how="diagonal"), layers, branches, palette, ["x"], coloured)
    note = (
        f"{'True' if true else 'Selected'} variables are in colour, and the dashed line is the chosen fit. "
    )
    note += "Coefficients are in the units of the data."
    if (paths.group_by("method").agg(pl.col("column").n_unique())["column"] >= most * 3 // 4).any():
        note += f" At most {most} variables are drawn."
    return Chart("Coefficient paths", spec, note)


def tuning_chart(branches: pl.DataFrame, palette: Palette) -> Chart | None:
    """None if nothing was tuned."""
    scored = branches.filter(pl.col("score").is_finite())
    if scored.is_empty():
        return None
    score, se = pl.col("score"), pl.col("se").fill_nan(0).fill_null(0)
    data = scored.select(
        "method", "x", "score", "chosen", "size", "position", low=score - se, high=score + se
    )
    colour = {"x": _x(scored), **palette.channels(scored["method"], legend=False)}
    y = {"title": "Tuning score", **parts.axis_scale()}
    curve = colour | {"y": field("score", **y)}
    tips = {"tooltip": tooltip({}, {"Parameter": "position", "Score": "score", "Variables": "size"})}
    layers = [
        layer("line", curve),
        layer("point", curve | tips, opacity=0),
        only(where("chosen", True), layer("point", curve | tips, stroke=INK, strokeWidth=1.2)),
    ]
    if banded := (data["low"] < data["high"]).any():
        layers.insert(
            0, layer("area", colour | {"y": field("low", **y), "y2": {"field": "high"}}, opacity=0.16)
        )
    note = "Lower is better, and the dot is the chosen fit." + " Bands are one standard error." * banded
    return Chart("Tuning curves", _panels(data, layers, scored, palette, ["x", "y"]), note)


def _axis_titles(branches: pl.DataFrame) -> dict[str, str]:
    return {method: AXES.get(name, name) for method, name in branches["method", "parameter"].unique().rows()}


def _x(branches: pl.DataFrame) -> Spec:
    titles = set(_axis_titles(branches).values())
    title = titles.pop() if len(titles) == 1 else None
    return field(
        "x", title, scale={"zero": False, "nice": False}, axis={"format": parts.TICKS, "tickCount": 4}
    )


def _panels(
    data: pl.DataFrame,
    layers: list[Spec],
    branches: pl.DataFrame,
    palette: Palette,
    independent: list[str],
    legend: Sequence[str] = (),
) -> Spec:
    """Where the methods' parameters differ, each panel's title names its own."""
    axes = _axis_titles(branches)
    mixed = len(set(axes.values())) > 1
    titles = {
        method: f"{method}, by\xa0{axes[method]}" if mixed else method for method in palette.among(axes)
    }
    return panels(
        data.with_columns(panel=pl.col("method").replace(titles)),
        layers,
        list(titles.values()),
        height=280 if len(titles) == 1 else 140,
        narrowest=165,
        independent=independent,
        legend=legend,
    )
