"""For methods that build on another method's fit."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.tuners.nested import shares_folds, tuned_in_folds
from workbench_plugins.tuners.scoring import Scoring


class Estimate(NamedTuple):
    z: wb.FloatArray
    """The coefficients on the problem's scale, which has no units."""
    converged: bool


def first_estimate(init: wb.Method, data: wb.Data, standardize: bool, rng: np.random.Generator) -> Estimate:
    problem = wb.prepare(data, standardize)
    slopes, converged, _ = _fitted(init, data, problem, rng)
    return Estimate(slopes * (problem.x_scale / problem.y_scale), converged)


def first_estimates(
    init: wb.Method, datasets: Sequence[wb.Data], standardize: bool, rng: np.random.Generator
) -> list[Estimate]:
    """One for each training set. Where it can, each tunes ``init`` over the other folds."""
    problems = [wb.prepare(data, standardize) for data in datasets]
    suitable = _depends_on_rows_alone(init) and shares_folds(init, len(datasets))
    nested = wb.NestedFolds.of(datasets) if suitable else None
    if nested is not None:
        assert isinstance(init, wb.Penalized)
        lambdas = _fitted(init, nested.whole, wb.prepare(nested.whole, standardize), rng)[2]
        assert lambdas is not None
        if len(lambdas) > 1 and not (init.penalty.shape.strictly_convex and any(map(_has_twins, problems))):
            fits = datasets[0].shared(
                _key("first estimates", init, datasets[0], lambdas),
                lambda: list(tuned_in_folds(init, datasets, nested, lambdas, rng)),
            )
            return [
                Estimate(slopes * (problem.x_scale / problem.y_scale), converged)
                for problem, (slopes, converged) in zip(problems, fits, strict=True)
            ]
    return [first_estimate(init, data, standardize, rng) for data in datasets]


def _fitted(
    init: wb.Method, data: wb.Data, problem: wb.Problem, rng: np.random.Generator
) -> tuple[wb.FloatArray, bool, wb.FloatArray | None]:
    """The slopes, whether they converged, and the lambdas that were tried."""
    columns = np.arange(data.p)
    if _has_twins(problem):
        columns = columns[problem.usable_weights(data.penalty_weights) < np.inf]

    def estimate() -> tuple[wb.FloatArray, bool, wb.FloatArray | None]:
        fit, slopes = (
            init.fit(data if len(columns) == data.p else data.select(columns), rng),
            np.zeros(data.p),
        )
        slopes[columns] = fit.coef
        return slopes, fit.converged, None if fit.path is None else fit.path.lambdas

    if _depends_on_rows_alone(init):
        # Several methods start from the same tuned lasso, and each asks again when its grid is extended.
        return data.shared(_key("first estimate", init, data, columns), estimate)
    return estimate()


def _has_twins(problem: wb.Problem) -> bool:
    """Ridge would share an effect among equal columns, of which the second stage sees only one."""
    return bool((problem.twin != np.arange(problem.p)).any())


def _key(name: str, init: wb.Method, data: wb.Data, setting: wb.IntArray | wb.FloatArray) -> Hashable:
    return (
        name,
        init,
        setting.tobytes(),
        None if data.penalty_weights is None else data.penalty_weights.tobytes(),
    )


def _depends_on_rows_alone(init: wb.Method) -> bool:
    """Whether it draws no random number but the folds, and its parameters can name its result."""
    if type(init) is not wb.Penalized or init.all_needs() or not isinstance(init.tune, Scoring | None):
        return False
    try:
        hash(init)
    except TypeError:
        return False
    return True


def resting_on(path: wb.Path, converged: bool) -> wb.Path:
    """A candidate has converged only if the stage before it did."""
    return path if converged else path.replace(converged=np.zeros(len(path), dtype=bool))


def adaptive_weights(first: wb.FloatArray, gamma: float, weights: wb.FloatArray | None) -> wb.FloatArray:
    """``weights * |first| ** -gamma``, in which a weight of 0 stays 0."""
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        adaptive: wb.FloatArray = np.abs(first) ** -gamma
        return adaptive if weights is None else np.where(weights == 0, 0.0, weights * adaptive)
