"""Coefficient paths and tuning curves, a panel per method. Both take the frame from ``chosen_branches``."""

from collections.abc import Collection, Sequence
from typing import Any

import altair as alt
import polars as pl

from workbench.analysis.traces import coefficient_paths
from workbench.report.charts.common import (
    TICKS,
    WILD,
    axis,
    either,
    has_wild_method,
    number_tip,
    reused,
    scale,
)
from workbench.report.charts.layout import Panels, lay_out
from workbench.report.figure import Figure
from workbench.report.palette import COLOURS, INK, PALE, WARNING, Palette
from workbench.report.text import capitalised, listing

AXIS_TITLES = {"lam": "−log₁₀\xa0λ"}
GREYED, COLOURED, CHOSEN = range(3)
OFF_SCALE = "off scale »"
CUT_NOTE = f" A panel marked “{OFF_SCALE}” stops early, since the rest would flatten it."


def _without_wild_end(branches: pl.DataFrame, reach: pl.Expr) -> pl.DataFrame:
    """Each method's candidates, until ``reach`` dwarfs that up to the chosen one. ``cut`` says if it did."""
    x, own = pl.col("x"), pl.col("reach")
    so_far = own.filter(x <= x.filter("chosen").first()).max()
    # The chosen fit may be the empty model, which gives no scale.
    usual = pl.max_horizontal(so_far, own.filter(own > 0).quantile(0.25))
    end = x.filter(own > WILD * usual).min().over("method")
    ended = branches.with_columns(reach=reach).with_columns(end=end)
    return ended.with_columns(cut=pl.col("end").is_not_null()).filter(~pl.col("cut") | (x < pl.col("end")))


def _cut_label(present: bool) -> list[alt.Chart]:
    label = alt.Chart().mark_text(x="width", y=0, dx=-14, align="right", baseline="top", color=WARNING)
    return [label.transform_filter(alt.datum.cut).encode(text=alt.value(OFF_SCALE))] if present else []


def path_chart(
    branches: pl.DataFrame,
    palette: Palette,
    names: Sequence[str] | None = None,
    true: Collection[int] = (),
    most: int = 30,
    per: str = "unit",
) -> Figure:
    """True variables are coloured, or else selected ones. A single panel names them in a legend."""
    branches = _without_wild_end(branches, pl.col("values").list.eval(pl.element().abs()).list.max())
    paths = coefficient_paths(branches, true, most)
    named = {j: names[j] if names else f"x{j + 1}" for j in paths["column"].unique().sort()}
    data = paths.select(
        "method",
        pl.col("x", "value").round_sig_figs(4),
        variable=pl.col("column").replace_strict(named, return_dtype=pl.String),
        kind=(pl.col("column").is_in(list(true)) if true else pl.col("selected")).cast(pl.Int8),
    ).sort("kind", maintain_order=True)
    chosen = branches.filter("chosen").select("method", "x", "cut", kind=pl.lit(CHOSEN, pl.Int8))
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
    if cut := branches["cut"].any():
        note += CUT_NOTE
    chart = _paths(palette, coloured, (x_title, f"Coefficient per {per}"), panels, cut)
    return Figure("Coefficient paths", chart, note, data)


@reused
def _paths(
    palette: Palette, variables: tuple[str, ...], titles: tuple[str | None, str], panels: Panels, cut: bool
) -> alt.typing.ChartType:
    """Lines are coloured by variable if ``variables`` are given, and otherwise by method."""
    (x_title, y_title), colour = titles, palette.color(palette.labels, legend=False)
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
    return panels.draw(lines, chosen, *_cut_label(cut), height=140 if panels.fields else 280)


def tuning_chart(branches: pl.DataFrame, palette: Palette) -> Figure | None:
    """None if nothing was tuned."""
    scored = branches.filter(pl.col("score").is_finite())
    if scored.is_empty():
        return None
    score, se = pl.col("score"), pl.col("se").fill_nan(0).fill_null(0)
    rise = (score - score.filter("chosen").first().over("method")).abs()
    data = _without_wild_end(scored, rise + se).select(
        *("method", "x", "score", "chosen", "size", "position"),
        low=score - se,
        high=score + se,
        cut=pl.col("cut") & pl.col("chosen"),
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
    if cut := data["cut"].any():
        note += CUT_NOTE
    return Figure("Tuning curves", _tuning(palette, banded, x_title, y_title, panels, cut), note, data)


@reused
def _tuning(
    palette: Palette, banded: bool, x_title: str | None, quantity: str, panels: Panels, cut: bool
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
    return panels.draw(*layers, *_cut_label(cut), height=140 if panels.fields else 280)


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
