"""The deviances of all models that differ from one fit by a variable.

To refit each by Newton's method would take a Hessian for each at every step. Instead all start from the one
fit and its curvature, and take quasi-Newton steps side by side, which need only the loss and its gradient.
"""

from collections.abc import Callable

import numpy as np

import workbench as wb

CELLS_AT_ONCE = 30_000
MOST_STEPS = 40
"""A fit that needs more is made afresh by Newton's method."""
FLATTEST = 1e-8
"""As a share of the mean curvature."""
FIRST_REACH = 4.0
"""How far a step may move any row's eta, until longer ones have paid."""
SHORT_STEP = 0.3
"""Over a longer one the curvature can vanish, as an outlier's does, and the gain be far more."""
SETTLED, SETTLED_IF_SHORT = 1e-7, 1e-5
"""A fit stops when it expects to gain less deviance than this, and is credited with that."""
MARGIN = 4.0
"""It also stops if so many times what it expects of a short step would not make it the best."""

Start = Callable[[wb.IntArray], tuple[wb.FloatArray, wb.FloatArray]]


def unit_rows(
    rows: wb.FloatArray, images: wb.FloatArray | None = None, rank: int | None = None
) -> wb.FloatArray:
    """For each matrix of a stack, orthonormal rows that span its own, or their ``rank`` main directions.

    With ``images``, the rows times a Hessian, they are orthonormal under that.
    """
    if rows.shape[1] == 1:
        return np.asarray(rows / np.sqrt(np.vecdot(rows, rows if images is None else images))[..., None])
    vectors, lengths, _ = np.linalg.svd(rows if images is None else rows @ images.mT, full_matrices=False)
    lengths = lengths if images is None else np.sqrt(lengths)
    return np.asarray((vectors[..., :rank] / lengths[:, None, :rank]).mT @ rows)


class Neighbours:
    """``eta`` is the fit of ``columns``, which ``root`` makes orthonormal. No deviance is below ``floor``."""

    def __init__(
        self, problem: wb.Problem, columns: wb.IntArray, root: wb.FloatArray, eta: wb.FloatArray, floor: float
    ) -> None:
        self.problem, self.columns, self.root, self.eta, self.floor = problem, columns, root, eta, floor
        self.rows = problem.observations / problem.family.deviance_scale
        self.weights, curvature = self.rows * problem.weights, problem.curvature(eta)
        self.flattest = self.weights * (FLATTEST * (problem.weights @ curvature))
        self.curvature = self.weights * curvature + self.flattest
        design = np.vstack([np.ones(problem.n), (problem.columns(columns) @ root).T])
        images = self._times_hessian(design)
        self.whitener = np.linalg.inv(np.linalg.cholesky(images @ design.T))
        self.basis = self.whitener @ design
        """Rows that span the model, and are orthonormal under its curvature."""
        self.images = self.whitener @ images
        self.deviance = float(self._deviance(eta))
        self.best_fits: dict[frozenset[int], wb.FloatArray] = {}
        """The eta of neighbours that may be the next model, by their columns."""

    def with_each(self, variables: wb.IntArray, rank: int, bar: float | None) -> wb.FloatArray:
        """Each row of ``variables`` has columns that add ``rank`` dimensions to the model.

        With a ``bar``, only the least deviance is exact, and only if it is below that. Others are too large.
        """

        def start(chosen: wb.IntArray) -> tuple[wb.FloatArray, wb.FloatArray]:
            new = self.problem.columns(chosen.ravel()).T
            new, shape = new - new @ self.images.T @ self.basis, (*chosen.shape, -1)
            return self.eta[None], unit_rows(
                new.reshape(shape), self._times_hessian(new).reshape(shape), rank
            )

        if bar is None or variables.size * self.problem.n <= CELLS_AT_ONCE:
            return self._fit_each(variables, start, 1.0, bar)
        # The sooner a good one is found, the less the others need to be fitted.
        scores = self.problem.cross(self.problem.neg_gradient(self.eta))
        order = np.argsort(-np.square(scores[variables]).sum(axis=1))
        return self._fit_each(variables[order], start, 1.0, bar)[order.argsort()]

    def without_each(self, places: wb.IntArray, bar: float) -> wb.FloatArray:
        """Each row has the places of a variable's columns in the model. ``bar`` is as in ``with_each``."""
        place_of = np.zeros(self.problem.p, dtype=np.intp)
        place_of[self.columns] = np.arange(len(self.columns))

        def start(chosen: wb.IntArray) -> tuple[wb.FloatArray, wb.FloatArray]:
            along = unit_rows(self.root[place_of[chosen]] @ self.whitener[:, 1:].T)
            own = along @ self.basis
            return self.eta - _combine(along @ (self.images @ self.eta), own), own

        return self._fit_each(self.columns[places], start, -1.0, bar)

    def _fit_each(
        self, variables: wb.IntArray, start: Start, sign: float, bar: float | None
    ) -> wb.FloatArray:
        deviances = np.empty(len(variables))
        size = max(CELLS_AT_ONCE // (self.problem.n * variables.shape[1]), 4)
        for first in range(0, len(variables), size):
            chosen = variables[first : first + size]
            found, etas = self._descend(*start(chosen), sign, bar)
            for each in np.isnan(found).nonzero()[0]:
                found[each], etas[each] = self.refitted(chosen[each])
            deviances[first : first + size], best = found, found.argmin()
            if bar is not None and found[best] < bar:
                bar = found[best]
                self.best_fits[frozenset(self.columns.tolist()) ^ set(chosen[best].tolist())] = etas[best]
        return deviances

    def refitted(self, variable: wb.IntArray) -> tuple[float, wb.FloatArray]:
        """The deviance and eta once these columns are added or dropped, by Newton's method."""
        eta = fitted_eta(self.problem, np.setxor1d(self.columns, variable))
        return float(self._deviance(eta)), eta

    def _times_hessian(self, rows: wb.FloatArray) -> wb.FloatArray:
        contrasts = self.problem.bound_loss.contrasts(self.eta, cells := rows.T)
        return np.asarray(
            rows * self.curvature
            if contrasts is cells
            else contrasts.T * self.curvature + rows * self.flattest
        )

    def _deviance(self, eta: wb.FloatArray) -> wb.FloatArray:
        return np.asarray(np.maximum(2 * self.rows * self.problem.loss(eta), self.floor))

    def _downhill(self, eta: wb.FloatArray, own: wb.FloatArray) -> wb.FloatArray:
        """Minus half the deviance's gradient, along the basis and then each fit's own rows."""
        residuals, shared = self.problem.neg_gradient(eta) * self.weights, len(self.basis)
        out = np.empty((len(own), shared + own.shape[1]))
        out[:, :shared], out[:, shared:] = residuals @ self.basis.T, np.vecdot(own, residuals[:, None])
        return out

    @np.errstate(all="ignore")
    def _descend(
        self, eta: wb.FloatArray, own: wb.FloatArray, sign: float, bar: float | None
    ) -> tuple[wb.FloatArray, wb.FloatArray]:
        """BFGS for each fit, in the span of the basis with its ``own`` rows added, or at ``sign`` -1 removed.

        Returns the deviances, with NaN for a fit that does not settle, and the etas.
        """
        count, shared = len(own), len(self.basis)
        deviances, etas = np.full(count, np.nan), np.empty((count, self.problem.n))
        now, downhill = np.full(count, self._deviance(eta)), self._downhill(eta, own)
        eta, live, reach = np.full(etas.shape, eta), np.arange(count), np.full(count, FIRST_REACH)
        inverse = _Inverses(np.repeat([1.0, sign], [shared, own.shape[1]]), count)
        for _ in range(MOST_STEPS):
            step = inverse.times(downhill)
            move = step[:, :shared] @ self.basis + _combine(step[:, shared:], own)
            expected, longest = np.vecdot(step, downhill), np.abs(move).max(axis=1)
            near_enough: wb.FloatArray | float = SETTLED_IF_SHORT
            if bar is not None:
                bar = min(bar, now.min())
                near_enough = np.maximum((now - bar) / MARGIN, SETTLED_IF_SHORT)
            is_short = longest < SHORT_STEP
            done = (expected < np.where(is_short, near_enough, SETTLED)) | (now <= self.floor)
            if done.any():
                deviances[live[done]] = np.maximum(now - expected, self.floor)[done]
                etas[live[done]] = np.where(is_short[:, None], eta + move, eta)[done]
                if not len(going := (~done).nonzero()[0]):
                    break
                each = (live, now, eta, own, downhill, step, move, longest, reach)
                live, now, eta, own, downhill, step, move, longest, reach = [part[going] for part in each]
                inverse.keep(going)
            share = np.minimum(reach / longest, 1.0)[:, None]
            trial = eta + share * move
            there, slope = self._deviance(trial), self._downhill(trial, own)
            inverse.update(share * step, downhill - slope)
            if (worse := ~(there <= now)).any():
                there[worse], trial[worse], slope[worse] = now[worse], eta[worse], downhill[worse]
                reach[worse] = np.minimum(reach, longest)[worse] / 8
            now, eta, downhill, reach = there, trial, slope, 2 * reach
        return deviances, etas


def fitted_eta(problem: wb.Problem, columns: wb.IntArray) -> wb.FloatArray:
    return np.asarray(wb.refit(problem, columns).linear_predictor(problem)[0])


def _combine(factors: wb.FloatArray, rows: wb.FloatArray) -> wb.FloatArray:
    """For each matrix of a stack, one combination of its rows."""
    return factors * rows[:, 0] if rows.shape[1] == 1 else (factors[:, None] @ rows)[:, 0]


class _Inverses:
    """Each fit's estimate of its inverse Hessian: a shared diagonal, plus ``left' right``."""

    def __init__(self, diagonal: wb.FloatArray, count: int) -> None:
        self.diagonal = diagonal
        self.left = self.right = np.empty((count, 0, len(diagonal)))

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        return self.diagonal * vectors + (vectors[:, None] @ self.right.mT @ self.left)[:, 0]

    def update(self, step: wb.FloatArray, change: wb.FloatArray) -> None:
        """By a step, and how much it changed the gradient. One that shows no curvature is ignored."""
        bend, image = np.vecdot(step, change)[:, None], self.times(change)
        other = ((1 + np.vecdot(change, image)[:, None] / bend) / 2 * step - image) / bend
        step, other = step[:, None], np.where((bend > 0) & np.isfinite(other), other, 0.0)[:, None]
        self.left = np.concatenate([self.left, other, step], axis=1)
        self.right = np.concatenate([self.right, step, other], axis=1)

    def keep(self, fits: wb.IntArray) -> None:
        self.left, self.right = self.left[fits], self.right[fits]
