"""Orthonormal blocks, as the general solver reads them."""

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.blocks.bases import lengths
from workbench_plugins.blocks.compression import compressed
from workbench_plugins.blocks.kernels.matrices import gradient_lengths, multiply
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.solvers.variables import Variables

SPARE_ROWS = 200


class Blocks(Variables):
    are_blocks = True

    def __init__(self, task: BlockTask) -> None:
        super().__init__(task)
        problem, self._bases, self._layout = task.problem, task.bases, task.bases.layout
        self.weights = task.bases.weights
        tall = problem.has_full_gram and problem.n > 2 * problem.p + SPARE_ROWS
        if tall and problem.family.is_least_squares and task.bases.well_conditioned:
            self.problem = compressed(problem)

    @property
    def coefficient_count(self) -> int:
        return len(self._layout.columns)

    def ends(self, chosen: wb.IntArray) -> wb.IntArray:
        return np.asarray(self._layout.sizes[chosen].cumsum())

    def scales(self, chosen: wb.IntArray) -> tuple[wb.FloatArray, wb.FloatArray, wb.FloatArray]:
        return (
            np.ones(self._layout.sizes[chosen].sum()),
            self._bases.ranks[chosen].astype(float),
            np.ones(len(chosen)),
        )

    def read(self, chosen: wb.IntArray, out: wb.FloatArray) -> None:
        super().read(self._layout.members(chosen), out)
        multiply(self._bases.T, self._layout.offsets[chosen], self._layout.sizes[chosen], out)

    def sparse(self, chosen: wb.IntArray) -> wb.SparseColumns:
        from scipy.sparse import csc_array

        layout, members = self._layout, self._layout.members(chosen)
        shape = self.problem.p, self.problem.p
        into_bases = csc_array((self._bases.T, layout.pairs[::-1]), shape)[:, members]
        into_bases.eliminate_zeros()
        Z, into_bases = super().sparse(members), into_bases[members]
        return wb.SparseColumns(Z.cells @ into_bases, Z.shifts @ into_bases)

    def null_gradients(self) -> wb.FloatArray:
        return self._bases.gradient_lengths(self.problem.correlations)

    def screening_scales(self) -> tuple[wb.FloatArray, wb.FloatArray]:
        layout, (rescale, spread) = self._layout, super().screening_scales()
        self._scaled_bases = self._bases.T * rescale[layout.pairs[1]]
        errors = spread[layout.columns, None]
        multiply(np.abs(self._scaled_bases), layout.offsets, layout.sizes, errors)
        return np.ones(len(self.weights)), lengths(errors[:, 0], layout.starts)

    def screened(self, neg_gradients: NDArray[np.float32]) -> NDArray[np.float32]:
        layout = self._layout
        return gradient_lengths(self._scaled_bases, layout.starts, layout.columns, neg_gradients)

    def first_fit(self) -> wb.Solution | None:
        """The exact fit of the kept columns, if there are any, from which the grid starts too."""
        if not len(self.weights) or self.weights[0]:
            return None
        return wb.refit(self.task.problem, self._layout.columns[: self._layout.starts[1]])

    def from_solution(self, solution: wb.Solution) -> tuple[wb.IntArray, wb.FloatArray]:
        columns, values = super().from_solution(solution)
        if not len(columns):
            return columns, values
        in_bases = self._bases.to_bases(solution._replace(columns=columns, values=values))
        return np.unique(self._layout.block_of[columns]), in_bases.values

    def to_columns(self, chosen: wb.IntArray, values: wb.FloatArray) -> tuple[wb.IntArray, wb.FloatArray]:
        return self._bases.to_columns(values, chosen)
