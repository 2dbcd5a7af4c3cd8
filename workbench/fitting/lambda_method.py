"""Methods whose candidates are values of lambda, and their default grid."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from workbench.arrays import FloatArray, largest
from workbench.contracts.component import Range
from workbench.contracts.data import Data
from workbench.contracts.loss import Loss
from workbench.contracts.method import Method
from workbench.contracts.path import Grid, Measure, Path
from workbench.fitting import grid_end, grids
from workbench.fitting.problem import prepare
from workbench.fitting.walk import GrowingGrid

Lambda = Annotated[float, Range(ge=0, le=1e150)]

MARGIN = 1.2
"""Residuals shrink with lambda, so a grid is extended by this much more than its last fit asks for."""
MOST_EXTENDED = 4
"""Times ``n_lambdas``."""


@dataclass(frozen=True, kw_only=True)
class LambdaMethod(Method):
    """A method whose candidates are values of lambda, in the units of y.

    Its default grid goes on past the usual end, in the same steps, while a smaller lambda could matter.

    Args:
        tune: the tuner that picks among the candidates.
        lam: one lambda, or several to choose among; by default a grid is made.
        n_lambdas: the number of lambdas in the default grid.
        lambda_ratio: the smallest lambda of the grid over the largest.
        standardize: whether columns are scaled to unit variance before they are penalised.
        loss: for a numeric outcome, what to minimise and tune by in place of least squares.

    Example:
        >>> class Marginal(wb.LambdaMethod):
        ...     name = "marginal"
        ...     def path(self, data, rng, grid=None):
        ...         problem = wb.prepare(data, self.standardize)
        ...         z = problem.correlations
        ...         lambdas = self.lambdas(grid, np.abs(z).max() * problem.y_scale, data)
        ...         values = z * (np.abs(z) * problem.y_scale > lambdas[:, None])
        ...         return problem.to_path(np.arange(data.p), values, {"lam": lambdas})
        >>> len(wb.path(X, y, Marginal(), lambdas=[1.0, 0.1]))
        2
    """

    stream_parameters = frozenset({"lam", "n_lambdas", "lambda_ratio", "standardize"})
    lam: Lambda | tuple[Lambda, ...] | None = None
    n_lambdas: Annotated[int, Range(ge=2, le=10_000)] = 100
    lambda_ratio: Annotated[float, Range(gt=0, lt=1)] | None = None
    standardize: bool = True
    loss: Loss | None = None

    @property
    def own_loss(self) -> Loss | None:
        # A subclass may have a parameter of its own by this name.
        return self.loss if isinstance(self.loss, Loss) else super().own_loss

    @property
    def estimates_dispersion(self) -> bool:
        return self.lam == 0

    @property
    def tunable(self) -> bool:
        return self.lam is None or (isinstance(self.lam, tuple) and len(self.lam) > 1)

    def usual_ratio(self, data: Data) -> float:
        removed = 0 if data.penalty_weights is None else np.count_nonzero(data.penalty_weights == np.inf)
        return 0.01 if data.p - removed >= data.n else 0.001

    def supplied_lambdas(self, grid: Grid | None) -> FloatArray | None:
        if grid is not None:
            return np.asarray(grid["lam"], dtype=float)
        return None if self.lam is None else -np.sort(-np.atleast_1d(np.asarray(self.lam, dtype=float)))

    def lambdas(self, grid: Grid | None, top: float, data: Data, depth: float = 1.0) -> FloatArray:
        """The grid's lambdas, else ``lam``, else log-spaced from ``top`` down to the usual ratio ** depth."""
        supplied = self.supplied_lambdas(grid)
        if supplied is not None:
            return supplied
        if not top > 0:
            # Nothing can enter, so any one lambda stands for all.
            return np.array([float(data.y.std()) or 1.0])
        return grids.log_spaced(top, self.lambda_ratio or self.usual_ratio(data) ** depth, self.n_lambdas)

    def shortfall(self, data: Data, path: Path, weights: FloatArray | None) -> Measure:
        """The path's measure "shortfall", where each gradient is held back by lambda times its weight."""
        problem = prepare(data, self.standardize)
        return grid_end.shortfall(problem, path, problem.usable_weights(weights), at_most_lambda=True)

    def checked_path(self, data: Data, rng: np.random.Generator, grid: Grid | None = None) -> Path:
        if not self.is_under_own_loss([data]):
            return super().checked_path(data, rng, grid)
        path = self._measured_path(data, rng, grid)
        stated = grid is not None or self.lam is not None or self.lambda_ratio is not None
        if stated or not path.is_linear or path.lambdas is None:
            return path
        if _last_shortfall(path) > 1:
            path = self._extended(path, data, rng)
        path.has_default_grid = True
        return path

    def _extended(self, path: Path, data: Data, rng: np.random.Generator) -> Path:
        usual, added, most = np.unique(path.params["lam"])[::-1], 0, MOST_EXTENDED * self.n_lambdas
        grid = GrowingGrid(self, data)
        while len(usual) > 1 and usual[-1] > 0 and (factor := _last_shortfall(path)) > 1 and added < most:
            step = usual[-1] / usual[-2]
            added = min(added + math.ceil(math.log(MARGIN * factor) / -math.log(step)), most)
            grid["lam"] = np.concatenate([usual, usual[-1] * step ** np.arange(1, added + 1)])
            path = self._measured_path(data, rng, grid)
        # Fits of noise are the slowest, so the folds are spared all but the first of a closing stretch.
        lambdas = path.params["lam"]
        useful = lambdas[np.asarray(path.measure("shortfall")) > 0].min(initial=usual[-1])
        kept = (lambdas >= largest(lambdas[lambdas < useful])).nonzero()[0]
        return path if len(kept) == len(path) else path.take(kept)

    def _measured_path(self, data: Data, rng: np.random.Generator, grid: Grid | None) -> Path:
        path = super().checked_path(data, rng, grid)
        if path.is_linear and path.lambdas is not None and "shortfall" not in path.measures:
            path.measures["shortfall"] = self.shortfall(data, path, data.penalty_weights)
        return path


def _last_shortfall(path: Path) -> float:
    lambdas = path.params["lam"]
    return largest(np.asarray(path.measure("shortfall"))[lambdas == lambdas.item(lambdas.argmin())])
