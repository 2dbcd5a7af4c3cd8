"""A path on given blocks: by the kernels as far as they go, and by steps in Python where they stop."""

import numpy as np

import workbench as wb
from workbench_plugins.blocks.compiled import CompiledPath, block_form, suits_kernels
from workbench_plugins.blocks.steps import Design, Steps, mean_squares
from workbench_plugins.blocks.task import BlockTask

KEPT_FITS = 2
"""How many earlier fits a kernel is given, to extrapolate from."""


class Continuation:
    """``problem`` is the task's, or one with the same gradient."""

    def __init__(self, penalty: wb.Penalty, task: BlockTask, problem: wb.Problem) -> None:
        self._penalty, self._problem, self._by_curvature = penalty, problem, task.by_curvature
        # A little inside the tolerance, so that a check with other rounding agrees.
        self._tolerance = 0.95 * wb.TOLERANCE * task.problem.gradient_scale
        form = penalty.derived(block_form)
        self._convex_form = form.pieces if form and penalty.shape.convex else None
        self._compiled = None
        if form and suits_kernels(penalty, form, problem.family, task.by_curvature):
            self._compiled = CompiledPath(penalty, form, problem, task.status, self._tolerance)

    def fill(
        self,
        rows: wb.FloatArray,
        starts: wb.IntArray,
        weights: wb.FloatArray,
        lambdas: wb.FloatArray,
        values: wb.FloatArray,
        first: int,
    ) -> wb.BoolArray:
        """Fill the ``values`` from row ``first`` on, and return which of those converged.

        Block k has the orthonormal ``rows`` ``starts[k]:starts[k + 1]``. The first is the intercept's ones.
        """
        squares = mean_squares(rows, starts, self._problem.weights) if self._by_curvature else None
        design, converged = Design(self._problem, rows, starts, squares), np.ones(len(lambdas), dtype=bool)
        done = first
        while done < len(lambdas):
            if self._compiled is None:
                values[done] = self._start(starts, lambdas, values, done)
            else:
                since = max(done - KEPT_FITS, 0)
                done = since + self._compiled.extend(
                    design, weights, lambdas[since:], values[since:], done - since
                )
            if done < len(lambdas):
                steps = Steps(
                    design, self._penalty, self._convex_form, lambdas[done] * weights, self._tolerance
                )
                # A formula may divide by zero at t = 0 or lam = 0; those entries are never used.
                with np.errstate(all="ignore"):
                    point = steps.solve(values[done].copy())
                values[done], converged[done] = point.coefs, point.violation <= self._tolerance
                done += 1
        return converged[first:]

    def _start(
        self, starts: wb.IntArray, lambdas: wb.FloatArray, values: wb.FloatArray, row: int
    ) -> wb.FloatArray:
        """On the line through the last two fits, unless that could lead to another local minimum."""
        last = values[row - 1]
        if row < 2 or not self._penalty.shape.convex or lambdas[row - 2] == lambdas[row - 1]:
            return np.asarray(last)
        onward = (lambdas[row] - lambdas[row - 1]) / (lambdas[row - 1] - lambdas[row - 2])
        start = last + onward * (last - values[row - 2])
        return np.asarray(start * (np.add.reduceat(start * last, starts[:-1]) > 0).repeat(np.diff(starts)))


def kept_fit(task: BlockTask) -> wb.Solution | None:
    """A path starts from the exact fit of the kept columns, if there are any, as its grid does."""
    bases, layout = task.bases, task.bases.layout
    if not len(bases.weights) or bases.weights[0]:
        return None
    return bases.to_bases(wb.refit(task.problem, layout.columns[: layout.starts[1]]))
