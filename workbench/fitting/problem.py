"""The standardised problem that every method of a replicate shares."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property, partial, reduce
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from workbench.arrays import BoolArray, FloatArray, IntArray, indices, ones, read_only
from workbench.contracts.data import Data
from workbench.contracts.loss import BoundLoss, Loss
from workbench.contracts.path import Grid, Measure, Path
from workbench.contracts.problem import Problem
from workbench.contracts.scaled_loss import ScaledLoss
from workbench.fitting import column_kernels as kernels
from workbench.fitting.column_kernels import COVARIANCE, INVERSE_SCALE, MEAN, SCALE, SCALED_SPREAD
from workbench.fitting.kept import KeptFit, fit_kept
from workbench.fitting.notices import column_notices, level_notices
from workbench.fitting.sparse_statistics import SparseStatistics
from workbench.fitting.statistics import Statistics
from workbench.fitting.twins import constrained_twins
from workbench.observations.rows import Rows
from workbench.observations.shared_work import Cache, Cost, share_among, shared, used
from workbench.sparse import SparseColumns, dense, is_sparse

# A fold of a matrix with more cells than this gets its sums by subtraction from the whole's.
SUBTRACT_ABOVE_CELLS = 30_000
# The folds of a smaller one are prepared together, unless they have more cells than this in all.
CELLS_TOGETHER = 300_000
ALWAYS_FULL_GRAM, NEVER_FULL_GRAM = 128, 2_000
SMALL_GRAM = 250_000
"""Cells. Each fold of sparse X may keep one of this size, or of the size of X."""
BLOCK_CELLS = 100_000
UNCOMPARED = 1e-5
RESIDUAL_ROUNDING = 1e-12
NOTHING_KEPT = KeptFit(complete=False)


def prepare(data: Data, standardize: bool = True) -> Problem:
    """The standardised problem for these rows, computed once and shared by all methods.

    Args:
        data: the rows.
        standardize: False only centres the columns and y.

    Example:
        >>> wb.prepare(data).correlations.shape
        (8,)
    """
    if data.constraints:
        return _prepare_constrained(data.rows, data.family, standardize, data.constraints)
    return _prepare(data.rows, data.family, standardize)


def _prepare_constrained(
    rows: Rows, family: Loss, standardize: bool, constraints: frozenset[str]
) -> StandardizedProblem:
    def derive() -> StandardizedProblem:
        problem = _prepare(rows, family, standardize).constrained(constraints)
        if problem._whole and rows.whole and (whole := rows.whole()):
            problem._whole = _prepare_constrained(whole, family, standardize, constraints)
        return problem

    loss = family if family.is_adapted else None
    return rows.shared(("constrained problem", standardize, loss, constraints), derive)


def _prepare(rows: Rows, family: Loss, standardize: bool) -> StandardizedProblem:
    key = ("problem", standardize, family if family.is_adapted else None)
    if key not in rows.cache:
        sets = _prepared_with(rows)
        share_among([each.cache for each in sets], key, lambda: _standardized(sets, family, standardize))
    problem: StandardizedProblem = used(rows.cache, key)
    return problem


def _prepared_with(rows: Rows) -> list[Rows]:
    """These rows, with the other folds if all are small. Each one's result depends on its own rows alone."""
    if rows.incomplete or _is_large(rows) or len(rows.siblings) * rows.source.size > CELLS_TOGETHER:
        return [rows]
    return [each for sibling in rows.siblings if (each := sibling()) is not None] or [rows]


def _is_large(rows: Rows) -> bool:
    n, p = rows.source.shape
    return bool(n * p > SUBTRACT_ABOVE_CELLS or p > ALWAYS_FULL_GRAM)


def _standardized(sets: list[Rows], family: Loss, standardize: bool) -> list[StandardizedProblem]:
    """One set of rows, or folds of one small matrix."""
    kind = SparseProblem if is_sparse(sets[0].source) else StandardizedProblem
    problems = [kind(rows, family, standardize) for rows in sets]
    first, given = problems[0], [rows.weights for rows in sets if rows.weights is not None]
    found = (SparseStatistics if first.is_sparse else Statistics)(
        sets[0].held() if first.is_sparse else first.source,
        [each.index for each in problems],
        [each._outcome for each in problems],
        given or None,
        standardize and first._least_squares,
    )
    parts = [slice(start, end) for start, end in pairwise(found.starts.tolist())]
    for problem, part in zip(problems, parts, strict=True):
        problem.weights = found.weights[part]
    # The sums give the gradient at the empty model if they are taken with its residuals.
    y_is_residual = first.family.is_canonical and first._offset is None
    if not y_is_residual:
        found.use_residuals([problem._null_residuals() for problem in problems])
    # Otherwise a fold's residuals differ from the whole's by more than a constant.
    if first._whole is not None and y_is_residual and found.keeps_most_of(first._whole._statistics):
        first._subtracted = found.subtract_from(
            first._whole._statistics, first._of_left_out("sums", first._whole._statistics.sums_of)
        )
    else:
        found.measure()
    found.finish(standardize)
    if not y_is_residual:
        # Nothing reads these residuals again, and on tall data the folds' would add up.
        del found.y_centred
    grams = None
    if first._least_squares and not _is_large(sets[0]):
        grams = found.grams(max(problem.n for problem in problems))
    for number, (problem, summary) in enumerate(zip(problems, found.summary.tolist(), strict=True)):
        problem._read_from(found, number, parts[number], summary)
        if grams is not None:
            problem._gram = grams[number]
        if sets[0].entry is not None or sets[0].strata is not None:
            problem._set_aside_uncompared()
    return problems


class StandardizedProblem(Problem):
    """Z is not stored: it is read from X on demand, so all folds share one matrix.

    ``_standardized`` makes and completes it.
    """

    _whole: StandardizedProblem | None = None
    _free: StandardizedProblem | None = None
    """The same without constraints, if it has any."""
    _gram: FloatArray | None = None
    _subtracted = False
    _y_units: tuple[float, float] | None = None
    """The centre and scale of y, where a scaled loss gives them."""

    def __init__(self, rows: Rows, family: Loss, standardize: bool) -> None:
        self.family, self._standardized = family, standardize
        self.n: int = len(rows.y)
        self.p: int = rows.source.shape[1]
        weighed = self.n if rows.weights is None else int(np.count_nonzero(rows.weights))
        self.observations = rows.merged_from or weighed
        self.has_full_gram = self.p <= ALWAYS_FULL_GRAM or self.p <= min(self.n, NEVER_FULL_GRAM)
        self._find_cells(rows)
        self._left_out_parts = rows.left_out
        self._least_squares = self.family.is_least_squares
        self._outcome, self._status, self._offset = rows.y, rows.status, rows.offset
        if self._least_squares and rows.offset is not None:
            self._outcome, self._offset = read_only(rows.y - rows.offset), None
        if isinstance(family, ScaledLoss):
            self._y_units = centre, unit = family.centre, family.spread if standardize else 1.0
            self._outcome, self._offset = read_only((rows.loss(family.bind).y - centre) / unit), None
            self.family = family.standardized(unit)
        if rows.status is not None:
            # Tuners score the same rows, so one sort serves both.
            self.bound_loss = rows.loss(family.bind)
        self._cache: Cache = {}
        # Problems that differ only in their loss share it. Its entries have costs of their own.
        self._of_columns: Cache = rows.cache.setdefault(("of columns", standardize), ({}, Cost()))[0]

    def _find_cells(self, rows: Rows) -> None:
        whole = rows.whole() if rows.whole else None
        # A fold that was pickled has lost its whole.
        if rows.index is None or rows.incomplete or (whole is None and _is_large(rows)):
            self.source, self.index = rows.filled(), np.arange(self.n)
        else:
            self.source, self.index = rows.source, rows.index
            if whole is not None and _is_large(rows):
                self._whole = _prepare(whole, self.family, self._standardized)

    def _read_from(self, found: Statistics, number: int, part: slice, summary: list[float]) -> None:
        self._statistics, self._part, stats = found, part, found.stats[number]
        self.y_mean, self._y_spread, self.y_scale, self.gradient_scale, set_aside = summary
        self.y_variance = (self._y_spread / self.y_scale) ** 2
        if self._y_units:
            self.y_mean, self.y_scale = self._y_units
        self.twin, self._all_distinct = found.twins[number], not set_aside
        self.x_mean, self.x_scale, self.inverse_scale = stats[MEAN], stats[SCALE], stats[INVERSE_SCALE]
        self.spread = self.deviation = stats[SCALED_SPREAD]
        self.correlations = stats[COVARIANCE]
        self.strictness, self.intercept_strictness = ones(self.p), 1.0
        if not self._standardized:
            self.strictness = self._strictness_at(self.spread)
            self.intercept_strictness = float(self._strictness_at(np.ones(1))[0])

    def _set_aside_uncompared(self) -> None:
        """A column that is constant within every risk set has no effect on the loss, like a constant."""
        no_gradient = np.abs(self.correlations) < RESIDUAL_ROUNDING * self.spread
        for column in (no_gradient & bool(self._y_spread)).nonzero()[0]:
            contrasts = self.bound_loss.contrasts(self.null_eta, self.columns(column[None]))
            if np.abs(contrasts).max() < UNCOMPARED * self.spread[column]:
                self.varies[column] = self._all_distinct = False

    def constrained(self, constraints: frozenset[str]) -> StandardizedProblem:
        """A copy under ``Data.constraints``, which needs none of the sums again."""
        problem = copy(self)
        problem._free, problem._cache, problem.positive = self, {}, "positive" in constraints
        if "no_intercept" in constraints:
            problem._uncentre(self)
        if not self._all_distinct:
            problem.twin = constrained_twins(problem, self.twin)
            problem._all_distinct = bool(problem.varies.all() and (problem.twin == indices(self.p)).all())
        return problem

    def _uncentre(self, free: StandardizedProblem) -> None:
        """As in glmnet, a column's scale stays its standard deviation, and y's is its root mean square."""
        for derived in ("y", "varies", "bound_loss", "null_intercept"):
            vars(self).pop(derived, None)
        self.is_centred, self._gram, self.x_mean, self.y_mean = False, None, np.zeros(self.p), 0.0
        self._of_columns = free._of_columns.setdefault("not centred", ({}, Cost()))[0]
        is_level = ~free.varies & (free.x_mean != 0)
        self.x_scale = np.where(is_level & self._standardized, np.abs(free.x_mean), free.x_scale)
        self.inverse_scale = (free.varies | is_level) / self.x_scale
        means = free.x_mean * self.inverse_scale
        self.spread = np.hypot(free.spread, means)
        if self._least_squares:
            self._y_spread = float(np.hypot(free._y_spread, free.y_mean))
            self.y_scale = self._y_spread if self._standardized and self._y_spread else 1.0
            self.y, size = read_only(self._outcome / self.y_scale), self._y_spread / self.y_scale
            products = (free.correlations * free.y_scale + means * free.y_mean) / self.y_scale
        else:
            if self._y_units:
                self._outcome = read_only(free._outcome + free.y_mean / free.y_scale)
            residuals = np.where(self.weights > 0, self.neg_gradient(self.null_eta), 0.0)
            self._y_spread = size = float(self.weights @ np.square(residuals)) ** 0.5
            products = self.cross(residuals)
        self.y_variance = size**2
        self.correlations = products * (np.abs(products) > kernels.UNCORRELATED * self.spread * size).any()
        self.gradient_scale = float(np.abs(self.correlations).max(initial=0))
        self.strictness, self.intercept_strictness = self._strictness_at(self.spread), 0.0

    @property
    def eta_origin(self) -> float:
        return self.y_mean if self._least_squares or self._y_units else 0.0

    def _null_residuals(self) -> FloatArray:
        """All 0 if there is nothing to explain: they are rounding errors, or all on one side."""
        residuals = np.where(self.weights > 0, self.neg_gradient(self.null_eta), 0.0)
        size = min(residuals.max(), -residuals.min())
        is_real = size > 1e-3 or size > RESIDUAL_ROUNDING * np.sqrt(
            self.weights @ self.curvature(self.null_eta)
        )
        return read_only(residuals if is_real else np.zeros(self.n))

    @cached_property
    def bound_loss(self) -> BoundLoss:
        return self.family.bind(self.y, self.weights, self._status, self._offset)

    def _strictness_at(self, spread: FloatArray) -> FloatArray:
        strongest = (np.abs(self.correlations[self.varies]) / self.spread[self.varies]).max(initial=0)
        fair = spread * strongest
        ratio: FloatArray = np.ones(len(fair))
        np.divide(self.gradient_scale, fair, out=ratio, where=(fair > 0) & (fair < self.gradient_scale))
        return read_only(ratio)

    @cached_property
    def y(self) -> FloatArray:
        if not self._least_squares:
            return self._outcome
        return read_only(self._statistics.y_centred[self._part] / self.y_scale)

    @cached_property
    def _left_out(self) -> IntArray:
        outside = np.ones(len(self.source), dtype=bool)
        outside[self.index] = False
        return outside.nonzero()[0]

    def _of_left_out(self, name: str, total: Callable[[IntArray], FloatArray]) -> FloatArray:
        """A sum over the rows that this fold leaves out of the whole."""
        if not self._left_out_parts:
            return total(self._left_out)
        key = ("left out", name, self._standardized)
        return reduce(
            np.add,
            (part.shared(key, partial(total, np.asarray(part.index))) for part in self._left_out_parts),
        )

    @property
    def whole(self) -> StandardizedProblem:
        return self._whole or self

    def columns(self, columns: IntArray) -> FloatArray:
        return self._read(self.index, columns)

    def _read(self, index: IntArray, columns: IntArray) -> FloatArray:
        columns = np.array(columns, dtype=np.intp)
        all_in_order = len(columns) == self.p and columns.tobytes() == indices(self.p).tobytes()
        mean, inverse_scale = self.x_mean[columns], self.inverse_scale[columns]
        out = np.empty((len(index), len(columns)))
        kernels.gather(self.source, index, columns, all_in_order, mean, inverse_scale, out)
        return out

    def gram(self, columns: IntArray) -> FloatArray:
        if self.has_full_gram:
            return self.full_gram.take(columns, axis=0).take(columns, axis=1)
        return self._gram_of(self.index, self.weights, columns)

    @property
    def full_gram(self) -> FloatArray:
        return shared(self._cache, "gram", self._compute_full_gram) if self._gram is None else self._gram

    def _compute_full_gram(self) -> FloatArray:
        if free := self._free:
            means = free.x_mean * self.inverse_scale
            return free.full_gram if self.is_centred else free.full_gram + np.outer(means, means)
        every, whole = np.arange(self.p), self.whole
        if not self._subtracted:
            return self._gram_of(self.index, self.weights, every)
        share = 1 - self._of_left_out("weight", lambda rows: whole.weights[rows].sum(keepdims=True))
        gram = whole.full_gram - self._of_left_out(
            "gram", lambda rows: whole._gram_of(rows, whole.weights[rows], every)
        )
        # From the rows left out, not as a difference of means, which a large mean would blur.
        shift = self._of_left_out("shift", whole._centred_sum) * whole.inverse_scale
        rescale = whole.x_scale * self.inverse_scale
        gram -= np.outer(shift, shift) / share
        gram *= np.outer(rescale, rescale) / share
        return gram

    def _centred_sum(self, rows: IntArray) -> FloatArray:
        total = np.zeros(self.p)
        kernels.centred_product(self.source, rows, self.x_mean, self.weights[rows], total)
        return total

    def _gram_of(self, index: IntArray, weights: FloatArray, columns: IntArray) -> FloatArray:
        gram = np.zeros((len(columns), len(columns)))
        equal = bool((weights == weights[:1]).all())
        step = max(BLOCK_CELLS // max(len(columns), 1), 512)
        for start in range(0, len(index), step):
            block = self._read(index[start : start + step], columns)
            if not equal:
                block *= np.sqrt(weights[start : start + step, None])
            gram += block.T @ block
        return gram * weights[0] if equal and len(weights) else gram

    def cross(self, residuals: FloatArray) -> FloatArray:
        if residuals.ndim == 1:
            product = np.zeros(self.p)
            kernels.centred_product(self.source, self.index, self.x_mean, self.weights * residuals, product)
            return product * self.inverse_scale
        weighted = self.weights[:, None] * residuals
        out = np.empty((self.p, residuals.shape[1]))
        step = max(BLOCK_CELLS // self.n, 256)
        for start in range(0, self.p, step):
            out[start : start + step] = self.columns(np.arange(start, min(start + step, self.p))).T @ weighted
        return out

    @property
    def single_precision(self) -> NDArray[np.float32]:

        def convert() -> NDArray[np.float32]:
            out = np.empty(self.source.shape, dtype=np.float32)
            kernels.single_precision(self.source, self.x_mean, self.inverse_scale, out)
            return out

        return shared(self._of_columns, "single precision", convert)

    def usable_weights(self, penalty_weights: FloatArray | None, keep_twins: bool = False) -> FloatArray:
        weights = (ones(self.p) if penalty_weights is None else penalty_weights).copy()
        if self._all_distinct:
            return weights
        if not keep_twins:
            # The sort is stable, so among equal weights the first column stays.
            order = np.lexsort((self._costs(weights), self.twin))
            weights[order[1:][np.diff(self.twin[order]) == 0]] = np.inf
        weights[~self.varies] = np.inf
        return weights

    def after_kept(self, weights: FloatArray) -> FloatArray:
        return np.where(weights == 0, 0.0, np.inf) if self._kept_fit(weights).complete else weights

    def _kept_fit(self, weights: FloatArray | None) -> KeptFit:
        if weights is None or np.count_nonzero(weights) == len(weights):
            return NOTHING_KEPT
        if not self.gradient_scale:
            return KeptFit(complete=True)
        kept = (self.usable_weights(weights) == 0).nonzero()[0]
        return shared(self._cache, ("kept", kept.tobytes()), lambda: fit_kept(self, kept))

    def _costs(self, weights: FloatArray) -> FloatArray:
        """Unless standardised, the wider of two equal columns does the same at less cost."""
        if self._standardized:
            return weights
        spread = np.where(self.varies, self.spread, 1.0)
        relative = spread / spread[self.twin]
        relative[np.abs(relative - 1) < kernels.TWIN_WITHIN] = 1.0
        return weights / relative

    def notices(self, data: Data) -> tuple[str, ...]:
        found = () if self._all_distinct else column_notices(data, self.varies, self.twin)
        if self._free:
            found += level_notices(data, self.varies & ~self._free.varies)
        found += self._kept_fit(data.penalty_weights).notices
        if self._y_spread:
            return found
        if self._status is not None:
            return (*found, "No event comes before another row's time, so there is nothing to fit.")
        given = "" if data.offset is None else ", given the offset"
        if not self.is_centred:
            return (*found, f"Coefficients of 0 fit the outcome exactly{given}.")
        return (*found, f"The outcome is constant{given}, so only the intercept is fitted.")

    def to_path(
        self,
        columns: IntArray,
        values: FloatArray,
        params: Grid | None = None,
        *,
        intercepts: FloatArray | None = None,
        converged: BoolArray | None = None,
        measures: Mapping[str, Measure] | None = None,
        notices: Sequence[str] = (),
    ) -> Path:
        values, columns = np.asarray(values, dtype=float), np.asarray(columns, dtype=np.intp)
        if values.ndim != 2 or values.shape[1] != len(columns):
            raise ValueError(f"values of shape {values.shape} do not match {len(columns)} columns")
        coefs = np.multiply(values, self.inverse_scale[columns] * self.y_scale, order="C")
        if self.has_intercept:
            levels = level_at_mean(self, intercepts) - coefs.dot(self.x_mean[columns])
        else:
            levels = np.zeros(len(coefs))
        return Path(
            coefs,
            levels,
            params,
            columns=columns,
            p=self.p,
            converged=converged,
            measures=measures,
            notices=notices,
        )


class SparseProblem(StandardizedProblem):
    """Each fold has a sparse matrix of its own rows, and is its own ``whole``."""

    is_sparse = True
    _statistics: SparseStatistics

    def _find_cells(self, rows: Rows) -> None:
        self.index = np.arange(self.n)
        self.has_full_gram &= self.p**2 <= max(SMALL_GRAM, rows.source.nnz)

    @cached_property
    def source(self) -> FloatArray:  # type: ignore[override]
        return read_only(dense(self._statistics.uncentred(self._statistics.source, indices(self.p))))

    def matrix(self, columns: IntArray) -> SparseColumns:
        found, scale = self._statistics, self.inverse_scale[columns]
        cells, means = found.source[:, columns], self.x_mean[columns]
        if self.is_centred:
            means = means - found.origins[columns]
        else:
            cells = found.uncentred(cells, columns)
        cells.data *= scale.repeat(np.diff(cells.indptr))
        return SparseColumns(cells, means * scale)

    def columns(self, columns: IntArray) -> FloatArray:
        Z = self.matrix(np.asarray(columns, dtype=np.intp))
        cells = dense(Z.cells)
        cells -= Z.shifts
        return cells

    def _gram_of(self, index: IntArray, weights: FloatArray, columns: IntArray) -> FloatArray:
        Z = self.matrix(np.asarray(columns, dtype=np.intp))
        gram = dense(Z.cells.T @ Z.cells.multiply(weights[:, None]))
        gram -= np.outer(Z.shifts, Z.shifts)
        return gram

    def cross(self, residuals: FloatArray) -> FloatArray:
        found = self._statistics
        centred = SparseColumns(found.source, self.x_mean - found.origins)
        return ((residuals.T * self.weights) @ centred * self.inverse_scale).T


def level_at_mean(problem: Problem, intercepts: FloatArray | None) -> FloatArray | float:
    """The linear predictor at the mean of X, in the units of y, given a solution's intercepts."""
    if problem.family.is_least_squares:
        return problem.y_mean
    levels = problem.null_intercept if intercepts is None else intercepts
    return problem.eta_origin + problem.y_scale * levels
