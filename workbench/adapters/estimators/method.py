"""Fitting an estimator as a method."""

import inspect
import re
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.adapters.base import seeded_globally
from workbench.adapters.estimators import settings
from workbench.adapters.estimators.fitted import Scaling, path_of
from workbench.adapters.estimators.parts import classifies, is_estimator, last_step, set_parameters, unfitted
from workbench.adapters.estimators.selectors import selection_of
from workbench.adapters.lambdas import Fitter, PythonMethod
from workbench.adapters.returned import on_grid
from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.path import Grid, Path
from workbench.contracts.selection import Selection
from workbench.errors import ContractError
from workbench.registry.fingerprint import fingerprint, top_package

LONGEST_LABEL = 60


@dataclass(frozen=True)
class EstimatorMethod(PythonMethod):
    settings = ("standardize", "refit", "tune")
    stream_parameters = frozenset()

    estimator: Any
    standardize: bool = False
    refit: bool = False
    """Whether its selection is refitted without a penalty, even if it can predict for itself."""
    shares_folds: bool = False
    """Whether a ``cv`` that was left unset gets the folds that other methods are tuned on."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return type(self.estimator).__name__

    @property
    def wrapped(self) -> object:
        return self.estimator

    @classmethod
    def of(cls, estimator: Any) -> "EstimatorMethod":
        estimator = unfitted(estimator() if isinstance(estimator, type) else estimator)
        last = type(last_step(estimator))
        documentation = (inspect.getdoc(last) or "").partition("\n\n")[0]
        return cls(label_of(estimator), fingerprint(estimator), top_package(last), documentation, estimator)

    def refuses(self, data: Data) -> str | None:
        if data.penalty_weights is not None:
            return "an estimator cannot honour kept or weighted columns"
        if data.weights is not None and not settings.weight_keywords(self.estimator):
            return "its fit takes no sample_weight, so it cannot honour weighted rows"
        if reason := settings.why_folds_leak(self.estimator, data):
            return reason
        is_classifier = classifies(self.estimator, data.family)
        if hasattr(last_step(self.estimator), "predict") and is_classifier != data.family.is_binary:
            return (
                f"a {'classifier' if is_classifier else 'regressor'} cannot fit a {data.family.name} outcome"
            )
        return None

    def fitter(self, data: Data, rng: np.random.Generator) -> Fitter:
        scaling = Scaling.of(data, self.estimator) if self.standardize else Scaling.none(data.p)
        Z, who = scaling.apply(data.X), f"estimator {self.label!r}"
        count = self.tuning_folds if self.shares_folds else None
        fixed = settings.seeds(self.estimator, rng) | settings.folds(self.estimator, data, count)
        fixed |= settings.threads(self.estimator)
        # A non-convex penalty must follow its path, as ours do. For the others it saves time.
        if self.varied and "warm_start" in self.estimator.get_params().keys() - dict(self.keywords):
            fixed["warm_start"] = True
        earlier: list[Any] = []

        def fit(grid: Grid | None, values: dict[str, float]) -> Path | Selection:
            model, unset = (earlier.pop(), {}) if earlier else (unfitted(self.estimator), fixed)
            set_parameters(model, unset | values)
            with seeded_globally(rng):
                converged = _fit(model, Z, data)
            if (path := None if self.refit else path_of(model, data, Z, scaling, who)) is None:
                return self._selection(model, data.p, converged, who)
            if path.is_linear and fixed.get("warm_start"):
                earlier.append(model)
            return on_grid(path.replace(converged=np.full(len(path), converged)), grid)

        return fit

    def _selection(self, model: Any, p: int, converged: bool, who: str) -> Selection:
        if (selection := selection_of(model, p, who)) is None:
            raise ContractError(
                f"{who} says nothing of each column of X: it has no get_support(), coef_ or "
                "feature_importances_, or an earlier step mixes the columns. To be scored by its own "
                "predictions it needs predict, or as a classifier predict_proba"
            )
        return selection if converged else replace(selection, notices=[f"{self.label} did not converge."])


def _fit(model: Any, X: FloatArray, data: Data) -> bool:
    """Fit the model and return whether it converged. Convergence warnings are recorded, not printed."""
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning

    keywords = () if data.weights is None else settings.weight_keywords(model)
    with (
        # With routing on, weights would reach only the steps that had asked for them.
        config_context(enable_metadata_routing=False),
        warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught,
    ):
        model.fit(np.array(X), np.array(data.y), **{key: np.array(data.weights) for key in keywords})
    others = [each for each in caught if not issubclass(each.category, ConvergenceWarning)]
    for each in others:
        warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    return len(others) == len(caught)


def label_of(estimator: Any) -> str:
    if hasattr(estimator, "steps"):
        return " + ".join(label_of(step) for _, step in estimator.steps if is_estimator(step))
    text = re.sub(r"\s+", " ", repr(estimator)).removesuffix("()")
    if len(text) <= LONGEST_LABEL and " at 0x" not in text:
        return text
    inner = getattr(estimator, "estimator", None)
    return type(estimator).__name__ + (f"({label_of(inner)})" if is_estimator(inner) else "")
