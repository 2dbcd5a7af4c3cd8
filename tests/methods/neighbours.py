"""A plugin that is not linear: the mean outcome of the k nearest training rows."""

from dataclasses import dataclass

import numpy as np

import workbench as wb


@dataclass(eq=False)
class Nearest(wb.Predictor):
    X: wb.FloatArray
    y: wb.FloatArray
    family: wb.Loss
    k: int

    def eta(self, X):
        distances = np.square(X[:, None] - self.X).sum(axis=2)
        means = self.y[distances.argsort(axis=1)[:, : self.k]].mean(axis=1)
        # A share of 0 or 1 has no log odds.
        return self.family.link(0.02 + 0.96 * means if self.family.is_binary else means)


@dataclass(frozen=True)
class Neighbours(wb.Method):
    """The k nearest neighbours."""

    name = "neighbours"
    states_df: bool = False

    def refuses(self, data):
        return None if data.weights is None and data.penalty_weights is None else "it takes no weights"

    def path(self, data, rng, grid=None):
        ks = np.array([25, 9, 3, 1]) if grid is None else grid["k"]
        return wb.Path(
            predictors=[Nearest(data.X, data.y, data.family, k) for k in ks],
            p=data.p,
            params={"k": ks},
            measures={"df": data.n / ks} if self.states_df else None,
        )


@wb.hookimpl
def workbench_methods():
    return [Neighbours]
