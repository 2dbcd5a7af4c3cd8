"""What an estimator is made of."""

import inspect
from collections.abc import Mapping
from typing import Any

from workbench.contracts.loss import Loss
from workbench.errors import UsageError


def is_estimator(spec: object) -> bool:
    return hasattr(spec, "fit") and hasattr(spec, "get_params")


def is_selector(estimator: Any) -> bool:
    return hasattr(estimator, "get_support")


def steps_of(pipeline: Any) -> list[Any]:
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def last_step(estimator: Any) -> Any:
    if hasattr(estimator, "steps"):
        return last_step(estimator.steps[-1][1])
    inner = getattr(estimator, "estimator", None)
    return last_step(inner) if is_estimator(inner) else estimator


def classifies(estimator: Any, family: Loss) -> bool:
    from sklearn.base import RegressorMixin, is_classifier

    last = last_step(estimator)
    if hasattr(last, "__sklearn_tags__") and is_classifier(last):
        return True
    # A regressor with probabilities, as adelie's is, is one class for all families.
    return hasattr(last, "predict_proba") and (family.is_binary or not isinstance(last, RegressorMixin))


def set_parameters(estimator: Any, values: Mapping[str, Any]) -> None:
    """``set_params``, which alone cannot reach into a plain object such as a penalty of skglm's."""
    for key, value in values.items():
        name, _, inner = key.partition("__")
        if inner and hasattr(estimator, name) and not is_estimator(part := getattr(estimator, name)):
            # Other fits share the object, and ``copy`` would mark its class in a way that numba rejects.
            changed = object.__new__(type(part))
            vars(changed).update(vars(part), **{inner: value})
            setattr(estimator, name, changed)
        else:
            estimator.set_params(**{key: value})


def unfitted(estimator: Any) -> Any:
    """An unfitted copy: an earlier fit may have used the test rows."""
    try:
        from sklearn.base import clone
    except ImportError:
        raise UsageError("estimators need scikit-learn: pip install scikit-learn") from None
    if not _breaks_clone(estimator):
        return clone(estimator, safe=False)
    if hasattr(estimator, "steps"):
        return type(estimator)([(name, unfitted(step)) for name, step in estimator.steps])
    names = inspect.signature(type(estimator)).parameters
    return type(estimator)(**{name: getattr(estimator, name) for name in names})


def _breaks_clone(estimator: Any) -> bool:
    """Whether ``clone`` fails because it lists nested parameters as its own, as skglm's estimator does."""
    if hasattr(estimator, "steps"):
        return any(_breaks_clone(step) for _, step in estimator.steps)
    return is_estimator(estimator) and any("__" in name for name in estimator.get_params(deep=False))
