"""Ranking columns by what each alone would add to a model."""

from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np

import workbench as wb
from workbench_plugins.methods.columns import DEPENDENT, EXACT_FIT, inverse_root

CELLS_AT_ONCE = 30_000
NON_ZEROS_AT_ONCE = 250
NEWTON_STEPS = 100
SMALLEST_CURVATURE = 1e-14
"""The floor of ``Problem.curvature``, which a bound loss does not apply."""
SETTLED = 1e-5
"""A column's fit stops when it expects to gain less than this share of the deviance."""
SEPARATED = 1e-5
"""A model with less than this share of the null deviance left fits every row already."""


def best(gains: wb.FloatArray, among: wb.IntArray, count: int) -> wb.IntArray:
    """Up to ``count`` of ``among`` with the largest gains, the first of equals."""
    values = gains[among]
    if 0 < count < len(among):
        contenders = values >= np.partition(values, -count)[-count]
        among, values = among[contenders], values[contenders]
    return among[np.argsort(-values, kind="stable")[:count]]


def screening_gains(data: wb.Data, given: wb.IntArray) -> wb.FloatArray:
    """``deviance_gains``, but none for a slope that the data's constraints rule out.

    They are taken with an intercept in any case: without one, they would mostly rank the columns' means.
    """
    problem = wb.prepare(data.with_constraints(data.constraints - {"no_intercept"}))
    given, is_allowed = given[problem.varies[given]], np.ones(data.p, dtype=bool)
    if problem.positive:
        fit = wb.refit(problem, given)
        given = given[fit.values[0] > 0]
        is_allowed = problem.cross(problem.neg_gradient(fit.linear_predictor(problem)[0])) > 0
    # So a constant column, which may be needed in the intercept's place, comes first.
    return np.where(
        wb.prepare(data).varies & ~problem.varies, np.inf, deviance_gains(problem, given) * is_allowed
    )


def deviance_gains(problem: wb.Problem, given: wb.IntArray) -> wb.FloatArray:
    """For each column, the fall in mean deviance from adding it to ``given``. All 0 if nothing is left."""
    if not problem.gradient_scale:
        return np.zeros(problem.p)
    if not problem.family.is_least_squares:
        return _likelihood_gains(problem, given)
    if not len(given):
        return np.square(problem.correlations)
    root = inverse_root(problem.gram(given))
    along_y = problem.correlations[given] @ root
    if 1 - along_y @ along_y < EXACT_FIT:
        return np.zeros(problem.p)
    along = problem.cross(problem.columns(given) @ root)
    left = problem.varies - np.vecdot(along, along)
    explained = np.square(problem.correlations - along @ along_y)
    return np.asarray(np.divide(explained, left, out=np.zeros(problem.p), where=left > DEPENDENT))


def _likelihood_gains(problem: wb.Problem, given: wb.IntArray) -> wb.FloatArray:
    """Exact with nothing given. Otherwise the given slopes adjust to the new one to first order."""
    weights, eta = problem.weights, wb.refit(problem, given).linear_predictor(problem)[0]
    design = np.column_stack([np.ones(problem.n), problem.columns(given)])
    gains = np.zeros(problem.p)
    if problem.loss(eta) < SEPARATED * problem.loss(problem.null_eta):
        return gains
    if not len(given) and _has_few_kinds_of_zero_row(problem):
        return _sparse_gains(problem)
    curvature, contrasts = weights * problem.curvature(eta), partial(problem.bound_loss.contrasts, eta)
    basis = design @ inverse_root((contrasts(design).T * curvature) @ design)
    along = contrasts(basis).T * curvature
    for columns in np.array_split(np.arange(problem.p), 1 + problem.p // max(CELLS_AT_ONCE // problem.n, 1)):
        x = problem.columns(columns)
        x = x - basis @ (along @ x)
        with np.errstate(all="ignore"):
            # The rows' own curvatures overstate a column's, if much of it lies between strata or risk sets.
            within = contrasts(x)
            share = np.ones(len(columns)) if within is x else curvature @ (within * x) / (curvature @ x**2)
            new = share * (weights @ np.square(x)) > DEPENDENT
            gains[columns[new]] = _fit_each(problem.bound_loss, eta[:, None], x[:, new], 1 / share[new])
    return gains


def _has_few_kinds_of_zero_row(problem: wb.Problem) -> bool:
    loss = problem.bound_loss
    by_outcome = isinstance(loss.family, wb.Family) and type(loss) is wb.BoundLoss and loss.offset is None
    return problem.is_sparse and by_outcome and len(np.unique(loss.y)) < problem.n / 10


def _sparse_gains(problem: wb.Problem) -> wb.FloatArray:
    """Most rows are 0 in all of a few columns. Those with one outcome then count as one weighted row."""
    outcomes, kinds = np.unique(problem.y, return_inverse=True)
    varying, gains = problem.varies.nonzero()[0], np.zeros(problem.p)
    Z, totals = cast(wb.SparseColumns, problem.matrix(varying)), np.bincount(kinds, problem.weights)
    starts = np.unique(Z.cells.indptr[:-1] // NON_ZEROS_AT_ONCE, return_index=True)[1]
    for start, end in pairwise([*starts, len(varying)]):
        cells = Z.cells[:, start:end].tocoo()
        rows, places = np.unique(cells.row, return_inverse=True)
        x = np.zeros((len(rows) + len(outcomes), end - start))
        x[places, cells.col] = cells.data
        weights = problem.weights[rows]
        others = np.maximum(totals - np.bincount(kinds[rows], weights, len(outcomes)), 0)
        loss = problem.family.bind(np.r_[problem.y[rows], outcomes], np.r_[weights, others], None, None)
        eta = np.full((len(x), 1), problem.null_intercept)
        with np.errstate(all="ignore"):
            gains[varying[start:end]] = _fit_each(loss, eta, x - Z.shifts[start:end], np.ones(end - start))
    return gains


def _fit_each(
    rows: wb.BoundLoss, eta: wb.FloatArray, x: wb.FloatArray, stretch: wb.FloatArray
) -> wb.FloatArray:
    """Newton's method for an intercept and one slope on top of ``eta``, for all columns of ``x`` at once."""
    weights, start = rows.weights, 2 * float(rows.value(eta[:, 0]))
    loss, trust, live = np.full(x.shape[1], start), stretch, np.arange(x.shape[1])
    for _ in range(NEWTON_STEPS):
        residuals = rows.neg_gradient(eta.T).T
        variance = np.maximum(rows.curvature(eta.T).T, SMALLEST_CURVATURE)
        neg_gradient, slope_gradient, total = (
            weights @ residuals,
            weights @ (residuals * x),
            weights @ variance,
        )
        weighted = variance * x
        centre = weights @ weighted / total
        slope = (slope_gradient - centre * neg_gradient) / (weights @ (weighted * x) - centre**2 * total)
        level = neg_gradient / total - centre * slope
        expected = np.nan_to_num(trust * (neg_gradient * level + slope_gradient * slope), posinf=0, neginf=0)
        going = expected > SETTLED * start
        loss[live[~going]] -= expected[~going]
        if not going.any():
            break
        eta, x, live, trust = np.broadcast_to(eta, x.shape)[:, going], x[:, going], live[going], trust[going]
        trial = eta + trust * level[going] + trust * slope[going] * x
        trial_loss = 2 * rows.value(trial.T)
        better = trial_loss < loss[live]
        loss[live[better]] = trial_loss[better]
        eta, trust = np.where(better, trial, eta), np.where(better, stretch[live], trust / 4)
    return np.asarray(start - loss)
