"""Outside code along our own grid of lambdas, so that it is tuned on equal terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from typing import cast

import numpy as np

from workbench.adapters.base import AdaptedMethod, Adapter
from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.host import host
from workbench.contracts.method import Stretches
from workbench.contracts.path import Grid, Path
from workbench.contracts.selection import Selection
from workbench.errors import ContractError
from workbench.fitting.grid_end import shortfall
from workbench.fitting.problem import prepare

LAMBDAS = "lambdas"

Fitter = Callable[[Grid | None, dict[str, float]], Path | Selection]
"""Makes one fit to fixed rows, given the tuner's grid and values for the ``varied`` parameters."""


def default_lambdas(data: Data, rng: np.random.Generator) -> FloatArray:
    """Those of the lasso on these rows, falling. They are in the units of y, for standardised columns."""
    return cast(FloatArray, host.default_method().checked_path(data, rng).lambdas)


@dataclass(frozen=True)
class PythonMethod(Adapter, AdaptedMethod):
    """A function or an estimator. Implement ``fitter``."""

    varied: tuple[str, ...] = field(default=(), kw_only=True)
    """The parameters that take each lambda in turn."""

    def fitter(self, data: Data, rng: np.random.Generator) -> Fitter:
        raise NotImplementedError

    def path(self, data: Data, rng: np.random.Generator, grid: Grid | None = None) -> Path | Selection:
        fit = self.fitter(data, rng)
        if not self.varied:
            return fit(grid, {})
        path = self._along(fit, data, rng, grid or {"lam": default_lambdas(data, rng)})
        if path.is_linear:
            problem = prepare(data)
            weights = problem.usable_weights(data.penalty_weights)
            path.measures["shortfall"] = shortfall(problem, path, weights, at_most_lambda=True)
            path.has_default_grid = grid is None
        return path

    def paths(self, datasets: Sequence[Data], rng: np.random.Generator, grid: Grid) -> Iterator[Path]:
        return map(self.checked_path, datasets, rng.spawn(len(datasets)), repeat(grid))

    @property
    def resumes(self) -> bool:
        return bool(self.varied)

    def stretches(self, datasets: Sequence[Data], rng: np.random.Generator) -> Stretches:
        if not self.varied:
            return partial(self.paths, datasets, rng)
        rngs = rng.spawn(len(datasets))
        fitters = list(map(self.fitter, datasets, rngs))
        return lambda grid: map(self._along, fitters, datasets, rngs, repeat(grid))

    def _along(self, fit: Fitter, data: Data, rng: np.random.Generator, grid: Grid) -> Path:
        lambdas = np.asarray(grid["lam"], dtype=float)
        results = (fit(None, dict.fromkeys(self.varied, lam)) for lam in lambdas.tolist())
        fits = [
            each if isinstance(each, Path) else host.selection_path(each, data, rng, None) for each in results
        ]
        if any(len(each) > 1 for each in fits):
            raise ContractError(f"{self.label} must give one fit for each lambda, not a path or only scores")
        return Path.join(fits).replace(params={"lam": lambdas})
