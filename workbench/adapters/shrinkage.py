"""Degrees of freedom of outside fits that shrink every column and drop none.

To count their coefficients would charge every candidate alike, and leave a criterion with the least shrunken.
"""

from functools import partial

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.path import Path
from workbench.fitting.measures import smoother_trace
from workbench.fitting.problem import prepare

SLACK = 0.1
"""The share of the gradient that a ridge term may leave unexplained. Other solvers stop roughly."""


def with_ridge_df(path: Path, data: Data) -> Path:
    if not path.is_linear or np.count_nonzero(path.values, axis=1).max() < prepare(data).varies.sum():
        return path
    return path.replace(measures=path.measures | {"df": partial(_df, path, data)})


def _df(path: Path, data: Data) -> FloatArray:
    """The trace of the smoother for a ridge fit whose method states nothing but its size."""
    problem, df = prepare(data), np.array(path.df, dtype=float)
    columns = problem.varies.nonzero()[0]
    Z, scale, weights = problem.columns(columns), problem.x_scale[columns], problem.weights
    for index in np.flatnonzero((df == np.count_nonzero(path.values, axis=1) + 1) & (df > len(columns))):
        coef = path.coef(int(index))
        eta = data.X @ coef + path.intercepts[index]
        gradient, slopes = (weights * data.loss.neg_gradient(eta)) @ Z, coef[columns] * scale
        # It may have penalised the standardised columns, or the columns as they are.
        (misfit, level), unit = min(
            ((_proportion(gradient * unit, slopes / unit), unit) for unit in (1.0, scale)),
            key=lambda each: each[0],
        )
        # The lasso's gradient is a multiple of the signs, which equal effects would make look alike.
        as_lasso = _proportion(gradient, np.sign(slopes))[0]
        if level > 0 and misfit < min(SLACK, as_lasso / 2):
            rows = weights * data.loss.curvature(eta)
            root = (Z - rows @ Z / rows.sum()) * np.sqrt(rows)[:, None]
            df[index] = 1 + smoother_trace(root, np.full(len(columns), level) / unit**2)
    return df


def _proportion(gradient: FloatArray, direction: FloatArray) -> tuple[float, float]:
    """The share of the gradient that is no multiple of ``direction``, and the multiple that is nearest."""
    level = float(gradient @ direction / (direction @ direction or 1.0))
    return float(np.linalg.norm(gradient - level * direction) / (np.linalg.norm(gradient) or 1.0)), level
