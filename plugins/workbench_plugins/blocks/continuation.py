"""A path on a set of blocks: by the kernels as far as they go, and by steps in Python where they stop."""

import numpy as np

import workbench as wb
from workbench_plugins.blocks.compiled import CompiledPath, block_form, suits_kernels
from workbench_plugins.blocks.working_set import BlockSet
from workbench_plugins.solvers.uncompiled.descent import FINISHING_PATIENCE, PATIENCE, descend
from workbench_plugins.solvers.uncompiled.objective import Design


class Continuation:
    def __init__(self, penalty: wb.Penalty, blocks: BlockSet) -> None:
        self._penalty, self._blocks, task = penalty, blocks, blocks.task
        # A little inside the tolerance, so that a check with other rounding agrees.
        self._tolerance = 0.95 * wb.TOLERANCE * task.problem.gradient_scale
        form = penalty.derived(block_form)
        self._compiled = None
        if form and suits_kernels(penalty, form, task.problem.family, task.by_curvature):
            self._compiled = CompiledPath(penalty, form, blocks, self._tolerance)

    def fill(self, lambdas: wb.FloatArray, values: wb.FloatArray) -> wb.BoolArray:
        """Fill the ``values`` after the first row, and return which of those converged."""
        converged, done = np.ones(len(lambdas), dtype=bool), 1
        while done < len(lambdas) and not self._blocks.overflowed:
            if self._compiled is None:
                start = self._start(lambdas, values, done)
                values[done, : len(start)] = start
            else:
                done = self._compiled.extend(lambdas, values, done)
            if done < len(lambdas):
                converged[done] = self._finish(lambdas[done], values, done)
                done += 1
        return converged[1:]

    def _finish(self, lam: float, values: wb.FloatArray, row: int) -> bool:
        blocks, patience = self._blocks, PATIENCE if self._compiled is None else FINISHING_PATIENCE
        while True:
            starts, lams = blocks.starts[: blocks.size + 1], lam * blocks.weights[: blocks.size]
            design = Design(blocks.problem, blocks.rows[: starts[-1]], starts, blocks.task.by_curvature)
            last, start = values[row - 1 : row + 1, : starts[-1]]
            coefs, converged = descend(self._penalty, design, lams, start, self._tolerance, patience, last)
            values[row, : starts[-1]] = coefs
            if not blocks.admit(coefs @ design.rows, row):
                return converged

    def _start(self, lambdas: wb.FloatArray, values: wb.FloatArray, row: int) -> wb.FloatArray:
        """On the line through the last two fits, unless that could lead to another local minimum."""
        starts = self._blocks.starts[: self._blocks.size + 1]
        last = values[row - 1, : starts[-1]]
        if row < 2 or not self._penalty.shape.convex or lambdas[row - 2] == lambdas[row - 1]:
            return np.asarray(last)
        onward = (lambdas[row] - lambdas[row - 1]) / (lambdas[row - 1] - lambdas[row - 2])
        start = last + onward * (last - values[row - 2, : starts[-1]])
        return np.asarray(start * (np.add.reduceat(start * last, starts[:-1]) > 0).repeat(np.diff(starts)))
