"""Kinds of outcome."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from workbench.contracts.arrays import FloatArray
from workbench.contracts.component import Component

if TYPE_CHECKING:
    from workbench.contracts.generator import Truth


@dataclass(frozen=True)
class Family(Component):
    """An exponential family with its canonical link. A fit minimises half the mean deviance plus the penalty.

    ``eta`` is the linear predictor. All methods work elementwise and broadcast.
    """

    kind = "family"
    link_name: ClassVar[Literal["identity", "logit", "log", "other"]] = "other"
    """The three named links run wholly in compiled code. "identity" means least squares."""
    stratify: ClassVar[bool] = False
    """Whether splits keep the share of each value of y."""
    is_binary: ClassVar[bool] = False
    """Whether y is 0 or 1 and ``mean`` its probability. Held-out predictions are then stored."""

    @property
    def is_least_squares(self) -> bool:
        return self.link_name == "identity"

    def mean(self, eta: FloatArray) -> FloatArray:
        """The expected outcome."""
        raise NotImplementedError

    def link(self, mean: FloatArray) -> FloatArray:
        """The inverse of ``mean``. Finite even at the edge of the range."""
        raise NotImplementedError

    def variance(self, mean: FloatArray) -> FloatArray:
        """The derivative of the mean with respect to ``eta``."""
        raise NotImplementedError

    def deviance(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        """Twice the negative log-likelihood of each row, less that of a perfect fit."""
        raise NotImplementedError

    def sample(self, eta: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Draw outcomes."""
        raise NotImplementedError

    def default_metrics(self, truth: Truth | None) -> tuple[str, ...]:
        """Specs of the metrics of prediction for a study that names none, the headline first."""
        return ("deviance",)

    def refuses(self, y: FloatArray) -> str | None:
        """Why these cannot be outcomes of this family, if so."""
        return None

    def notices(self, y: FloatArray, eta: FloatArray) -> list[str]:
        """What a user should be told of a fit with this linear predictor on its training rows."""
        return []


@dataclass(frozen=True)
class Gaussian(Family):
    """A numeric outcome, fitted by least squares."""

    name = "gaussian"
    stream_parameters = frozenset()
    link_name = "identity"
    default_order = 10

    def default_metrics(self, truth: Truth | None) -> tuple[str, ...]:
        return ("rpe",) if truth is not None and truth.knows_error else ("test_mse",)

    def mean(self, eta: FloatArray) -> FloatArray:
        return eta

    def link(self, mean: FloatArray) -> FloatArray:
        return mean

    def variance(self, mean: FloatArray) -> FloatArray:
        return np.ones_like(mean)

    def deviance(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        return np.square(y - eta)

    def sample(self, eta: FloatArray, rng: np.random.Generator) -> FloatArray:
        return eta + rng.standard_normal(eta.shape)
