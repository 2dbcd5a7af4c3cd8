"""Which columns a method may use, and least squares given the ones that it must."""

from typing import NamedTuple

import numpy as np

import workbench as wb

DEPENDENT = 1e-10
"""A column with less than this share of its variance left, given others, adds nothing to them."""
EXACT_FIT = 1e-12
"""With less than this share of y's variance left, what another column explains is rounding."""


def kept_and_free(problem: wb.Problem, data: wb.Data) -> tuple[wb.IntArray, wb.IntArray]:
    """The columns that are always in, and those to choose from. Constants and duplicates are in neither."""
    weights = problem.after_kept(problem.usable_weights(data.penalty_weights))
    return (weights == 0).nonzero()[0], ((weights > 0) & (weights < np.inf)).nonzero()[0]


def needs_least_squares(data: wb.Data) -> str | None:
    if data.family.is_least_squares:
        return None
    return f"it is defined for least squares, not for the {data.family.name} family"


class Given(NamedTuple):
    """Least squares on the free columns, once the kept ones have been projected out of them and of y."""

    gram: wb.FloatArray
    correlations: wb.FloatArray
    kept_alone: wb.FloatArray
    """The kept columns' coefficients while all others are 0."""
    kept_on_free: wb.FloatArray

    @staticmethod
    def kept(problem: wb.Problem, kept: wb.IntArray, free: wb.IntArray) -> "Given":
        count = len(kept)
        gram = problem.gram(np.concatenate([kept, free]))
        between = gram[:count, count:]
        root = inverse_root(gram[:count, :count])
        inverse = root @ root.T
        alone, on_free = inverse @ problem.correlations[kept], inverse @ between
        return Given(
            gram[count:, count:] - between.T @ on_free,
            problem.correlations[free] - alone @ between,
            alone,
            on_free,
        )

    def with_kept(self, values: wb.FloatArray) -> wb.FloatArray:
        """Rows of coefficients of the free columns, with the kept ones' put in front."""
        return np.hstack([self.kept_alone - values @ self.kept_on_free.T, values])


def inverse_root(gram: wb.FloatArray) -> wb.FloatArray:
    """T such that the columns times T are an orthonormal basis of what they span."""
    if not len(gram):
        return gram
    scales = np.sqrt(gram.diagonal())
    values, vectors = np.linalg.eigh(gram / np.outer(scales, scales))
    spanned = values > DEPENDENT
    return np.asarray(vectors[:, spanned] / np.sqrt(values[spanned]) / scales[:, None])


def growing_fits(factor: wb.FloatArray, along_y: wb.FloatArray) -> wb.FloatArray:
    """Least squares on the first 0, 1, 2, ... columns, a row each, from their QR decomposition: R and Q'y."""
    inverse = np.triu(np.linalg.inv(factor))
    return np.vstack([np.zeros(len(factor)), np.cumsum((inverse * along_y).T, axis=0)])


def nested_fits(problem: wb.Problem, columns: wb.IntArray) -> tuple[wb.IntArray, wb.FloatArray]:
    """The positions of the columns that add something to those before them, and their ``growing_fits``."""
    from scipy.linalg import solve_triangular
    from scipy.linalg.lapack import dpotrf

    gram, used = problem.gram(columns), np.arange(len(columns))
    while len(used):
        factor, failed_at = dpotrf(gram[used][:, used])
        dependent = factor.diagonal() ** 2 <= DEPENDENT * gram.diagonal()[used]
        if failed_at:
            dependent[failed_at - 1 :] = True
        if not dependent.any():
            along_y = solve_triangular(factor, problem.correlations[columns[used]], trans="T")
            return used, growing_fits(factor, along_y)
        used = np.delete(used, dependent.argmax())
    return used, np.zeros((1, 0))


def chosen_by(fit: wb.Fit, method: wb.Method) -> wb.IntArray:
    """The columns that an inner method selected. A forest's are all that it was given, which is no choice."""
    if not fit.selects:
        raise wb.NotApplicable(f"it needs a method that selects, and {method.name} uses every column")
    return fit.support
