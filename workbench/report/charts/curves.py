"""A chart of each smooth term of a fit."""

import altair as alt
import numpy as np
import polars as pl

from workbench.analysis.curves import Curves, curves
from workbench.analysis.inference import Inference
from workbench.contracts.fit import Fit
from workbench.report.charts.common import axis, number_tip, reference_rule, reused, scale
from workbench.report.charts.layout import Panels, lay_out
from workbench.report.coefficient_words import biases
from workbench.report.figure import Figure
from workbench.report.palette import INK, Palette
from workbench.report.text import listing
from workbench.tables.table import Table

HEIGHT = 240


def curve_charts(table: Table, fit: Fit, label: str, inference: Inference | None) -> list[Figure]:
    family = fit.family
    effect = f"Change in {table.target if family.link_name == 'identity' else 'the linear predictor'}"
    effect = f"Log {family.ratio_name}" if family.ratio_name else effect
    bias = biases([(label, fit.params, fit.notices)], 0)
    model = f"Curves are from the model of {table.target} by {label}. {bias}".strip()
    return [_figure(each, effect, model, inference) for each in curves(table, fit, inference)]


def _figure(found: Curves, effect: str, model: str, inference: Inference | None) -> Figure:
    frame, name = found.frame, found.variable
    note = f"The effect of {listing(found.terms)}, against {name} = {found.median:.4g}, its median"
    note += f", where {listing(found.held)}." if found.held else "."
    note += " The ticks are observed values."
    banded = "low" in frame.columns and (frame["low"] < frame["high"]).any()
    if inference is None:
        note += " --intervals adds a band."
    elif not banded:
        note += " It has no band, because the rows for the intervals did not select it or cannot estimate it."
    else:
        note += f" The band is a {100 * inference.level:g}% interval at each point, by robust standard errors"
        note += ", around the dashed fit to the estimating half of the rows." if inference.is_split else "."
        # The flare of a band at a sparse end would flatten the curve.
        heights = pl.concat([frame["effect"], frame["estimate"].fill_nan(None).drop_nulls()]).to_numpy()
        room = max(np.ptp(heights), float(np.nanmedian((frame["high"] - frame["low"]).to_numpy())))
        cut = frame.with_columns(
            pl.col("low", "high").clip(heights.min() - 2 * room, heights.max() + 2 * room)
        )
        note += "" if cut.equals(frame) else " Where it is widest, it is cut off."
        frame = cut
    note += f" {model}"
    groups = tuple(frame["group"].unique(maintain_order=True))
    data = pl.concat([frame, pl.DataFrame({"x": found.rug})], how="diagonal")
    data, panels = lay_out(data.with_columns(panel=pl.lit(name)), [name])
    return Figure(f"Effect of {name}", _chart(name, effect, groups, banded, panels), note, data.drop("panel"))


@reused
def _chart(
    name: str, effect: str, groups: tuple[str, ...], banded: bool, panels: Panels
) -> alt.typing.ChartType:
    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title=effect, scale=scale(), axis=axis())

    rows = alt.Chart().encode(alt.X("x:Q", title=name, scale=scale(), axis=axis()))
    colour = Palette(groups).color(groups, field="group", legend=len(groups) > 1)
    curve = rows.transform_filter("isValid(datum.effect)").encode(colour)
    ticks = rows.transform_filter("!isValid(datum.effect)").mark_tick(color=INK, opacity=0.5, size=8)
    tips = [number_tip("x", name), number_tip("effect", effect)]
    layers = [
        *reference_rule("y", 0),
        curve.mark_line().encode(y("effect")),
        curve.mark_point(opacity=0).encode(y("effect"), tooltip=tips),
        ticks.encode(y=alt.value(HEIGHT - 4)),
    ]
    if banded:
        layers[:0] = [
            curve.mark_area(opacity=0.16).encode(y("low"), alt.Y2("high")),
            curve.mark_line(strokeDash=[4, 2], strokeWidth=1).encode(y("estimate")),
        ]
    return panels.draw(*layers, height=HEIGHT)
