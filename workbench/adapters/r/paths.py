"""A matrix of coefficients from R as a path. coefficients.R has the other half."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from workbench.adapters.r.encoding import RValue
from workbench.adapters.r.names import INTERCEPTS, Columns
from workbench.adapters.returned import best_intercept
from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.path import Grid, Path
from workbench.errors import UsageError

if TYPE_CHECKING:
    from scipy import sparse

STEP = "step"
"""What names the candidates of a path that has no lambdas."""
ROUNDING = 1e-10
"""As a share of a slope's largest size. At the lambda where a column enters, glmnet may give it 1e-17."""


class Question(NamedTuple):
    """What a function was asked, which says how to read its answer."""

    data: Data
    columns: Columns
    grid: Grid | None
    lambdas: FloatArray | None
    """Those that it was given."""
    folds: int | None
    """How many its tuner has, if any."""


@dataclass(frozen=True)
class Coefficients:
    """With a row for each column of x, perhaps one for the intercept, and a column for each candidate."""

    matrix: sparse.csr_array
    names: list[str] | None
    lambdas: FloatArray | None = None
    """Those that its model holds."""
    is_from_glmnet: bool = False

    @classmethod
    def read(cls, value: RValue, columns: Columns) -> Self:
        from scipy import sparse

        if not isinstance(value.entries, list):
            return cls(sparse.csr_array(value.entries.reshape(-1, 1).astype(float)), value.names)
        rows, across, values, shape, *labels, lambdas = (each.entries for each in value.entries)
        matrix = sparse.csr_array((values, (rows - 1, across - 1)), shape=shape)
        names = [None if each is None else each.tolist() for each in labels]
        if _axis_of_variables(matrix.shape, names, columns) == 0:
            return cls(matrix, names[0], lambdas, names[1] is not None and names[1][:2] == ["s0", "s1"])
        return cls(matrix.T.tocsr(), names[1])

    def __len__(self) -> int:
        return int(self.matrix.shape[1])

    def path(self, asked: Question, lambdas: FloatArray | None, intercepts: FloatArray | None) -> Path:
        data, columns = asked.data, asked.columns
        if lambdas is None and self.is_from_glmnet and _only_folds_are_wide(asked):
            raise UsageError(
                "glmnet takes shorter steps in folds that have fewer rows than columns, so its fits can be "
                "matched only by lambda. Return coef(model), or list(coef = ..., lambdas = model$lambda)"
            )
        at, positions = columns.places(self.names, self.matrix.shape[0], "coef")
        if positions is None:
            positions = np.arange(self.matrix.shape[0] - (at is not None))
            if len(positions) != data.p:
                raise UsageError(f"coef has {len(positions)} slopes for the {data.p} columns of x")
        rows = np.delete(np.arange(self.matrix.shape[0]), [] if at is None else at)
        used = np.diff(self.matrix.indptr)[rows].nonzero()[0]
        used = used[positions[used].argsort()]
        slopes = np.ascontiguousarray(self.matrix[rows[used]].toarray().T)
        sizes = np.abs(np.nan_to_num(slopes, posinf=0, neginf=0))
        slopes[np.abs(slopes) < ROUNDING * sizes.max(axis=0)] = 0
        for name, given in (("lambdas", lambdas), ("intercept", intercepts)):
            if given is not None and (given.shape != (len(self),) or not np.isfinite(given).all()):
                raise UsageError(f"{name} must hold a number for each of the {len(self)} fits in coef")
        if not data.family.has_intercept or not np.isfinite(slopes).all():
            intercepts = np.zeros(len(self))
        elif intercepts is None and at is not None:
            intercepts = self.matrix[[at]].toarray()[0]
        elif intercepts is None:
            etas = slopes @ data.X[:, positions[used]].T
            intercepts = np.array([best_intercept(data, eta) for eta in etas])
        params = {STEP: np.arange(1, len(self) + 1)} if lambdas is None else {"lam": lambdas}
        return Path(slopes, intercepts, params, columns=positions[used], p=data.p)


def _only_folds_are_wide(asked: Question) -> bool:
    data = asked.data
    if asked.grid is not None or not asked.folds or data.n < data.p:
        return False
    return any(len(train) < data.p for train, _ in data.splits(asked.folds))


def _axis_of_variables(shape: Sequence[int], names: Sequence[list[str] | None], columns: Columns) -> int:
    """By the names, and only without them by the shape: 100 columns and 100 lambdas are both common."""
    signs: list[Callable[[list[str]], bool]] = [
        lambda labels: any(label in INTERCEPTS for label in labels),
        set(columns.names).issuperset,
        columns.are_named_by,
    ]
    for sign in signs:
        found = [axis for axis, labels in enumerate(names) if labels and sign(labels)]
        if len(found) == 1:
            return found[0]
    if 1 in shape and (len(columns) > 1 or max(shape) <= 2):
        return int(shape[1] > 1)
    found = [axis for axis, length in enumerate(shape) if length - len(columns) in (0, 1)]
    if len(found) != 1:
        raise UsageError(
            f"it is not clear which entries of a {shape[0]} x {shape[1]} matrix belong to the {len(columns)} "
            "columns of x. Name its rows as in colnames(x), and give it a column for each fit"
        )
    return found[0]
