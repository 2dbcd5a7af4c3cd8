"""Which problems the kernels take, and how they are called."""

import numpy as np

import workbench as wb
from workbench_plugins.blocks.bases import lengths
from workbench_plugins.blocks.kernels.least_squares import least_squares_path
from workbench_plugins.blocks.kernels.likelihood import likelihood_path
from workbench_plugins.blocks.row_space import RowSpace, suits_row_space
from workbench_plugins.blocks.steps import LASSO
from workbench_plugins.blocks.working_set import KEPT_FITS, BlockSet
from workbench_plugins.solvers.active_set import ActiveSet
from workbench_plugins.solvers.kernels.table import tabulated_derivatives
from workbench_plugins.solvers.tabulation import Form, tabulate
from workbench_plugins.solvers.working_set import is_compiled, loss_arguments

LASSO_PIECES = np.asarray(LASSO.affine_pieces)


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
    def __init__(self, penalty: wb.Penalty, form: Form, blocks: BlockSet, tolerance: float) -> None:
        self._penalty, self._P, self._blocks, self._tolerance = penalty, form.pieces, blocks, tolerance
        self._is_lasso = self._P.shape == LASSO_PIECES.shape and bool((self._P == LASSO_PIECES).all())

    def extend(self, lambdas: wb.FloatArray, values: wb.FloatArray, done: int) -> int:
        """Fill the rows of ``values`` after the first ``done``, and return how many are then right.

        If that is not all, the next has a point to go on from.
        """
        if not self._blocks.problem.family.is_least_squares:
            end = self._by_proximal_steps(lambdas, values, done)
        elif self._is_lasso and suits_row_space(self._blocks, lambdas):
            end = self._by_sweeps_and_rows(lambdas, values, done)
        else:
            end = self._by_sweeps(lambdas, values, done, len(self._blocks.rows))
        if self._P.ndim == 3 or end == done:
            return end
        return done + self._agreeing(lambdas[done:end], values[done:end])

    def _by_sweeps(self, lambdas: wb.FloatArray, values: wb.FloatArray, done: int, crowd: int) -> int:
        blocks, problem, since = self._blocks, self._blocks.problem, max(done - KEPT_FITS, 0)
        # A copy, for the kernel would be compiled again for a read-only array.
        loss = problem.y * problem.weights, problem.weights.copy()
        path = blocks.starts, blocks.weights, lambdas[since:], self._P, self._penalty.shape.convex
        limits = self._tolerance, blocks.outside_from(since), crowd
        return since + least_squares_path(blocks.rows, *loss, *path, *limits, values[since:], done - since)

    def _by_sweeps_and_rows(self, lambdas: wb.FloatArray, values: wb.FloatArray, done: int) -> int:
        """Sweeps until the fits are crowded, and for a while wherever Newton's method fails."""
        row_space = RowSpace(self._blocks, self._tolerance)
        before, done = done, self._by_sweeps(lambdas, values, done, row_space.crowd)
        pause = 1
        while before < done < len(lambdas) and np.count_nonzero(values[done - 1]) > row_space.crowd:
            reached = row_space.extend(lambdas, values, done)
            pause, done = 2 if reached > done else 2 * pause, reached
            end = min(done + pause, len(lambdas))
            if done < end and (done := self._by_sweeps(lambdas[:end], values, done, values.shape[1])) < end:
                return done
        return done if done in (before, len(lambdas)) else self._by_sweeps(lambdas, values, done, values.shape[1])

    def _by_proximal_steps(self, lambdas: wb.FloatArray, values: wb.FloatArray, done: int) -> int:
        blocks, problem, since = self._blocks, self._blocks.problem, max(done - KEPT_FITS, 0)
        status, shape = blocks.task.status, self._penalty.shape
        events = np.zeros(0) if status is None else status * problem.weights
        squares = np.empty((len(blocks.weights) * blocks.task.by_curvature, problem.n))
        loss = *loss_arguments(problem), events, squares
        path = blocks.starts, blocks.weights, lambdas[since:], self._P, shape.convex, shape.jumps, LASSO_PIECES
        limits = self._tolerance, blocks.outside_from(since)
        return since + likelihood_path(blocks.rows, *loss, *path, *limits, values[since:], done - since)

    def _agreeing(self, lambdas: wb.FloatArray, values: wb.FloatArray) -> int:
        """How many fits come before the first at which the table differs from the formula."""
        problem, rows, starts, squares = self._blocks.design()
        lams, values = lambdas[:, None] * self._blocks.weights[: len(starts) - 1], values[:, : len(rows)]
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
