"""A correlation matrix that the user gives, as a list of rows or as a file."""

from functools import lru_cache
from pathlib import Path

import numpy as np

import workbench as wb
from workbench_plugins.generators.covariances import Matrix

ROUNDING = 1e-6


def checked(matrix: wb.FloatArray, called: str = "the correlation matrix") -> Matrix:
    def cell(i: int, j: int) -> str:
        return f"row {i + 1}, column {j + 1} has {matrix[i, j]:.7g}"

    for i in np.flatnonzero(np.abs(matrix.diagonal() - 1) > ROUNDING).tolist():
        raise wb.UsageError(f"{called} must have 1 on its diagonal, but {cell(i, i)}")
    for i, j in np.argwhere(np.abs(matrix - matrix.T) > ROUNDING):
        raise wb.UsageError(f"{called} must be symmetric, but {cell(i, j)} and {cell(j, i)}")
    for i, j in np.argwhere(np.abs(matrix) > 1 + ROUNDING):
        raise wb.UsageError(f"{called} must be positive definite, and so within -1 and 1, but {cell(i, j)}")
    matrix = (matrix + matrix.T) / 2
    np.fill_diagonal(matrix, 1)
    if (smallest := np.linalg.eigvalsh(matrix)[0]) <= 1e-12:
        raise wb.UsageError(
            f"{called} must be positive definite, but has the eigenvalue {smallest:.3g}. That can come of "
            "rounding, or of fewer rows than columns. To mend it, multiply the entries off the diagonal by "
            f"{np.floor(1000 / (1 - smallest) - 0.5) / 1000:g}"
        )
    return Matrix(matrix)


@lru_cache(maxsize=2)
def from_file(path: Path, digest: str) -> tuple[Matrix, tuple[str, ...] | None]:
    """The matrix and its names. The scenarios of a sweep share them while the file has this digest."""
    values, names = wb.read_matrix(path)
    values = np.where(np.isnan(values), values.T, values)
    for i, j in np.argwhere(np.isnan(values)):
        raise wb.UsageError(f"{path.name} has no correlation in row {i + 1}, column {j + 1}")
    return checked(values, f"the correlation matrix in {path.name}"), names
