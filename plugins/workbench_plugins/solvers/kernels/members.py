"""The variables that a quadratic model covers: those that are selected, or about to be."""

from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.design import Design, pull_on, size_of, span
from workbench_plugins.solvers.kernels.fit import COEFS, NEG_GRADIENT, SLOPES
from workbench_plugins.solvers.kernels.vectors import pasted

NEAR_ENTRY = 0.98
"""A variable joins in advance when its gradient comes, or is forecast to come, this close to entering."""
VARIABLES, COEFFICIENTS, COVERED = range(3)


class Members(NamedTuple):
    variables: wb.IntArray  # the members in the order in which they joined, then all other variables
    coefficients: wb.IntArray  # theirs
    counts: wb.IntArray  # of members; of their coefficients; of the members whose Hessian the model has


def new_members(capacity: int) -> Members:
    return Members(np.arange(capacity), np.empty(capacity, np.intp), np.zeros(3, np.intp))


@pasted
def add_members(members: Members, design: Design, count: int, fit: wb.FloatArray) -> None:
    """Those of the ``count`` variables that the fit selects, or whose gradient is near their slope."""
    (variables, coefficients, counts), starts = members, design.starts
    for at in range(counts[VARIABLES], count):
        variable = variables[at]
        is_near = (
            pull_on(starts, design.floors, variable, fit[NEG_GRADIENT]) > NEAR_ENTRY * fit[SLOPES, variable]
        )
        if is_near or size_of(starts, variable, fit[COEFS]) > 0:
            variables[at], variables[counts[VARIABLES]] = variables[counts[VARIABLES]], variable
            counts[VARIABLES] += 1
            first, end = span(starts, variable)
            for j in range(first, end):
                coefficients[counts[COEFFICIENTS]] = j
                counts[COEFFICIENTS] += 1


@wb.subroutine
def drop_members(members: Members) -> None:
    members.counts[VARIABLES] = members.counts[COEFFICIENTS] = members.counts[COVERED] = 0
