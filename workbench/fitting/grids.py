"""Where a penalty's lambda grid starts and ends, derived from its formula."""

import math
from functools import lru_cache

import numpy as np

from workbench.arrays import FloatArray, IntArray, are_ones, largest, read_only
from workbench.contracts.penalty import TABLE_POINTS, Penalty
from workbench.contracts.solver import Task
from workbench.errors import ContractError
from workbench.fitting.refit import refit

LARGEST_STEP = 0.93
"""A non-convex path never multiplies lambda by less than this: the default grid's own step."""
SMALLEST_RUNG = 1e-6
NEARLY_NULL = 0.01
NEARLY_FREE_TALL, NEARLY_FREE_WIDE = 1e-4, 1e-3
ONE_AND_THREE = read_only(np.array([[1.0], [3.0]]))

Ladder = tuple[FloatArray, IntArray | slice | None]
"""The lambdas to solve at, and where the wanted ones lie among them; None if all are wanted."""


@lru_cache(maxsize=16)
def _fractions(count: int) -> FloatArray:
    return read_only(np.linspace(0, 1, count))


def log_spaced(top: float, ratio: float, count: int) -> FloatArray:
    return top * ratio ** _fractions(count)


def gradient_at_start(task: Task) -> FloatArray:
    """The size of each penalised column's gradient once the unpenalised columns are fitted; else 0."""
    problem, _, weights = task
    if np.count_nonzero(weights) == len(weights):
        if not problem.positive:
            return task.gradient_sizes(problem.correlations) * (weights < np.inf)
        neg_gradient = problem.correlations
    else:
        start = refit(problem, (weights == 0).nonzero()[0])
        neg_gradient = problem.cross(problem.neg_gradient(start.linear_predictor(problem)[0]))
    gradient_size = task.gradient_sizes(neg_gradient)
    above_rounding = gradient_size * problem.strictness > 1e-12 * problem.gradient_scale
    return np.where((weights > 0) & (weights < np.inf) & above_rounding, gradient_size, 0.0)


def _null_curvature(task: Task) -> FloatArray:
    """Of the loss at the empty model, along each column, in the penalty's own argument."""
    problem = task.problem
    if task.by_curvature or problem.family.is_least_squares:
        return problem.spread**2
    return problem.spread**2 * float(problem.weights @ problem.curvature(problem.null_eta))


def emptying_lambda(penalty: Penalty, task: Task, share: float = 1.0) -> float:
    """The smallest lambda at which a sparse penalty holds back ``share`` of every column's gradient."""
    weights = task.weights
    unweighted = (
        type(task).gradient_sizes is Task.gradient_sizes and are_ones(weights) and not task.problem.positive
    )
    if penalty.entry_rate is not None:
        if unweighted:
            return share * task.problem.gradient_scale / penalty.entry_rate
        return share * largest(gradient_at_start(task) / np.maximum(weights, 1e-300)) / penalty.entry_rate
    curvature, top = _null_curvature(task), 0.0
    if unweighted and task.problem.gradient_scale and are_ones(curvature):
        top = float(_entry_lambdas(penalty, 1.0, share * task.problem.gradient_scale))
    else:
        gradient_size = gradient_at_start(task)
        live = gradient_size.nonzero()[0]
        octaves = np.floor(np.log2(curvature[live]) + 1e-6)
        for octave in set(octaves.tolist()):
            alike = live[octaves == octave]
            needed = _entry_lambdas(penalty, 2.0**octave, share * gradient_size[alike])
            top = max(top, largest(needed / weights[alike]))
    if top == np.inf:
        raise ContractError(f"penalty {penalty.name!r}: no lambda gives the empty model")
    return top


def _entry_lambdas(penalty: Penalty, curvature: float, gradients: FloatArray | float) -> FloatArray:
    lambdas, levels = penalty.derived(_log_entry_levels, curvature)
    needed: FloatArray = np.exp(np.interp(np.log(gradients), levels, lambdas, right=np.inf))
    return needed


def _log_entry_levels(penalty: Penalty, curvature: float) -> FloatArray:
    return np.log(penalty.entry_levels(curvature))


def shrinking_range(penalty: Penalty, task: Task) -> tuple[float, float]:
    """For a penalty that never selects: the lambdas that leave nearly nothing, and nearly everything."""
    problem, _, weights = task
    gradient_size = gradient_at_start(task)
    live = gradient_size.nonzero()[0]
    if not len(live):
        return 0.0, 0.0
    curvature = _null_curvature(task)[live]
    size = largest(gradient_size[live] / curvature)
    # The trace bounds every eigenvalue, and with p > n the non-zero ones average about p / n.
    relative = curvature / weights[live]
    stiffest, softest = float(relative.sum()), relative.item(relative.argmin())
    free = NEARLY_FREE_WIDE * len(curvature) / problem.n if len(curvature) >= problem.n else NEARLY_FREE_TALL
    t, needed = [NEARLY_NULL * size, size], [stiffest * size, free * softest * size]
    slopes, tripled = penalty.derivative(np.array([t, t]), ONE_AND_THREE).tolist()
    if all(one and abs(three - 3 * one) <= 1e-12 * three for one, three in zip(slopes, tripled, strict=True)):
        return needed[0] / slopes[0], needed[1] / slopes[1]

    lambdas = TABLE_POINTS
    with np.errstate(all="ignore"):
        reached = penalty.derivative(t + 0 * lambdas[:, None], lambdas[:, None]) >= needed
    if not reached.any(axis=0).all():
        raise ContractError(f"penalty {penalty.name!r}: no lambda shrinks the coefficients nearly to zero")
    top, bottom = lambdas[reached.argmax(axis=0)].tolist()
    return top, bottom


def small_steps(penalty: Penalty, lambdas: FloatArray, tops: list[float]) -> list[Ladder]:
    """For each top, falling lambdas with rungs added from there and across gaps."""
    ratio = _largest_step(penalty, lambdas.item(0))
    gaps = [0, *((lambdas[1:] < ratio * lambdas[:-1]).nonzero()[0] + 1).tolist()]
    reach = lambdas.item(0) if len(gaps) == 1 else -1.0
    return [(lambdas, None) if ratio * top <= reach else _ladder(lambdas, gaps, top, ratio) for top in tops]


def _largest_step(penalty: Penalty, lam: float) -> float:
    """The gradient at which a coefficient jumps falls more slowly than lambda, which can step further."""
    if not (penalty.shape.jumps and lam):
        return LARGEST_STEP
    lambdas, levels = penalty.derived(_log_entry_levels, 1.0)
    span = math.log(1000)
    lower = np.interp(np.interp(math.log(lam), lambdas, levels) - span, levels, lambdas)
    return float(LARGEST_STEP ** min(max((math.log(lam) - lower) / span, 1), 2))


def _ladder(lambdas: FloatArray, gaps: list[int], top: float, ratio: float) -> Ladder:
    floor, rungs = SMALLEST_RUNG * top, {}
    for gap in gaps if floor else ():
        low, above = max(lambdas.item(gap), floor), lambdas.item(gap - 1) if gap else top
        if low < ratio * above:
            count = int(math.log(low / above) / math.log(ratio))
            rungs[gap] = [low / ratio**step for step in range(count, 0, -1)]
    if not rungs:
        return lambdas, None
    if rungs.keys() == {0}:
        return np.concatenate([rungs[0], lambdas]), slice(len(rungs[0]), None)
    places = np.repeat(list(rungs), [len(added) for added in rungs.values()])
    given = np.arange(len(lambdas))
    return np.insert(lambdas, places, np.concatenate([*rungs.values()])), given + places.searchsorted(
        given, "right"
    )
