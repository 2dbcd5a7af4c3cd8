"""From what a selector returns to candidate fits, so that it can be tuned and scored like any method."""

from dataclasses import replace

import numpy as np

from workbench import registry, specs
from workbench.adapters.returned import best_intercept
from workbench.arrays import IntArray
from workbench.contracts.data import Data
from workbench.contracts.estimated import unsettled
from workbench.contracts.method import Method
from workbench.contracts.path import Grid, Path
from workbench.contracts.problem import Problem
from workbench.contracts.selection import REFITTED, SHRUNK, Selection
from workbench.contracts.solver import Solution
from workbench.errors import NotApplicable
from workbench.fitting.problem import prepare
from workbench.fitting.refit import refit

LEVEL = 0.05
EVERY_SIZE_UP_TO, MOST_SIZES = 50, 100
SEPARATED = 1e-3
"""A fit with less than this share of the empty model's loss has separated the outcomes."""

ALL_SELECTED = (
    "No coefficient is 0, so every column counts as selected, whatever its score. Return a support too; "
    "or return the scores alone, and the tuner chooses how many to take."
)
BY_P_VALUE = f"Columns count as selected if the p-value that the method gives is at most {LEVEL}."
BY_INTERVAL = "Columns count as selected if the interval that the method gives excludes 0."


def selection_path(
    selection: Selection,
    data: Data,
    rng: np.random.Generator,
    grid: Grid | None = None,
    saturated: str | None = None,
) -> Path:
    """The candidates of a selection. The host calls this on whatever selection a method returns.

    Args:
        selection: what the method found.
        data: the rows that it was given.
        rng: breaks ties among scores.
        grid: for scores alone, the sizes wanted, as ``{"size": [...]}``.
        saturated: the spec of the method that refits a support with no unpenalised fit. By default it is
            the first default penalty that drops no column, which is ridge.

    Example:
        >>> wb.selection_path(wb.Selection(support={0, 1}), data, np.random.default_rng(1)).sizes
        array([2])
    """
    found, data = _with_support(selection.checked(data.p, data.names)), unsettled(data)
    if found.coef is not None:
        path = _as_given(found, data)
        if found.support is None and found.scores is not None and found.coef[prepare(data).varies].all():
            path = path.replace(notices=[ALL_SELECTED])
    elif found.support is None:
        return _top_ranked(found, data, rng, grid)
    else:
        kept, free = _kept_and_free(data)
        found = replace(found, support=np.union1d(kept, np.intersect1d(found.support, free)))
        path = _refitted(found.support, data, rng, saturated)
    return path.replace(selections=[_evidence(found)], notices=(*found.notices, *path.notices))


def _with_support(found: Selection) -> Selection:
    if found.support is not None:
        return found
    if found.p_values is not None:
        chosen, rule = found.p_values <= LEVEL, BY_P_VALUE
    elif found.intervals is not None:
        chosen, rule = (found.intervals[:, 0] > 0) | (found.intervals[:, 1] < 0), BY_INTERVAL
    else:
        return found
    return replace(found, support=chosen.nonzero()[0], notices=(*found.notices, rule))


def _evidence(found: Selection) -> Selection | None:
    """Without what the path holds itself; None if that is all."""
    if all(each is None for each in (found.support, found.scores, found.p_values, found.intervals)):
        return None
    return replace(found, coef=None, intercept=None, notices=())


def _kept_and_free(data: Data) -> tuple[IntArray, IntArray]:
    weights = np.ones(data.p) if data.penalty_weights is None else data.penalty_weights
    return (weights == 0).nonzero()[0], ((weights > 0) & (weights < np.inf)).nonzero()[0]


def _as_given(found: Selection, data: Data) -> Path:
    if found.intercept is not None:
        return Path(found.coef, found.intercept)
    return Path(found.coef, best_intercept(data, data.X @ found.coef))


def _unpenalised(problem: Problem, columns: IntArray) -> Solution | None:
    """None if the fit is saturated: it then reproduces the training rows, and says nothing of others."""
    if len(columns) and len(columns) >= np.count_nonzero(problem.weights) - 1:
        return None
    solution = refit(problem, columns)
    if problem.family.is_least_squares or not len(columns):
        return solution
    loss, null = problem.loss(np.array([solution.linear_predictor(problem)[0], problem.null_eta]))
    return solution if solution.converged.all() and loss >= SEPARATED * null else None


def _to_path(problem: Problem, solution: Solution) -> Path:
    columns, values, converged, intercepts = solution
    return problem.to_path(columns, values, intercepts=intercepts, converged=converged)


def _refitted(support: IntArray, data: Data, rng: np.random.Generator, saturated: str | None) -> Path:
    chosen = data.select(support)
    problem = prepare(chosen)
    if solution := _unpenalised(problem, problem.varies.nonzero()[0]):
        return _to_path(problem, solution).widen(support, data.p).replace(notices=[REFITTED])
    saturated = saturated or _dense_penalty()
    method: Method = specs.one("method", saturated)
    fit = method.fit(chosen, rng)
    notices = [f"{SHRUNK}they were refitted by {saturated}."]
    return Path(
        fit.coef,
        fit.intercept,
        columns=support,
        p=data.p,
        converged=np.array([fit.converged]),
        notices=notices,
    )


def _dense_penalty() -> str:
    for cls in registry.defaults("penalty"):
        if not specs.one("method", cls.name).penalty.shape.sparse:
            return str(cls.name)
    raise NotApplicable("the selected columns have no unpenalised fit, and no default penalty keeps them all")


def _top_ranked(found: Selection, data: Data, rng: np.random.Generator, grid: Grid | None) -> Path:
    kept, free = _kept_and_free(data)
    # Ties go at random: the first columns of a simulation are often the true ones.
    free = rng.permutation(free[found.scores[free] > -np.inf])
    ranked = free[np.argsort(-found.scores[free], kind="stable")]
    given = grid is not None and "size" in grid
    sizes = np.asarray(grid["size"]) if grid and given else _sizes(min(len(ranked), data.n // 2))
    columns = np.concatenate([kept, ranked[: sizes.max()]])
    problem = prepare(data.select(columns))
    fits: dict[int, Path] = {}
    for size in np.union1d(0, sizes).tolist():
        usable = problem.varies[: len(kept) + size].nonzero()[0]
        solution = _unpenalised(problem, usable) if size else refit(problem, usable)
        if solution is None:
            break
        fits[size] = _to_path(problem, solution)
    if not given:
        sizes = np.array(list(fits))
    # A fold that saturates sooner than all the rows repeats its largest fit.
    path = Path.join([fits.get(size) or fits[max(fits)] for size in sizes.tolist()]).widen(columns, data.p)
    return path.replace(
        params={"size": sizes}, selections=[_evidence(found)] * len(sizes), notices=(*found.notices, REFITTED)
    )


def _sizes(largest: int) -> IntArray:
    if largest < MOST_SIZES:
        return np.arange(largest + 1)
    spaced = np.geomspace(EVERY_SIZE_UP_TO, largest, MOST_SIZES - EVERY_SIZE_UP_TO).round()
    return np.union1d(np.arange(EVERY_SIZE_UP_TO), spaced.astype(np.intp))
