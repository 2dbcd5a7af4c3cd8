from dataclasses import dataclass
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.methods.lasso_based import LassoBased

Share = Annotated[float, wb.Range(ge=0, le=1)]


@dataclass(frozen=True)
class RelaxedLasso(LassoBased):
    """gamma times the lasso, plus 1 - gamma times the unpenalised fit of the columns that it selects.

    Both lambda and gamma are tuned. ``gamma=0`` is least squares after the lasso.
    """

    name = "relaxed_lasso"
    supports = frozenset({"loss", "offset", "status"})
    gamma: Share | tuple[Share, ...] = (1.0, 0.75, 0.5, 0.25, 0.0)

    def __post_init__(self) -> None:
        if self.gamma == ():
            raise ValueError("gamma needs at least one value")

    @property
    def tunable(self) -> bool:
        return super().tunable or np.size(self.gamma) > 1

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        if grid is not None and "gamma" in grid:
            gamma = np.asarray(grid["gamma"], dtype=float)
            negated, rows = np.unique(-grid["lam"], return_inverse=True)
            lasso = self.lasso().path(data, rng, {"lam": -negated})
        else:
            lasso = self.lasso().path(data, rng, grid)
            # The most shrunken fits are the simplest, and come first.
            gamma = np.repeat(np.unique(np.asarray(self.gamma, dtype=float))[::-1], len(lasso))
            rows = np.arange(len(gamma)) % len(lasso)
        free = _unpenalised(lasso, wb.prepare(data))
        return wb.Path(
            gamma[:, None] * lasso.values[rows] + (1 - gamma[:, None]) * free.values[rows],
            gamma * lasso.intercepts[rows] + (1 - gamma) * free.intercepts[rows],
            {"lam": lasso.params["lam"][rows], "gamma": gamma},
            columns=lasso.columns,
            p=lasso.p,
            converged=lasso.converged[rows] & (free.converged[rows] | (gamma == 1)),
            notices=lasso.notices,
        )


def _unpenalised(path: wb.Path, problem: wb.Problem) -> wb.Path:
    """Each candidate's columns, refitted. Neighbours with the same columns share one fit."""
    selected = path.values != 0
    changes = np.append(True, (selected[1:] != selected[:-1]).any(axis=1))
    supports = selected[changes]
    fits = [wb.refit(problem, path.columns[support]) for support in supports]
    values = np.zeros(supports.shape)
    values[supports] = np.concatenate([fit.values[0] for fit in fits])
    intercepts = np.array([0.0 if fit.intercepts is None else fit.intercepts[0] for fit in fits])
    converged = np.concatenate([fit.converged for fit in fits])
    rows = changes.cumsum() - 1
    return problem.to_path(path.columns, values[rows], intercepts=intercepts[rows], converged=converged[rows])
