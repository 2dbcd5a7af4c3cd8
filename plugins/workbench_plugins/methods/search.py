"""The one search behind forward, backward and stepwise selection."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.methods.models import LeastSquares, Moves

ROUNDING = 1e-7
"""A variable leaves only if it falls short by more."""


class Rule(NamedTuple):
    """To be in a model, a variable must outweigh a ``penalty`` on each df, or have p below ``alpha``."""

    penalty: float = 0.0
    alpha: float | None = None

    def critical(self, df: int) -> float:
        if self.alpha is None:
            return self.penalty * df
        from scipy.special import chdtri

        return float(chdtri(df, self.alpha))

    def worth(self, model: LeastSquares, moves: Moves, adding: bool) -> wb.FloatArray:
        """Above 0 for a variable that belongs."""
        if self.alpha is None:
            return model.statistics(moves, adding) - self.penalty * moves.df
        return np.log(self.alpha / np.maximum(model.p_values(moves, adding), 1e-300))


class Step(NamedTuple):
    """The larger of two is the better."""

    urgency: float
    tie_break: float
    """For p-values too small to tell apart."""
    variable: list[int]
    adding: bool


class Search:
    """``max_size`` limits the variables beside the kept ones, and ``room`` their columns."""

    def __init__(self, model: LeastSquares, rule: Rule, room: int, max_size: int | None = None) -> None:
        self.model, self.rule, self.room = model, rule, room
        self.places = math.inf if max_size is None else max_size
        self.is_cut_short = False
        """Whether the last step would have been to add a variable, had there been room."""

    def steps(self, adds: bool, drops: bool) -> Iterator[None]:
        """Take the best step while there is one, and pause after each."""
        model = self.model
        seen = {model.inside.tobytes()}
        while True:
            options = list(self._removals()) if drops else []
            # A criterion takes the best step either way, as R's step does. Tests clear out before they add.
            if adds and not (options and self.rule.alpha is not None):
                options += self._additions()
            if not options:
                return
            step = max(options)
            (model.add if step.adding else model.drop)(np.array(step.variable))
            self.places += -1 if step.adding else 1
            yield
            # F tests of factors of different sizes can lead in a circle. It ends where none could leave.
            adds = adds and model.inside.tobytes() not in seen
            seen.add(model.inside.tobytes())

    def _removals(self) -> Iterator[Step]:
        for variables in self.model.movable(adding=False):
            for move in _extremes(self.model.removals(variables[::-1], self.rule.critical), -1):
                worth = self.rule.worth(self.model, move, adding=False).item()
                if not move.df.item():
                    yield Step(math.inf, 0.0, move.variables[0].tolist(), adding=False)
                elif worth < -ROUNDING:
                    yield Step(-worth, 0.0, move.variables[0].tolist(), adding=False)

    def _additions(self) -> Iterator[Step]:
        model, self.is_cut_short = self.model, False
        spare = self.room + model.kept - len(model.columns)
        for variables in [] if model.is_saturated else model.movable(adding=True):
            for move in _extremes(model.additions(variables, self.rule.critical), 1):
                if (worth := self.rule.worth(model, move, adding=True).item()) <= 0:
                    continue
                if move.df.item() > spare or not self.places:
                    self.is_cut_short = True
                else:
                    yield Step(worth, move.gains.item(), move.variables[0].tolist(), adding=True)


def _extremes(moves: Moves, sign: int) -> Iterator[Moves]:
    """For each df, the move of largest gain, or at ``sign`` -1 of least. No rule prefers another."""
    for df in np.unique(moves.df):
        best = [np.where(moves.df == df, sign * moves.gains, -np.inf).argmax()]
        yield Moves(moves.variables[best], moves.gains[best], moves.df[best])
