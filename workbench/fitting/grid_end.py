"""Whether a path has gone far enough.

A penalty holds back part of each column's gradient. Once no gradient is left that would stand out from the
noise in the residuals, a smaller lambda has nothing more to offer. With enough columns to fit y exactly the
residuals vanish too, so there a path also ends where it is plainly fitting noise.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from workbench.arrays import BoolArray, FloatArray, IntArray, are_ones, largest, linear_predictor
from workbench.contracts.path import Measure, Path
from workbench.contracts.problem import Problem
from workbench.fitting.stationarity import TOLERANCE

NEGLIGIBLE = 0.5
"""A gradient of less than this many standard errors."""
CROWDED, FULL = 0.75, 0.96
"""Selected columns per row."""
CLOSING = 0.7
"""While noise is fitted, halving lambda about halves the rows to spare. While bias is removed they stay."""
MOSTLY_EXPLAINED = 0.05


def shortfall(
    problem: Problem,
    path: Path,
    weights: FloatArray,
    *,
    at_most_lambda: bool = False,
    unshrunk: Callable[[], IntArray] | None = None,
    dimensions: Callable[[], FloatArray] | None = None,
    gradient_sizes: Callable[[FloatArray], FloatArray] = np.abs,
) -> Measure:
    """The measure "shortfall": the factor by which each lambda should still fall; 0 where it fits noise.

    Args:
        problem: from ``wb.prepare``.
        path: candidates over lambda, fitted to that problem.
        weights: each column's usable penalty weight.
        at_most_lambda: whether no more of a gradient counts as held back than lambda times the weight.
        unshrunk: counts each candidate's coefficients that a non-convex penalty has let go.
        dimensions: counts the rows that each candidate uses up; by default one for each selected column.
        gradient_sizes: from the columns' gradients, the sizes to set against their standard error.

    Example:
        >>> path.measures["shortfall"] = wb.shortfall(wb.prepare(data), path, np.ones(data.p))
    """
    # A copy without measures, or the path would refer to itself and keep its data from being freed.
    bare = object.__new__(Path)
    bare.__dict__ = path.__dict__ | {"measures": {}}
    return partial(_shortfall, problem, bare, weights, at_most_lambda, unshrunk, dimensions, gradient_sizes)


def _shortfall(
    problem: Problem,
    path: Path,
    weights: FloatArray,
    at_most_lambda: bool,
    unshrunk: Callable[[], IntArray] | None,
    dimensions: Callable[[], FloatArray] | None,
    gradient_sizes: Callable[[FloatArray], FloatArray],
) -> FloatArray:
    lambdas, n = path.params["lam"], problem.observations
    smallest, usable = lambdas.item(lambdas.argmin()), weights < np.inf
    if not (smallest and problem.gradient_scale):
        return np.zeros(len(path))
    p = int(np.count_nonzero(usable))
    # About as many columns as events can put survival times in order.
    room = problem.bound_loss.sample_size if problem.family.is_censored else n
    sizes = None if dimensions is None else dimensions()
    last, noise = lambdas == smallest, None
    if sizes is None and (p >= room - 1 or path.selections is not None):
        sizes = path.sizes.astype(float)
    if sizes is not None and p >= room - 1:
        noise = _fits_noise(lambdas, room - sizes, room, p, unshrunk)
        last &= ~noise
    limits = weights * (smallest / problem.y_scale) if at_most_lambda else None
    if p < len(usable):
        limits = np.where(usable, np.inf if limits is None else limits, 0.0)
    factor = 0.0
    for row in last.nonzero()[0].tolist():
        size = int(np.count_nonzero(path.values[row])) if sizes is None else sizes[row]
        factor = max(factor, _standing_out(problem, path, row, size, limits, n, gradient_sizes))
    factors: FloatArray = max(factor, 1.0) / smallest * lambdas
    factors[last] = factor
    if noise is not None:
        factors[noise] = 0.0
    return factors


def _fits_noise(
    lambdas: FloatArray, spare: FloatArray, n: int, p: int, unshrunk: Callable[[], IntArray] | None
) -> BoolArray:
    noise = spare < (1 - CROWDED) * n
    if np.count_nonzero(noise):
        order = lambdas.argsort()
        before, earlier = np.interp(np.outer([2, 4], lambdas), lambdas[order], spare[order])
        closing = (spare < CLOSING * before) & (before < CLOSING * earlier)
        noise = (spare < (1 - FULL) * n) | (noise & closing)
    if unshrunk is not None:
        # Among more than e^n subsets of one size, some fit any n values closely.
        sizes = np.arange(1, p // 2 + 1)[:n]
        plentiful = sizes[np.log((p - sizes + 1) / sizes).cumsum() > n]
        noise |= unshrunk() >= plentiful.min(initial=n)
    return np.asarray(noise)


def _standing_out(
    problem: Problem,
    path: Path,
    row: int,
    size: float,
    limits: FloatArray | None,
    n: int,
    gradient_sizes: Callable[[FloatArray], FloatArray],
) -> float:
    """The largest gradient that a candidate holds back, as a multiple of a negligible one."""
    family, y_scale = problem.family, problem.y_scale
    if family.is_least_squares and problem.has_full_gram:
        b, correlations = path.coef(row) * problem.x_scale / y_scale, problem.correlations
        gradient, total = correlations - problem.full_gram.dot(b), problem.y_variance
        # Rounding can cancel the residuals of a nearly exact fit.
        variance = max(total - float(b.dot(correlations + gradient)), 1e-16 * total)
    else:
        selected = path.values[row].nonzero()[0]
        columns, coefs = np.asarray(path.columns)[selected], path.values[row, selected]
        b = coefs * problem.x_scale[columns] / y_scale
        at_mean = path.intercepts[row] + problem.x_mean[columns] @ coefs
        level = 0.0 if family.is_least_squares else (at_mean - problem.eta_origin) / y_scale
        eta = linear_predictor(problem.matrix(columns), b, level)
        if not family.has_free_scale and _nothing_left(problem, eta, n, size):
            return 0.0
        residuals = problem.neg_gradient(eta)
        gradient, variance = problem.cross(residuals), float(problem.weights @ np.square(residuals))
    if problem.positive:
        # What the constraint holds back, no smaller lambda will release.
        gradient = gradient.clip(min=0)
    held_back = gradient_sizes(gradient) if limits is None else np.minimum(gradient_sizes(gradient), limits)
    if not largest(held_back * problem.strictness) > 2 * TOLERANCE * problem.gradient_scale:
        return 0.0
    # With few rows to spare, a given gradient moves the coefficients further.
    room = min(max(1 - size / n, 1 - FULL) / (1 - CROWDED), 1.0)
    error = math.sqrt(variance * room / n)
    if not are_ones(problem.deviation):
        # Without an intercept too, the first columns to enter take up the means.
        held_back = held_back / np.where(
            problem.deviation > 0, problem.deviation, problem.spread + ~problem.varies
        )
    return largest(held_back) / (NEGLIGIBLE * error)


def _nothing_left(problem: Problem, eta: FloatArray, n: int, size: float) -> bool:
    """Whether less deviance is left than the selected columns take out of pure noise, as near separation."""
    left, null = 2 * problem.loss(np.array([eta, problem.null_eta]))
    return bool(n * left < size and left < MOSTLY_EXPLAINED * null)
