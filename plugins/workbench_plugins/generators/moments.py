"""Means of products of a design's columns, by quadrature over the normal variables behind them."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

import workbench as wb
from workbench_plugins.generators.covariances import Design, Source

SMOOTH_NODES = 32
STEP_NODES, MOST_NODES = 18, 100
"""For each interval between the cuts of a step function."""
REACH = 7.0
NEGLIGIBLE = 1e-10


class Moments:
    """Of products of up to four columns, all but the last of which are among ``columns``."""

    def __init__(self, design: Design, p: int, columns: Sequence[int]) -> None:
        self._design = design
        self._correlations = {column: design.source_correlations(column, p) for column in columns}
        self._means: dict[object, float] = {}

    def are_independent(self, some: Sequence[int], others: Sequence[int]) -> bool:
        return all(abs(self._correlations[i][j]) < NEGLIGIBLE for i in some for j in others)

    def mean(self, columns: Sequence[int]) -> float:
        sources = list(map(self._design.source, columns))
        column_of = {source.normal: column for column, source in zip(columns, sources, strict=True)}
        factors = [[source for source in sources if source.normal == normal] for normal in column_of]
        correlation = np.eye(len(factors))
        for (a, i), (b, j) in combinations(enumerate(column_of.values()), 2):
            known = self._correlations
            correlation[a, b] = correlation[b, a] = known[i][j] if i in known else known[j][i]
        if self._design.tails == "normal":
            # Three nodes are exact for these polynomials.
            return _integral(factors, correlation, 3)
        # Other columns differ only in their cuts, and most patterns of correlation recur.
        key = correlation.round(12).tobytes(), *(tuple(source.cuts for source in own) for own in factors)
        if key not in self._means:
            self._means[key] = _integral(factors, correlation, SMOOTH_NODES)
        return self._means[key]

    def covariances(self, i: int, j: int) -> wb.FloatArray:
        """Of every column with the product of two."""
        with_i, with_j = self._correlations[i], self._correlations[j]
        found = np.zeros(len(with_i))
        if self._design.is_symmetric:
            return found
        pair = self.mean([i, j])
        known: dict[object, float] = {}
        for k in np.flatnonzero(np.maximum(abs(with_i), abs(with_j)) > NEGLIGIBLE).tolist():
            kind = (with_i[k], with_j[k], self._design.source(k).cuts)
            if kind not in known:
                known[kind] = self.mean([i, j, k]) - pair * self.mean([k])
            found[k] = known[kind]
        return found


def _integral(factors: list[list[Source]], correlation: wb.FloatArray, smooth_nodes: int) -> float:
    """The mean of a product of functions of normal variables. Each is integrated given those before it."""
    root = np.linalg.cholesky(correlation)
    means, weights = np.zeros((1, len(factors))), np.ones(1)
    for k, own in enumerate(factors):
        cuts = np.unique([cut for source in own for cut in source.cuts])
        if not len(cuts):
            count = smooth_nodes
        elif k == len(factors) - 1:
            count = 1
        else:
            # The more it says of the later variables, the sharper are their steps.
            count = min(math.ceil(STEP_NODES / math.sqrt(root.diagonal()[k + 1 :].min())), MOST_NODES)
        nodes, shares = _normal_rule((cuts - means[:, :1]) / root[k, k], count)
        z = means[:, :1] + root[k, k] * nodes
        weights = weights[:, None] * shares * math.prod(source.of(z) for source in own)
        means = means[:, None, 1:] + nodes[..., None] * root[k + 1 :, k]
        matters = weights != 0
        weights, means = weights[matters], means[matters]
    return float(weights.sum())


def _normal_rule(cuts: wb.FloatArray, count: int) -> tuple[wb.FloatArray, wb.FloatArray]:
    """Nodes and weights for a standard normal variable: a row for each row of cuts, which it respects."""
    from scipy.special import ndtr

    if not cuts.shape[1]:
        nodes, weights = _gauss(count, hermite=True)
        return nodes[None], weights[None] / weights.sum()
    edges = np.pad(cuts.clip(-REACH, REACH), [(0, 0), (1, 1)], constant_values=(-REACH, REACH))
    nodes, weights = _gauss(count, hermite=False)
    nodes = edges[:, :-1, None] + np.diff(edges)[..., None] * (nodes + 1) / 2
    weights = weights * np.exp(-(nodes**2) / 2)
    weights *= (np.diff(ndtr(edges)) / weights.sum(axis=-1))[..., None]
    shape = len(cuts), count * (cuts.shape[1] + 1)
    return nodes.reshape(shape), weights.reshape(shape)


@cache
def _gauss(count: int, *, hermite: bool) -> tuple[wb.FloatArray, wb.FloatArray]:
    return (np.polynomial.hermite_e.hermegauss if hermite else np.polynomial.legendre.leggauss)(count)
