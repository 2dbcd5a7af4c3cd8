"""Pieces of Vega-Lite that the charts share. Users' text goes into data values and titles only."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from workbench.records import ScenarioInfo
from workbench.report.chart import Spec

PAGE_WIDTH = 950
CHARACTER_WIDTH = 6.4
LONGEST_LABEL = 260
LOG_RATIO = 30
TICKS = ",.6~g"
FOCUS = {
    "name": "focus",
    "select": {"type": "point", "fields": ["method"]},
    "bind": "legend",
    "views": ["keyed"],
}


def focused(opacity: float = 1.0) -> Spec:
    return {"condition": {"param": "focus", "value": opacity}, "value": opacity / 9}


def field(name: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": name, "type": "quantitative", "title": title, **more}


def category(name: str, domain: Sequence[str], **more: Any) -> Spec:
    return {"field": name, "type": "nominal", "title": None, "scale": {"domain": list(domain)}, **more}


def tooltip(texts: dict[str, str], numbers: dict[str, str]) -> list[Spec]:
    """From titles, which must not be users' text, to fields."""
    return [
        *({"field": name, "type": "nominal", "title": title} for title, name in texts.items()),
        *(field(name, title, format=".4~g") for title, name in numbers.items()),
    ]


INTERVAL = {"Value": "value", "95% from": "low", "95% to": "high"}


def layer(mark: str, encoding: Spec, **style: Any) -> Spec:
    return {"mark": {"type": mark, **style}, "encoding": encoding}


def only(condition: Spec, marks: Spec) -> Spec:
    return {"transform": [{"filter": condition}], **marks}


def where(name: str, *values: object) -> Spec:
    return {"field": name, "oneOf": list(values)}


def drawable(estimates: pl.DataFrame) -> pl.DataFrame:
    """Rows that have a value. A missing interval gets no width, because Vega cannot scale an empty column."""
    return estimates.drop_nulls("value").with_columns(pl.col("low", "high").fill_null(pl.col("value")))


def band_opacity(data: pl.DataFrame) -> float:
    """Fainter the more bands there are to overlap."""
    return round(min(0.18, 0.5 / data["method"].n_unique()), 3)


def text_width(labels: Iterable[str]) -> int:
    return int(min(LONGEST_LABEL, CHARACTER_WIDTH * max(map(len, labels), default=0)))


def spread(frame: pl.DataFrame, column: str, within: str | None = None) -> float:
    """The largest ratio of values in any panel; 1 unless all are positive, as a log scale requires."""
    value = pl.col(column)
    ratio = value.max() / value.min()
    widest = (ratio.over(within) if within else ratio).max()
    return float(frame.select(pl.when((value > 0).all()).then(widest).fill_null(1)).item())


def interval_axis(
    frame: pl.DataFrame, value: str, low: str, *, linear: bool = False
) -> tuple[Spec, pl.Series]:
    """A scale for estimates in panels, and their intervals' lower ends, cut short of a log scale's zero."""
    ratio = 1 if linear else spread(frame, value, "panel")
    floor = pl.col(value).min().over("panel") / 2 if ratio > LOG_RATIO else None
    return axis_scale(ratio), frame.select(pl.col(low).clip(floor)).to_series()


def axis_scale(ratio: float = 1, log_from: float = LOG_RATIO) -> Spec:
    """Logarithmic if the values span a large ratio."""
    if ratio <= log_from:
        return {"scale": {"zero": False, "nice": False, "padding": 10}, "axis": {"format": TICKS}}
    leading = "1" if ratio > 300 else "13"
    marked = f"test(/^[{leading}]e/, format(datum.value, '.0e'))"
    shown = {"condition": {"test": marked, "value": 1}, "value": 0}
    axis = {"labelExpr": f"{marked} ? format(datum.value, '{TICKS}') : ''", "tickCount": 10}
    axis |= {"gridOpacity": shown, "tickOpacity": shown, "labelOverlap": "greedy"}
    return {"scale": {"type": "log", "nice": False, "padding": 10}, "axis": axis}


def panels(
    data: pl.DataFrame,
    layers: Sequence[Spec],
    titles: Sequence[str],
    *,
    height: int | Spec,
    widest: int = 560,
    narrowest: int = 230,
    margin: int = 60,
    independent: Sequence[str] = (),
    legend: Iterable[str] = (),
    highlight: bool = False,
    titled: bool = False,
) -> Spec:
    """Small multiples by the data's ``panel`` column, in the order of ``titles``.

    With ``highlight``, a click on the legend picks out one method in the layers that use ``focused``.
    """
    if highlight:
        # The legend is clickable only if the selection belongs to the first layer that has one.
        first = next(marks for marks in layers if "color" in marks["encoding"])
        layers = [marks | {"name": "keyed"} if marks is first else marks for marks in layers]
    params = [FOCUS] if highlight else []
    titles = [title for title in titles if title in set(data["panel"].unique())]
    gap = 62 if "y" in independent else 24
    room = PAGE_WIDTH - margin + gap
    most = max(1, room // (narrowest + gap))
    rows = -(-len(titles) // most) or 1
    columns = max(1, -(-len(titles) // rows))
    width = min(widest, room // columns - gap - 4)
    inner = {"layer": list(layers), "width": width, "height": height}
    hints = {"margin": margin, "gap": gap, "narrowest": narrowest, "legendEntry": text_width(legend) + 36}
    if len(titles) <= 1 and not titled:
        return {"data": data, "params": params, **inner, "usermeta": hints}
    # Vega does not wrap text, and shifts a panel whose title has fewer lines than its neighbours'.
    lines = [_wrapped(title, int(min(width, LONGEST_LABEL) / CHARACTER_WIDTH)) for title in titles]
    tallest = max(map(len, lines), default=1)
    lines = [[" "] * (tallest - len(title)) + title for title in lines]
    header: Spec = {
        "title": None,
        "labelExpr": "titles[datum.value]",
        "labelAnchor": "start",
        "labelPadding": 2,
    }
    header["labelLimit"] = width + gap
    places = pl.col("panel").replace_strict(titles, range(len(titles)), return_dtype=pl.Int32)
    return {
        "data": data.with_columns(places),
        "params": [*params, {"name": "titles", "value": lines}],
        "facet": {"field": "panel", "type": "ordinal", "header": header},
        "columns": columns,
        "spec": inner,
        "resolve": {"scale": dict.fromkeys(independent, "independent")},
        "usermeta": hints,
    }


def _wrapped(title: str, width: int) -> list[str]:
    return textwrap.wrap(title, width, max_lines=4, placeholder="…", break_long_words=False) or [""]


def variable_names(scenario: ScenarioInfo, columns: Iterable[int]) -> dict[int, str]:
    return {j: scenario.names[j] if scenario.names else f"x{j + 1}" for j in columns}
