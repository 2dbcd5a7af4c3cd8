"""An orthonormal basis for each block of a problem's columns."""

from itertools import pairwise

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.matrices import block_grams, factorise, multiply

CELLS_AT_ONCE, FEWEST_COLUMNS = 50_000, 256
NEARLY_SINGULAR = 1e4
"""A mean eigenvalue of the inverse Gram matrix beyond which a basis comes from the columns themselves."""
RANK_CUTOFF = 1e-7
"""A combination of standardised columns with less spread than this is constant."""


class Bases:
    """The blocks of the usable columns. Those of penalty weight 0 together are one block, the first.

    A block's basis Q has as many columns as the block. Those beyond its rank are 0, so coefficients in the
    bases can go by the same column numbers as coefficients of Z.
    """

    def __init__(self, problem: wb.Problem, labels: wb.IntArray, weights: wb.FloatArray) -> None:
        usable = (weights < np.inf).nonzero()[0]
        keys = np.where(weights == 0, -1, labels)[usable]
        order = keys.argsort(kind="stable")
        bounded = np.concatenate([[-2], keys[order], [-3]])
        self.columns: wb.IntArray = usable[order]
        """Block by block."""
        self.starts: wb.IntArray = (bounded[1:] != bounded[:-1]).nonzero()[0]
        self.sizes = self.starts[1:] - self.starts[:-1]
        self.offsets = np.concatenate([[0], np.square(self.sizes).cumsum()])
        self.leaders = self.columns[self.starts[:-1]]
        """Each block's first column."""
        self.block_of = np.full(problem.p, -1)
        self.block_of[self.columns] = np.arange(len(self.sizes)).repeat(self.sizes)

        # Q' = T Z', and the coefficients in Q are R times those in Z.
        self.R = self._grams(problem)
        self.T, squares = factorise(self.R, self.sizes)
        self.ranks = self.sizes.copy()
        self.well_conditioned = True
        """Whether a Gram matrix of Z holds enough digits to stand for Z."""
        for block in (~(squares < NEARLY_SINGULAR * self.sizes)).nonzero()[0]:
            self._decompose(problem, block)
        self.weights = weights[self.leaders] * np.sqrt(self.ranks)
        """Each block's factor on lambda."""

    def _grams(self, problem: wb.Problem) -> wb.FloatArray:
        if problem.has_full_gram and problem.family.is_least_squares:
            owners = self.block_of[self.columns]
            a, b = (owners[:, None] == owners).nonzero()
            return np.asarray(problem.full_gram[self.columns[a], self.columns[b]])
        grams = np.zeros(self.offsets[-1])
        step = max(CELLS_AT_ONCE // problem.n, FEWEST_COLUMNS)
        cuts = np.unique(self.starts.searchsorted([*range(0, len(self.columns), step), len(self.columns)]))
        for first, end in pairwise(cuts.tolist()):
            Z = problem.columns(self.columns[self.starts[first] : self.starts[end]])
            block_grams(Z, problem.weights, self.sizes[first:end], grams[self.offsets[first] :])
        return grams

    def _decompose(self, problem: wb.Problem, block: int) -> None:
        """Of all coefficients that fit a singular block alike, this basis gives the shortest."""
        Z = problem.columns(self.columns[self.starts[block] : self.starts[block + 1]])
        _, spreads, directions = np.linalg.svd(Z * np.sqrt(problem.weights)[:, None], full_matrices=False)
        rank = self.ranks[block] = np.count_nonzero(spreads > RANK_CUTOFF)
        spreads, directions = spreads[:rank, None], directions[:rank]
        for matrices, rows in ((self.T, directions / spreads), (self.R, directions * spreads)):
            matrices[self.offsets[block] : self.offsets[block + 1]] = 0
            matrices[self.offsets[block] :][: rows.size] = rows.ravel()
        self.well_conditioned &= bool(spreads.min() ** -2 < 100 * NEARLY_SINGULAR)

    def members(self, blocks: wb.IntArray) -> wb.IntArray:
        """The columns of these blocks, block by block."""
        sizes = self.sizes[blocks]
        shifts = (self.starts[blocks + 1] - sizes.cumsum()).repeat(sizes)
        return np.asarray(self.columns[np.arange(len(shifts)) + shifts])

    def orthonormal(self, blocks: wb.IntArray, rows: wb.FloatArray) -> wb.FloatArray:
        """From a row for each of the blocks' ``members``, such as its cells or its gradient, those of Q."""
        return multiply(self.T, self.offsets[blocks], self.sizes[blocks], np.ascontiguousarray(rows), False)

    def gradient_lengths(self, neg_gradient: wb.FloatArray) -> wb.FloatArray:
        """From each column's gradient, the length of each block's gradient in its basis."""
        inside = self.orthonormal(np.arange(len(self.sizes)), neg_gradient[self.columns, None])
        return lengths(inside[:, 0], self.starts)

    def by_column(self, values: wb.FloatArray, unused: float) -> wb.FloatArray:
        """From a value for each block, one for each of the problem's columns."""
        return np.concatenate([values, [unused]]).take(self.block_of)

    def to_columns(self, solution: wb.Solution) -> wb.Solution:
        """Coefficients in the bases, as coefficients of Z."""
        return self._converted(solution, self.T, transpose=True)

    def to_bases(self, solution: wb.Solution) -> wb.Solution:
        """The reverse. The result covers whole blocks, in their order."""
        return self._converted(solution, self.R, transpose=False)

    def _converted(self, solution: wb.Solution, matrices: wb.FloatArray, transpose: bool) -> wb.Solution:
        blocks = np.bincount(self.block_of[solution.columns]).nonzero()[0]
        columns = self.members(blocks)
        places = np.zeros(len(self.block_of), dtype=np.intp)
        places[columns] = np.arange(len(columns))
        rows = np.zeros((len(columns), len(solution.values)))
        rows[places[solution.columns]] = solution.values.T
        rows = multiply(matrices, self.offsets[blocks], self.sizes[blocks], rows, transpose)
        return solution._replace(columns=columns, values=rows.T)


def lengths(values: wb.FloatArray, starts: wb.IntArray) -> wb.FloatArray:
    """Of each block along the last axis."""
    return np.asarray(np.sqrt(np.add.reduceat(np.square(values), starts[:-1], axis=-1)))
