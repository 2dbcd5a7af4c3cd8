"""Algorithms that solve a penalised path."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workbench.arrays import BoolArray, FloatArray, IntArray, linear_predictor
from workbench.contracts.component import Component
from workbench.contracts.loss import Loss
from workbench.contracts.penalty import Penalty
from workbench.contracts.problem import Problem


class Task(NamedTuple):
    """Minimise the problem's loss plus ``sum_j penalty(|b_j|; lam * weights[j])`` for each lambda.

    All is on the standardised scale. Lambdas fall, and for a non-convex penalty they start at the empty
    model and take small steps. A column of infinite weight must stay at zero: that is how constant and
    duplicated columns are set aside. Where the problem is ``positive``, no coefficient may be negative.

    Args:
        problem: the standardised data, from ``wb.prepare``.
        lambdas: the values to solve at, falling.
        weights: a factor on lambda for each column.

    Example:
        >>> problem = wb.prepare(data)
        >>> task = wb.Task(problem, np.array([0.5, 0.1]), problem.usable_weights(None))
    """

    problem: Problem
    lambdas: FloatArray
    weights: FloatArray

    @property
    def by_curvature(self) -> bool:
        """Whether each penalty's derivative is taken at ``v_j |b_j|``, with v from ``wb.curvatures``."""
        return False

    def gradient_sizes(self, neg_gradient: FloatArray) -> FloatArray:
        """For each column, what the penalty's slope must match to hold it at zero."""
        return neg_gradient.clip(min=0) if self.problem.positive else abs(neg_gradient)

    def at(self, lambdas: FloatArray) -> Task:
        """The same task for other lambdas."""
        task = type(self)(self.problem, lambdas, self.weights)
        if type(self) is not Task:
            # A subclass may hold more than the three fields.
            vars(task).update(vars(self))
        return task


class RescaledTask(Task):
    """A task for a non-convex penalty beyond least squares. Only a solver that supports it is given one."""

    @property
    def by_curvature(self) -> bool:
        return True


class Solution(NamedTuple):
    """A solver's answer to a task, on the standardised scale.

    Args:
        columns: the indices of the columns that ``values`` covers. The others are 0.
        values: the coefficients, lambdas x columns.
        converged: for each lambda, whether ``stationarity`` is within ``TOLERANCE``.
        intercepts: one for each lambda; None for least squares, where centring makes them zero.

    Example:
        >>> solution = wb.Solution(np.array([0]), np.array([[0.2], [0.6]]), np.array([True, True]))
        >>> solution.linear_predictor(wb.prepare(data)).shape
        (2, 60)
    """

    columns: IntArray
    values: FloatArray
    converged: BoolArray
    intercepts: FloatArray | None = None

    def linear_predictor(self, problem: Problem) -> FloatArray:
        """Lambdas x rows."""
        intercepts = 0.0 if self.intercepts is None else self.intercepts
        return linear_predictor(problem.matrix(self.columns), self.values, intercepts)

    def rows(self, chosen: IntArray | slice) -> Solution:
        intercepts = None if self.intercepts is None else self.intercepts[chosen]
        return Solution(self.columns, self.values[chosen], self.converged[chosen], intercepts)


@dataclass(frozen=True)
class Solver(Component):
    """Solves the path of a penalty.

    Example:
        >>> class ProximalGradient(wb.Solver):
        ...     name = "proximal_gradient"
        ...     def solve(self, penalty, task):
        ...         problem, b, values = task.problem, np.zeros(task.problem.p), []
        ...         step = 1 / np.linalg.eigvalsh(problem.full_gram)[-1]
        ...         for lam in task.lambdas:
        ...             for _ in range(100):
        ...                 z = b + step * (problem.correlations - problem.full_gram @ b)
        ...                 b = penalty.threshold(z, lam * task.weights, step)
        ...             values.append(b)
        ...         found = wb.Solution(np.arange(problem.p), np.array(values), np.ones(len(values), bool))
        ...         return found._replace(converged=wb.stationarity(penalty, task, found) <= wb.TOLERANCE)
        >>> ProximalGradient().solve(penalty, task).converged
        array([ True])
    """

    kind = "solver"

    def refuses(self, penalty: Penalty) -> str | None:
        """Why it cannot take this penalty, if so."""
        return None

    def is_default_for(self, penalty: Penalty) -> bool:
        """With a ``default_order``: whether it solves this penalty where no solver is named."""
        return self.refuses(penalty) is None

    def takes_family(self, family: Loss) -> bool:
        return family.is_least_squares

    def solve(self, penalty: Penalty, task: Task) -> Solution:
        raise NotImplementedError

    def solve_all(self, penalty: Penalty, tasks: Sequence[Task]) -> Iterator[Solution]:
        """``solve`` for each fold of one data set. Override only to do the same work faster."""
        return (self.solve(penalty, task) for task in tasks)

    def resume(
        self, penalty: Penalty, tasks: Sequence[Task], starts: Sequence[Solution]
    ) -> Iterator[Solution]:
        """Go on along each task's path, as ``solve_all`` would have. It lets cross-validation end early.

        Each start holds the last few fits so far, at least one, and must not be changed. The task's lambdas
        begin with those of these fits. Return the fits at the others.
        """
        raise NotImplementedError

    @property
    def resumes(self) -> bool:
        """Whether it has a ``resume``, other than one inherited from a solver that solves in another way."""
        for cls in type(self).__mro__:
            if own := vars(cls).keys() & {"solve", "solve_all", "resume"}:
                return "resume" in own and cls is not Solver
        return False
