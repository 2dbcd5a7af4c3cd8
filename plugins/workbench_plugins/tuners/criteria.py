"""Tuners that charge the training loss for the degrees of freedom spent, and refit nothing."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

import workbench as wb
from workbench_plugins.counts import by_variable, rows_in_use, sample_size
from workbench_plugins.tuners.scoring import Scoring, lowest, mean_deviance

LOSS_FLOOR = 1e-12
"""As a share of the mean-only model's loss. Below it, fits differ by rounding alone."""
NEARLY_SEPARATED = 0.25
"""As a share of the same loss."""


@dataclass(frozen=True)
class Criterion(Scoring):
    """Implement ``score``. Candidates that are not eligible get a score of infinity."""

    def score(self, loss: wb.FloatArray, path: wb.Path, data: wb.Data) -> wb.FloatArray:
        """``loss`` is each candidate's mean deviance on the training rows: RSS / n for least squares."""
        raise NotImplementedError

    def lowest(self, score: wb.FloatArray, n: int) -> int:
        # n ln(RSS / n) shifts with the units of y, so its own size says nothing of its rounding.
        return lowest(score, n)

    def choose(self, method: wb.Method, data: wb.Data, path: wb.Path, rng: np.random.Generator) -> wb.Choice:
        if (fewest := path.df.min()) > rows_in_use(data) and fewest > _candidate_columns(data):
            raise wb.NotApplicable(
                f"{self.name} cannot tell its fits apart: all use more columns than there are rows, and "
                "they state no degrees of freedom. Use tune=cv"
            )
        null = _null_deviance(data)
        loss = np.maximum(mean_deviance(path, data, data), max(LOSS_FLOOR * null, np.finfo(float).tiny))
        eligible = _within_cap(path, data) & _has_maximum(path, data, loss, null)
        score = np.where(eligible, self.score(loss, path, data), np.inf)
        index = self.lowest(score, rows_in_use(data))
        branch = path.branch(index)
        following = branch[branch > index][:1]
        return wb.Choice(index, score, at_cap=not eligible[following].all(), title=self.name.upper())


def _null_deviance(data: wb.Data) -> float:
    level = 0.0 if "no_intercept" in data.constraints else data.loss.null_intercept()
    return float(data.loss.deviance(np.full(data.n, level)))


def _has_maximum(path: wb.Path, data: wb.Data, loss: wb.FloatArray, null: float) -> wb.BoolArray:
    """Far fewer columns than rows can separate two classes. The deviance then vanishes, whatever they are."""
    sizes = path.sizes
    if data.family.has_free_scale or sizes.min() == sizes.max():
        return np.ones(len(path), dtype=bool)
    vanished = (loss < NEARLY_SEPARATED * null) & (rows_in_use(data) * loss < 2 * path.df)
    return np.asarray(~vanished | (sizes == sizes.min()))


def _candidate_columns(data: wb.Data) -> int:
    """The columns there were to choose from before any screening: not constant, duplicated or removed."""
    set_aside = np.isinf(wb.prepare(data).usable_weights(data.penalty_weights))
    return data.original_p - int(set_aside.sum())


def _within_cap(path: wb.Path, data: wb.Data) -> wb.BoolArray:
    """With enough columns to fit y exactly, every criterion falls again towards the saturated model."""
    n, sizes = sample_size(data), path.sizes
    selects = sizes.min() < sizes.max()
    if not selects or data.original_p < n - 1 or _candidate_columns(data) < n - 1:
        return np.ones(len(path), dtype=bool)
    spent = np.maximum(path.df, sizes)
    eligible: wb.BoolArray = spent <= max(n / 2, spent.min())
    return eligible


def _misfit(loss: wb.FloatArray, path: wb.Path, data: wb.Data) -> wb.FloatArray:
    """Minus twice the log-likelihood, up to a constant, at each candidate's best variance or dispersion."""
    if not (own := data.with_loss(None)).family.is_settled:
        return rows_in_use(data) * mean_deviance(path, own, own)
    if data.family.is_least_squares or isinstance(data.family, wb.ScaledLoss):
        return rows_in_use(data) * _power(data) * np.log(loss)
    return np.asarray(rows_in_use(data) * loss / data.family.deviance_scale)


def _power(data: wb.Data) -> float:
    """With the deviance to this power, a useless column lowers n times its logarithm by a chi-square."""
    family = data.family
    return family.usual_deviance / family.variance if isinstance(family, wb.ScaledLoss) else 1.0


@dataclass(frozen=True)
class GCV(Criterion):
    """Generalised cross-validation: (RSS / n) / (1 - df / n)^2.

    ``df=effective`` uses Fan and Li's effective number of parameters, which counts a shrunken
    coefficient as less than one, for methods that state it.
    """

    name = "gcv"
    df: Literal["usual", "effective"] = "usual"

    def score(self, loss: wb.FloatArray, path: wb.Path, data: wb.Data) -> wb.FloatArray:
        effective = path.measure("effective_df") if self.df == "effective" else None
        df = (path.df if effective is None else effective) - (not data.family.has_intercept)
        left = 1 - df / sample_size(data)
        divisor = np.abs(left) ** (2 / _power(data))
        return np.asarray(np.divide(loss, divisor, out=np.full(len(path), np.inf), where=left > 0))

    def lowest(self, score: wb.FloatArray, n: int) -> int:
        return lowest(score)


@dataclass(frozen=True)
class AIC(Criterion):
    """Akaike's criterion: n ln(RSS / n) + 2 df."""

    name = "aic"

    def score(self, loss: wb.FloatArray, path: wb.Path, data: wb.Data) -> wb.FloatArray:
        return _misfit(loss, path, data) + 2 * path.df


@dataclass(frozen=True)
class BIC(Criterion):
    """The Bayesian information criterion: n ln(RSS / n) + df ln n. With many columns, prefer ebic or cv."""

    name = "bic"

    def score(self, loss: wb.FloatArray, path: wb.Path, data: wb.Data) -> wb.FloatArray:
        return _misfit(loss, path, data) + float(np.log(sample_size(data))) * path.df


@dataclass(frozen=True)
class EBIC(BIC):
    """The extended BIC, for many columns: BIC + 2 gamma ln C(p, k), with p counted before any screening."""

    name = "ebic"
    gamma: Annotated[float, wb.Range(ge=0, le=1)] = 1.0

    def score(self, loss: wb.FloatArray, path: wb.Path, data: wb.Data) -> wb.FloatArray:
        sizes, candidates = path.sizes, _candidate_columns(data)
        if data.blocks is not None and (blocks := path.measure("blocks")) is not None:
            usable = wb.prepare(data).usable_weights(data.penalty_weights) < np.inf
            sizes, candidates = blocks.astype(int), by_variable(usable, data).sum() + data.original_p - data.p
        k = np.arange(1, sizes.max() + 1)
        # A method with a ridge term selects duplicates too, which the count leaves out.
        p = max(candidates, len(k))
        log_subsets = np.append(0.0, np.cumsum(np.log((p - k + 1) / k)))
        return np.asarray(super().score(loss, path, data) + 2 * self.gamma * log_subsets[sizes])
