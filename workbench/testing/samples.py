"""Small seeded data for the checks, and a measure of stationarity that is independent of the solvers."""

from dataclasses import dataclass

import numpy as np

from workbench.adapters.functions import MatrixCovariance
from workbench.arrays import FloatArray
from workbench.contracts.data import GAUSSIAN, Data
from workbench.contracts.generator import Replicate
from workbench.contracts.loss import Loss
from workbench.contracts.path import Path
from workbench.contracts.penalty import Penalty
from workbench.contracts.truth import Truth
from workbench.fitting.failure import Failure
from workbench.fitting.stationarity import TOLERANCE, violation

SIGNAL = (1.5, -1.0, 0.0, 0.0, 0.7)
RHO = 0.5
CENSORING = 0.3


def outcomes(family: Loss, eta: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray | None]:
    """A draw of y, and of its status if the family has one."""
    return (
        family.sample_censored(eta, CENSORING, rng) if family.is_censored else (family.sample(eta, rng), None)
    )


@dataclass(frozen=True)
class Sample:
    """Correlated columns, three with nonzero coefficients. Each call returns a new copy of the same rows."""

    n: int = 60
    p: int = 8
    family: Loss = GAUSSIAN
    mixed_units: bool = False
    sample_weights: bool = False
    penalty_weights: bool = False
    """Column 2 is then kept, column 0 removed, and the others weighted unevenly."""

    def __str__(self) -> str:
        extras = {
            f"a {self.family.name} outcome": self.family != GAUSSIAN,
            "columns in unlike units": self.mixed_units,
            "sample weights": self.sample_weights,
            "penalty weights": self.penalty_weights,
        }
        present = " and ".join(text for text, wanted in extras.items() if wanted)
        return f"on {self.n} x {self.p} data" + (f" with {present}" if present else "")

    def replicate(self, perturbed: bool = False) -> Replicate:
        """``disturbed`` changes the outcome in the rows of weight 0, and nothing else."""
        rng = np.random.default_rng([self.n, self.p])
        columns = np.arange(self.p)
        correlation = RHO ** np.abs(columns[:, None] - columns)
        scales = 10.0 ** (columns % 5 - 2) if self.mixed_units else np.ones(self.p)
        means = 3 * scales if self.mixed_units else np.zeros(self.p)
        beta = np.array([*SIGNAL, *[0.0] * self.p])[: self.p] / scales
        beta *= 1 if self.family.is_least_squares else 0.5
        truth = Truth(
            beta,
            MatrixCovariance(correlation * np.outer(scales, scales)),
            1.0 if self.family.is_least_squares else None,
            -1.0 - float(means @ beta),
            means,
            is_exact=True,
        )
        penalty_weights = None
        if self.penalty_weights:
            penalty_weights = np.array([np.inf, 1.0, 0.0, *np.linspace(0.5, 2, self.p - 3)])

        def draw() -> Data:
            X = rng.standard_normal((self.n, self.p)) @ np.linalg.cholesky(correlation).T * scales + means
            y, status = outcomes(self.family, X @ beta + truth.intercept, rng)
            weights = np.arange(self.n) % 4.0 if self.sample_weights else None
            if perturbed:
                y = np.where(weights == 0, y.max(), y)
            return Data(
                X, y, family=self.family, status=status, weights=weights, penalty_weights=penalty_weights
            )

        train, validation, test = draw(), draw(), draw()
        return Replicate(train, truth, lambda: validation, lambda: test)

    def data(self) -> Data:
        return self.replicate().train


TALL, WIDE = Sample(), Sample(25, 40)


def scales_of(data: Data) -> tuple[FloatArray, FloatArray, float]:
    """The standardised columns, their scales, and the scale of y."""
    centred = data.X - np.average(data.X, axis=0, weights=data.weights)
    x_scale = np.sqrt(np.average(centred**2, axis=0, weights=data.weights))
    y_variance = np.average((data.y - np.average(data.y, weights=data.weights)) ** 2, weights=data.weights)
    return centred / x_scale, x_scale, float(np.sqrt(y_variance)) if data.family.is_least_squares else 1.0


def require_stationary(
    penalty: Penalty, data: Data, path: Path, where: object, by_curvature: bool = True
) -> None:
    """Fail unless each candidate that is marked as converged is a stationary point."""
    assert path.lambdas is not None
    Z, x_scale, y_scale = scales_of(data)
    shares = np.full(data.n, 1 / data.n) if data.weights is None else data.weights / data.weights.sum()
    eta, rescaled = path.linear_predictor(data.X).T, by_curvature and not penalty.shape.convex
    residuals = data.loss.neg_gradient(eta) / y_scale
    v = (shares * data.loss.curvature(eta)) @ Z**2 if rescaled else 1.0
    largest = np.abs((shares * data.y) @ Z).max() / y_scale
    weights = np.ones(data.p) if data.penalty_weights is None else data.penalty_weights
    removed = np.isinf(weights)
    if path.coefs[:, removed].any():
        raise Failure(f"{where}: column {removed.argmax()} has infinite weight, but is not left at zero")
    errors = violation(
        penalty,
        v * path.coefs * x_scale / y_scale,
        (shares * residuals) @ Z,
        path.lambdas[:, None] / y_scale * np.where(removed, 1.0, weights),
    )
    errors = np.where(path.converged[:, None] & ~removed, np.nan_to_num(errors, nan=np.inf), 0) / largest
    # Going to the original units and back costs a little accuracy.
    if errors.max() > 2 * TOLERANCE:
        row, column = np.unravel_index(errors.argmax(), errors.shape)
        raise Failure(
            f"{where}, at lam={path.lambdas[row]:.6g}: the fit is marked as converged, but column {column} "
            f"misses the stationarity condition by {errors.max():.3g} (the tolerance is {TOLERANCE:g})"
        )
