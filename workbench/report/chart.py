"""A Vega-Lite chart, and its ways out: into a page, to Altair, and to a file.

Specs are plain dictionaries, because importing Altair and building its objects would cost more than the
rest of a small report. The tests validate them against Altair's schema.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
import vl_convert

from workbench.contracts.errors import UsageError
from workbench.report.files import write_bytes
from workbench.report.palette import GREY, INK, PALE

if TYPE_CHECKING:
    import altair as alt

Spec = dict[str, Any]

FORMATS = ("svg", "pdf", "png")
PNG_SCALE = 3
DIGITS = 6
CONFIG: Spec = {
    "font": "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif",
    "background": "white",
    # Vega-Lite would build each mark's description by pasting axis titles into an expression.
    "aria": False,
    "view": {"stroke": None},
    "axis": {
        "labelColor": "#4a5360",
        "labelFontSize": 11,
        "labelLimit": 260,
        "titleColor": INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "domainColor": PALE,
        "tickColor": PALE,
        "gridColor": "#eceef1",
    },
    "axisQuantitative": {"tickCount": 5, "labelSeparation": 8},
    "axisDiscrete": {"ticks": False, "domain": False, "labelPadding": 8, "labelFontSize": 12},
    "header": {"labelColor": INK, "labelFontSize": 12, "labelFontWeight": "bold", "labelPadding": 6},
    "legend": {
        "orient": "top",
        "direction": "horizontal",
        "columns": 5,
        "columnPadding": 16,
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": 260,
        "symbolOpacity": 1,
        "symbolLimit": 0,
        "titleColor": GREY,
        "titleFontWeight": "normal",
    },
    "facet": {"spacing": 22},
    "point": {"filled": True, "size": 60, "opacity": 1},
    "line": {"strokeWidth": 1.8},
}


@dataclass(frozen=True)
class Chart:
    """A spec, in which any ``"data"`` may be a polars frame, with its caption.

    In a narrow window the page reduces a numeric ``width`` and the ``columns`` of a facet or concatenation,
    guided by these optional pixel counts in ``usermeta``: ``margin`` (for axis labels), ``gap`` (between
    panels), ``narrowest`` (panel, before one wraps), ``least`` (plot, before it scrolls), ``legendEntry``.
    """

    title: str
    spec: Spec
    note: str = ""

    def to_dict(self) -> Spec:
        """Plain Vega-Lite."""
        return self._resolved(lambda frame: {"values": _finite(frame).to_dicts()})

    def to_altair(self) -> alt.TopLevelMixin:
        import altair as alt

        return alt.Chart.from_dict(self.to_dict())

    def by_column(self) -> Spec:
        """The spec with its frames by column, for the page's script."""
        return self._resolved(_by_column)

    def save(self, path: str | Path) -> Path:
        """Write SVG, PDF or PNG, as the name's ending says."""
        match Path(path).suffix.lower():
            case ".svg":
                return write_bytes(path, vl_convert.vegalite_to_svg(self.to_dict()).encode())
            case ".pdf":
                return write_bytes(path, vl_convert.vegalite_to_pdf(self.to_dict()))
            case ".png":
                return write_bytes(path, vl_convert.vegalite_to_png(self.to_dict(), scale=PNG_SCALE))
        raise UsageError(f"cannot tell a chart's format from {str(path)!r}: end it in .svg, .pdf or .png")

    def _resolved(self, convert: Callable[[pl.DataFrame], Spec]) -> Spec:
        def walk(node: Any) -> Any:
            if isinstance(node, pl.DataFrame):
                return convert(node)
            if isinstance(node, dict):
                return {key: walk(value) for key, value in node.items()}
            return [walk(item) for item in node] if isinstance(node, list | tuple) else node

        return {**walk(self.spec), "config": CONFIG | self.spec.get("config", {})}


def _finite(frame: pl.DataFrame) -> pl.DataFrame:
    floats = pl.col(pl.Float32, pl.Float64)
    return frame.with_columns(pl.when(floats.is_finite()).then(floats.cast(pl.Float64)))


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
