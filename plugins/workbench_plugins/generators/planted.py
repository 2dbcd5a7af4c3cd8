from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.generators.coefficients import Coefficients, Random, columns_needed
from workbench_plugins.generators.facts import describe_truth
from workbench_plugins.generators.outcome import KnownOutcome
from workbench_plugins.generators.table import FromFile

USUAL_SNR = 3.0


@dataclass(frozen=True, eq=False)
class OfRows(wb.Covariance):
    """The covariance of a row drawn from X itself."""

    centred: wb.FloatArray
    shares: wb.FloatArray

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        return (vectors @ self.centred.T * self.shares) @ self.centred


class FixedPredictors(NamedTuple):
    X: wb.FloatArray
    mean: wb.FloatArray
    spread: wb.FloatArray
    covariance: OfRows
    usable: wb.IntArray
    """Neither constant nor a copy of an earlier column: no method could find an effect planted there."""


@dataclass(frozen=True)
class Planted(FromFile, KnownOutcome):
    """Your own predictors, with an outcome simulated from known coefficients.

    Sensitivity and specificity are then measured on your correlations. ``beta`` is per standard deviation,
    and goes to the columns named in ``variables``, or else to columns drawn afresh in each replicate.
    ``snr`` is 3 unless ``sigma`` is given. ``target`` only leaves the real outcome out of the predictors.
    Every replicate has all your rows, so errors are those of new outcomes at the same rows.
    """

    name = "planted"
    stream_parameters = frozenset({"variables"})
    _: KW_ONLY
    beta: Coefficients = (1.0, -1.0, 1.0)
    variables: tuple[str, ...] = ()
    family: wb.Loss = wb.Gaussian()  # noqa: RUF009 (it is frozen)

    def __post_init__(self) -> None:
        FromFile.__post_init__(self)
        if (
            self.sigma is None
            and self.snr is None
            and self.family.is_least_squares
            and columns_needed(self.beta)
            and self.noise != "cauchy"
        ):
            object.__setattr__(self, "snr", USUAL_SNR)
        KnownOutcome.__post_init__(self)
        if self.test is not None or self.event is not None or self.status is not None:
            raise ValueError("planted simulates its outcome, so it takes no test=, event= or status=")
        count = len(self.beta) if isinstance(self.beta, tuple) else self.beta.count
        if self.variables and not len(self.variables) == len(set(self.variables)) == count:
            raise ValueError(f"beta has {count} coefficients, so variables needs {count} different names")

    def file_options(self) -> dict[str, Any]:
        dropped = self.drop if self.target is None else (*self.drop, self.target)
        # y is drawn from the filled X, so a mean misleads nobody, and regressions would add correlation.
        missing = "mean" if self.missing == "fill" else self.missing
        return {**super().file_options(), "target": None, "family": None, "drop": dropped, "missing": missing}

    @cached_property
    def design(self) -> FixedPredictors:
        data = self.table.data
        X, problem = data.X, wb.prepare(data)
        usable = np.isfinite(problem.usable_weights(None)).nonzero()[0]
        return FixedPredictors(
            X, problem.x_mean, problem.x_scale, OfRows(X - problem.x_mean, problem.weights), usable
        )

    def _named_columns(self) -> wb.IntArray:
        column_of = {name: column for column, name in enumerate(self.table.data.names or ())}
        for name in self.variables:
            if name not in column_of:
                raise wb.UsageError(f"there is no predictor {name!r}. {wb.suggest(name, column_of)}")
            if column_of[name] not in self.design.usable:
                raise wb.UsageError(
                    f"{name!r} is constant or repeats an earlier column, so nothing can be planted on it"
                )
        return np.array([column_of[name] for name in self.variables])

    def truth(self, rng: np.random.Generator) -> wb.Truth:
        design = self.design
        columns = self._named_columns() if self.variables else rng.permutation(design.usable)
        per_sd = np.zeros(len(design.mean))
        per_sd[columns] = self.draw_beta(len(columns), rng)
        beta = per_sd / design.spread
        truth = self.model(beta, design.covariance, design.mean)
        # The intercept is the linear predictor of an average row, wherever the columns have their origins.
        intercept = self.intercept - float(design.mean @ beta)
        predictor = truth.predictor and wb.LinearPredictor(beta, intercept)
        return replace(truth, intercept=intercept, is_true=self.above_floor(per_sd), predictor=predictor)

    def sizes(self) -> tuple[int, int, int]:
        return (self.table.data.n,) * 3

    def sample(self, truth: wb.Truth, n: int, rng: np.random.Generator) -> wb.Data:
        data, X = self.table.data, self.design.X
        return self.with_outcome(
            X,
            truth,
            rng,
            names=data.names,
            offset=data.offset,
            weights=data.weights,
            penalty_weights=data.penalty_weights,
            blocks=data.blocks,
            groups=data.groups,
            time=data.time,
        )

    def describe(self, first: wb.Replicate) -> wb.Description:
        random = isinstance(self.beta, Random) or not self.variables
        planted = describe_truth(first, self.design.spread, random=random)
        facts, notices = {**self.table.facts, **planted.facts}, (*self.table.notices, *planted.notices)
        return wb.Description(facts, notices, note=planted.note, columns=self.table.columns)
