from dataclasses import dataclass
from importlib import import_module
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_ecosystem.limits import beyond

CLASSES = {
    "gaussian": "LinearRegression",
    "binomial": "LogisticRegression",
    "poisson": "PoissonRegression",
    "cox": "CoxPHSurvivalAnalysis",
}
EVERY_SIZE_UP_TO, LARGER_SIZES = 20, 10


@dataclass(frozen=True)
class Abess(wb.Method):
    """Best subsets by splicing, from the package abess. It takes thousands of columns, and is not exact.

    The number of variables is tuned, up to ``max_size`` or half the rows. A factor counts as one.
    """

    name = "abess"
    supports = frozenset({"loss", "status"})
    max_size: Annotated[int, wb.Range(ge=1)] | None = None

    def warm_up(self) -> None:
        import_module("abess")

    def refuses(self, data: wb.Data) -> str | None:
        # abess sorts survival times, but not their weights.
        return beyond("abess", data, CLASSES, weights=data.status is None)

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        problem = wb.prepare(data)
        # abess takes no constant or repeated column, and wants a factor's columns side by side.
        usable = np.isfinite(problem.usable_weights(None)).nonzero()[0]
        columns = usable[np.argsort(data.variables[usable], kind="stable")]
        groups = np.unique(data.variables[columns], return_inverse=True)[1]
        share_of_rows = np.sort(np.bincount(groups))[::-1].cumsum() / data.loss.sample_size
        most = min(self.max_size or int((share_of_rows <= 0.5).sum()) or 1, len(share_of_rows))
        sizes = _sizes(most) if grid is None else grid["size"]
        # A fold may have room for fewer variables than the whole.
        room = np.count_nonzero(share_of_rows < 1) if problem.gradient_scale else 0

        model = getattr(import_module("abess"), CLASSES[data.family.name])(group=groups)
        Z, y, chosen, fits = problem.columns(columns), _outcome(data), np.zeros(len(columns), bool), []
        weights = None if data.weights is None else problem.weights * data.n
        for size in np.minimum(sizes, room).tolist():
            if size:
                # As on abess's own path, each search starts from the last one's variables.
                start = np.unique(groups[chosen]) if chosen.any() else None
                model.set_params(support_size=size, A_init=start).fit(Z, y, sample_weight=weights)
                chosen = np.ravel(model.coef_) != 0
            # abess ends its likelihoods after ten steps, and takes tied times in an arbitrary order.
            used, values, converged, intercepts = wb.refit(problem, columns[chosen])
            fits.append(problem.to_path(used, values, intercepts=intercepts, converged=converged))
        return wb.Path.join(fits).replace(params={"size": sizes}, notices=problem.notices(data))


def _outcome(data: wb.Data) -> wb.FloatArray:
    if data.status is not None:
        return np.column_stack([data.y, data.status])
    # abess diverges on large counts. Their scale changes only the intercept.
    return data.y / (data.y.max() or 1.0) if data.family.name == "poisson" else data.y


def _sizes(most: int) -> wb.IntArray:
    if most <= EVERY_SIZE_UP_TO:
        return np.arange(most + 1)
    larger = np.geomspace(EVERY_SIZE_UP_TO, most, LARGER_SIZES + 1).round().astype(int)
    return np.union1d(np.arange(EVERY_SIZE_UP_TO), larger)
