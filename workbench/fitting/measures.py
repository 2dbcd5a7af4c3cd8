"""Degrees of freedom and objective values along a penalised path. Computed only when asked for."""

from itertools import pairwise

import numpy as np

from workbench.arrays import FloatArray, IntArray
from workbench.contracts.penalty import Penalty
from workbench.contracts.solver import Solution, Task
from workbench.fitting.stationarity import curvatures


def _where_selected(task: Task, solution: Solution) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each coefficient's rescaled size, lambda and curvature; (1, 0, 1) where it is zero, to stay finite."""
    selected = solution.values != 0
    weights = np.where(selected, task.weights[solution.columns], 0.0)
    v = np.where(selected, curvatures(task, solution), 1.0)
    return np.where(selected, v * np.abs(solution.values), 1.0), task.lambdas[:, None] * weights, v


def objective(penalty: Penalty, task: Task, solution: Solution) -> FloatArray:
    """Loss plus penalty, in squared units of y. A rescaled penalty counts as p(v |b|) / v."""
    problem = task.problem
    loss = problem.loss(solution.linear_predictor(problem))
    size, lam, v = _where_selected(task, solution)
    with np.errstate(all="ignore"):
        cost = np.where(lam > 0, penalty.value(size, lam) / v, 0.0)
    return np.asarray((loss + cost.sum(axis=1)) * problem.y_scale**2)


def unshrunk(penalty: Penalty, task: Task, solution: Solution) -> IntArray:
    """How many penalised coefficients have less than half of the penalty's slope at zero left on them."""
    size, lam, _ = _where_selected(task, solution)
    rows, columns = lam.nonzero()
    size, lam = size[rows, columns], lam[rows, columns]
    return np.bincount(
        rows[penalty.derivative(size, lam) < penalty.slope_at_zero(lam) / 2], minlength=len(task.lambdas)
    )


def smoother_df(penalty: Penalty, task: Task, solution: Solution) -> FloatArray:
    """The intercept plus the trace of the smoother, whose ridge term is the penalty's second derivative."""
    size, lam, v = _where_selected(task, solution)
    # A wide difference: exact for a quadratic, and safe from rounding beside a tiny coefficient.
    with np.errstate(all="ignore"):
        curvature = (penalty.derivative(size + 1e-3, lam) - penalty.derivative(size, lam)) / 1e-3
    trace = _trace(task, solution, np.where(lam > 0, v * curvature, 0.0))
    inflation = penalty.inflation(task.lambdas)
    return task.problem.is_centred + (trace if inflation is None else trace * inflation)


def effective_df(penalty: Penalty, task: Task, solution: Solution) -> FloatArray:
    """The intercept plus Fan and Li's effective number of parameters, whose ridge term is p'(|b|) / |b|."""
    size, lam, v = _where_selected(task, solution)
    with np.errstate(all="ignore"):
        ridge = np.where(lam > 0, v * penalty.derivative(size, lam) / size, 0.0)
        return task.problem.is_centred + _trace(task, solution, ridge)


def _trace(task: Task, solution: Solution, ridge: FloatArray) -> FloatArray:
    """tr Z (Z'WZ + diag(ridge))^-1 Z'W over each candidate's selected columns."""
    problem, least_squares = task.problem, task.problem.family.is_least_squares
    design = problem.columns(solution.columns)
    if least_squares:
        root = design * np.sqrt(problem.weights)[:, None]
        root = np.asarray(np.linalg.qr(root, mode="r")) if root.shape[0] > root.shape[1] > 0 else root
    else:
        variances = problem.curvature(solution.linear_predictor(problem))
    selected = solution.values != 0
    levels = ridge.max(axis=1, initial=0)
    levels[levels == 0] = 1.0
    patterns = np.where(selected, ridge / levels[:, None], -1.0)
    # Along a ridge path only the level changes, so one decomposition serves a whole stretch.
    changed = (np.abs(np.diff(patterns, axis=0)).max(axis=1, initial=0) > 1e-7) | (not least_squares)
    traces = np.zeros(len(ridge))
    for first, end in pairwise([0, *(changed.nonzero()[0] + 1), len(ridge)]):
        if not selected[first].any():
            continue
        if not least_squares:
            weights = problem.weights * variances[first]
            centre = weights @ design / (weights.sum() or 1.0) if problem.is_centred else 0.0
            root = (design - centre) * np.sqrt(weights)[:, None]
        spectrum = _spectrum(root[:, selected[first]], patterns[first, selected[first]])
        with np.errstate(divide="ignore"):
            traces[first:end] = (1 / (1 + levels[first:end, None] / spectrum)).sum(axis=1)
    return traces


def smoother_trace(root: FloatArray, ridge: FloatArray) -> float:
    """The degrees of freedom of a ridge fit: the trace of ``A (A'A + diag(ridge))^-1 A'``.

    Args:
        root: the matrix A, each row already multiplied by the square root of its weight.
        ridge: a term for each column; 0 leaves it unpenalised.

    Example:
        >>> wb.smoother_trace(np.eye(2), np.array([0.0, 1.0]))
        1.5
    """
    with np.errstate(divide="ignore"):
        return float((1 / (1 + 1 / _spectrum(root, ridge))).sum())


def _spectrum(root: FloatArray, pattern: FloatArray) -> FloatArray:
    """Eigenvalues of the Gram matrix relative to the ridge pattern; infinite for each free direction."""
    free = pattern <= 1e-12
    shrunk, rank = root[:, ~free] / np.sqrt(pattern[~free]), 0
    if free.any():
        coefs, _, found, _ = np.linalg.lstsq(root[:, free], shrunk, rcond=1e-10)
        shrunk, rank = shrunk - root[:, free] @ coefs, int(found)
        if free.all():
            rank = int(np.linalg.matrix_rank(root))
    small = shrunk.T @ shrunk if shrunk.shape[0] > shrunk.shape[1] else shrunk @ shrunk.T
    return np.concatenate([np.full(rank, np.inf), np.maximum(np.linalg.eigvalsh(small), 0)])
