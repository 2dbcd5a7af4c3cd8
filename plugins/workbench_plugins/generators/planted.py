from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.generators.coefficients import Coefficients, Random
from workbench_plugins.generators.facts import describe_truth
from workbench_plugins.generators.outcome import KnownOutcome
from workbench_plugins.generators.table import FromFile
from workbench_plugins.generators.terms import Projection, Quadratic, refuse_constant

USUAL_SNR = 3.0


@dataclass(frozen=True, eq=False)
class OfRows(wb.Covariance):
    """The covariance of a row drawn from X itself."""

    centred: wb.FloatArray
    shares: wb.FloatArray

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        return (vectors @ self.centred.T * self.shares) @ self.centred

    @cached_property
    def _inverse(self) -> tuple[wb.FloatArray, bool]:
        """What gives least-squares slopes from a value for each row; and whether those are unique."""
        from scipy.linalg import pinv

        roots = np.sqrt(self.shares)
        rows = roots[:, None] * self.centred
        lengths = np.linalg.norm(rows, axis=0)
        lengths[~np.ptp(self.centred[roots > 0], axis=0).astype(bool)] = np.inf
        inverse, rank = pinv(rows / lengths, rtol=1e-10, return_rank=True)
        return inverse / lengths[:, None] * roots, bool(rank == np.isfinite(lengths).sum())

    @property
    def has_full_rank(self) -> bool:
        """Leaving aside constant columns."""
        return self._inverse[1]

    def project(self, terms: Quadratic, X: wb.FloatArray) -> Projection:
        products = terms.products(X)
        means = self.shares @ products
        refuse_constant(self.shares @ (products - means) ** 2, means)
        values = (products - means) @ terms.coefficients
        slopes = self._inverse[0] @ values
        mean, variance = float(means @ terms.coefficients), float(self.shares @ values**2)
        return Projection.of(terms, mean, variance, slopes, float(self.quadratic(slopes)))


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
    Each replicate has all your rows, or draws ``n`` of them; errors are for new outcomes at all of them.
    ``p`` keeps so many columns, picked at random once. ``terms`` counts columns in the order of ``beta``.
    """

    name = "planted"
    stream_parameters = frozenset({"variables"})
    _: KW_ONLY
    beta: Coefficients = (1.0, -1.0, 1.0)
    variables: tuple[str, ...] = ()
    family: wb.Loss = wb.Gaussian()  # noqa: RUF009 (it is frozen)
    n: Annotated[int, wb.Range(ge=3)] | None = None
    p: Annotated[int, wb.Range(ge=1)] | None = None

    def __post_init__(self) -> None:
        if self.entry is not None or self.strata:
            raise ValueError("planted follows all rows alike from time 0, so it takes no entry= or strata=")
        FromFile.__post_init__(self)
        if (
            self.sigma is None
            and self.snr is None
            and self.family.is_least_squares
            and self.has_effect
            and self.noise != "cauchy"
        ):
            object.__setattr__(self, "snr", USUAL_SNR)
        KnownOutcome.__post_init__(self)
        if self.test is not None or self.event is not None or self.status is not None:
            raise ValueError("planted simulates its outcome, so it takes no test=, event= or status=")
        if self.formula is not None:
            raise ValueError("planted takes no formula=: its terms= add products and squares to the truth")
        count = len(self.beta) if isinstance(self.beta, tuple) else self.beta.count
        if self.variables and not len(self.variables) == len(set(self.variables)) == count:
            raise ValueError(f"beta has {count} coefficients, so variables needs {count} different names")

    def file_options(self) -> dict[str, Any]:
        dropped = self.drop if self.target is None else (*self.drop, self.target)
        # y is drawn from the filled X, so a mean misleads nobody, and regressions would add correlation.
        missing = "mean" if self.missing == "fill" else self.missing
        return {**super().file_options(), "target": None, "family": None, "drop": dropped, "missing": missing}

    @cached_property
    def data(self) -> wb.Data:
        """All the table's rows, with ``p`` of its columns."""
        data = self.table.data
        for name, asked, found, unit in (("n", self.n, data.n, "rows"), ("p", self.p, data.p, "predictors")):
            if asked is not None and asked > found:
                raise wb.UsageError(f"{name} is {asked:,}, but the table has {found:,} {unit}")
        return data if self.p in (None, data.p) else data.select(self._some_columns(data, self.p))

    def _some_columns(self, data: wb.Data, p: int) -> wb.IntArray:
        """Whole variables: those that are named or kept, and then others, in an order that never changes."""
        needed = np.isin(np.array(data.names), self.variables)
        if data.penalty_weights is not None:
            needed |= data.penalty_weights == 0
        widths = np.bincount(data.variables)
        taken = np.bincount(data.variables, needed) > 0
        room = p - widths[taken].sum()
        for variable in np.random.default_rng(0).permutation(len(widths)):
            if not taken[variable] and widths[variable] <= room:
                taken[variable], room = True, room - widths[variable]
        if room:
            raise wb.UsageError(
                f"p is {p}, but whole factors and the named or kept variables make {p - room} columns"
            )
        return taken[data.variables].nonzero()[0]

    @cached_property
    def design(self) -> FixedPredictors:
        X, problem = self.data.X, wb.prepare(self.data)
        usable = np.isfinite(problem.usable_weights(None)).nonzero()[0]
        return FixedPredictors(
            X, problem.x_mean, problem.x_scale, OfRows(X - problem.x_mean, problem.weights), usable
        )

    def _named_columns(self) -> wb.IntArray:
        column_of = {name: column for column, name in enumerate(self.data.names or ())}
        for name in self.variables:
            if name not in column_of:
                raise wb.UsageError(
                    f"there is no predictor {name!r}. {wb.suggest(name, self.table.data.names or ())}"
                )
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
        truth = replace(truth, intercept=intercept, is_true=self.above_floor(per_sd), predictor=predictor)
        self.check_terms(len(columns))
        if (terms := self.quadratic) is None:
            return truth
        pairs = columns[terms.pairs]
        terms = Quadratic(pairs, terms.coefficients, design.mean[pairs], design.spread[pairs])
        truth = self.with_terms(truth, design.covariance.project(terms, design.X))
        return truth if design.covariance.has_full_rank else replace(truth, is_estimand=False)

    def sizes(self) -> tuple[int, int, int]:
        n = self.n or self.data.n
        return n, n, self.data.n

    def sample(self, truth: wb.Truth, n: int, rng: np.random.Generator) -> wb.Data:
        data = self.data
        rows = np.sort(rng.permutation(data.n)[:n]) if n < data.n else slice(None)
        by_row = {"offset": data.offset, "weights": data.weights, "groups": data.groups, "time": data.time}
        return self.with_outcome(
            self.design.X[rows],
            truth,
            rng,
            names=data.names,
            penalty_weights=data.penalty_weights,
            blocks=data.blocks,
            **{name: values[rows] for name, values in by_row.items() if values is not None},
        )

    def describe(self, first: wb.Replicate) -> wb.Description:
        random = isinstance(self.beta, Random) or not self.variables
        planted = describe_truth(first, self.design.spread, random=random, is_curved=bool(self.quadratic))
        facts, notices = {**self.table.facts, **planted.facts}, (*self.table.notices, *planted.notices)
        if first.train.n < self.data.n:
            facts["Rows drawn"] = f"{first.train.n:,} in each replicate; errors are over all {self.data.n:,}"
        if self.data.p < self.table.data.p:
            facts["Predictors"] = f"{self.data.p:,} of {self.table.data.p:,}, the same in each replicate"
        return wb.Description(facts, notices, note=planted.note, columns=self.table.columns)
