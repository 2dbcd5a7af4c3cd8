"""Accelerator for a strictly convex formula on wide data, by Newton's method in the space of the rows.

Nearly every column is then in the model. But each coefficient is a function of its gradient, and so of the
n weighted residuals, which are the unknowns here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.kernels.table import Table, invert_derivatives
from workbench_plugins.solvers.tabulation import disagreeing

MOST_STEPS, MOST_HALVINGS, MOST_DETOURS = 20, 6, 100
FEWEST_COLUMNS = 128
SLOW = 0.1
"""A step that leaves more than this share of the error calls for a new Jacobian."""


class _Point(NamedTuple):
    unknowns: wb.FloatArray
    """The weighted residuals, then the unpenalised coefficients."""
    coefs: wb.FloatArray
    rates: wb.FloatArray
    """Each coefficient's derivative in its gradient."""
    eta: wb.FloatArray
    mismatch: wb.FloatArray
    error: float
    """A bound on every column's violation."""


class _RowSpace:
    def __init__(self, task: wb.Task, table: Table) -> None:
        problem, _, weights = task
        self.problem, self.table, self.n = problem, table, problem.n
        self.shrunk, self.free = (
            ((weights > 0) & (weights < np.inf)).nonzero()[0],
            (weights == 0).nonzero()[0],
        )
        self.weights, present = weights[self.shrunk], (problem.weights > 0)[:, None]
        self.ones = int(problem.has_intercept)
        self.design = problem.columns(self.shrunk) * present
        self.fixed = np.hstack([np.ones((self.n, self.ones)), problem.columns(self.free)]) * present
        rows = (
            np.where(present[:, 0], problem.weights, np.inf) ** -0.5
            * (problem.spread * problem.strictness).max()
        )
        self.scale = np.r_[rows, [problem.intercept_strictness] * self.ones, problem.strictness[self.free]]
        self.jacobian: tuple[wb.FloatArray, NDArray[np.int32]] | None = None

    def null_unknowns(self) -> wb.FloatArray:
        residuals = self.problem.weights * self.problem.neg_gradient(self.problem.null_eta)
        return np.concatenate(
            [residuals, [self.problem.null_intercept] * self.ones, np.zeros(len(self.free))]
        )

    def solve(self, lam: float, guess: wb.FloatArray, near: wb.FloatArray) -> _Point | None:
        from scipy.linalg.lapack import dgetrs

        point = self._point(guess, lam, near)
        for _ in range(MOST_STEPS):
            if point.error <= wb.TOLERANCE * self.problem.gradient_scale / 2:
                return point
            fresh, before = self.jacobian is None, point
            step = dgetrs(*(self.jacobian or self._factor_jacobian(point)), point.mismatch)[0]
            trials = (
                self._point(before.unknowns + step / 2**halvings, lam, before.coefs)
                for halvings in range(MOST_HALVINGS if fresh else 1)
            )
            point = next((trial for trial in trials if trial.error < before.error), before)
            if not point.error < SLOW * before.error:
                self.jacobian = None
            if fresh and point is before:
                break
        return None

    def _point(self, unknowns: wb.FloatArray, lam: float, near: wb.FloatArray) -> _Point:
        problem, (residuals, unpenalised) = self.problem, (unknowns[: self.n], unknowns[self.n :])
        coefs, rates = invert_derivatives(self.table, residuals @ self.design, lam * self.weights, near)
        eta = self.design @ coefs + self.fixed @ unpenalised
        mismatch = np.concatenate(
            [problem.weights * problem.neg_gradient(eta) - residuals, -residuals @ self.fixed]
        )
        return _Point(unknowns, coefs, rates, eta, mismatch, float(np.linalg.norm(mismatch * self.scale)))

    def _factor_jacobian(self, point: _Point) -> tuple[wb.FloatArray, NDArray[np.int32]]:
        from scipy.linalg.lapack import dgetrf

        root, identity = self.design * np.sqrt(point.rates), np.eye(self.n)
        hessian = self.problem.bound_loss.hessian(point.eta, identity)
        upper = np.hstack([identity + hessian @ (root @ root.T), hessian @ self.fixed])
        lower = np.pad(self.fixed.T, [(0, 0), (0, self.fixed.shape[1])])
        factors, pivots, _ = dgetrf(np.vstack([upper, lower]))
        self.jacobian = factors, pivots
        return factors, pivots


def table_dual_path(
    penalty: wb.Penalty, form: Form, task: wb.Task, start: wb.Solution | None
) -> wb.Solution | None:
    problem, lambdas, weights = task
    if (
        problem.positive
        or not (isinstance(form, Table) and penalty.shape.strictly_convex and lambdas.all())
        or problem.is_sparse
    ):
        return None
    if np.count_nonzero(weights < np.inf) <= max(FEWEST_COLUMNS, 2 * problem.n):
        return None
    task = task.at(lambdas[len(start.values) :]) if start else task
    if (solution := _path(task, form)) is None:
        return None
    columns, tolerance = solution.columns, wb.TOLERANCE * problem.gradient_scale
    limits = tolerance, problem.strictness[columns]
    return (
        None
        if len(disagreeing(penalty, form, solution.values, task.lambdas, weights[columns], *limits))
        else solution
    )


@np.errstate(all="ignore")
def _path(task: wb.Task, table: Table) -> wb.Solution | None:
    """None if the steps do not settle. A lambda that is too far from the last is reached by one between."""
    space, waiting = _RowSpace(task, table), task.lambdas.tolist()[::-1]
    points: dict[float, _Point] = {}
    for _ in range(len(waiting) + MOST_DETOURS):
        lam, earlier = waiting[-1], list(points)[-4:]
        if earlier:
            guess = extrapolation_weights(np.log([*earlier, lam])) @ [points[at].unknowns for at in earlier]
            point = space.solve(lam, guess, points[earlier[-1]].coefs)
        else:
            point = space.solve(lam, space.null_unknowns(), np.zeros(len(space.shrunk)))
        if point is None:
            waiting.append((lam * earlier[-1]) ** 0.5 if earlier else 10 * lam)
            continue
        points[waiting.pop()] = point
        if not waiting:
            return _solution(space, [points[lam] for lam in task.lambdas.tolist()])
    return None


def _solution(space: _RowSpace, points: list[_Point]) -> wb.Solution:
    intercepts, free = np.split([point.unknowns[space.n :] for point in points], [space.ones], axis=1)
    columns, values = np.r_[space.shrunk, space.free], np.hstack([[point.coefs for point in points], free])
    order, converged = columns.argsort(), np.ones(len(points), dtype=bool)
    levels = None if space.problem.family.is_least_squares else intercepts.sum(axis=1)
    return wb.Solution(columns[order], values[:, order], converged, levels)


def extrapolation_weights(x: wb.FloatArray) -> wb.FloatArray:
    """Those of the values at x[:-1] in their polynomial's value at x[-1]."""
    gaps = x[:-1, None] - x[:-1]
    factors = np.divide(x[-1] - x[:-1], gaps, out=np.ones_like(gaps), where=gaps != 0)
    return np.asarray(factors.prod(axis=1))
