from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.methods.columns import DEPENDENT, EXACT_FIT, growing_fits
from workbench_plugins.methods.subsets import SubsetSearch


@dataclass(frozen=True)
class Forward(SubsetSearch):
    """Forward selection: add, one at a time, the column that lowers the residual sum of squares most.

    The number of steps is tuned, up to ``max_size``, unless ``size`` gives it.
    """

    name = "forward"

    def search(
        self, problem: wb.Problem, kept: wb.IntArray, free: wb.IntArray, most: int
    ) -> tuple[wb.IntArray, wb.FloatArray]:
        model = _Model(problem, len(kept) + most)
        for column in kept:
            if model.left[column] > DEPENDENT:
                model.add(column)
        start = len(model.columns)
        while len(model.columns) < start + most and model.unexplained > EXACT_FIT:
            open_columns = free[model.left[free] > DEPENDENT]
            if not len(open_columns):
                break
            model.add(
                open_columns[(model.neg_gradient[open_columns] ** 2 / model.left[open_columns]).argmax()]
            )
        return np.array(model.columns, dtype=np.intp), model.coefficients()[start:]


class _Model:
    """A growing least-squares fit, held as every column's coordinates in its orthonormal basis."""

    def __init__(self, problem: wb.Problem, capacity: int) -> None:
        self.problem = problem
        self.columns: list[int] = []
        self.along = np.empty((capacity, problem.p))
        self.along_y: list[float] = []
        self.left = problem.varies.astype(float)
        """The variance of each column that the model does not explain."""
        self.neg_gradient = problem.correlations.copy()
        """The covariance of each column with the residuals."""
        self.unexplained = float(problem.gradient_scale > 0)

    def add(self, column: int) -> None:
        problem, earlier = self.problem, self.along[: len(self.columns)]
        if problem.has_full_gram:
            products = problem.full_gram[column]
        else:
            products = problem.cross(problem.columns(np.array([column]))[:, 0])
        norm = self.left[column] ** 0.5
        along = self.along[len(earlier)] = (products - earlier[:, column] @ earlier) / norm
        along_y = self.neg_gradient[column] / norm
        self.left -= along * along
        self.left[column] = 0.0
        self.neg_gradient -= along_y * along
        self.unexplained -= along_y**2
        self.columns.append(column)
        self.along_y.append(along_y)

    def coefficients(self) -> wb.FloatArray:
        """A row for the empty model and one after each step."""
        count = len(self.columns)
        return growing_fits(np.triu(self.along[:count, self.columns]), np.array(self.along_y))
