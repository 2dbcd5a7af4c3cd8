from dataclasses import dataclass
from importlib import import_module
from itertools import islice
from typing import Annotated, Any

import numpy as np

import workbench as wb
from workbench_ecosystem.limits import beyond

LOSSES = {"gaussian": "squared_error", "binomial": "log_loss", "poisson": "poisson"}
STOPS = 16
BINS = 64
Count = Annotated[int, wb.Range(ge=1)]


@dataclass(frozen=True)
class Boosting(wb.Method):
    """scikit-learn's gradient boosting on histograms, tuned over the trees' depth and their number.

    It neither selects nor ranks the columns. A depth of 1 gives an additive model.
    """

    name = "boosting"
    max_trees: Count = 500
    depth: Annotated[tuple[Count, ...], wb.Range(min_length=1)] = (1, 3)
    learning_rate: Annotated[float, wb.Range(gt=0, le=1)] = 0.1
    min_samples_leaf: Count = 5

    def warm_up(self) -> None:
        import_module("sklearn.ensemble")

    def refuses(self, data: wb.Data) -> str | None:
        return beyond("scikit-learn's boosting", data, LOSSES, weights=True)

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        if grid is None:
            stops = np.unique(np.geomspace(1, self.max_trees, STOPS).round().astype(int))
            trees, depths = np.meshgrid(stops, np.unique(self.depth))
            grid = {"trees": trees.ravel(), "depth": depths.ravel()}
        kind = HistGradientBoostingClassifier if data.family.is_binary else HistGradientBoostingRegressor
        # One fit for each depth serves all numbers of trees.
        models = {
            depth: kind(
                loss=LOSSES[data.family.name],
                learning_rate=self.learning_rate,
                max_iter=int(grid["trees"].max()),
                max_depth=depth,
                min_samples_leaf=self.min_samples_leaf,
                max_bins=BINS,
                early_stopping=False,
                random_state=int(rng.integers(2**31)),
            ).fit(data.X, data.y, sample_weight=data.weights)
            for depth in np.unique(grid["depth"]).tolist()
        }
        candidates = zip(grid["depth"].tolist(), grid["trees"].tolist(), strict=True)
        return wb.Path(
            predictors=[FirstTrees(models[d], count) for d, count in candidates], p=data.p, params=grid
        )


@dataclass
class FirstTrees(wb.Predictor):
    model: Any
    trees: int

    def eta(self, X: wb.FloatArray) -> wb.FloatArray:
        stages = getattr(self.model, "staged_decision_function", self.model.staged_predict)(X)
        last = np.ravel(next(islice(stages, self.trees - 1, None)))
        return np.log(last) if self.model.loss == "poisson" else last
