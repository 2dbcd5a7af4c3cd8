"""An orthonormal basis for each block of a problem's columns."""

import numpy as np

import workbench as wb
from workbench_plugins.blocks.grams import block_grams
from workbench_plugins.blocks.kernels.matrices import factorise, multiply, multiply_fits
from workbench_plugins.blocks.layout import Layout

NEARLY_SINGULAR = 1e4
"""A mean eigenvalue of the inverse Gram matrix beyond which a basis comes from the columns themselves."""
RANK_CUTOFF = 1e-7
"""A combination of standardised columns with less spread than this is constant."""
ALL = slice(None)


class Bases:
    """A block's basis Q has as many columns as the block.

    Those beyond its rank are 0, so coefficients in the bases can go by the same numbers as those of Z.
    """

    def __init__(self, problem: wb.Problem, layout: Layout) -> None:
        self.layout = layout
        # Q' = T Z', and the coefficients in Q are R times those in Z.
        self.R = block_grams(problem, layout)
        self.T, squares = factorise(self.R, layout.sizes)
        self.ranks = layout.sizes.copy()
        self.well_conditioned = True
        """Whether a Gram matrix of Z holds enough digits to stand for Z."""
        for block in (~(squares < NEARLY_SINGULAR * layout.sizes)).nonzero()[0]:
            self._decompose(problem, block)
        self.weights = layout.penalty_weights * np.sqrt(self.ranks)
        """Each block's factor on lambda."""

    def _decompose(self, problem: wb.Problem, block: int) -> None:
        """Of all coefficients that fit a singular block alike, this basis gives the shortest."""
        layout = self.layout
        columns = layout.columns[layout.starts[block] : layout.starts[block + 1]]
        Z = problem.columns(columns)
        _, spreads, directions = np.linalg.svd(Z * np.sqrt(problem.weights)[:, None], full_matrices=False)
        # Columns far from 0 were rounded at that size, and their rounding errors are no dimension.
        rounding = np.linalg.norm(np.spacing(problem.x_mean[columns]) * problem.inverse_scale[columns])
        rank = self.ranks[block] = np.count_nonzero(spreads > min(max(RANK_CUTOFF, rounding), 0.5))
        spreads, directions = spreads[:rank, None], directions[:rank]
        for matrices, rows in ((self.T, directions / spreads), (self.R, directions * spreads)):
            matrices[layout.offsets[block] : layout.offsets[block + 1]] = 0
            matrices[layout.offsets[block] :][: rows.size] = rows.ravel()
        self.well_conditioned &= bool(spreads.min() ** -2 < 100 * NEARLY_SINGULAR)

    def orthonormal(self, rows: wb.FloatArray, blocks: wb.IntArray | slice = ALL) -> wb.FloatArray:
        """From a row for each of the blocks' ``members``, such as its cells or its gradient, those of Q."""
        return self._times(self.T, rows, blocks)

    def to_columns(self, fits: wb.FloatArray, blocks: wb.IntArray) -> tuple[wb.IntArray, wb.FloatArray]:
        """From fits in these blocks' bases, with the intercept first, their columns and coefficients in Z."""
        layout, members = self.layout, self.layout.members(blocks)
        columns = np.sort(members)
        places = columns.searchsorted(members)
        return columns, multiply_fits(self.T, layout.offsets[blocks], layout.sizes[blocks], fits, places)

    def _times(
        self, matrices: wb.FloatArray, rows: wb.FloatArray, blocks: wb.IntArray | slice
    ) -> wb.FloatArray:
        product = np.array(rows, order="C")
        multiply(matrices, self.layout.offsets[blocks], self.layout.sizes[blocks], product)
        return product

    def gradient_lengths(self, neg_gradient: wb.FloatArray) -> wb.FloatArray:
        """From each column's gradient, the length of each block's gradient in its basis."""
        layout = self.layout
        inside = self.orthonormal(neg_gradient[layout.columns, None])
        return lengths(inside[:, 0], layout.starts)

    def to_bases(self, solution: wb.Solution) -> wb.Solution:
        """Coefficients of Z, as coefficients in the bases. The result covers whole blocks, in their order."""
        layout = self.layout
        blocks = np.bincount(layout.block_of[solution.columns]).nonzero()[0]
        columns = layout.members(blocks)
        places = np.zeros(len(layout.block_of), dtype=np.intp)
        places[columns] = np.arange(len(columns))
        rows = np.zeros((len(columns), len(solution.values)))
        rows[places[solution.columns]] = solution.values.T
        return solution._replace(columns=columns, values=self._times(self.R, rows, blocks).T)


def lengths(values: wb.FloatArray, starts: wb.IntArray) -> wb.FloatArray:
    """Of each block along the last axis."""
    return np.asarray(np.sqrt(np.add.reduceat(np.square(values), starts[:-1], axis=-1)))
