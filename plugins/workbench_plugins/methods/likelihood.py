"""The model of a search, for any loss but least squares."""

import numpy as np

import workbench as wb
from workbench_plugins.methods.models import Critical, LeastSquares, Moves
from workbench_plugins.methods.neighbours import Neighbours, fitted_eta

SEPARATED, NO_DEVIANCE = 1e-5, 0.01
"""A likelihood has no maximum if the deviance is below both that share of the null deviance, and this."""


class Likelihood(LeastSquares):
    """Any other loss. Least squares still says which columns are aliased, as extreme fits would hide that.

    It also breaks the ties among models that separate the outcomes, which all have a deviance of 0.
    """

    TIE_BREAK = 1e-9

    def __init__(self, data: wb.Data, whole_blocks: bool = True) -> None:
        super().__init__(data, whole_blocks)
        null = 2 * self.rows * float(self.problem.loss(self.problem.null_eta))
        self.floor = min(SEPARATED * null, NO_DEVIANCE)
        self._fitted: Neighbours | None = None

    @property
    def fitted(self) -> Neighbours:
        last, count = self._fitted, len(self.columns)
        if last is not None and last.columns.tolist() == self.columns:
            return last
        columns = np.array(self.columns, dtype=np.intp)
        eta = None if last is None else last.best_fits.get(frozenset(self.columns))
        eta = fitted_eta(self.problem, columns) if eta is None else eta
        self._fitted = Neighbours(self.problem, columns, self.root[:count, :count], eta, self.floor)
        return self._fitted

    @property
    def deviance(self) -> float:
        return self.fitted.deviance

    @property
    def is_saturated(self) -> bool:
        return self.deviance <= self.floor or not self.problem.gradient_scale

    @property
    def separates(self) -> bool:
        return self.is_saturated

    def solution(self) -> wb.Solution:
        return wb.refit(self.problem, np.array(self.columns, dtype=np.intp))

    def nested(self, counts: list[int]) -> wb.Solution:
        found = super().nested(counts)._replace(intercepts=(intercepts := np.zeros(len(counts))))
        for row, count in enumerate(counts):
            fit = wb.refit(self.problem, found.columns[:count])
            found.values[row, :count], found.converged[row] = fit.values[0], fit.converged[0]
            intercepts[row : row + 1] = fit.intercepts
        return found

    def statistics(self, moves: Moves, adding: bool) -> wb.FloatArray:
        return moves.gains

    def p_values(self, moves: Moves, adding: bool) -> wb.FloatArray:
        """Of the likelihood-ratio test."""
        from scipy.special import chdtrc

        return np.where(moves.df > 0, chdtrc(moves.df, moves.gains), 1.0)

    def additions(self, variables: wb.IntArray, critical: Critical | None = None) -> Moves:
        variables, linear, df = super().additions(variables)
        gains = np.zeros(len(df))
        for rank in set(df.tolist()):
            (same,) = (df == rank).nonzero()
            bar = None if critical is None else self.deviance - critical(rank)
            gains[same] = self.deviance - self.fitted.with_each(variables[same], rank, bar)
        return Moves(variables, np.maximum(gains, 0) + self.TIE_BREAK * linear, df)

    def _losses(self, places: wb.IntArray, critical: Critical) -> wb.FloatArray:
        linear, fitted = super()._losses(places, critical), self.fitted
        if self.separates:
            # Curvature is no guide here. The first variable that the separation does not need is the worst.
            rises = np.full(len(places), np.inf)
            for each in linear.argsort():
                rises[each] = fitted.refitted(fitted.columns[places[each]])[0] - self.deviance
                if rises[each] <= 0:
                    break
        else:
            rises = fitted.without_each(places, self.deviance + critical(places.shape[1])) - self.deviance
        return np.asarray(np.maximum(rises, 0) + self.TIE_BREAK * linear)


def empty_model(data: wb.Data, whole_blocks: bool = True) -> LeastSquares:
    return (LeastSquares if data.family.is_least_squares else Likelihood)(data, whole_blocks)
