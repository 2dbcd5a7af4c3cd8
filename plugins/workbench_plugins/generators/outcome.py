"""Drawing y from known coefficients, wherever X comes from."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np

import workbench as wb
from workbench_plugins.generators.coefficients import (
    Coefficients,
    Decaying,
    columns_needed,
    draw_coefficients,
)
from workbench_plugins.generators.margins import Lognormal
from workbench_plugins.generators.terms import Projection, Quadratic, Sum, Terms


@dataclass(frozen=True)
class KnownOutcome(wb.Generator):
    """The parameters that every simulated outcome has. A subclass supplies X and its covariance."""

    stream_parameters = frozenset(
        {"beta", "sigma", "snr", "intercept", "family", "noise", "noise_df", "outliers", "outlier_scale"}
    )
    _: KW_ONLY
    beta: Coefficients = (3.0, 1.5, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0)
    sigma: Annotated[float, wb.Range(ge=0)] | None = None
    snr: Annotated[float, wb.Range(gt=0)] | None = None
    intercept: float = 0.0
    family: wb.Loss = wb.Gaussian()  # noqa: RUF009 (it is frozen)
    noise: Literal["normal", "t", "contaminated", "cauchy", "lognormal", "heteroscedastic"] = "normal"
    noise_df: Annotated[float, wb.Range(gt=2)] = 3.0
    outliers: Annotated[float, wb.Range(ge=0, le=1)] = 0.1
    outlier_scale: Annotated[float, wb.Range(gt=0)] = 5.0
    beta_floor: Annotated[float, wb.Range(ge=0)] | None = None
    censoring: Annotated[float, wb.Range(ge=0, lt=1)] = 0.0
    overdispersion: Annotated[float, wb.Range(ge=0, le=100)] = 0.0
    terms: Terms = ()

    def __post_init__(self) -> None:
        if self.sigma is not None and self.snr is not None:
            raise ValueError("give sigma or snr, not both")
        if self.noise == "cauchy" and self.snr is not None:
            raise ValueError("Cauchy noise has no variance, and so no snr; give its scale as sigma")
        if self.noise != "t" and self.noise_df != KnownOutcome.noise_df:
            raise ValueError("noise_df needs noise=t")
        usual_outliers = (KnownOutcome.outliers, KnownOutcome.outlier_scale)
        if self.noise != "contaminated" and (self.outliers, self.outlier_scale) != usual_outliers:
            raise ValueError("outliers and outlier_scale need noise=contaminated")
        if self.censoring and not self.family.is_censored:
            raise ValueError("censoring is for survival times: add family=cox")
        if self.overdispersion and not self.has_log_mean:
            raise ValueError("overdispersion is for counts: add family=poisson")
        if self.overdispersion and isinstance(family := self.family, wb.DispersedFamily):
            raise ValueError(
                f"overdispersion is for poisson; here give {family.name}({family.parameter}=...)"
            )
        if not self.family.is_least_squares:
            if self.sigma is not None or self.snr is not None or self.noise != "normal":
                raise ValueError(
                    f"a {self.family.name} outcome has no sigma, snr or noise; scale beta to set the signal"
                )
        elif self.snr is None and self.sigma is None:
            # Written out, so that sigma=1 names the same scenario as no sigma at all.
            object.__setattr__(self, "sigma", self.usual_sigma())
        if len({term.pair for term in self.terms}) < len(self.terms):
            raise ValueError("two of the terms have the same columns")
        if self.snr is not None and not self.has_effect:
            raise ValueError("snr needs a coefficient that is not 0; for pure noise, give sigma")

    @property
    def has_log_mean(self) -> bool:
        return self.family.link_name == "log" and not self.family.is_censored

    @property
    def has_effect(self) -> bool:
        return bool(columns_needed(self.beta) or self.quadratic)

    @property
    def quadratic(self) -> Quadratic | None:
        """The terms whose coefficient is not 0, if there are any."""
        if not (acting := [term for term in self.terms if term.coefficient]):
            return None
        return Quadratic(
            np.array([term.pair for term in acting]), np.array([term.coefficient for term in acting])
        )

    def check_terms(self, p: int) -> None:
        if (last := max((term.pair[1] + 1 for term in self.terms), default=0)) > p:
            raise wb.UsageError(f"terms has column {last}, but there are {p}")

    def usual_sigma(self) -> float:
        return 1.0

    def cluster_size(self) -> int | None:
        """The number of columns in each of the blocks that ``clustered`` fills, if there are any."""
        return None

    def draw_beta(self, p: int, rng: np.random.Generator) -> wb.FloatArray:
        return draw_coefficients(self.beta, p, rng, self.cluster_size())

    def model(
        self, beta: wb.FloatArray, covariance: wb.Covariance, x_mean: wb.FloatArray | None = None
    ) -> wb.Truth:
        """The truth for these coefficients, with sigma worked out from ``snr`` if that was given."""
        return wb.Truth(
            beta,
            covariance,
            self._sigma(beta, covariance),
            self.intercept,
            x_mean,
            is_true=self.above_floor(beta),
            finite_variance=self.noise != "cauchy",
            is_exact=not self.overdispersion,
            predictor=wb.LinearPredictor(beta, self.intercept) if self.overdispersion else None,
        )

    def _sigma(self, beta: wb.FloatArray, covariance: wb.Covariance, misfit: float = 0.0) -> float | None:
        if self.snr is None:
            return self.sigma
        return float(np.sqrt((covariance.quadratic(beta) + misfit) / self.snr))

    def with_terms(self, linear: wb.Truth, projection: Projection) -> wb.Truth:
        assert linear.covariance is not None
        beta = linear.beta + projection.slopes
        level = projection.mean - (0.0 if linear.x_mean is None else float(linear.x_mean @ projection.slopes))
        return replace(
            linear,
            beta=beta,
            sigma=self._sigma(beta, linear.covariance, projection.misfit),
            intercept=linear.intercept + level,
            is_true=np.isin(np.arange(len(beta)), [*linear.support, *projection.terms.pairs.flat]),
            is_exact=False,
            predictor=Sum((wb.LinearPredictor(linear.beta, linear.intercept), projection.terms)),
            misfit=projection.misfit,
            # Only least squares aims at the least-squares approximation.
            is_estimand=self.family.is_least_squares or not projection.misfit,
        )

    def above_floor(self, beta: wb.FloatArray) -> wb.BoolArray | None:
        """Which coefficients count as true; None for all that are not 0."""
        floor = 1.0 if self.beta_floor is None and isinstance(self.beta, Decaying) else self.beta_floor
        return np.abs(beta) >= floor if floor else None

    def with_outcome(
        self, X: wb.FloatArray, truth: wb.Truth, rng: np.random.Generator, **known: Any
    ) -> wb.Data:
        """X and a draw of its outcome. ``known`` holds other keywords of ``wb.Data``."""
        eta = truth.eta(X)
        assert eta is not None
        if known.get("offset") is not None:
            eta += known["offset"]
        status = None
        if self.family.is_censored:
            y, status = self.family.sample_censored(eta, self.censoring, rng)
        elif truth.sigma is None:
            y = self.family.sample(eta + self._log_frailty(len(eta), rng), rng)
        else:
            spread = _last_column_scores(X, truth) if self.noise == "heteroscedastic" else 1.0
            y = eta + truth.sigma * spread * self._unit_noise(len(eta), rng)
        # Like sigma, the dispersion is part of the truth, which methods must estimate.
        family = self.family.at(None) if isinstance(self.family, wb.DispersedFamily) else self.family
        return wb.Data(X, y, family=family, status=status, **known)

    def _log_frailty(self, n: int, rng: np.random.Generator) -> wb.FloatArray | float:
        """A gamma factor of mean 1 on each row's rate, which makes a Poisson count negative binomial."""
        if not self.overdispersion:
            return 0.0
        factors = rng.gamma(1 / self.overdispersion, self.overdispersion, n)
        return np.asarray(np.log(np.maximum(factors, np.finfo(float).tiny)))

    def _unit_noise(self, n: int, rng: np.random.Generator) -> wb.FloatArray:
        """Of variance 1 if it has one, so that sigma and snr mean the same for every shape."""
        if self.noise == "cauchy":
            return rng.standard_cauchy(n)
        if self.noise == "t":
            return rng.standard_t(self.noise_df, n) * float(np.sqrt(1 - 2 / self.noise_df))
        noise = rng.standard_normal(n)
        if self.noise == "contaminated":
            noise[rng.random(n) < self.outliers] *= self.outlier_scale
            noise /= np.sqrt(1 - self.outliers + self.outliers * self.outlier_scale**2)
        return Lognormal().of(noise) if self.noise == "lognormal" else noise


def _last_column_scores(X: wb.FloatArray, truth: wb.Truth) -> wb.FloatArray:
    """Standardised in the population, so that noise of this spread keeps its variance over all rows."""
    assert truth.covariance is not None
    if not np.ptp(X[:, -1]) and truth.x_mean is not None and np.isclose(X[0, -1], truth.x_mean[-1]):
        raise wb.UsageError("heteroscedastic noise follows the last column, which is constant")
    variance = truth.covariance.quadratic(np.eye(1, X.shape[1], X.shape[1] - 1)[0])
    return np.asarray((X[:, -1] - (0.0 if truth.x_mean is None else truth.x_mean[-1])) / np.sqrt(variance))
