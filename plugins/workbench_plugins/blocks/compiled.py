"""Which problems the kernels take, and how they are called."""

import numpy as np

import workbench as wb
from workbench_plugins.blocks.bases import lengths
from workbench_plugins.blocks.kernels.least_squares import least_squares_path
from workbench_plugins.blocks.kernels.likelihood import likelihood_path
from workbench_plugins.blocks.row_space import RowSpace, crowded_above
from workbench_plugins.blocks.working_set import KEPT_FITS, BlockSet
from workbench_plugins.penalties.lasso import Lasso
from workbench_plugins.solvers.active_set import ActiveSet
from workbench_plugins.solvers.tabulation import Form, disagreeing, tabulate
from workbench_plugins.solvers.working_set import is_compiled, loss_arguments

LASSO_PIECES = np.asarray(Lasso().affine_pieces)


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
        least_squares = self._blocks.problem.family.is_least_squares
        end = (self._least_squares if least_squares else self._likelihood)(lambdas, values, done)
        if self._P.ndim == 3 or end == done:
            return end
        return done + self._agreeing(lambdas[done:end], values[done:end])

    def _least_squares(self, lambdas: wb.FloatArray, values: wb.FloatArray, done: int) -> int:
        """By sweeps, and where a lasso's fits are crowded, in the space of the rows."""
        blocks, problem, pause = self._blocks, self._blocks.problem, 0
        crowd = crowded_above(blocks, lambdas) if self._is_lasso else len(blocks.rows)
        # A copy, for the kernel would be compiled again for a read-only array.
        data = blocks.rows, problem.y * problem.weights, problem.weights.copy(), blocks.starts, blocks.weights
        while done < len(lambdas):
            since = max(done - KEPT_FITS, 0)
            more, stalled = least_squares_path(
                *data,
                lambdas[since:],
                self._P,
                self._penalty.shape.convex,
                self._tolerance,
                blocks.outside_from(since),
                crowd,
                pause,
                values[since:],
                done - since,
            )
            if stalled or since + more == len(lambdas):
                return since + more
            done = RowSpace(blocks, self._tolerance).extend(lambdas, values, since + more)
            # The more often Newton's method fails at once, the longer the sweeps go on.
            pause = 1 if done > since + more else 2 * pause + 1
        return done

    def _likelihood(self, lambdas: wb.FloatArray, values: wb.FloatArray, done: int) -> int:
        blocks, problem, since = self._blocks, self._blocks.problem, max(done - KEPT_FITS, 0)
        status, shape = blocks.task.status, self._penalty.shape
        return since + likelihood_path(
            blocks.rows,
            *loss_arguments(problem),
            np.zeros(0) if status is None else status * problem.weights,
            np.empty((len(blocks.weights) if blocks.task.by_curvature else 0, problem.n)),
            blocks.starts,
            blocks.weights,
            lambdas[since:],
            self._P,
            shape.convex,
            shape.jumps,
            LASSO_PIECES,
            self._tolerance,
            blocks.outside_from(since),
            values[since:],
            done - since,
        )

    def _agreeing(self, lambdas: wb.FloatArray, values: wb.FloatArray) -> int:
        """How many fits come before the first at which the table differs from the formula."""
        problem, rows, starts, squares = self._blocks.design()
        weights, values = self._blocks.weights[: len(starts) - 1], values[:, : len(rows)]
        sizes = lengths(values, starts)
        if squares is not None:
            sizes *= (problem.weights * problem.curvature(values @ rows)) @ squares.T
        allowed = np.full(len(weights), self._tolerance / 25)
        return int(
            disagreeing(self._penalty, self._P, sizes, lambdas, weights, allowed).min(initial=len(values))
        )
