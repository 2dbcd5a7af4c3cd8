"""``wb.estimator`` and ``wb.sweep``: outside code with parameters to tune or to vary."""

import itertools
import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from workbench.contracts.generator import Generator
from workbench.contracts.method import Method
from workbench.errors import UsageError
from workbench.registry.kinds import ESTIMATOR, PYTHON
from workbench.specs.building import Builder
from workbench.specs.notation import MOST_CROSSED, Call


def estimator(model: Any, /, **parameters: Any) -> Method:
    """A scikit-learn-style estimator as a method, with parameters for the study's tuner to choose.

    Args:
        model: an estimator, a pipeline, a class, or a class's name such as ``"skglm.MCPRegression"``.
        **parameters: the estimator's own, and the keywords below. A list, range or array is tuned over, and
            ``"lambdas"`` stands for the lasso's default grid. Any other value, a tuple too, is fixed.

    Keyword Args:
        standardize: whether it is given standardised columns, as our penalties are; True by default.
        refit: whether to score an unpenalised fit of what it selects or ranks highest, and not itself.
        tune: its tuner; by default the study's.

    Example:
        >>> from sklearn.linear_model import Lasso
        >>> wb.fit(X, y, wb.estimator(Lasso(), alpha=[1, 0.1, 0.01])).params
    """
    keywords = tuple((name, _values(value) or _fixed(value)) for name, value in parameters.items())
    return cast(Method, Builder().build(Method, Call(ESTIMATOR, (model,), keywords)))


def sweep(draw: Callable[..., Any], /, **settings: Any) -> list[Generator]:
    """Scenarios from your own generator: one for each combination of its settings.

    Args:
        draw: a function that draws data.
        **settings: its own arguments. A list, range or array is swept, the last fastest. Any other value,
            a tuple too, is fixed.

    Example:
        >>> def draw(rng, n):
        ...     X = rng.standard_normal((n, 3))
        ...     return X, X[:, 0] + rng.standard_normal(n)
        >>> results = wb.compare("lasso", wb.sweep(draw, n=[50, 100]), reps=2, workers=0)
    """
    lists = [_values(value) or (value,) for value in settings.values()]
    if math.prod(map(len, lists)) > MOST_CROSSED:
        raise UsageError(f"a sweep may make at most {MOST_CROSSED:,} combinations")
    calls = (
        Call(PYTHON, (draw,), tuple(zip(settings, each, strict=True))) for each in itertools.product(*lists)
    )
    return [cast(Generator, Builder().build(Generator, call)) for call in calls]


def _values(value: Any) -> tuple[Any, ...]:
    """Empty unless it lists several to go through."""
    if not isinstance(value, list | range | np.ndarray):
        return ()
    if not len(value):
        raise UsageError("a list of values is empty")
    return tuple(value.tolist() if isinstance(value, np.ndarray) and value.ndim == 1 else value)


def _fixed(value: Any) -> Any:
    """A spec reads a tuple as values to tune over, so it goes in as the only one of them."""
    return (value,) if isinstance(value, tuple) else value
