"""What the charts share: caching, scales and tooltips."""

import math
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
LOG_RATIO = 30
"""Values that differ more do not share a linear axis."""
TICKS = ",.6~g"
SHADE = "#2c7fb8"
CUT_OFF = "» marks what goes on beyond the axis."
ENDS = (("start", "low"), ("end", "high"))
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


def on_axis(data: pl.DataFrame, spacing: Spacing, *, tame: bool, prefix: str = "") -> pl.DataFrame:
    """Add ``at``, ``start`` and ``end``: where value, low and high are drawn. All six take the prefix.

    On a log scale an interval stops at half the panel's least value. A linear one, if it is to be ``tame``,
    is cut short of a method that dwarfs most others; but never within 1 of zero, where shares lie.
    """
    value, low, high = (pl.col(prefix + name) for name in ("value", "low", "high"))
    peak = pl.max_horizontal(low.abs(), high.abs()).max().over("panel", "method")
    limit = wild_limit(pl.col("peak"), "panel", LOG_RATIO, "higher").clip(1).fill_null(math.inf)
    ends: tuple[Any, Any] = (-limit, limit) if tame else (-math.inf, math.inf)
    if spacing != "linear":
        ends = (value.min().over("panel") / 2, math.inf)
    drawn = {"at": value, "start": low, "end": high}
    return data.with_columns(peak=peak).with_columns(
        own.clip(*ends).alias(prefix + name) for name, own in drawn.items()
    )


def is_cut(data: pl.DataFrame, prefix: str = "") -> bool:
    """Whether ``on_axis`` shortened any interval."""
    start, low, end, high = (data[prefix + name] for name in ("start", "low", "end", "high"))
    return bool(((start > low) | (end < high)).any())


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


def wild_limit(
    reach: pl.Expr, within: str, wild: float = WILD, median: Literal["lower", "higher"] = "lower"
) -> pl.Expr:
    """Where to cut an axis so that one far ``reach`` does not flatten the others. Null if none would."""
    usual = reach.filter(reach > 0).quantile(0.5, median)
    tame = reach.filter(reach <= wild * usual).max()
    return pl.when(reach.max() > wild * usual).then(1.5 * tame).over(within)


def has_wild_method(data: pl.DataFrame, column: str) -> bool:
    """Whether one method's values would flatten another's on a shared axis."""
    peaks = data.group_by("method").agg(peak=pl.col(column).abs().max()).filter(pl.col("peak") > 0)
    return bool(peaks.select(pl.col("peak").max() > 3 * pl.col("peak").min()).item())


def on_scale(rows: alt.Chart, cut: bool) -> alt.Chart:
    """For markers, which must not stand where ``on_axis`` has moved their value."""
    test = "datum.at == datum.value && datum.x_at == datum.x_value"
    return rows.encode(only_if(test, alt.OpacityValue, 1)) if cut else rows


def cut_off_marks(
    rows: alt.Chart, place: Callable[[str], alt.X | alt.Y], *ends: tuple[str, str]
) -> list[alt.Chart]:
    """CUT_OFF's marks on a bar. ``ends`` name its lower and upper end, each as drawn and in full."""
    marks = []
    for (drawn, whole), angle, beyond in zip(ends, (180, 0), "><", strict=True):
        channel, test = place(drawn), f"datum.{drawn} {beyond} datum.{whole}"
        turned = (angle + 270 * isinstance(channel, alt.Y)) % 360
        chevrons = rows.mark_point(shape=CHEVRONS, filled=False, strokeWidth=1.6, angle=turned)
        marks.append(chevrons.encode(channel, only_if(test, alt.SizeValue, 130)))
    return marks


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
