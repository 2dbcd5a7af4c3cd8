"""Tuning a first stage in all the folds of an outer cross-validation at once."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

import workbench as wb
from workbench_plugins.tuners.cv import CV, Curve, mean_and_variance

FEWEST_FOLDS = 5
"""With fewer, the inner fits would lose too many of their rows."""
FINE_GRID = 100
"""Of this many lambdas or more, every second is tried. The choice varies far more than that among folds."""


def shares_folds(method: wb.Method, count: int) -> bool:
    """Whether, inside one of ``count`` folds, the other folds can serve the method's tuner."""
    tuner = method.tune
    if type(method) is not wb.Penalized or type(tuner) is not CV or not method.tunable or method.loss:
        return False
    return tuner.folds == count >= FEWEST_FOLDS and tuner.score is None and tuner.repeats == 1


def tuned_in_folds(
    tuner: CV,
    paths: Callable[[Sequence[wb.Data], wb.Grid], Iterator[wb.Path]],
    datasets: Sequence[wb.Data],
    nested: wb.NestedFolds,
    lambdas: wb.FloatArray,
    floor: float,
) -> Iterator[tuple[wb.FloatArray, bool]]:
    """Each training set's slopes at the lambda that it chooses among these, and whether they converged.

    ``floor`` is the lambda at which cross-validation on all the rows ended.
    """
    if len(lambdas) >= FINE_GRID:
        lambdas = np.append(lambdas[:-1:2], lambdas[-1])
    lambdas = lambdas[lambdas >= floor]
    candidates = wb.Path(np.zeros((len(lambdas), 0)), np.zeros(len(lambdas)), {"lam": lambdas})
    choices, others = [], ~np.eye(len(datasets), dtype=bool)
    with np.errstate(over="ignore", invalid="ignore"):
        deviances, flags = nested.deviances(lambda sets: paths(sets, candidates.params))
        for deviance, converged, inner in zip(deviances, flags, others, strict=True):
            sizes = nested.sizes[inner]
            curve = Curve(*mean_and_variance(deviance, sizes), converged, deviance)
            choices.append(tuner.best(curve, candidates, nested.whole))
    refits = paths(datasets, {"lam": lambdas[: max(choice.index for choice in choices) + 1]})
    for path, choice in zip(refits, choices, strict=True):
        slopes = np.zeros(path.p)
        slopes[path.columns] = path.values[choice.index]
        yield slopes, choice.converged and bool(path.converged[choice.index])
