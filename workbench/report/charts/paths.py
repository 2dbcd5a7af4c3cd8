"""Coefficient paths and tuning curves, a panel per method. Both take the frame from ``chosen_branches``."""

from collections.abc import Collection, Sequence
from typing import Any

import altair as alt
import polars as pl

from workbench.analysis.traces import coefficient_paths
from workbench.report.charts.common import TICKS, axis, either, has_wild_method, number_tip, reused, scale
from workbench.report.charts.layout import Panels, lay_out
from workbench.report.figure import Figure
from workbench.report.palette import COLOURS, INK, PALE, Palette
from workbench.report.text import capitalised, listing

AXIS_TITLES = {"lam": "−log₁₀\xa0λ"}
GREYED, COLOURED, CHOSEN = range(3)


def path_chart(
    branches: pl.DataFrame,
    palette: Palette,
    names: Sequence[str] | None = None,
    true: Collection[int] = (),
    most: int = 30,
    per: str = "unit",
) -> Figure:
    """True variables are coloured, or else selected ones. A single panel names them in a legend."""
    paths = coefficient_paths(branches, true, most)
    named = {j: names[j] if names else f"x{j + 1}" for j in paths["column"].unique().sort()}
    data = paths.select(
        "method",
        pl.col("x", "value").round_sig_figs(4),
        variable=pl.col("column").replace_strict(named, return_dtype=pl.String),
        kind=(pl.col("column").is_in(list(true)) if true else pl.col("selected")).cast(pl.Int8),
    ).sort("kind", maintain_order=True)
    chosen = branches.filter("chosen").select("method", "x", kind=pl.lit(CHOSEN, pl.Int8))
    coloured = tuple(data.filter(kind=COLOURED)["variable"].unique(maintain_order=True))
    if branches["method"].n_unique() > 1 or len(coloured) > len(COLOURS):
        coloured = ()
    free = ("x", "y") if has_wild_method(data, "value") else ("x",)
    data, panels, x_title = _lay_out(pl.concat([data, chosen], how="diagonal"), branches, palette, free)
    note = f"{'True' if true else 'Selected'} variables are in colour, and the dashed line is the chosen fit."
    if "y" in free:
        note += " Some methods' are far larger, so each panel has its own scale."
    if (paths.group_by("method").agg(pl.col("column").n_unique())["column"] >= most * 3 // 4).any():
        note += f" At most {most} variables are drawn."
    chart = _paths(palette, coloured, x_title, f"Coefficient per {per}", panels)
    return Figure("Coefficient paths", chart, note, data)


@reused
def _paths(
    palette: Palette, variables: tuple[str, ...], x_title: str | None, y_title: str, panels: Panels
) -> alt.typing.ChartType:
    """Lines are coloured by variable if ``variables`` are given, and otherwise by method."""
    colour = palette.color(palette.labels, legend=False)
    if variables:
        colour = Palette(variables).color(variables, field="variable")
    base = alt.Chart().encode(_x(x_title))
    in_colour = alt.datum.kind == COLOURED
    encoding: Any = colour.to_dict(validate=False)
    lines = (
        base.transform_filter(alt.datum.kind != CHOSEN)
        .mark_line()
        .encode(
            alt.Y("value:Q", title=y_title).axis(format=TICKS),
            alt.Detail("variable:N"),
            alt.ColorValue(PALE, condition=encoding | {"test": str(in_colour)}),
            either(in_colour, alt.SizeValue, 1.5, 1),
            tooltip=[alt.Tooltip("variable:N", title="Variable")],
        )
    )
    chosen = base.transform_filter(alt.datum.kind == CHOSEN).mark_rule(color=INK, strokeDash=[4, 2])
    return panels.draw(lines, chosen, height=140 if panels.fields else 280)


def tuning_chart(branches: pl.DataFrame, palette: Palette) -> Figure | None:
    """None if nothing was tuned."""
    scored = branches.filter(pl.col("score").is_finite())
    if scored.is_empty():
        return None
    score, se = pl.col("score"), pl.col("se").fill_nan(0).fill_null(0)
    data = scored.select(
        "method", "x", "score", "chosen", "size", "position", low=score - se, high=score + se
    )
    data, panels, x_title = _lay_out(data, scored, palette, ("x", "y"))
    higher = scored.filter("maximised")["method"].unique(maintain_order=True).to_list()
    direction = "Higher is better" if higher else "Lower is better"
    if 0 < len(higher) < scored["method"].n_unique():
        direction += f" for {listing(higher)}, and lower for the others"
    note, y_title = f"{direction}. The dot is the chosen fit.", "Tuning score"
    titled = scored.drop_nulls("score_title").group_by("score_title", maintain_order=True)
    kinds = titled.agg(pl.col("method").unique(maintain_order=True)).rows()
    if scored["score_title"].n_unique() == len(kinds) == 1:
        y_title = capitalised(kinds[0][0])
    elif kinds:
        note += f" Scores: {'; '.join(f'{title} for {listing(own, 12)}' for title, own in kinds)}."
    if banded := (data["low"] < data["high"]).any():
        note += " Bands are one standard error."
    if branches.filter(pl.col("method").is_in(scored["method"].to_list()))["score"].has_nulls():
        note += " A curve may end before its path does, since later candidates need not be scored."
    return Figure("Tuning curves", _tuning(palette, banded, x_title, y_title, panels), note, data)


@reused
def _tuning(
    palette: Palette, banded: bool, x_title: str | None, quantity: str, panels: Panels
) -> alt.typing.ChartType:
    y_title = panels.titles("", quantity)[1]
    curve = alt.Chart().encode(
        _x(x_title),
        alt.Y("score:Q", title=y_title, scale=scale(), axis=axis()),
        palette.color(palette.labels, legend=False),
    )
    points = curve.encode(
        tooltip=[
            number_tip("position", "Parameter"),
            number_tip("score", "Score"),
            number_tip("size", "Variables"),
        ]
    )
    layers = [
        curve.mark_line(),
        points.mark_point(opacity=0),
        points.mark_point(stroke=INK, strokeWidth=1.2).transform_filter(alt.datum.chosen),
    ]
    if banded:
        layers.insert(
            0, curve.mark_area(opacity=0.16).encode(y=alt.Y("low:Q", title=y_title), y2=alt.Y2("high"))
        )
    return panels.draw(*layers, height=140 if panels.fields else 280)


def _x(title: str | None) -> alt.X:
    return alt.X("x:Q", title=title).scale(zero=False, nice=False).axis(format=TICKS, tickCount=4)


def _lay_out(
    data: pl.DataFrame, branches: pl.DataFrame, palette: Palette, independent: tuple[str, ...]
) -> tuple[pl.DataFrame, Panels, str | None]:
    """Data, layout and x-axis title. Where the methods' parameters differ, each panel names its own."""
    axes = {method: AXIS_TITLES.get(name, name) for method, name in branches["method", "parameter"].rows()}
    distinct = set(axes.values())
    shared = distinct.pop() if len(distinct) == 1 else None
    titles = {m: f"{m}, by\xa0{axes[m]}" if shared is None else m for m in palette.among(axes)}
    data = data.with_columns(panel=pl.col("method").replace(titles))
    data, panels = lay_out(data, titles.values(), narrowest=165, independent=independent)
    return data.drop("panel"), panels, shared
