from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.counts import sample_size
from workbench_plugins.methods.lasso_based import LassoBased
from workbench_plugins.methods.refits import refitted

Share = Annotated[float, wb.Range(ge=0, le=1)]

MOST_PER_EVENT = 0.75
"""More columns nearly put survival times in order. Their unpenalised fit is then slow, and wildly large."""


@dataclass(frozen=True)
class RelaxedLasso(LassoBased):
    """gamma times the lasso, plus 1 - gamma times the unpenalised fit of the columns that it selects.

    Both lambda and gamma are tuned. ``gamma=0`` is least squares after the lasso.
    """

    name = "relaxed_lasso"
    supports = frozenset({"loss", "positive", "no_intercept", "offset", "status", "entry", "strata"})
    gamma: Share | tuple[Share, ...] = (1.0, 0.75, 0.5, 0.25, 0.0)

    def __post_init__(self) -> None:
        if self.gamma == ():
            raise ValueError("gamma needs at least one value")

    @property
    def tunable(self) -> bool:
        return super().tunable or np.size(self.gamma) > 1

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        if grid is not None and "gamma" in grid:
            return next(self.paths([data], rng, grid)).replace(notices=wb.prepare(data).notices(data))
        lasso = self.lasso().path(data, rng, grid)
        # The most shrunken fits are the simplest, and come first.
        gamma = np.repeat(np.unique(np.asarray(self.gamma, dtype=float))[::-1], len(lasso))
        rows = np.arange(len(gamma)) % len(lasso)
        if data.family.is_censored and self.lam is None and gamma[0] == 1:
            few = np.maximum.accumulate(lasso.sizes) <= MOST_PER_EVENT * sample_size(data)
            wanted = few[rows] | (gamma == 1)
            rows, gamma = rows[wanted], gamma[wanted]
        return _relaxed(lasso, data, rows, gamma)

    @property
    def resumes(self) -> bool:
        return self.solver.resumes

    def stretches(self, datasets: Sequence[wb.Data], rng: np.random.Generator) -> wb.Stretches:
        lassos = self.lasso().stretches(datasets, rng)

        def paths(grid: wb.Grid) -> Iterator[wb.Path]:
            if "gamma" not in grid:
                return (self.checked_path(data, rng, grid) for data in datasets)
            negated, rows = np.unique(-grid["lam"], return_inverse=True)
            relaxed = partial(_relaxed, rows=rows, gamma=np.asarray(grid["gamma"], float))
            return map(relaxed, lassos({"lam": -negated}), datasets)

        return paths


def _relaxed(lasso: wb.Path, data: wb.Data, rows: wb.IntArray, gamma: wb.FloatArray) -> wb.Path:
    """A candidate for each of the lasso's ``rows``, with its ``gamma``."""
    last = rows[gamma < 1].max(initial=0)
    free, own = refitted(lasso.take(np.arange(last + 1)), wb.prepare(data.merged())), np.minimum(rows, last)
    return wb.Path(
        gamma[:, None] * lasso.values[rows] + (1 - gamma[:, None]) * free.values[own],
        gamma * lasso.intercepts[rows] + (1 - gamma) * free.intercepts[own],
        {"lam": lasso.params["lam"][rows], "gamma": gamma},
        columns=lasso.columns,
        p=lasso.p,
        converged=lasso.converged[rows] & (free.converged[own] | (gamma == 1)),
        notices=lasso.notices,
    )
