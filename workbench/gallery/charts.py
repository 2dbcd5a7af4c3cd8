"""The gallery's charts. Curves are computed here for every slider position; the sliders only pick rows."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl

from workbench.contracts.arrays import FloatArray
from workbench.contracts.method import Method
from workbench.gallery import geometry, rules
from workbench.gallery.geometry import REACH, SIZES
from workbench.report.chart import Chart, Spec
from workbench.report.palette import GREY, INK, PALE, Palette

LAMBDAS = [0.25 * step for step in range(1, 9)]
FIRST_LAMBDA = 1.0
FARTHEST = 6.0
Z = np.linspace(-FARTHEST, FARTHEST, 241)
STEEPEST_SHOWN = 4.0
MESH = 41
SIDE = 250
LAMBDA_SLIDER = {
    "name": "lam",
    "value": FIRST_LAMBDA,
    "bind": {"input": "range", "name": "lambda", "min": LAMBDAS[0], "max": LAMBDAS[-1], "step": LAMBDAS[0]},
}
SCHEMA = {
    **{name: pl.Float64() for name in ("lam", "shape")},
    **{name: pl.String() for name in ("part", "name")},
    **{name: pl.List(pl.Float64) for name in ("x", "y")},
}


def _frame(rows: list[tuple[float, float, str, str, FloatArray, FloatArray]]) -> pl.DataFrame:
    rounded = [(*keys, np.round(x, 3).tolist(), np.round(y, 3).tolist()) for *keys, x, y in rows]
    return pl.DataFrame(rounded, schema=SCHEMA, orient="row")


def _curves(method: Method, lam: float) -> list[tuple[str, str, FloatArray, FloatArray]]:
    value, slope = rules.penalty_curves(method, SIZES, lam)
    first, second = (
        (value, value)
        if method.gallery_weights is None
        else [lam * w * SIZES for w in method.gallery_weights]
    )
    met = geometry.meeting(first, second)
    mesh = np.abs(np.linspace(-REACH, REACH, MESH))
    height = max(first.max() + second.max(), 1e-12)
    found = rules.properties(method, lam)
    verdict = " · ".join(f"{name}: {answer}" for name, answer in found._asdict().items())
    sizes = SIZES[::2]
    return [
        ("penalty", "", np.r_[-sizes[::-1], sizes], np.r_[value[::-2], value[::2]]),
        ("derivative", "", SIZES[1::2], np.clip(slope[1::2], -99, 99)),
        ("solution", "", Z, rules.solution(method, Z, lam)),
        *(("contour", str(number), *curve) for number, curve in enumerate(met.contours)),
        *(("ellipse", str(number), *curve) for number, curve in enumerate(met.ellipses)),
        ("point", "solution", met.solution[:1], met.solution[1:]),
        ("point", "least squares", geometry.LEAST_SQUARES[:1], geometry.LEAST_SQUARES[1:]),
        ("surface", "", np.interp(mesh, SIZES, first) / height, np.interp(mesh, SIZES, second) / height),
        ("properties", verdict, np.zeros(1), np.zeros(1)),
    ]


def _rows_of(part: str) -> Spec:
    return {"filter": f"datum.part == '{part}' && datum.lam == lam && abs(datum.shape - shape) < 1e-6"}


def _axes(x: str, y: str, x_domain: list[float], y_domain: list[float]) -> Spec:
    def axis(field: str, title: str, domain: list[float]) -> Spec:
        return {"field": field, "type": "quantitative", "title": title, "scale": {"domain": domain}}

    return {"x": axis("x", x, x_domain), "y": axis("y", y, y_domain)}


def _line(part: str, colour: str, **encoding: Any) -> Spec:
    return {
        "transform": [
            _rows_of(part),
            {"flatten": ["x", "y"]},
            {"window": [{"op": "row_number", "as": "at"}]},
        ],
        "mark": {"type": "line", "color": colour, "clip": True},
        "encoding": {"order": {"field": "at"}, "detail": {"field": "name"}, **encoding},
    }


def _diagonal() -> Spec:
    ends = {"values": [{"x": -FARTHEST, "y": -FARTHEST}, {"x": FARTHEST, "y": FARTHEST}]}
    return {"data": ends, "mark": {"type": "line", "color": PALE, "strokeDash": [3, 3], "strokeWidth": 1}}


def _solution_axes() -> Spec:
    return _axes("least-squares value z", "solution", [-FARTHEST, FARTHEST], [-FARTHEST, FARTHEST])


def _surface(colour: str) -> Spec:
    """A wire frame. A row holds each coefficient's penalty along the mesh, and the page adds them up."""
    grid = [
        {"calculate": f"sequence(0, {MESH}, 2)", "as": "wire"},
        {"calculate": f"sequence(0, {MESH})", "as": "at"},
        {"calculate": "[0, 1]", "as": "turn"},
        *({"flatten": [name]} for name in ("wire", "at", "turn")),
        {"calculate": "datum.turn ? datum.wire : datum.at", "as": "i"},
        {"calculate": "datum.turn ? datum.at : datum.wire", "as": "j"},
        {"calculate": f"(datum.i - 0.6 * datum.j) / {MESH}", "as": "across"},
        {
            "calculate": f"(0.3 * datum.i + 0.5 * datum.j) / {MESH} + datum.x[datum.i] + datum.y[datum.j]",
            "as": "up",
        },
    ]
    hidden = {"type": "quantitative", "axis": None, "scale": {"zero": False, "nice": False}}
    return {
        "transform": [_rows_of("surface"), *grid],
        "mark": {"type": "line", "color": colour, "strokeWidth": 0.7, "opacity": 0.7},
        "encoding": {
            "x": {"field": "across", **hidden},
            "y": {"field": "up", **hidden},
            "order": {"field": "at"},
            "detail": [{"field": "wire"}, {"field": "turn"}],
        },
    }


def _contours(colour: str) -> Spec:
    widths = {"domain": list("0123"), "range": [2.2, 0.6, 0.6, 0.6]}
    weight = {"field": "name", "type": "ordinal", "scale": widths, "legend": None}
    points = [_rows_of("point"), {"flatten": ["x", "y"]}]
    fill = {"condition": {"test": "datum.name == 'solution'", "value": INK}, "value": "white"}
    tooltip = [
        {"field": "name", "title": "point"},
        {"field": "x", "title": "b1"},
        {"field": "y", "title": "b2"},
    ]
    return {
        "encoding": _axes("b1", "b2", [-REACH, REACH], [-REACH, REACH]),
        "layer": [
            _line("ellipse", GREY, strokeWidth=weight),
            _line("contour", colour, strokeWidth=weight),
            {
                "transform": points,
                "mark": {"type": "point", "stroke": INK},
                "encoding": {"fill": fill, "tooltip": tooltip},
            },
        ],
    }


def entry_chart(label: str, method: Method, colour: str, note: str) -> Chart:
    shapes = rules.shapes(method)
    rows = [
        (lam, shape, *curve)
        for shape, varied in shapes.methods.items()
        for lam in LAMBDAS
        for curve in _curves(varied, lam)
    ]
    highest = max(
        float(y.max()) for _, shape, part, _, _, y in rows if part == "penalty" and shape == shapes.given
    )
    shape_slider: Spec = {"name": "shape", "value": shapes.given}
    if len(shapes.methods) > 1:
        ends = {"min": min(shapes.methods), "max": max(shapes.methods), "step": shapes.step}
        shape_slider["bind"] = {"input": "range", "name": shapes.name, **ends}
    verdict = {
        "transform": [_rows_of("properties"), {"calculate": "split(datum.name, ' · ')", "as": "lines"}],
        "mark": {
            "type": "text",
            "align": "left",
            "baseline": "top",
            "fontSize": 15,
            "lineHeight": 26,
            "color": INK,
        },
        "encoding": {"text": {"field": "lines"}, "x": {"value": 0}, "y": {"value": 16}},
    }
    panels = {
        "Penalty": _line("penalty", colour, **_axes("b", "p(|b|)", [-REACH, REACH], [0, highest])),
        "Derivative": _line("derivative", colour, **_axes("|b|", "p′(|b|)", [0, REACH], [0, STEEPEST_SHOWN])),
        "Solution": {"encoding": _solution_axes(), "layer": [_diagonal(), _line("solution", colour)]},
        "Contours, and the loss's ellipses": _contours(colour),
        "Surface in b1 and b2": _surface(colour),
        "At these settings": verdict,
    }
    spec = {
        "data": _frame(rows),
        "params": [LAMBDA_SLIDER, shape_slider],
        "columns": 3,
        "concat": [
            {
                "title": {"text": title, "anchor": "start", "frame": "group", "fontSize": 12},
                "width": SIDE,
                "height": SIDE,
                **panel,
            }
            for title, panel in panels.items()
        ],
        "usermeta": {"gap": 66, "narrowest": 210},
    }
    return Chart(label, spec, note)


def overlay_chart(methods: Mapping[str, Method], ticked: Collection[str], palette: Palette) -> Chart:
    # A box is known by its number, so that no label enters an expression.
    rows = [
        (lam, float(number), "solution", label, Z, rules.solution(method, Z, lam))
        for number, (label, method) in enumerate(methods.items())
        for lam in LAMBDAS
    ]
    boxes = [
        {"name": f"box{number}", "value": label in ticked, "bind": {"input": "checkbox", "name": label}}
        for number, label in enumerate(methods)
    ]
    shown = f"datum.lam == lam && [{', '.join(str(box['name']) for box in boxes)}][datum.shape]"
    lines = {
        "data": _frame(rows),
        "transform": [{"filter": shown}, {"flatten": ["x", "y"]}],
        "mark": {"type": "line", "strokeWidth": 2.2, "opacity": 0.85},
        "encoding": {**palette.channels(methods, "strokeDash", field="name"), "tooltip": {"field": "name"}},
    }
    spec = {
        "params": [LAMBDA_SLIDER, *boxes],
        "width": 480,
        "height": 400,
        "encoding": _solution_axes(),
        "layer": [_diagonal(), lines],
    }
    return Chart(
        "Solutions side by side", spec, "On an orthonormal design. The dotted line is least squares."
    )
