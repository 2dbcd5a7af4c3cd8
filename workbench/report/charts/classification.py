"""ROC and calibration curves."""

import polars as pl

from workbench.report.chart import Chart, Spec
from workbench.report.charts import parts
from workbench.report.charts.parts import field, focused, layer, panels, tooltip
from workbench.report.palette import PALE, Palette

SIDE = 380


def roc_chart(curves: pl.DataFrame, palette: Palette) -> Chart:
    # A curve that rises at once still starts from the corner.
    corner = curves.select("method").unique(maintain_order=True).with_columns(rate=0.0, value=0.0)
    data = pl.concat([corner, curves], how="diagonal").rename({"rate": "x"})
    spec = _unit_square(data, palette, "False-positive rate", "True-positive rate", dots=False)
    return Chart("ROC curves", spec, "Each held-out set's curve, averaged. Bands are 95% intervals.")


def calibration_chart(bins: pl.DataFrame, palette: Palette) -> Chart:
    data = bins.rename({"predicted": "x"})
    spec = _unit_square(data, palette, "Predicted probability", "Observed share of events", dots=True)
    note = "Held-out rows in bins of about equal size, with 95% intervals. The diagonal is perfect."
    return Chart("Calibration", spec, note)


def _unit_square(data: pl.DataFrame, palette: Palette, across: str, up: str, *, dots: bool) -> Spec:
    unit = {"scale": {"domain": [0, 1]}}
    looks = palette.channels(data["method"], "shape", "strokeDash")
    colour = {"x": field("x", across, **unit), "color": looks["color"]}
    curve = colour | {"y": field("value", up, **unit)}
    band = colour | {"y": field("low", up, **unit), "y2": {"field": "high"}}
    diagonal = {"x": {"datum": 0}, "y": {"datum": 0}, "x2": {"datum": 1}, "y2": {"datum": 1}}
    points = {
        "shape": looks["shape"],
        "tooltip": tooltip({"Method": "method"}, {"At": "x", **parts.INTERVAL}),
    }
    layers = [
        {"data": {"values": [{}]}} | layer("rule", diagonal, color=PALE),
        layer(
            "rule" if dots else "area", band | {"opacity": focused(0.4 if dots else parts.band_opacity(data))}
        ),
        layer("line", curve | {"strokeDash": looks["strokeDash"], "opacity": focused()}),
        layer("point", curve | points | {"opacity": focused()}, size=42 if dots else 14),
    ]
    data = parts.drawable(data).with_columns(panel=pl.lit(""))
    return panels(
        data, layers, [""], height=SIDE - 40, widest=SIDE, legend=data["method"].unique(), highlight=True
    )
