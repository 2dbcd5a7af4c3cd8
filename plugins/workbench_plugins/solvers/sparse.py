"""The general solver on sparse X, whose working set holds only the cells that are not zero."""

from typing import Any

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.kernels.sparse_model import SparseModel, new_sparse_model
from workbench_plugins.solvers.kernels.sparse_rows import SparseRows
from workbench_plugins.solvers.newton import NewtonSet
from workbench_plugins.solvers.variables import Fits, Variables

FEW_CELLS = 4_000_000


def suits_sparse(form: Form, problem: wb.Problem) -> bool:
    """Sweeps may end in another local minimum than the dense routes, which a small problem can afford."""
    return problem.is_sparse and (form.convex or problem.n * problem.p > FEW_CELLS)


class SparseSet(NewtonSet):
    is_sparse = True

    def __init__(self, variables: Variables, form: Form) -> None:
        super().__init__(variables, form)
        if form.convex and form.sparse:
            # So many variables enter at each lambda that a polynomial would magnify the kinks.
            self._power, self._history = 1, 2
        # The intercept's ones are no cells, and a shift of -1.
        self._sparse = SparseRows(np.zeros(2, np.uintp), np.zeros(0, np.uint32), np.zeros(0), -np.ones(1))

    @property
    def capacity(self) -> int:
        return len(self._sparse.shifts)

    @property
    def rows(self) -> wb.FloatArray:
        Z = self._columns()
        return (wb.dense(Z.cells) - Z.shifts).T.copy()

    @property
    def _design_rows(self) -> SparseRows:
        return self._sparse

    def _columns(self) -> wb.SparseColumns:
        from scipy.sparse import csc_array

        starts, observations, cells, shifts = self._sparse
        by_column = cells, observations.view(np.int32), starts.view(np.intp)
        return wb.SparseColumns(csc_array(by_column, (self.problem.n, len(shifts))), shifts)

    def _read(self, chosen: wb.IntArray, old: int, new: int) -> None:
        Z = self.variables.sparse(chosen)
        # A row of weight 0 may hold anything, which must not overflow or hold back a step.
        cells = Z.cells.data * (self.problem.weights > 0)[Z.cells.indices]
        starts = self._sparse.starts[-1] + Z.cells.indptr[1:].astype(np.uintp)
        added = starts, Z.cells.indices.astype(np.uint32), cells, Z.shifts
        joined: Any = zip(self._sparse, added, strict=True)
        self._sparse = SparseRows(*map(np.concatenate, joined))

    def _new_model(self, form: Form, n: int) -> SparseModel:
        return new_sparse_model(form, self.design, self.problem.is_centred, n)

    def _eta(self, fits: Fits) -> wb.FloatArray:
        return (self._columns() @ self.padded(fits).T).T
