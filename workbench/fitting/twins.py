"""Which of the columns that are equal up to location, scale and sign stay so under constraints."""

import numpy as np

from workbench.arrays import FloatArray, IntArray
from workbench.contracts.problem import Problem
from workbench.fitting.column_kernels import TWIN_WITHIN


def constrained_twins(problem: Problem, twin: IntArray) -> IntArray:
    """A sign matters if slopes are positive, and a location if there is no intercept."""
    # Constant columns are one more set of twins.
    classes = np.where(problem.deviation > 0, twin, -1)
    marks = _marks(problem) if problem.positive else np.abs(_marks(problem))
    order = np.lexsort((marks, classes))
    is_apart = np.diff(marks[order]) > TWIN_WITHIN * np.abs(marks[order[1:]])
    starts = np.append(True, is_apart | (np.diff(classes[order]) != 0) | ~problem.varies[order[1:]])
    first = np.empty(problem.p, np.intp)
    first[order] = np.minimum.reduceat(order, starts.nonzero()[0])[starts.cumsum() - 1]
    return first


def _marks(problem: Problem) -> FloatArray:
    """Each column's product with an irregular vector, which both its sign and its location change."""
    unit = np.where(problem.deviation > 0, problem.deviation, problem.spread + ~problem.varies)
    return problem.cross(1 + np.cos(np.arange(problem.n) ** 2.0)) / unit
