"""Which code solves which task."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.forms import form_of
from workbench_plugins.solvers.gram import GramSet
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.newton import NewtonSet, suits_newton
from workbench_plugins.solvers.on_formula import FormulaSet, finished
from workbench_plugins.solvers.sparse import SparseSet, suits_sparse
from workbench_plugins.solvers.variables import LONGEST_HISTORY, Fits, Variables
from workbench_plugins.solvers.working_set import WorkingSet
from workbench_plugins.solvers.zone import ZoneSet, suits_zone

Accelerator = Callable[[wb.FloatArray, Fits], Fits | None]
"""Given lambdas and the fits before them, the fits at the first few or all. None if it declines."""


class Route(NamedTuple):
    penalty: wb.Penalty
    form: Form | None
    """None if the set works on the formula itself."""
    working: WorkingSet
    accelerator: Accelerator | None = None

    def advance(self, lambdas: wb.FloatArray, earlier: Fits) -> Fits:
        """The fits at these lambdas, on the set as it is. A set that is screened may stop short."""
        penalty, form, working, accelerator = self
        fits = accelerator and accelerator(lambdas, earlier)
        if fits is None:
            fits = working.solve(lambdas, working.weights, earlier)
        elif len(fits.lambdas) < len(lambdas):
            so_far = Fits.join([earlier, fits]).rows(slice(-LONGEST_HISTORY, None))
            fits = Fits.join([fits, working.solve(lambdas[len(fits.lambdas) :], working.weights, so_far)])
        return fits if form is None else finished(penalty, form, working, fits, earlier)

    def solve_unscreened(self, start: wb.Solution | None) -> wb.Solution:
        working, lambdas = self.working, self.working.variables.task.lambdas
        earlier = working.begin(lambdas, start)
        working.admit((working.outside() < np.inf).nonzero()[0])
        return working.solution(self.advance(lambdas[len(start.values) if start else 0 :], earlier))


def general_route(penalty: wb.Penalty, variables: Variables) -> Route:
    form = form_of(penalty)
    if isinstance(form, str) or not suits_newton(form, variables.task):
        return Route(penalty, None, FormulaSet(variables, penalty))
    if suits_zone(penalty, form, variables) and not suits_sparse(form, variables.problem):
        return Route(penalty, form, ZoneSet(variables, form))
    return Route(penalty, form, compiled_set(variables, form))


def compiled_set(variables: Variables, form: Form) -> WorkingSet:
    if suits_sparse(form, variables.problem):
        return SparseSet(variables, form)
    on_gram = variables.problem.family.is_least_squares and not variables.are_blocks
    return GramSet(variables, form) if on_gram else NewtonSet(variables, form)
