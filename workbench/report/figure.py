"""An Altair chart with its caption and data, and how it gets into a page or a file.

Altair is imported when it is used, because printing results does not need it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from workbench.errors import ContractError, UsageError
from workbench.report.files import write_bytes
from workbench.report.palette import GREY, INK, PALE
from workbench.report.place import Place
from workbench.report.text import FAILED
from workbench.system import memory

if TYPE_CHECKING:
    import altair as alt

Spec = dict[str, Any]

FORMATS = ("svg", "pdf", "png")
PNG_SCALE = 3
DIGITS = 6
TITLE_LINE, SUBTITLE_LINE = 90, 110
"""In characters."""
DATASET = "rows"
ALTAIR_MAX_ROWS = 5000
METHOD_FIELDS = ("method", "series", "other")
GUIDES: dict[object, str] = {
    **dict.fromkeys(("x", "y"), "axis"),
    **dict.fromkeys(("color", "fill", "stroke", "shape"), "legend"),
    **dict.fromkeys(("facet", "row", "column"), "header"),
}
MARKED = "markedMethods"
MARKED_LABEL = f"indexof({MARKED}, datum.value) < 0 ? datum.value : datum.value + ' {FAILED}'"
RESERVED_TO_DRAW = 70e9
"""vl-convert's JavaScript engine reserves this much address space, and kills the process if it cannot."""


@contextmanager
def unvalidated() -> Iterator[None]:
    """Suspend Altair's slow validation of each object that is made. The tests validate the charts."""
    from altair.utils.schemapi import debug_mode

    with debug_mode(False):
        yield


@dataclass(frozen=True, eq=False)
class Figure:
    """An Altair chart in a report, with a caption.

    Args:
        title: the caption, from which exported files get their names.
        chart: any Altair chart.
        note: small print under it. Exported files have it under their title.
        data: a polars frame that replaces the chart's own data. Figures that share one chart and differ only
            in this are much faster to write. The page keeps six significant digits of it.
        marked: the methods whose names get a † on axes, in legends and above panels. A report sets it.

    Example:
        >>> chart = alt.Chart().mark_bar().encode(x="value:Q", y="method:N")
        >>> wb.Figure("Model size", chart, data=results.estimates("model_size"))
    """

    title: str
    chart: alt.typing.ChartType
    note: str = ""
    data: pl.DataFrame | None = None
    marked: tuple[str, ...] = ()

    def heading(self, place: Place) -> Spec:
        """The title of a file made of it, from the page or not: its caption, its place and its note."""
        own = self.chart.title
        own = own if isinstance(own, str | list) else getattr(own, "text", "")
        # The caption has the metric and the statistic already.
        unsaid = {
            k: name for k, name in place.about.items() if f" {name.lower()} " not in f" {self.title.lower()} "
        }
        lines = [
            *([own] if isinstance(own, str) else own),
            *replace(place, about=unsaid).lines,
            self.note.strip(),
        ]
        return {
            "text": wrap(self.title, TITLE_LINE),
            "subtitle": [part for line in lines for part in wrap(line, SUBTITLE_LINE)],
        }

    def at(self, place: Place) -> Figure:
        """With its ``heading``."""
        import altair as alt

        with unvalidated():
            chart = self.chart.copy(deep=False)
            chart.title = alt.TitleParams(**self.heading(place))
        return replace(self, chart=chart)

    def to_altair(self) -> alt.typing.ChartType:
        """The chart with its data and the report's style, to change or save."""
        import altair as alt

        with unvalidated():
            chart = self.chart.copy()
            # Only the page reads it, and Altair would refuse it inside a larger chart.
            chart.usermeta = alt.Undefined
            if chart.config is alt.Undefined:
                chart.config = _style().copy()
            if self.data is not None:
                small = len(self.data) <= ALTAIR_MAX_ROWS
                chart.data = _finite(self.data) if small else alt.InlineData(_by_row(self.data))
        return chart

    def to_dict(self) -> Spec:
        """Vega-Lite with the data inline."""
        spec = self._spec()
        return spec if self.data is None else _with_rows(spec, _by_row(self.data))

    def for_page(self, specs: dict[tuple[object, ...], tuple[int, Spec]]) -> Spec:
        """The number of its chart among ``specs``, which figures share, and its data by column."""
        key = id(self.chart), self.data is None, self.marked
        if key not in specs:
            specs[key] = len(specs), self._spec()
        return {
            "spec": specs[key][0],
            "datasets": {} if self.data is None else {DATASET: _by_column(self.data)},
        }

    def _spec(self) -> Spec:
        import altair as alt

        # The user's own theme and data transformer must not restyle a report, or move its data to files.
        with unvalidated(), alt.theme.enable("none"), alt.data_transformers.enable("default", max_rows=None):
            chart, named = self.chart, alt.NamedData(DATASET)
            # Changing a layered chart copies it, which takes as long as converting it.
            if self.data is not None and not (isinstance(chart.data, alt.NamedData) and chart.data == named):
                chart = chart.properties(data=named)
            spec = chart.to_dict(validate=False)
            style = _style().to_dict(validate=False)
        if _loads_url(spec):
            raise ContractError(f"the chart {self.title!r} loads data from a URL, but a report works offline")
        if self.marked:
            _mark_names(spec)
            spec["params"] = [*spec.get("params", ()), {"name": MARKED, "value": list(self.marked)}]
        return spec | {"config": alt.utils.update_nested(style, spec.get("config", {}))}


def save(figure: Figure, path: Path) -> Path:
    """Write one of FORMATS, as the name's ending says."""
    return write_bytes(path, drawn(figure.to_dict(), path.suffix[1:]))


def drawn(spec: Spec, ending: str) -> bytes:
    """A chart in one of FORMATS."""
    import vl_convert

    if memory.address_space() < RESERVED_TO_DRAW:
        raise UsageError(
            f"drawing a chart without a browser needs ulimit -v of {RESERVED_TO_DRAW / 1e9:.0f} GB or more. "
            "Do it on another machine, or save the chart from the report's page"
        )
    if ending == "svg":
        return vl_convert.vegalite_to_svg(spec).encode()
    if ending == "pdf":
        return vl_convert.vegalite_to_pdf(spec)
    return vl_convert.vegalite_to_png(spec, scale=PNG_SCALE)


@cache
def _style() -> alt.Config:
    import altair as alt

    return alt.Config(
        font="Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif",
        background="white",
        # Vega-Lite would build each mark's description by pasting axis titles into an expression.
        aria=False,
        title=alt.TitleConfig(anchor="start", color=INK, subtitleColor=GREY, offset=10),
        view=alt.ViewConfig(stroke=None),
        axis=alt.AxisConfig(
            labelColor="#4a5360",
            labelFontSize=11,
            labelLimit=0,
            titleColor=INK,
            titleFontSize=12,
            titleFontWeight="normal",
            titlePadding=8,
            domainColor=PALE,
            tickColor=PALE,
            gridColor="#eceef1",
        ),
        axisQuantitative=alt.AxisConfig(tickCount=5, labelSeparation=8),
        axisDiscrete=alt.AxisConfig(ticks=False, domain=False, labelPadding=8, labelFontSize=12),
        header=alt.HeaderConfig(labelColor=INK, labelFontSize=12, labelFontWeight="bold", labelPadding=6),
        legend=alt.LegendConfig(
            orient="top",
            direction="horizontal",
            columns=5,
            columnPadding=16,
            labelColor=INK,
            labelFontSize=12,
            labelLimit=0,
            symbolOpacity=1,
            symbolLimit=0,
            titleColor=GREY,
            titleFontWeight="normal",
        ),
        facet=alt.CompositionConfig(spacing=22),
        point=alt.MarkConfig(filled=True, size=60, opacity=1),
        line=alt.LineConfig(strokeWidth=1.8),
    )


def _mark_names(node: object) -> None:
    """Add the mark to the labels of each axis, legend and heading that names methods."""
    for key, inner in (
        node.items() if isinstance(node, dict) else enumerate(node if isinstance(node, list) else ())
    ):
        guide = GUIDES.get(key) if isinstance(inner, dict) and inner.get("field") in METHOD_FIELDS else None
        if guide and inner.get(guide, {}) is not None:
            inner[guide] = {"labelExpr": MARKED_LABEL, **inner.get(guide, {})}
        elif key not in ("datasets", "values"):
            _mark_names(inner)


def _loads_url(node: object) -> bool:
    if isinstance(node, list):
        return any(map(_loads_url, node))
    if not isinstance(node, dict):
        return False
    inner = (value for key, value in node.items() if key not in ("datasets", "values"))
    return (isinstance(data := node.get("data"), dict) and "url" in data) or any(map(_loads_url, inner))


def _with_rows(spec: Spec, rows: object) -> Spec:
    return spec | {"datasets": spec.get("datasets", {}) | {DATASET: rows}}


def _finite(frame: pl.DataFrame) -> pl.DataFrame:
    floats = pl.col(pl.Float32, pl.Float64)
    return frame.with_columns(pl.when(floats.is_finite()).then(floats.cast(pl.Float64)))


def _by_row(frame: pl.DataFrame) -> Any:
    return msgspec.to_builtins(_finite(frame).to_dicts())


def _by_column(frame: pl.DataFrame) -> Spec:
    rounded = _finite(frame).with_columns(pl.col(pl.Float64).round_sig_figs(DIGITS))
    columns: Spec = {}
    for column in rounded:
        values = column.to_list()
        if column.dtype == pl.String:
            codes = {level: code for code, level in enumerate(dict.fromkeys(values))}
            columns[column.name] = {"levels": list(codes), "codes": [codes[value] for value in values]}
        else:
            columns[column.name] = values
    return {"$rows": frame.height, "$columns": columns}
