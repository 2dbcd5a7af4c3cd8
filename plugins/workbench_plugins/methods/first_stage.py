"""For methods that build on another method's fit."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.tuners.cv import CV
from workbench_plugins.tuners.nested import shares_folds, tuned_in_folds
from workbench_plugins.tuners.scoring import Scoring


class Estimate(NamedTuple):
    z: wb.FloatArray
    """The coefficients on the problem's scale, which has no units."""
    converged: bool


class Fitted(NamedTuple):
    slopes: wb.FloatArray
    converged: bool
    lambdas: wb.FloatArray | None
    floor: float
    """The smallest of the lambdas that its tuner scored."""


def first_estimate(init: wb.Method, data: wb.Data, standardize: bool, rng: np.random.Generator) -> Estimate:
    slopes, converged, *_ = _fitted(init, data, standardize, rng)
    return _scaled(slopes, converged, wb.prepare(data, standardize))


def first_estimates(
    init: wb.Method, datasets: Sequence[wb.Data], standardize: bool, rng: np.random.Generator
) -> list[Estimate]:
    """One for each training set. Where it can, each tunes ``init`` over the other folds."""
    suitable = _depends_on_rows_alone(init) and shares_folds(init, len(datasets))
    nested = wb.NestedFolds.of(datasets) if suitable else None
    whole = None if nested is None else _fitted(init, nested.whole, standardize, rng)
    if nested is None or whole is None or (lambdas := whole.lambdas) is None or len(lambdas) == 1:
        return [first_estimate(init, data, standardize, rng) for data in datasets]

    def paths(sets: Sequence[wb.Data], grid: wb.Grid) -> Iterator[wb.Path]:
        assert isinstance(init, wb.Penalized)
        if init.penalty.shape.strictly_convex:
            sets = [_without_twins(data, standardize) for data in sets]
        return init.paths(sets, rng, grid)

    tuner = init.tune
    assert isinstance(tuner, CV)
    fits = datasets[0].shared(
        _key("first estimates", init, datasets[0], standardize),
        lambda: list(tuned_in_folds(tuner, paths, datasets, nested, lambdas, whole.floor)),
    )
    return [_scaled(*fit, wb.prepare(data, standardize)) for data, fit in zip(datasets, fits, strict=True)]


def _scaled(slopes: wb.FloatArray, converged: bool, problem: wb.Problem) -> Estimate:
    return Estimate(slopes * (problem.x_scale / problem.y_scale), converged)


def _without_twins(data: wb.Data, standardize: bool) -> wb.Data:
    """Ridge would share an effect among equal columns, of which the second stage sees only one."""
    problem = wb.prepare(data, standardize)
    if (problem.twin == np.arange(data.p)).all():
        return data
    return data.with_penalty_weights(problem.usable_weights(data.penalty_weights))


def _fitted(init: wb.Method, data: wb.Data, standardize: bool, rng: np.random.Generator) -> Fitted:
    columns, distinct = np.arange(data.p), _without_twins(data, standardize)
    if distinct is not data:
        columns = columns[np.asarray(distinct.penalty_weights) < np.inf]

    def estimate() -> Fitted:
        fit, slopes = (
            init.fit(data if len(columns) == data.p else data.select(columns), rng),
            np.zeros(data.p),
        )
        slopes[columns] = fit.coef
        lambdas, floor = None if fit.path is None else fit.path.lambdas, 0.0
        if lambdas is not None and fit.choice is not None and fit.choice.score is not None:
            floor = lambdas[~np.isnan(fit.choice.score)].min(initial=lambdas[0])
        return Fitted(slopes, fit.converged, lambdas, floor)

    if _depends_on_rows_alone(init):
        # Several methods start from the same tuned lasso, and each asks again when its grid is extended.
        return data.shared(_key("first estimate", init, data, columns.tobytes()), estimate)
    return estimate()


def _key(name: str, init: wb.Method, data: wb.Data, setting: Hashable) -> Hashable:
    return name, init, setting, None if data.penalty_weights is None else data.penalty_weights.tobytes()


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
