"""Degrees of freedom and objective values along a path of blocks. Computed only when asked for."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.blocks.bases import lengths
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.solvers.uncompiled.objective import mean_squares


class Selected(NamedTuple):
    """The blocks that any candidate selects. The last three have a row for each candidate."""

    blocks: wb.IntArray
    starts: wb.IntArray
    columns: wb.IntArray
    coefs: wb.FloatArray
    sizes: wb.FloatArray
    lams: wb.FloatArray
    """0 where the block is not selected."""


class Measures:
    def __init__(self, penalty: wb.Penalty, task: BlockTask, solution: wb.Solution) -> None:
        self.penalty, self.task, self.solution = penalty, task, solution

    @cached_property
    def _selected(self) -> Selected:
        bases = self.task.bases
        columns, coefs, _, _ = bases.to_bases(self.solution)
        blocks = np.unique(bases.layout.block_of[columns])
        starts = np.append(0, bases.layout.sizes[blocks].cumsum())
        sizes = lengths(coefs, starts)
        lams = self.task.lambdas[:, None] * bases.weights[blocks] * (sizes > 0)
        return Selected(blocks, starts, columns, coefs, sizes, lams)

    def _rows(self) -> wb.FloatArray:
        cells = self.task.problem.columns(self._selected.columns)
        return self.task.bases.orthonormal(cells.T, self._selected.blocks)

    @cached_property
    def _v(self) -> wb.FloatArray:
        problem, selected = self.task.problem, self._selected
        if not self.task.by_curvature:
            return np.ones(selected.sizes.shape)
        squares = mean_squares(self._rows(), selected.starts, problem.weights)
        return (problem.weights * problem.curvature(self.solution.linear_predictor(problem))) @ squares.T

    def _slopes(self, shift: float = 0.0) -> wb.FloatArray:
        lams = self._selected.lams
        with np.errstate(all="ignore"):
            return np.where(
                lams > 0, self.penalty.derivative(self._v * self._selected.sizes + shift, lams), 0.0
            )

    def objective(self) -> wb.FloatArray:
        """Loss plus penalty, in squared units of y. A rescaled penalty counts as p(v t) / v."""
        problem, selected = self.task.problem, self._selected
        with np.errstate(all="ignore"):
            costs = self.penalty.value(self._v * selected.sizes, selected.lams) / self._v
        loss = problem.loss(self.solution.linear_predictor(problem))
        return np.asarray((loss + costs.sum(axis=1, where=selected.lams > 0)) * problem.y_scale**2)

    def unshrunk(self) -> wb.IntArray:
        """The dimensions of the blocks that have less than half of the penalty's slope at zero left."""
        selected = self._selected
        let_go = self._slopes() < self.penalty.slope_at_zero(selected.lams) / 2
        return np.asarray(let_go @ self.task.bases.ranks[selected.blocks])

    def dimensions(self) -> wb.FloatArray:
        """Yuan and Lin's quick count: 1 for each selected block, and its other dimensions as shrunk."""
        problem, selected = self.task.problem, self._selected
        sizes, others = selected.sizes, self.task.bases.ranks[selected.blocks] - 1
        curvature = problem.curvature(self.solution.linear_predictor(problem)) @ problem.weights
        kept = curvature[:, None] * sizes
        return np.asarray(
            ((sizes > 0) + others * kept / np.maximum(kept + self._slopes(), 1e-300)).sum(axis=1)
        )

    def df(self) -> wb.FloatArray:
        """One plus the trace of the fit's derivative in y (Vaiter and others 2012).

        As for single columns, a block's length counts as 1 unless the penalty has a ridge term.
        """
        shape, inflation = self.penalty.shape, self.penalty.inflation(self.task.lambdas)
        # A wide difference: exact for a quadratic, and safe from rounding beside a tiny length.
        second = self._v * (self._slopes(1e-3) - self._slopes()) / 1e-3
        trace = self._trace(second * (shape.strictly_convex or not shape.sparse))
        return 1 + (trace if inflation is None else trace * inflation)

    def effective_df(self) -> wb.FloatArray:
        """One plus Fan and Li's effective number of parameters, whose ridge term is p'(t) / t throughout."""
        return 1 + self._trace(self._tangential())

    def _tangential(self) -> wb.FloatArray:
        """The penalty's curvature across a block's coefficients."""
        return self._slopes() / np.maximum(self._selected.sizes, 1e-300)

    def _trace(self, radial: wb.FloatArray) -> wb.FloatArray:
        """Of each candidate's smoother, given the penalty's curvature along each block's coefficients."""
        problem, selected, rows = self.task.problem, self._selected, self._rows()
        tangential, sizes = self._tangential(), np.diff(selected.starts)
        weights = problem.weights * problem.curvature(self.solution.linear_predictor(problem))
        if problem.family.is_least_squares and problem.n > len(rows) > 0:
            rows = np.asarray(np.linalg.qr((rows * np.sqrt(problem.weights)).T, mode="r")).T
        elif problem.family.is_least_squares:
            rows *= np.sqrt(problem.weights)
        traces = np.zeros(len(radial))
        for at in np.flatnonzero(selected.sizes.any(axis=1)):
            active = selected.sizes[at] > 0
            chosen, counts = active.repeat(sizes), sizes[active]
            root, w = rows[chosen], weights[at]
            if not problem.family.is_least_squares:
                root = (root - (root @ w / w.sum())[:, None]) * np.sqrt(w)
            u = (selected.coefs[at, chosen] / selected.sizes[at, active].repeat(counts))[:, None]
            along = np.add.reduceat(u * root, counts.cumsum() - counts)
            # In a block of rank 1, what is left across is rounding.
            wide = (self.task.bases.ranks[selected.blocks[active]] > 1).repeat(counts)
            across = (root - u * along.repeat(counts, axis=0))[wide]
            ridge = np.append(radial[at, active], tangential[at, active].repeat(counts)[wide])
            traces[at] = wb.smoother_trace(np.vstack([along, across]).T, ridge)
        return traces
