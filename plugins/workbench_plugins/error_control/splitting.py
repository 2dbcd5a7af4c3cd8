"""One sample split: a selection on some rows, and its tests on the others."""

import math

import numpy as np

import workbench as wb
from workbench_plugins.cells import with_cells
from workbench_plugins.methods.columns import kept_and_free
from workbench_plugins.methods.wald import Tests, wald

LEAST_CORRELATION = 0.3
BEYOND_CHANCE = 3.0
"""Two columns may be taken for one another from that correlation, and from so many of its standard errors."""
CLEARLY_WORSE = 8.0
"""In deviance. With normal noise, a correlate beats the true column by this in at most 0.3% of samples."""


class Splitting:
    def __init__(self, data: wb.Data, then: wb.Method, tests: Tests) -> None:
        cells = data.rows.cells()
        self.then, self.tests, self.known = then, tests, ~np.isnan(cells)
        self.known_shares = self.known.mean(axis=0)
        if not self.known.all():
            # Only selections see these. Once centred they are 0, and drop out of every sum.
            means = np.nansum(cells, axis=0) / np.maximum(self.known.sum(axis=0), 1)
            data = with_cells(data, np.where(self.known, cells, means))
        self.data, self.problem = data, wb.prepare(data)
        self.kept, self.free = kept_and_free(self.problem, data)
        self._correlates: dict[int, wb.BoolArray] = {}

    def p_values(
        self, first: wb.IntArray, second: wb.IntArray, seed: int, rng: np.random.Generator
    ) -> dict[int, float]:
        """Bonferroni's, for the columns that the first rows select."""
        half = self.data.subset(first, seed=seed)
        fit = self.then.fit(half, rng)
        chosen = np.intersect1d(fit.support, self.free, assume_unique=True)
        if not len(chosen):
            return {}
        # The tests need rows to spare, so the smallest effects give way.
        chosen = chosen[np.argsort(-np.abs(fit.coef[chosen]) * self.problem.x_scale[chosen], kind="stable")]
        pairs = np.column_stack([chosen, self._rivals(chosen, fit, half, first)])
        columns, rows = self._with_room(np.array([*self.kept, *dict.fromkeys(pairs.flat)]), second)
        if not (tested := np.isin(columns, chosen)).any():
            return {}
        problem = wb.prepare(self.data.select(columns).subset(rows))
        plain = wald(problem, np.arange(len(columns)), self.tests).p_values[tested]
        return dict(zip(columns[tested].tolist(), np.fmin(plain * len(plain), 1.0).tolist(), strict=True))

    def _rivals(self, chosen: wb.IntArray, fit: wb.Fit, half: wb.Data, rows: wb.IntArray) -> wb.IntArray:
        """For each column, the correlate that fits best in its place; or itself, if all fit clearly worse.

        If the correlate is the true one, a test without it would give its effect to the other.
        """
        close = np.array([self._correlates_of(column) for column in chosen.tolist()])
        if not len(others := close.any(axis=0).nonzero()[0]):
            return chosen
        X = half.X
        eta = wb.linear_predictor(X, fit.coef, fit.intercept)
        residuals, curvature = half.loss.neg_gradient(eta)[:, None], half.loss.curvature(eta)[:, None]
        own, theirs = (X[:, at] - self.problem.x_mean[at] for at in (chosen, others))
        without = residuals + curvature * own * fit.coef[chosen]
        # Each pair is compared on the rows where both are known.
        own_known, theirs_known = (self.known[rows][:, at].astype(float) for at in (chosen, others))
        leads = _gains((own * without).T @ theirs_known, (curvature * own**2).T @ theirs_known)
        leads -= _gains((own_known * without).T @ theirs, (curvature * own_known).T @ theirs**2)
        leads[~close[:, others]] = np.inf
        dispersion = np.square(residuals).sum() / curvature.sum()
        return np.where(leads.min(axis=1) < CLEARLY_WORSE * dispersion, others[leads.argmin(axis=1)], chosen)

    def _correlates_of(self, column: int) -> wb.BoolArray:
        if column not in self._correlates:
            sizes = np.abs(self.problem.cross(self.problem.columns(np.array([column]))[:, 0]))
            # Filling shrinks a correlation by about the root of both columns' known shares.
            least = LEAST_CORRELATION * np.sqrt(self.known_shares[column] * self.known_shares)
            close = np.zeros(self.data.p, dtype=bool)
            close[self.free] = (sizes > np.maximum(least, BEYOND_CHANCE / math.sqrt(self.data.n)))[self.free]
            close[column] = False
            self._correlates[column] = close
        return self._correlates[column]

    def _with_room(self, columns: wb.IntArray, rows: wb.IntArray) -> tuple[wb.IntArray, wb.IntArray]:
        """As many of the first columns as leave two complete rows, or events, for each; and those rows."""
        complete = np.logical_and.accumulate(self.known[np.ix_(rows, columns)], axis=1)
        sizes = (np.ones(len(rows)) if self.data.status is None else self.data.status[rows]) @ complete
        count = np.count_nonzero(sizes >= 2 * (np.arange(len(columns)) + 2) - len(self.kept))
        return columns[:count], rows[complete[:, :count].all(axis=1)]


def _gains(scores: wb.FloatArray, information: wb.FloatArray) -> wb.FloatArray:
    """By how much one Newton step lowers the deviance."""
    return np.asarray(np.square(scores) / np.maximum(information, np.finfo(float).tiny))
