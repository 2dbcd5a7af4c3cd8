"""The gradient of a likelihood on large data, which are not copied in double precision.

The "anchor" is the last fit that was evaluated exactly, on the shared X. Other fits are evaluated by their
differences from it, on the single-precision copy, so that rounding is relative to those differences. A fit
becomes the anchor if that rounding could matter, or if the copy lacks one of its variables.
"""

import math
from typing import NamedTuple

import workbench as wb
from workbench_plugins.solvers.kernels.likelihood import (
    CoxWork,
    Likelihood,
    add_products,
    combine,
    fill_residuals,
)
from workbench_plugins.solvers.kernels.linear_algebra import dot
from workbench_plugins.solvers.kernels.shared_rows import SharedRows, cross, linear_predictor, pick_slots

STEP_ROUNDING, FIT_ROUNDING = 2.0, 0.1
"""In tolerances: how much rounding is allowed on the way to a fit, and at least at its end."""


class Anchor(NamedTuple):
    fit: wb.FloatArray  # the coefficients and minus the gradient, then two rows of scratch
    point: wb.FloatArray  # the linear predictor and the weighted residual, then a residual's change from it
    row_rounding: wb.FloatArray  # by row: in tolerances, for each unit that its weighted residual moves
    rounding: wb.FloatArray  # by variable: in tolerances, for each unit that its coefficient moves
    moved: wb.IntArray  # scratch


@wb.subroutine
def _move_anchor(
    loss: Likelihood,
    cox: CoxWork | None,
    rows: SharedRows,
    anchor: Anchor,
    b: wb.FloatArray,
    point: wb.FloatArray,
) -> None:
    linear_predictor(rows, b, loss.offset, point[0])
    fill_residuals(loss, cox, point, len(b) - len(b), len(loss.y))
    cross(rows, point[2], anchor.fit[1])
    for j in range(len(b)):
        anchor.fit[0, j] = b[j]
    for i in range(len(loss.y)):
        anchor.point[0, i], anchor.point[1, i] = point[0, i], point[2, i]


@wb.subroutine
def _rounding(anchor: Anchor, b: wb.FloatArray, residuals: wb.FloatArray) -> float:
    """In tolerances, what the gradient would be off by if the rows' rounding errors all had one sign.

    It leaves the change in the residuals in ``anchor.point``.
    """
    earlier, change, by_variables = anchor.point[1], anchor.point[2], 0.0
    for i in range(len(change)):
        change[i] = (residuals[i] - earlier[i]) * anchor.row_rounding[i]
    by_rows = dot(change, change)
    for i in range(len(change)):
        change[i] = residuals[i] - earlier[i]
    for j in range(len(b)):
        error = (b[j] - anchor.fit[0, j]) * anchor.rounding[j]
        by_variables += error * error
    return math.sqrt(by_rows) + math.sqrt(by_variables)


@wb.subroutine
def _gradient(
    rows: SharedRows, anchor: Anchor, chosen: wb.IntArray, at_anchor: bool, g: wb.FloatArray
) -> None:
    """After ``_rounding``, by position among the chosen."""
    for at, j in enumerate(chosen):
        g[at] = anchor.fit[1, j]
    if not at_anchor:
        pick_slots(rows, chosen)
        add_products(rows.single, rows.picked[: len(chosen)], len(g) - len(g), anchor.point[2], g)


@wb.subroutine
def evaluate_anchored(
    loss: Likelihood,
    cox: CoxWork | None,
    rows: SharedRows,
    anchor: Anchor,
    members: wb.IntArray,
    b: wb.FloatArray,
    point: wb.FloatArray,
    g: wb.FloatArray,
) -> bool:
    """As ``evaluate``. Returns whether the fit became the anchor, whose coefficients are NaN at first."""
    every, moves, eta, count = anchor.fit[2], anchor.fit[3], point[0], len(b) - len(b)
    for j in range(len(every)):
        every[j] = 0.0
    for at, j in enumerate(members):
        every[j] = b[at]
    for j in range(len(every)):
        anchor.moved[count], moves[count] = j, every[j] - anchor.fit[0, j]
        count += every[j] != anchor.fit[0, j]
    exact = not rows.rough[0] or math.isnan(anchor.fit[0, 0])
    exact = exact or not (pick_slots(rows, members) and pick_slots(rows, anchor.moved[:count]))
    if not exact:
        for i in range(len(eta)):
            eta[i] = anchor.point[0, i]
        combine(rows.single, rows.picked[:count], count - count, moves, eta)
        fill_residuals(loss, cox, point, count - count, len(eta))
        exact = not _rounding(anchor, every, point[2]) <= STEP_ROUNDING
    if exact:
        _move_anchor(loss, cox, rows, anchor, every, point)
    _gradient(rows, anchor, members, exact, g)
    return exact


@wb.subroutine
def complete_anchored(
    loss: Likelihood,
    cox: CoxWork | None,
    rows: SharedRows,
    anchor: Anchor,
    members: wb.IntArray,
    count: int,
    now: wb.FloatArray,
    point: wb.FloatArray,
    room: float,
) -> bool:
    """Complete the gradient ``now[1]``, with less than ``room`` tolerances of rounding.

    Returns whether that of the first ``count`` members was replaced too.
    """
    b, found, exact = now[0], anchor.fit[2], True
    for j in range(len(b)):
        exact &= b[j] == anchor.fit[0, j]
    if not exact and not (
        pick_slots(rows, members) and _rounding(anchor, b, point[2]) <= max(room, FIT_ROUNDING)
    ):
        _move_anchor(loss, cox, rows, anchor, b, point)
        exact = True
    chosen = members[0 if exact else count :]
    _gradient(rows, anchor, chosen, exact, found)
    for at, j in enumerate(chosen):
        now[1, j] = found[at]
    return exact
