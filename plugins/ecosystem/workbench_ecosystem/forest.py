from dataclasses import dataclass
from importlib import import_module
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_ecosystem.limits import beyond

CRITERIA = {"gaussian": "squared_error", "binomial": "gini", "poisson": "poisson"}
Share = Annotated[float, wb.Range(gt=0, le=1)]


@dataclass(frozen=True)
class RandomForest(wb.Method):
    """scikit-learn's random forest, tuned over the share of columns that each split may try.

    It selects nothing, and ranks the columns by their decrease in impurity. With ``refit=True`` it is a
    screen: an unpenalised linear fit of those that it ranks highest, whose number is tuned.
    """

    name = "random_forest"
    trees: Annotated[int, wb.Range(ge=1)] = 100
    max_features: Annotated[tuple[Share, ...], wb.Range(min_length=1)] = (0.1, 0.33, 1.0)
    min_samples_leaf: Annotated[int, wb.Range(ge=1)] = 3
    refit: bool = False

    def warm_up(self) -> None:
        import_module("sklearn.ensemble")

    def refuses(self, data: wb.Data) -> str | None:
        return beyond("scikit-learn's forest", data, CRITERIA, weights=True)

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        kind = RandomForestClassifier if data.family.is_binary else RandomForestRegressor
        forest = kind(
            self.trees, criterion=CRITERIA[data.family.name], min_samples_leaf=self.min_samples_leaf
        )
        method = wb.estimator(forest, max_features=list(self.max_features), refit=self.refit)
        return method.checked_path(data, rng, grid)
