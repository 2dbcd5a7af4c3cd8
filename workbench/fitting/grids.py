"""Where a penalty's lambda grid starts and ends, derived from its formula."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from workbench.contracts.arrays import BoolArray, FloatArray, IntArray, read_only
from workbench.contracts.errors import ContractError
from workbench.contracts.penalty import Penalty
from workbench.fitting.problem import Problem
from workbench.fitting.refit import refit

LARGEST_STEP = 0.93
"""A non-convex path never multiplies lambda by less than this: the default grid's own step."""
SMALLEST_RUNG = 1e-6
NEARLY_NULL = 0.01
NEARLY_FREE_TALL, NEARLY_FREE_WIDE = 1e-4, 1e-3


@lru_cache(maxsize=16)
def _fractions(count: int) -> FloatArray:
    return read_only(np.linspace(0, 1, count))


def log_spaced(top: float, ratio: float, count: int) -> FloatArray:
    return top * ratio ** _fractions(count)


def pull_at_start(problem: Problem, weights: FloatArray) -> FloatArray:
    """The size of each penalised column's gradient once the unpenalised columns are fitted; else 0."""
    if weights.all():
        return np.abs(problem.correlations) * (weights < np.inf)
    start = refit(problem, (weights == 0).nonzero()[0])
    eta = problem.columns(start.columns) @ start.values[0] + (0 if start.intercepts is None else start.intercepts)
    pull = np.abs(problem.cross(problem.y - problem.family.mean(eta)))
    return np.where((weights > 0) & (weights < np.inf) & (pull > 1e-12 * problem.gradient_scale), pull, 0.0)


def emptying_lambda(penalty: Penalty, problem: Problem, weights: FloatArray, share: float = 1.0) -> float:
    """The smallest lambda at which a sparse penalty holds back ``share`` of every column's pull."""
    pull = pull_at_start(problem, weights)
    if penalty.entry_rate is not None:
        return share * float((pull / np.maximum(weights, 1e-300)).max(initial=0)) / penalty.entry_rate
    # Only a column that no other beats in both pull and weight can be the first to enter.
    order = pull.nonzero()[0]
    if not len(order):
        return 0.0
    order = order[np.lexsort((-pull[order], weights[order]))]
    front = order[pull[order] == np.maximum.accumulate(pull[order])]
    pull, weights = share * pull[front], weights[front]
    curvature = problem.spread[front] ** 2 * problem.family.variance(np.array(problem.y_mean))

    def holds(lam: FloatArray) -> BoolArray:
        held = penalty.slope_at_zero(lam * weights) >= pull
        if penalty.shape.jumps:
            held &= penalty.threshold(pull / curvature, lam * weights, 1 / curvature) == 0
        return np.asarray(held.all(axis=1))

    return _smallest_lambda(holds, penalty, "gives the empty model")


def shrinking_range(penalty: Penalty, problem: Problem, weights: FloatArray) -> tuple[float, float]:
    """For a penalty that never selects: the lambdas that leave nearly nothing, and nearly everything."""
    pull = pull_at_start(problem, weights)
    live = pull > 0
    if not live.any():
        return 0.0, 0.0
    curvature = problem.spread[live] ** 2 * problem.family.variance(np.array(problem.y_mean))
    size = float((pull[live] / curvature).max())
    # The trace bounds every eigenvalue, and with p > n the non-zero ones average about p / n.
    relative = curvature / weights[live]
    stiffest, softest = float(relative.sum()), float(relative.min())
    free = NEARLY_FREE_WIDE * len(curvature) / problem.n if len(curvature) >= problem.n else NEARLY_FREE_TALL
    t = np.array([NEARLY_NULL * size, size])
    needed = np.array([stiffest * size, free * softest * size])
    slopes = penalty.derivative(np.array([t, t]), np.array([[1.0], [3.0]]))
    if slopes[0].all() and (np.abs(slopes[1] - 3 * slopes[0]) <= 1e-12 * slopes[1]).all():
        top, bottom = (needed / slopes[0]).tolist()
        return top, bottom

    def reaches(end: int) -> Callable[[FloatArray], BoolArray]:
        return lambda lam: penalty.derivative(np.full(lam.shape, t[end]), lam)[:, 0] >= needed[end]

    top = _smallest_lambda(reaches(0), penalty, "shrinks the coefficients nearly to zero")
    return top, _smallest_lambda(reaches(1), penalty, "shrinks a coefficient of ordinary size")


def _smallest_lambda(holds: Callable[[FloatArray], BoolArray], penalty: Penalty, goal: str) -> float:
    trials = np.geomspace(1e-30, 1e30, 61)
    with np.errstate(all="ignore"):
        for _ in range(9):
            passed = holds(trials[:, None])
            if not passed.any():
                raise ContractError(f"penalty {penalty.name!r}: no lambda {goal}; give a grid with lam=[...]")
            first = int(passed.argmax())
            trials = np.geomspace(trials[max(first - 1, 0)], trials[first], 17)
    # A hair above the tie, so that rounding cannot let a column in.
    return float(trials[-1]) * (1 + 1e-9)


def small_steps(lambdas: FloatArray, top: float) -> tuple[FloatArray, IntArray | slice]:
    """Falling lambdas with rungs added from ``top`` and across gaps, and where the given ones now lie."""
    floor = SMALLEST_RUNG * top
    above = np.concatenate([[max(top, lambdas[0])], lambdas[:-1]])
    gaps = (np.maximum(lambdas, floor) < LARGEST_STEP * above).nonzero()[0]
    if not len(gaps) or not floor:
        return lambdas, slice(None)
    added = np.zeros(len(lambdas), dtype=np.intp)
    parts, done = [], 0
    for gap in gaps.tolist():
        low = max(lambdas[gap], floor)
        added[gap] = np.log(low / above[gap]) / np.log(LARGEST_STEP)
        parts += [lambdas[done:gap], low / LARGEST_STEP ** np.arange(added[gap], 0, -1)]
        done = gap
    return np.concatenate([*parts, lambdas[done:]]), np.arange(len(lambdas)) + added.cumsum()
