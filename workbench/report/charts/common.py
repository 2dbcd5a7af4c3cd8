"""What the charts share: caching, scales, tooltips, highlighting and the layout of panels."""

import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, TypeVar, cast

import altair as alt
import polars as pl

from workbench.report.figure import DATASET, unvalidated

PAGE_WIDTH = 950
ROW_HEIGHT = 21
CHARACTER_WIDTH = 6.4
LONGEST_LABEL = 260
LOG_RATIO = 30
DECADES_RATIO = 300
TICKS = ",.6~g"
SHADE = "#2c7fb8"

Builder = TypeVar("Builder", bound=Callable[..., alt.typing.ChartType])
Spacing = Literal["linear", "log", "decades"]
"""Of an axis. "log" is labelled at 1 and 3 in each decade, and "decades" at 1 only."""


def reused(build: Builder) -> Builder:
    """Build a chart once for the same arguments. Composing and converting one takes about 20 ms."""
    return cast(Builder, lru_cache(maxsize=32)(unvalidated()(build)))


def category(labels: Sequence[str]) -> alt.Scale:
    return alt.Scale(domain=list(labels))


def number_tip(field: str, title: str) -> alt.Tooltip:
    return alt.Tooltip(f"{field}:Q", title=title, format=".4~g")


def method_tip() -> alt.Tooltip:
    return alt.Tooltip("method:N", title="Method")


def interval_tips() -> list[alt.Tooltip]:
    return [number_tip("value", "Value"), number_tip("low", "95% from"), number_tip("high", "95% to")]


def legend_selection() -> alt.Parameter:
    """The method that was clicked in the legend. Add it to the first layer that has a colour."""
    return alt.selection_point("focus", fields=["method"], bind="legend")


def highlighted(selection: alt.Parameter, opacity: float = 1.0) -> Any:
    return alt.when(selection).then(alt.value(opacity)).otherwise(alt.value(opacity / 9))


def drawable(estimates: pl.DataFrame) -> pl.DataFrame:
    """Rows that have a value. A missing interval gets no width, because Vega cannot scale an empty column."""
    return estimates.drop_nulls("value").with_columns(pl.col("low", "high").fill_null(pl.col("value")))


def text_width(labels: Iterable[str]) -> int:
    return int(min(LONGEST_LABEL, CHARACTER_WIDTH * max(map(len, labels), default=0)))


def spacing_for(
    frame: pl.DataFrame, column: str, within: str | None = None, log_from: float = LOG_RATIO
) -> Spacing:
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


@dataclass(frozen=True)
class Panels:
    """The layout of small multiples. Sizes are in pixels."""

    faceted: bool
    columns: int
    width: int
    gap: int
    margin: int
    narrowest: int
    independent: tuple[str, ...]

    def draw(self, *layers: alt.Chart, height: int | alt.Step) -> alt.LayerChart | alt.FacetChart:
        # The page's script reads these to fit the chart to a narrow window.
        sizes = {"margin": self.margin, "gap": self.gap, "narrowest": self.narrowest}
        if not self.faceted:
            return alt.LayerChart(layer=layers, width=self.width, height=height, usermeta=sizes)
        header = alt.Header(
            title=None,
            labelExpr="slice(split(datum.value, '\\n'), 1)",
            labelAnchor="start",
            labelPadding=2,
            labelLimit=self.width + self.gap,
        )
        return alt.layer(*layers, width=self.width, height=height).facet(
            alt.Facet("heading:O", header=header),
            data=alt.NamedData(DATASET),
            columns=self.columns,
            resolve=alt.Resolve(scale=dict.fromkeys(self.independent, "independent")),
            usermeta=sizes,
        )


def lay_out(
    data: pl.DataFrame,
    titles: Iterable[str],
    *,
    widest: int = 560,
    narrowest: int = 230,
    margin: int = 60,
    independent: tuple[str, ...] = (),
    titled: bool = False,
) -> tuple[pl.DataFrame, Panels]:
    """A panel for each value of the data's ``panel`` column, in the order of ``titles``.

    A single panel has no heading unless ``titled``. Otherwise the data gain a ``heading`` column: the panel's
    number, which orders them, and then the lines of its title.
    """
    present = set(data["panel"].unique())
    titles = [title for title in titles if title in present]
    gap = 62 if "y" in independent else 24
    room = PAGE_WIDTH - margin + gap
    count = max(1, len(titles))
    rows = math.ceil(count / max(1, room // (narrowest + gap)))
    columns = math.ceil(count / rows)
    width = min(widest, room // columns - gap - 4)
    panels = Panels(count > 1 or titled, columns, width, gap, margin, narrowest, independent)
    if not panels.faceted:
        return data, panels
    # Vega does not wrap text, and shifts a panel whose title has fewer lines than its neighbours'.
    wrapped = [_wrapped(title, int(min(width, LONGEST_LABEL) / CHARACTER_WIDTH)) for title in titles]
    tallest = max(map(len, wrapped), default=1)
    headings = [
        "\n".join([f"{number:04}", *[" "] * (tallest - len(lines)), *lines])
        for number, lines in enumerate(wrapped)
    ]
    heading = pl.col("panel").replace_strict(titles, headings, return_dtype=pl.String)
    return data.with_columns(heading=heading), panels


def _wrapped(title: str, width: int) -> list[str]:
    return textwrap.wrap(title, width, max_lines=4, placeholder="…", break_long_words=False) or [""]
