"""Which problems the kernels take, and how they are called."""

import numpy as np

import workbench as wb
from workbench_plugins.blocks.bases import lengths
from workbench_plugins.blocks.kernels.least_squares import least_squares_path
from workbench_plugins.blocks.kernels.likelihood import likelihood_path
from workbench_plugins.blocks.row_space import RowSpace
from workbench_plugins.blocks.steps import LASSO, Design
from workbench_plugins.solvers.active_set import ActiveSet
from workbench_plugins.solvers.kernels.table import tabulated_derivatives
from workbench_plugins.solvers.tabulation import Form, tabulate
from workbench_plugins.solvers.working_set import is_compiled, loss_arguments

LASSO_PIECES = np.asarray(LASSO.affine_pieces)
NOT_RESCALED = np.zeros((0, 0))


def block_form(penalty: wb.Penalty) -> Form | None:
    """Pieces that do not jump, or else a table, if the penalty has one."""
    if ActiveSet().refuses(penalty):
        return None
    pieces = penalty.affine_pieces if isinstance(penalty, wb.PiecewisePenalty) else None
    if pieces is not None and not penalty.shape.jumps:
        return Form(pieces, continuous=True)
    form = penalty.derived(tabulate)
    return None if isinstance(form, str) else form


def suits_kernels(penalty: wb.Penalty, form: Form, family: wb.Loss, by_curvature: bool) -> bool:
    shape = penalty.shape
    if family.is_least_squares or not is_compiled(family):
        return family.is_least_squares
    # Steps on tangents cannot stop at a kink, and they select. Only rescaled ones are offered jumps.
    return shape.convex or (shape.sparse and form.continuous and (by_curvature or not shape.jumps))


class CompiledPath:
    def __init__(
        self,
        penalty: wb.Penalty,
        form: Form,
        problem: wb.Problem,
        status: wb.FloatArray | None,
        tolerance: float,
    ) -> None:
        self._penalty, self._P, self._tolerance = penalty, form.pieces, tolerance
        is_lasso = form.pieces.shape == LASSO_PIECES.shape and bool((form.pieces == LASSO_PIECES).all())
        self._row_space = RowSpace(tolerance) if is_lasso and not problem.has_full_gram else None
        if not problem.family.is_least_squares:
            events = np.zeros(0) if status is None else status * problem.weights
            self._loss = *loss_arguments(problem), events

    def extend(
        self, design: Design, weights: wb.FloatArray, lambdas: wb.FloatArray, values: wb.FloatArray, done: int
    ) -> int:
        """Fill the rows of ``values`` after the first ``done``, and return how many are then right.

        If that is not all, the next has a point to go on from.
        """
        problem, rows, starts, squares = design
        shape, tolerance = self._penalty.shape, self._tolerance
        path = starts, weights, lambdas, self._P, shape.convex
        if problem.family.is_least_squares:
            if self._row_space:
                done = self._row_space.extend(design, weights, lambdas, values, done)
            if done == len(lambdas):
                return done
            # A copy, for the kernel would be compiled again for a read-only array.
            weighted_y, row_weights = problem.y * problem.weights, problem.weights.copy()
            end = least_squares_path(rows, weighted_y, row_weights, *path, tolerance, values, done)
        else:
            loss = *self._loss, NOT_RESCALED if squares is None else squares
            end = likelihood_path(rows, *loss, *path, shape.jumps, LASSO_PIECES, tolerance, values, done)
        if self._P.ndim == 3 or end == done:
            return end
        return done + self._agreeing(design, lambdas[done:end, None] * weights, values[done:end])

    def _agreeing(self, design: Design, lams: wb.FloatArray, values: wb.FloatArray) -> int:
        """How many fits come before the first at which the table differs from the formula."""
        problem, rows, starts, squares = design
        sizes = lengths(values, starts)
        if squares is not None:
            sizes *= (problem.weights * problem.curvature(values @ rows)) @ squares.T
        fits, blocks = (sizes * lams).nonzero()
        sizes, lams = sizes[fits, blocks], lams[fits, blocks]
        with np.errstate(all="ignore"):
            errors = np.abs(
                self._penalty.derivative(sizes, lams) - tabulated_derivatives(self._P, sizes, lams)
            )
        return int(fits[~(errors <= self._tolerance / 25)].min(initial=len(values)))
