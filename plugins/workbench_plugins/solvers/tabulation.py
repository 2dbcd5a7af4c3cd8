"""A penalty's formula as a table that the kernels read. Its author writes NumPy, and nothing is compiled."""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels import table as layout
from workbench_plugins.solvers.kernels.table import Table

NODES = np.cos(np.pi * (np.arange(layout.DEGREE + 1) + 0.5) / (layout.DEGREE + 1))
"""Chebyshev's, where each polynomial meets the derivative."""
CHECKED = np.array([-1, -0.4, 0, 0.7, 1])
POWERS = np.arange(layout.DEGREE + 1)
ACCURACY = 1e-11
MOST_HALVINGS, MOST_ROWS = 44, 40_000
WIDTH_EXPONENTS = (0.0, 1.0, 0.5, 2.0, -1.0)
PROBE_SIZES = np.geomspace(1.1e-3, 97, 41)
PROBE_LAMBDAS = np.geomspace(1.3e-6, 1.3e3, 37)[:, None]


def disagreeing(
    penalty: wb.Penalty,
    table: Table,
    values: wb.FloatArray,
    lambdas: wb.FloatArray,
    weights: wb.FloatArray,
    tolerance: float,
    strictness: wb.FloatArray,
) -> wb.IntArray:
    """The rows of ``values`` at which a table's derivative is off by a good part of the tolerance."""
    # Copies, for the kernel would be compiled again for a read-only array.
    found, places = layout.tabulated_derivatives(
        table, np.ascontiguousarray(values), lambdas.copy(), weights.copy()
    )
    with np.errstate(all="ignore"):
        errors = np.abs(penalty.derivative(found[0], found[1]) - found[2])
    rows: wb.IntArray = places[0][~(errors * strictness.take(places[1]) <= tolerance / 20)]
    return rows


@np.errstate(all="ignore")
def tabulate(penalty: wb.Penalty) -> Table | str:
    """The table, or the reason why there is none."""
    exponents = _exponents(penalty)
    if exponents is None:
        return "lambda must only scale its formula, as in lam**a * f(t / lam**b)"
    typical = float(np.abs(penalty.derivative(PROBE_SIZES, 1.0)).mean())
    fitted = _polynomials(penalty, typical)
    if fitted is None:
        return "its derivative must be finite, and smooth between a few kinks"
    rows, centres = fitted
    final = (rows[:, layout.HALVES] == 0).nonzero()[0]
    final = final[centres[final].argsort()]
    coefs, radius = rows[final, layout.COEFS :], rows[final, layout.RADIUS]
    left, right = coefs @ (-1.0) ** POWERS, coefs.sum(axis=1)
    steps = (left[1:] - right[:-1]) / (np.abs(left[1:]) + typical + 1e-300)
    if steps.max() > 1e-5:
        return "its derivative must not jump upward"
    if penalty.shape.jumps and not _has_one_dip(penalty):
        return "its threshold must jump only once"

    lower, upper = (radius * (coefs @ (side**POWERS / (POWERS + 1))) for side in (-1.0, 1.0))
    start = np.diff(penalty.value(np.array([0.0, layout.SMALLEST]), 1.0))[0]
    rows[final, layout.VALUE] = start + np.r_[0, (lower + upper)[:-1].cumsum()] + lower
    continuous, shape = bool(steps.min() > -1e-5), penalty.shape
    # Nearer to zero the slopes are rounding errors. The factor allows for what lies between the centres.
    slopes = (coefs[:, 1] / radius)[radius > 1e-11]
    steepest = 1.5 * min(slopes.min(), 0) if continuous and shape.finite_slope else -np.inf
    at_zero = float(penalty.slope_at_zero(1.0)) * shape.sparse
    return Table(
        rows, *exponents, at_zero, float(steepest), shape.convex, shape.sparse, shape.jumps, continuous
    )


def _exponents(penalty: wb.Penalty) -> tuple[float, float] | None:
    """a and b, such that the derivative is ``lam^a f(t / lam^b)``."""

    def rise(t: wb.FloatArray, lam: wb.FloatArray) -> wb.FloatArray:
        return penalty.value(t, lam) - penalty.value(0 * t, lam)

    one = np.ones(1)
    values, slopes = rise(PROBE_SIZES, one), penalty.derivative(PROBE_SIZES, one)
    for b in WIDTH_EXPONENTS:
        t = PROBE_SIZES * PROBE_LAMBDAS**b
        rises = rise(t, PROBE_LAMBDAS)
        a = round(float(np.log(rises[-1, -1] / values[-1]) / np.log(PROBE_LAMBDAS[-1, 0])) - b, 12)
        scaled = penalty.derivative(t, PROBE_LAMBDAS) / PROBE_LAMBDAS**a
        if np.allclose(
            rises / PROBE_LAMBDAS ** (a + b), values, rtol=1e-6, atol=1e-9 * values[-1]
        ) and np.allclose(scaled, slopes, rtol=1e-10, atol=1e-12 * np.abs(slopes).mean()):
            return a, b
    return None


def _polynomials(penalty: wb.Penalty, typical: float) -> tuple[wb.FloatArray, wb.FloatArray] | None:
    """The rows, with values left blank, and their centres. Intervals are halved until polynomials fit."""
    last = int(np.float64(layout.LARGEST).view(np.int64)) >> layout.LOCAL_BITS
    edges = (np.arange(layout.FIRST_INTERVAL, last + 2) << layout.LOCAL_BITS).view(np.float64)
    centres, radii = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    to_coefs, to_checked = np.linalg.inv(NODES[:, None] ** POWERS).T, CHECKED ** POWERS[:, None]
    blocks, all_centres, count = [], [], 0
    for halvings in range(MOST_HALVINGS + 1):
        t = centres[:, None] + radii[:, None] * np.r_[CHECKED, NODES]
        # A kink on an edge belongs to neither side.
        t[:, [0, len(CHECKED) - 1]] *= 1 + 5e-16, 1 - 5e-16
        checked, at_nodes = np.split(penalty.derivative(t, 1.0), [len(CHECKED)], axis=1)
        central = checked[:, len(CHECKED) // 2]
        coefs = (at_nodes - central[:, None]) @ to_coefs * (halvings < MOST_HALVINGS)
        coefs[:, 0] += central
        errors = np.abs(coefs @ to_checked - checked).max(axis=1)
        halved = (errors > ACCURACY * (np.abs(central) + typical / 100)) & (halvings < MOST_HALVINGS)
        count += len(centres)
        if count > MOST_ROWS or not np.isfinite(errors).all():
            return None
        blocks.append(np.column_stack([halved * (count + 2 * halved.cumsum() - 2), 0 * radii, radii, coefs]))
        all_centres.append(centres)
        if not halved.any():
            break
        centres = (centres[halved, None] + radii[halved, None] * [-0.5, 0.5]).ravel()
        radii = np.repeat(radii[halved] / 2, 2)
    return np.concatenate(blocks), np.concatenate(all_centres)


def _has_one_dip(penalty: wb.Penalty) -> bool:
    """Whether the second derivative falls, then rises. A coefficient then has at most two local minima."""
    t = np.geomspace(1e-6, 1e4, 1001)
    slopes = penalty.derivative(t, 1.0)
    second, noise = np.diff(slopes) / np.diff(t), 1e-13 * np.abs(slopes[1:]) / np.diff(t)
    second = np.minimum(second, 0)
    below_both_sides = np.maximum(
        np.minimum.accumulate(second + noise), np.minimum.accumulate((second + noise)[::-1])[::-1]
    )
    return bool((second - noise <= below_both_sides * (1 - 1e-6) + 1e-9).all())
