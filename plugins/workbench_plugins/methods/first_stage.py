"""For methods that build on another method's fit."""

import numpy as np

import workbench as wb
from workbench_plugins.tuners.scoring import Scoring


def first_estimate(
    init: wb.Method, data: wb.Data, problem: wb.Problem, rng: np.random.Generator
) -> tuple[wb.FloatArray, bool]:
    """The coefficients of ``init`` on the problem's scale, which has no units, and whether it converged."""
    columns = np.arange(data.p)
    if (problem.twin != columns).any():
        # Ridge would share an effect among equal columns, of which the second stage sees only one.
        columns = columns[problem.usable_weights(data.penalty_weights) < np.inf]

    def estimate() -> tuple[wb.FloatArray, bool]:
        fit, slopes = (
            init.fit(data if len(columns) == data.p else data.select(columns), rng),
            np.zeros(data.p),
        )
        slopes[columns] = fit.coef
        return slopes, fit.converged

    if _depends_on_rows_alone(init):
        # Several methods start from the same tuned lasso, and each asks again when its grid is extended.
        weights = None if data.penalty_weights is None else data.penalty_weights.tobytes()
        slopes, converged = data.shared(("first estimate", init, columns.tobytes(), weights), estimate)
    else:
        slopes, converged = estimate()
    return slopes * (problem.x_scale / problem.y_scale), converged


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
