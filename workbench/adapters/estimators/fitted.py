"""A fitted estimator as a path: its coefficients if they give its predictions, and otherwise itself."""

from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from workbench.adapters.estimators.linear import agree, coefficients
from workbench.adapters.estimators.parts import classifies
from workbench.adapters.estimators.selectors import selection_of
from workbench.arrays import FloatArray, is_finite
from workbench.contracts.data import Data
from workbench.contracts.family import Family
from workbench.contracts.path import Path
from workbench.contracts.predictor import Predictor
from workbench.errors import ContractError
from workbench.fitting.problem import prepare

MARGIN = 0.001
"""A probability of 0 or 1, or a mean count of 0 or less, has no finite loss. It is moved to this share of
the way from that edge to the training mean."""


class Scaling(NamedTuple):
    centre: FloatArray
    inverse_scale: FloatArray

    @staticmethod
    def none(p: int) -> "Scaling":
        return Scaling(np.zeros(p), np.ones(p))

    @staticmethod
    def of(data: Data, estimator: Any) -> "Scaling":
        """As for our own penalties. Centring would give an intercept to a model that is meant to lack one."""
        problem = prepare(data)
        return Scaling(problem.x_mean * getattr(estimator, "fit_intercept", True), problem.inverse_scale)

    def apply(self, X: FloatArray) -> FloatArray:
        return (X - self.centre) * self.inverse_scale


@dataclass(eq=False)
class EstimatorPredictor(Predictor):
    model: Any
    output: str
    """The name of the model's method that predicts."""
    scaling: Scaling
    family: Family
    y_mean: float

    def eta(self, X: FloatArray) -> FloatArray:
        given = _predictions(self.model, self.output, self.scaling.apply(X), 1)[:, 0]
        if self.family.link_name in ("logit", "log"):
            given = np.where(given <= 0, MARGIN * self.y_mean, given)
        if self.family.link_name == "logit":
            given = np.where(given >= 1, 1 - MARGIN * (1 - self.y_mean), given)
        return self.family.link(given)


def path_of(model: Any, data: Data, Z: FloatArray, scaling: Scaling, who: str) -> Path | None:
    """``Z`` is what it was fitted to. None if it cannot predict, as a selector cannot."""
    wanted = ("predict_proba", "decision_function") if classifies(model, data.family) else ("predict",)
    outputs = [name for name in wanted if hasattr(model, name)]
    notices = [f"{who} gives scores that are not log-odds"] if outputs == ["decision_function"] else []
    if found := coefficients(model, Z):
        slopes, stated = found
        # A linear classifier's scores come first: skglm's probabilities are those of twice its log-odds.
        can_check = outputs and is_finite(slopes)
        level = _intercepts(model, outputs[-1], data, Z, slopes, stated) if can_check else stated
        if level is not None:
            slopes = slopes * scaling.inverse_scale
            steps = {"step": np.arange(len(slopes))} if len(slopes) > 1 else None
            return Path(slopes, level - slopes @ scaling.centre, steps, notices=notices)
        if len(slopes) > 1:
            raise ContractError(f"{who} does not predict what its coef_ says")
    # Scores that are not probabilities would give a wrong deviance, and be tuned by it.
    if wanted[0] not in outputs:
        return None
    mean = float(np.average(data.y, weights=data.weights))
    predictor = EstimatorPredictor(model, outputs[0], scaling, cast(Family, data.family), mean)
    return Path(predictors=[predictor], p=data.p, selections=selection_of(model, data.p, who))


def _intercepts(
    model: Any, output: str, data: Data, Z: FloatArray, slopes: FloatArray, stated: FloatArray
) -> FloatArray | None:
    """None unless the coefficients reproduce the model's own predictions."""
    given, eta = _predictions(model, output, Z, len(slopes)), Z @ slopes.T
    # Some, such as partial least squares, state their intercept for centred columns.
    level = np.mean(given - eta, axis=0) if data.family.is_least_squares else stated
    with np.errstate(over="ignore"):
        ours = eta + level if output == "decision_function" else data.family.mean(eta + level)
    return level if agree(ours, given) else None


def _predictions(model: Any, output: str, X: FloatArray, candidates: int) -> FloatArray:
    """Rows x candidates. Of two probabilities, that of a 1."""
    given = np.asarray(getattr(model, output)(np.array(X)), dtype=float)
    return given.reshape(candidates, len(X), -1)[..., -1].T
