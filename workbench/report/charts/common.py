"""What the charts share: caching, scales and tooltips."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal, TypeVar, cast

import altair as alt
import polars as pl

from workbench.report.figure import DATASET, unvalidated
from workbench.report.palette import INK

PAGE_WIDTH = 950
ROW_HEIGHT = 21
CHARACTER_WIDTH = 6.4
DECADES_RATIO = 300
WILD = 5
TICKS = ",.6~g"
SHADE = "#2c7fb8"
CUT_OFF = "» marks what goes on beyond the axis."
CHEVRONS = "M-1.6,-0.9L-0.7,0L-1.6,0.9M-0.6,-0.9L0.3,0L-0.6,0.9"
"""No method has this shape."""

Builder = TypeVar("Builder", bound=Callable[..., alt.typing.ChartType])
Spacing = Literal["linear", "log", "decades"]
"""Of an axis. "log" is labelled at 1 and 3 in each decade, and "decades" at 1 only."""


def reused(build: Builder) -> Builder:
    """Build a chart once for the same arguments. Composing and converting one takes about 20 ms."""
    return cast(Builder, lru_cache(maxsize=32)(unvalidated()(build)))


def layered(layers: Iterable[alt.Chart], **properties: Any) -> alt.LayerChart:
    """A chart of a figure's data. Given the layers, Altair's constructor would copy each of them twice."""
    chart = alt.LayerChart(data=alt.NamedData(DATASET), **properties)
    chart.layer = list(layers)
    return chart


def category(labels: Sequence[str]) -> alt.Scale:
    return alt.Scale(domain=list(labels))


def number_tip(field: str, title: str) -> alt.Tooltip:
    # Vega-Lite pastes a tooltip's title into an expression, and escapes only its double quotes.
    return alt.Tooltip(f"{field}:Q", title=title.replace("\\", "\\\\"), format=".4~g")


def method_tip() -> alt.Tooltip:
    return alt.Tooltip("method:N", title="Method")


def interval_tips(quantity: str) -> list[alt.Tooltip]:
    return [number_tip("value", quantity), number_tip("low", "95% from"), number_tip("high", "95% to")]


def drawable(estimates: pl.DataFrame) -> pl.DataFrame:
    """Rows that have a value. A missing interval gets no width, because Vega cannot scale an empty column."""
    return estimates.drop_nulls("value").with_columns(pl.col("low", "high").fill_null(pl.col("value")))


def text_width(labels: Iterable[str]) -> int:
    return int(CHARACTER_WIDTH * max(map(len, labels), default=0))


def spacing_for(frame: pl.DataFrame, column: str, within: str | None, log_from: float) -> Spacing:
    """Logarithmic if all values are positive, and their ratio in some group exceeds ``log_from``."""
    value = pl.col(column)
    ratio = value.max() / value.min()
    widest = (ratio.over(within) if within else ratio).max()
    largest = frame.select(pl.when((value > 0).all()).then(widest).fill_null(1)).item()
    return "linear" if largest <= log_from else "log" if largest <= DECADES_RATIO else "decades"


def bar_start(value: str, low: str, spacing: Spacing) -> pl.Expr:
    """The lower end of an interval. On a log scale it stops at half the panel's least value."""
    return pl.col(low) if spacing == "linear" else pl.col(low).clip(pl.col(value).min().over("panel") / 2)


def scale(spacing: Spacing = "linear") -> alt.Scale:
    if spacing == "linear":
        return alt.Scale(zero=False, nice=False, padding=10)
    return alt.Scale(type="log", nice=False, padding=10)


def axis(spacing: Spacing = "linear") -> alt.Axis:
    if spacing == "linear":
        return alt.Axis(format=TICKS)
    labelled = f"test(/^[{'1' if spacing == 'decades' else '13'}]e/, format(datum.value, '.0e'))"
    opacity = alt.ExprRef(f"{labelled} ? 1 : 0")
    return alt.Axis(
        labelExpr=f"{labelled} ? format(datum.value, '{TICKS}') : ''",
        labelOverlap="greedy",
        tickCount=10,
        gridOpacity=opacity,
        tickOpacity=opacity,
    )


def axis_title(title: str, spacing: Spacing) -> str:
    return title if spacing == "linear" else f"{title} (log scale)"


def wild_limit(reach: pl.Expr, within: str) -> pl.Expr:
    """Where to cut an axis so that one far ``reach`` does not flatten the others. Null if none would."""
    usual = reach.filter(reach > 0).quantile(0.5, "lower")
    tame = reach.filter(reach <= WILD * usual).max()
    return pl.when(reach.max() > WILD * usual).then(1.5 * tame).over(within)


def has_wild_method(data: pl.DataFrame, column: str) -> bool:
    """Whether one method's values would flatten another's on a shared axis."""
    peaks = data.group_by("method").agg(peak=pl.col(column).abs().max()).filter(pl.col("peak") > 0)
    return bool(peaks.select(pl.col("peak").max() > 3 * pl.col("peak").min()).item())


def cut_off_mark(rows: alt.Chart, test: str, angle: int) -> alt.Chart:
    """The mark of CUT_OFF, on the rows that pass the test. It points right, or this far clockwise."""
    chevrons: alt.Chart = rows.mark_point(shape=CHEVRONS, filled=False, strokeWidth=1.6, angle=angle)
    return chevrons.encode(only_if(test, alt.SizeValue, 130), only_if(test, alt.OpacityValue, 1))


def cut_off_marks(rows: alt.Chart, x: Callable[[str], alt.X], *ends: tuple[str, str]) -> list[alt.Chart]:
    """Where a bar is cut. ``ends`` name its left and right end, each as drawn and in full."""
    return [
        cut_off_mark(rows.encode(x(drawn)), f"datum.{drawn} {beyond} datum.{whole}", angle)
        for (drawn, whole), angle, beyond in zip(ends, (180, 0), "><", strict=True)
    ]


def only_if(test: str, channel: type[alt.SizeValue | alt.OpacityValue], value: float) -> Any:
    """A size or opacity that is otherwise 0. Filtering could leave a layer empty, which Vega warns of."""
    return either(test, channel, value, 0)


def either(test: object, channel: Callable[..., Any], if_true: object, otherwise: object) -> Any:
    """One of two values for a channel such as ``alt.ColorValue``."""
    # Altair takes 15 ms to make a channel of a string or of alt.when, and none to accept one.
    return channel(otherwise, condition={"test": str(test), "value": if_true})


def reference_rule(channel: Literal["x", "y"], value: float | None) -> list[alt.Chart]:
    """A line across each panel, as a layer if there is a value."""
    if value is None:
        return []
    once = alt.Chart().transform_aggregate(rows="count()")
    return [once.mark_rule(color=INK, strokeDash=[1, 2]).encode(**{channel: alt.datum(value)})]
