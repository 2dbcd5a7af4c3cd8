"""scikit-learn estimators and pipelines as methods."""

import inspect
import re
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.adapters.base import AdaptedMethod, Adapter, seeded_globally
from workbench.adapters.selectors import is_selector, selection_of
from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.path import Grid, Path
from workbench.contracts.selection import Selection
from workbench.errors import ContractError, NotApplicable, UsageError
from workbench.registry.fingerprint import fingerprint, top_package

LONGEST_LABEL = 60
SKLEARN_FOLDS = 5
PROBES_AT_ONCE = 256


def is_estimator(spec: object) -> bool:
    return hasattr(spec, "fit") and hasattr(spec, "get_params")


@dataclass(frozen=True)
class EstimatorMethod(Adapter, AdaptedMethod):
    settings = ("tune",)

    estimator: Any

    @property
    def name(self) -> str:  # type: ignore[override]
        return type(self.estimator).__name__

    @property
    def wrapped(self) -> object:
        return self.estimator

    @classmethod
    def of(cls, estimator: Any) -> "EstimatorMethod":
        estimator = _unfitted(estimator() if isinstance(estimator, type) else estimator)
        last = type(_last_step(estimator))
        documentation = (inspect.getdoc(last) or "").partition("\n\n")[0]
        return cls(_label(estimator), fingerprint(estimator), top_package(last), documentation, estimator)

    def refuses(self, data: Data) -> str | None:
        if data.penalty_weights is not None:
            return "an estimator cannot honour kept or weighted columns"
        if data.weights is not None and not _weight_keywords(self.estimator):
            return "its fit takes no sample_weight, so it cannot honour weighted rows"
        if not all(_takes_splits(self.estimator, key) for key in _leaky_cv_parameters(self.estimator, data)):
            return "its cv takes no splits, so it cannot honour groups, time or given folds"
        classifies = _classifies(self.estimator)
        predicts = hasattr(_last_step(self.estimator), "predict")
        if predicts and classifies != (data.family.link_name == "logit"):
            return f"a {'classifier' if classifies else 'regressor'} cannot fit a {data.family.name} outcome"
        return None

    def path(self, data: Data, rng: np.random.Generator, grid: Grid | None = None) -> Path | Selection:
        X = data.X
        model = _unfitted(self.estimator)
        if settings := _settings(model, data, rng):
            model.set_params(**settings)
        weights = (
            {} if data.weights is None else {key: np.array(data.weights) for key in _weight_keywords(model)}
        )
        with seeded_globally(rng):
            converged = _fit(model, np.array(X), np.array(data.y), weights)
        if _has_coefficients(model):
            return self._as_path(model, data, X).replace(converged=np.array([converged]))
        selection = selection_of(model, data.p, f"estimator {self.label!r}")
        return selection if converged else replace(selection, notices=[f"{self.label} did not converge."])

    def _as_path(self, model: Any, data: Data, X: FloatArray) -> Path:
        slopes, intercept = self._linear(model, X)
        if not np.isfinite(slopes).all():
            return Path(slopes, intercept)
        if _classifies(model) and not hasattr(model, "predict_proba"):
            return Path(slopes, intercept, notices=[f"{self.label} gives scores that are not log-odds"])
        if hasattr(model, "predict"):
            intercept = self._checked_intercept(model, data, X, X @ slopes, intercept)
        return Path(slopes, intercept)

    def _checked_intercept(
        self, model: Any, data: Data, X: FloatArray, eta: FloatArray, intercept: float
    ) -> float:
        """The intercept, after checking that the coefficients reproduce the model's own predictions."""
        scores = _classifies(model) and hasattr(model, "decision_function")
        output = "decision_function" if scores else "predict_proba" if _classifies(model) else "predict"
        given = np.reshape(getattr(model, output)(np.array(X)), (data.n, -1))[:, -1]
        if data.family.is_least_squares:
            # Some, such as partial least squares, state their intercept for centred columns.
            intercept = float(np.mean(given - eta))
        if _agree(eta + intercept if scores else data.family.mean(eta + intercept), given):
            return intercept
        if not data.family.is_least_squares:
            raise NotApplicable(f"it does not predict through the link of the {data.family.name} family")
        raise ContractError(f"estimator {self.label!r} does not predict what its coef_ says")

    def _linear(self, model: Any, X: FloatArray) -> tuple[FloatArray, float]:
        """The fitted model's slopes and intercept in the units of this X."""
        if hasattr(model, "best_estimator_"):
            return self._linear(model.best_estimator_, X)
        if hasattr(model, "steps"):
            return self._linear_pipeline(
                [step for _, step in model.steps if step not in (None, "passthrough")], X
            )
        if not hasattr(model, "coef_"):
            return self._linear_pipeline([model, model.estimator_], X)
        slopes = _dense(model.coef_)
        if slopes.size != X.shape[1]:
            raise ContractError(
                f"estimator {self.label!r} has coef_ of shape {slopes.shape} for {X.shape[1]} columns"
            )
        return slopes.ravel(), float(np.ravel(getattr(model, "intercept_", 0.0))[0])

    def _linear_pipeline(self, steps: list[Any], X: FloatArray) -> tuple[FloatArray, float]:
        first, *rest = steps
        if not rest:
            return self._linear(first, X)
        Z = _dense(first.transform(np.array(X)))
        inner, intercept = self._linear_pipeline(rest, Z)
        slopes = _slopes_on_input(first, X, Z, inner)
        offset = float(np.mean(Z @ inner - X @ slopes))
        if not _agree(X @ slopes + offset, Z @ inner):
            raise ContractError(
                f"estimator {self.label!r}: {type(first).__name__} is not linear, so X has no coefficients"
            )
        return slopes, intercept + offset


def _has_coefficients(model: Any) -> bool:
    """Whether the fitted model predicts by a ``coef_``: its own, or that of a refit on what it selects."""
    if hasattr(model, "best_estimator_"):
        return _has_coefficients(model.best_estimator_)
    if hasattr(model, "steps"):
        return _has_coefficients(model.steps[-1][1])
    refits = is_selector(model) and hasattr(model, "predict") and not hasattr(model, "coef_")
    return getattr(getattr(model, "estimator_", None) if refits else model, "coef_", None) is not None


def _fit(model: Any, X: FloatArray, y: FloatArray, keywords: dict[str, Any]) -> bool:
    """Fit the model and return whether it converged. Convergence warnings are recorded, not printed."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        model.fit(X, y, **keywords)
    others = [each for each in caught if not issubclass(each.category, ConvergenceWarning)]
    for each in others:
        warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    return len(others) == len(caught)


def _slopes_on_input(step: Any, X: FloatArray, Z: FloatArray, inner: FloatArray) -> FloatArray:
    """The slopes on X that amount to ``inner`` on its transform Z, if the step is linear."""
    p = X.shape[1]
    slopes = np.zeros(p)
    if hasattr(step, "get_support"):
        slopes[step.get_support()] = inner
        return slopes
    centre, scale = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
    at_centre = _dense(step.transform(centre[None].copy()))
    if Z.shape == X.shape:
        # A scaler treats each column alone, so one probe serves for all.
        scales = (_dense(step.transform((centre + scale)[None])) - at_centre)[0] / scale
        if _agree((X - centre) * scales + at_centre, Z):
            return np.asarray(inner * scales)
    for start in range(0, p, PROBES_AT_ONCE):
        columns = np.arange(start, min(start + PROBES_AT_ONCE, p))
        probes = np.tile(centre, (len(columns), 1))
        probes[np.arange(len(columns)), columns] += scale[columns]
        slopes[columns] = (_dense(step.transform(probes)) - at_centre) @ inner / scale[columns]
    return slopes


def _dense(values: Any) -> FloatArray:
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values, dtype=float)


def _agree(ours: FloatArray, theirs: FloatArray) -> bool:
    """Whether they agree to single precision, in which some estimators compute."""
    allowed = 1e-4 * np.std(theirs, axis=0) + 1e-6 * np.abs(theirs).max(axis=0) + 1e-12
    return bool(np.all(np.abs(ours - theirs) <= allowed))


def _last_step(estimator: Any) -> Any:
    if hasattr(estimator, "steps"):
        return _last_step(estimator.steps[-1][1])
    inner = getattr(estimator, "estimator", None)
    return _last_step(inner) if is_estimator(inner) else estimator


def _classifies(estimator: Any) -> bool:
    from sklearn.base import is_classifier

    last = _last_step(estimator)
    return hasattr(last, "predict_proba") or (hasattr(last, "__sklearn_tags__") and is_classifier(last))


def _weight_keywords(estimator: Any) -> list[str]:
    """The keywords of ``fit`` that take sample weights; none unless they reach the last step."""
    if hasattr(estimator, "steps"):
        steps = [(name, _weight_keywords(step)) for name, step in estimator.steps if is_estimator(step)]
        return [f"{name}__{key}" for name, keys in steps for key in keys] if steps[-1][1] else []
    if "sample_weight" in inspect.signature(estimator.fit).parameters:
        return ["sample_weight"]
    is_search = hasattr(estimator, "refit") and is_estimator(getattr(estimator, "estimator", None))
    return _weight_keywords(estimator.estimator) if is_search else []


def _leaky_cv_parameters(estimator: Any, data: Data) -> dict[str, Any]:
    """Its ``cv`` parameters, if folds of its own would ignore the data's groups, time or given folds."""
    if all(labels is None for labels in (data.groups, data.time, data.rows.fold_numbers)):
        return {}
    parameters = estimator.get_params()
    return {key: cv for key, cv in parameters.items() if key.rpartition("__")[2] == "cv" and cv != 1}


def _takes_splits(estimator: Any, key: str) -> bool:
    """Whether this ``cv`` accepts a list of splits. One whose default is a number may ignore the list."""
    owner = estimator.get_params()[key.removesuffix("__cv")] if "__" in key else estimator
    return getattr(inspect.signature(type(owner)).parameters.get("cv"), "default", 1) is None


def _settings(model: Any, data: Data, rng: np.random.Generator) -> dict[str, Any]:
    """Parameters to set: each unset ``random_state``, and each ``cv`` whose own folds would leak."""
    settings: dict[str, Any] = {
        key: int(rng.integers(2**31))
        for key, value in model.get_params().items()
        if key.rpartition("__")[2] == "random_state" and value is None
    }
    for key, cv in _leaky_cv_parameters(model, data).items():
        count = cv if isinstance(cv, int) else getattr(cv, "n_splits", SKLEARN_FOLDS)
        settings[key] = [tuple(split) for split in data.splits(count)]
    return settings


def _unfitted(estimator: Any) -> Any:
    """An unfitted copy: an earlier fit may have used the test rows."""
    try:
        from sklearn.base import clone
    except ImportError:
        raise UsageError("estimators need scikit-learn: pip install scikit-learn") from None
    if not _breaks_clone(estimator):
        return clone(estimator, safe=False)
    if hasattr(estimator, "steps"):
        return type(estimator)([(name, _unfitted(step)) for name, step in estimator.steps])
    return type(estimator)(
        **{name: getattr(estimator, name) for name in inspect.signature(type(estimator)).parameters}
    )


def _breaks_clone(estimator: Any) -> bool:
    """Whether ``clone`` fails because it lists nested parameters as its own, as skglm's estimator does."""
    if hasattr(estimator, "steps"):
        return any(_breaks_clone(step) for _, step in estimator.steps)
    return is_estimator(estimator) and any("__" in name for name in estimator.get_params(deep=False))


def _label(estimator: Any) -> str:
    if hasattr(estimator, "steps"):
        return " + ".join(_label(step) for _, step in estimator.steps if is_estimator(step))
    text = re.sub(r"\s+", " ", repr(estimator)).removesuffix("()")
    if len(text) <= LONGEST_LABEL and " at 0x" not in text:
        return text
    inner = getattr(estimator, "estimator", None)
    return type(estimator).__name__ + (f"({_label(inner)})" if is_estimator(inner) else "")
