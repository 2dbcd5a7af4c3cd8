"""The gallery's charts. Curves are computed here for every slider position; the sliders only pick rows."""

from collections.abc import Callable, Collection, Mapping

import altair as alt
import numpy as np
import polars as pl

from workbench.arrays import FloatArray
from workbench.contracts.method import Method
from workbench.gallery import geometry, rules
from workbench.gallery.geometry import LIMIT, SIZES
from workbench.report.figure import Figure, unvalidated
from workbench.report.palette import GREY, INK, PALE, Palette

LAMBDAS = [0.25 * step for step in range(1, 9)]
FIRST_LAMBDA = 1.0
Z = np.linspace(-LIMIT, LIMIT, 241)
NEAR_ZERO = 0.3
"""A derivative may have no bound as b falls to 0, so its axis need only fit it from here on."""
LOWEST_CONTOUR = -4.5
MARKER_EVERY = 40
LEGEND_ROWS = 12
MESH = 41
SIDE = 250
HEAVY, RELIEF = 2.6, 1.6
SCHEMA = {
    **{name: pl.Float64() for name in ("lam", "shape")},
    **{name: pl.String() for name in ("part", "name")},
    **{name: pl.List(pl.Float64) for name in ("x", "y")},
}


def _frame(rows: list[tuple[float, float, str, str, FloatArray, FloatArray]]) -> pl.DataFrame:
    rounded = [(*keys, np.round(x, 3).tolist(), np.round(y, 3).tolist()) for *keys, x, y in rows]
    return pl.DataFrame(rounded, schema=SCHEMA, orient="row")


def _curves(method: Method, lam: float, settings: str) -> list[tuple[str, str, FloatArray, FloatArray]]:
    value, slope = rules.penalty_curves(method, SIZES, lam)
    first, second = (
        (value, value)
        if method.gallery_weights is None
        else [lam * w * SIZES for w in method.gallery_weights]
    )
    tangency = geometry.tangency(first, second)
    mesh = np.abs(np.linspace(-LIMIT, LIMIT, MESH))
    found = rules.properties(method, lam)
    verdict = " · ".join([settings, *(f"{name}: {answer}" for name, answer in found._asdict().items())])
    sizes = SIZES[::3]
    return [
        ("penalty", "", np.r_[-sizes[::-1], sizes], np.r_[value[::-3], value[::3]]),
        ("derivative", "", SIZES[1::3], np.clip(slope[1::3], -999, 999)),
        ("solution", "", Z, rules.solution(method, Z, lam)),
        *(("contour", str(number), *curve) for number, curve in enumerate(tangency.contours)),
        *(("ellipse", str(number), *curve) for number, curve in enumerate(tangency.ellipses)),
        *(("plateau", str(number), *curve) for number, curve in enumerate(tangency.plateaus)),
        ("point", "solution", tangency.solution[:1], tangency.solution[1:]),
        ("point", "least squares", geometry.LEAST_SQUARES[:1], geometry.LEAST_SQUARES[1:]),
        ("surface", "", np.interp(mesh, SIZES, first), np.interp(mesh, SIZES, second)),
        ("properties", verdict, np.zeros(1), np.zeros(1)),
    ]


def _lambda_slider() -> alt.Parameter:
    slider = alt.binding_range(min=LAMBDAS[0], max=LAMBDAS[-1], step=LAMBDAS[0], name="lambda")
    return alt.param("lam", value=FIRST_LAMBDA, bind=slider)


def _shape_slider(shapes: rules.Shapes) -> alt.Parameter:
    if shapes.name is None or len(shapes.methods) == 1:
        return alt.param("shape", value=shapes.given)
    slider = alt.binding_range(
        min=min(shapes.methods), max=max(shapes.methods), step=shapes.step, name=shapes.name
    )
    return alt.param("shape", value=shapes.given, bind=slider)


def _x(title: str, low: float, high: float) -> alt.X:
    return alt.X("x:Q", title=title, scale=alt.Scale(domain=[low, high]))


def _y(title: str, low: float, high: float) -> alt.Y:
    return alt.Y("y:Q", title=title, scale=alt.Scale(domain=[low, high]))


def _line(rows: alt.Chart, colour: str) -> alt.Chart:
    """A row holds a whole curve, as lists ``x`` and ``y``."""
    points = rows.transform_flatten(["x", "y"]).transform_window(at="row_number()")
    line: alt.Chart = points.mark_line(color=colour, clip=True)
    return line.encode(order="at:Q", detail="name:N")


def _highest(data: pl.DataFrame, part: str, start: float = -LIMIT) -> float:
    """Of that part's curves at any setting, so that moving a slider never moves the axis."""
    points = data.filter(part=part).select("x", "y").explode("x", "y").filter(pl.col("x") >= start)
    return float(points.select(pl.col("y").abs().max()).item())


def _against_least_squares(data: pl.DataFrame, *solutions: alt.Chart) -> alt.LayerChart:
    reach = max(LIMIT, _highest(data, "solution"))
    axes = _x("least-squares value z", -LIMIT, LIMIT), _y("solution", -reach, reach)
    ends = alt.InlineData([{"x": -LIMIT, "y": -LIMIT}, {"x": LIMIT, "y": LIMIT}])
    diagonal = alt.Chart(ends).mark_line(color=PALE, strokeDash=[3, 3], strokeWidth=1)
    return alt.LayerChart(layer=[layer.encode(*axes) for layer in (diagonal, *solutions)])


def _contours(rows: Callable[[str], alt.Chart], colour: str) -> alt.LayerChart:
    axes = _x("b1", LOWEST_CONTOUR, LIMIT), _y("b2", LOWEST_CONTOUR, LIMIT)
    # A line's width is its size: the style's own width would override a strokeWidth encoding.
    widths = alt.when(alt.datum.name == "0").then(alt.value(HEAVY)).otherwise(alt.value(0.6))
    marked = (
        rows("point")
        .transform_flatten(["x", "y"])
        .mark_point(stroke=INK)
        .encode(
            *axes,
            fill=alt.when(alt.datum.name == "solution").then(alt.value(INK)).otherwise(alt.value("white")),
            tooltip=[
                alt.Tooltip("name:N", title="point"),
                alt.Tooltip("x:Q", title="b1"),
                alt.Tooltip("y:Q", title="b2"),
            ],
        )
    )
    return alt.LayerChart(
        layer=[
            _line(rows("plateau"), colour)
            .mark_line(fill=colour, opacity=0.2, strokeWidth=0, clip=True)
            .encode(*axes),
            _line(rows("ellipse"), GREY).encode(*axes, size=widths),
            _line(rows("contour"), colour).encode(*axes, size=widths),
            marked,
        ]
    )


def _surface(rows: alt.Chart, colour: str, highest: float) -> alt.Chart:
    """A wire frame. A row holds each coefficient's penalty along the mesh, and the browser adds them up.

    The scale is the same at every setting, with room for the ``highest`` sum.
    """
    tight = alt.Scale(zero=False, nice=False)
    height = f"(datum.x[datum.i] + datum.y[datum.j]) * {RELIEF / highest}"
    wires: alt.Chart = (
        rows.transform_calculate(wire=f"sequence(0, {MESH}, 2)", at=f"sequence(0, {MESH})", turn="[0, 1]")
        .transform_flatten(["wire"])
        .transform_flatten(["at"])
        .transform_flatten(["turn"])
        .transform_calculate(
            i="datum.turn ? datum.wire : datum.at",
            j="datum.turn ? datum.at : datum.wire",
            across=f"(datum.i - 0.6 * datum.j) / {MESH}",
            up=f"(0.3 * datum.i + 0.5 * datum.j) / {MESH} + {height}",
        )
        .mark_line(color=colour, strokeWidth=0.7, opacity=0.7)
        .encode(
            alt.X("across:Q", axis=None, scale=tight),
            alt.Y("up:Q", axis=None, scale=alt.Scale(domain=[0, 0.8 + RELIEF], nice=False)),
            order="at:Q",
            detail=["wire:N", "turn:N"],
        )
    )
    return wires


def _properties(rows: alt.Chart) -> alt.Chart:
    lines = rows.transform_calculate(lines="split(datum.name, ' · ')")
    text: alt.Chart = lines.mark_text(align="left", baseline="top", fontSize=15, lineHeight=26, color=INK)
    return text.encode(text="lines:N", x=alt.value(0), y=alt.value(16))


@unvalidated()
def entry_chart(label: str, method: Method, colour: str, note: str) -> Figure:
    shapes = rules.shapes(method)

    def settings(lam: float, shape: float) -> str:
        return f"lambda = {lam:g}" + (f", {shapes.name} = {shape:g}" if shapes.name else "")

    data = _frame(
        [
            (lam, shape, *curve)
            for shape, varied in shapes.methods.items()
            for lam in LAMBDAS
            for curve in _curves(varied, lam, settings(lam, shape))
        ]
    )
    highest, steepest = _highest(data, "penalty"), _highest(data, "derivative")
    if steepest > (room := 2 * _highest(data, "derivative", NEAR_ZERO)):
        steepest = room
        note += " Near 0, the derivative can rise beyond its axis."
    peak = data.filter(part="surface").select((pl.col("x").list.max() + pl.col("y").list.max()).max()).item()
    lam, shape = _lambda_slider(), _shape_slider(shapes)

    def rows(part: str) -> alt.Chart:
        at_sliders = (alt.datum.lam == lam) & (abs(alt.datum.shape - shape) < 1e-6)
        return alt.Chart().transform_filter((alt.datum.part == part) & at_sliders)

    panels: dict[str, alt.Chart | alt.LayerChart] = {
        "Penalty": _line(rows("penalty"), colour).encode(_x("b", -LIMIT, LIMIT), _y("p(|b|)", 0, highest)),
        "Derivative": _line(rows("derivative"), colour).encode(
            _x("|b|", 0, LIMIT), _y("p′(|b|)", 0, 1.05 * steepest)
        ),
        "Solution": _against_least_squares(data, _line(rows("solution"), colour)),
        "Contours, and the loss's ellipses": _contours(rows, colour),
        "Surface in b1 and b2": _surface(rows("surface"), colour, peak or 1),
        "At these settings": _properties(rows("properties")),
    }
    for title, panel in panels.items():
        panel.title = alt.Title(title, anchor="start", frame="group", fontSize=12)
        panel.width = panel.height = SIDE
    chart = alt.concat(*panels.values(), columns=3, usermeta={"gap": 66, "narrowest": 210})
    return Figure(label, chart.add_params(lam, shape), note, data)


@unvalidated()
def overlay_chart(methods: Mapping[str, Method], ticked: Collection[str], palette: Palette) -> Figure:
    # ``shape`` holds the number of the method's checkbox, so that no label enters an expression.
    rows = [
        (lam, float(number), "solution", label, Z, rules.solution(method, Z, lam))
        for number, (label, method) in enumerate(methods.items())
        for lam in LAMBDAS
    ]
    boxes = [
        alt.param(f"box{number}", value=label in ticked, bind=alt.binding_checkbox(name=label))
        for number, label in enumerate(methods)
    ]
    data, marker = _frame(rows), palette.shape(methods, field="name", legend=False)
    shown = (
        alt.Chart()
        .transform_filter(f"datum.lam == lam && [{', '.join(box.name for box in boxes)}][datum.shape]")
        .transform_window(turn="row_number()")
        .transform_joinaggregate(turns="count()")
    )
    coloured = shown.encode(palette.color(methods, field="name", legend=False), tooltip="name:N")
    points = coloured.transform_flatten(["x", "y"]).transform_window(at="row_number()", groupby=["name"])
    # Where rules coincide, their markers take turns along the line.
    markers = points.transform_filter(
        f"datum.at % {MARKER_EVERY} == floor({MARKER_EVERY} * (datum.turn - 0.5) / datum.turns)"
    ).mark_point()
    note = "On an orthonormal design. The dotted line is least squares. Where rules agree, markers alternate."
    alike = data.group_by("name", maintain_order=True).agg(pl.col("y").explode())
    if equal := [names for names in alike.group_by("y", maintain_order=True).all()["name"] if len(names) > 1]:
        note += f" These are equal everywhere: {'; '.join(' = '.join(names) for names in equal)}."
    lines = points.mark_line().add_params(_lambda_slider(), *boxes)
    chart = _against_least_squares(data, lines, markers.encode(marker))
    # A legend of only what is ticked, in the two quadrants that no rule enters.
    lower = f"(datum.turn > {LEGEND_ROWS})"
    place = {
        "x": alt.value(alt.ExprRef(f"14 + {lower} * width / 2")),
        "y": alt.value(alt.ExprRef(f"15 * datum.turn + {lower} * 20")),
    }
    chart.layer += [
        coloured.mark_point().encode(marker, **place),
        shown.mark_text(align="left", dx=10, fontSize=12, color=INK).encode(text="name:N", **place),
        alt.Chart(alt.InlineData([{}])).mark_text(
            text=alt.ExprRef("'lambda = ' + lam"), x=0, y=-10, align="left", fontSize=12, fontWeight="bold"
        ),
    ]
    chart.width, chart.height = 480, 400
    return Figure("Solutions side by side", chart, note, data)
