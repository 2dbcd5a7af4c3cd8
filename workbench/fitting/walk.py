"""Taking a solver down the lambdas, for several tasks at once."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from workbench.arrays import FloatArray, indices, is_falling, stacked_over
from workbench.contracts.penalty import Penalty
from workbench.contracts.solver import Solution, Solver, Task
from workbench.errors import ContractError
from workbench.fitting import grids

FITS_KEPT = 4
"""Enough for a solver to extrapolate from when it resumes."""


class Walk:
    """Each call of ``solve`` goes on from the last one, if the walk ``resumes``.

    Lambdas are in the units of y. ``top`` gives the one at which a task's path starts.
    """

    def __init__(self, solver: Solver, penalty: Penalty, top: Callable[[Task], float], resumes: bool) -> None:
        self._solver, self._penalty, self._top, self._resumes = solver, penalty, top, resumes
        self._tops: list[float] = []
        self._passed: FloatArray | None = None
        """The lambdas that were asked for so far."""
        self._ends: list[tuple[int, Solution]] = []
        """For each task, the number of rungs that it has solved, and its last fits."""

    def solve(self, tasks: Sequence[Task], lambdas: FloatArray) -> Iterator[Solution]:
        """``lambdas`` are the tasks' own, in any order, and below all earlier ones."""
        falling, places = lambdas, None
        if not is_falling(lambdas):
            negated, places = np.unique(-lambdas, return_inverse=True)
            falling = -negated
        if self._passed is not None:
            places = len(self._passed) + (indices(len(falling)) if places is None else places)
            falling = np.concatenate([self._passed, falling])
        ladders, ends = self._ladders(tasks, falling), self._ends
        solutions = self._resumed(tasks, ladders) if ends else self._started(tasks, ladders, lambdas)
        if self._resumes:
            self._passed, self._ends = falling, []
        for number, (task, (rungs, steps)) in enumerate(zip(tasks, ladders, strict=True)):
            done = ends[number][0] if ends else 0
            solution = next(solutions, None) if task.problem.gradient_scale else _empty(len(rungs) - done)
            solution = _checked(solution, len(rungs) - done, self._solver)
            if self._resumes:
                # A copy, as a slice would keep every fit in memory.
                self._ends.append((len(rungs), solution.rows(indices(len(rungs) - done)[-FITS_KEPT:])))
            if places is not None:
                steps = (places if steps is None else indices(len(rungs))[steps][places]) - done
            yield solution if steps is None else solution.rows(steps)

    def _ladders(self, tasks: Sequence[Task], lambdas: FloatArray) -> list[grids.Ladder]:
        if self._penalty.shape.convex:
            return [(lambdas, None)] * len(tasks)
        # Each fold has its own ladder, or the other folds could steer it to another local minimum.
        self._tops = self._tops or list(map(self._top, tasks))
        return grids.small_steps(self._penalty, lambdas, self._tops)

    def _started(
        self, tasks: Sequence[Task], ladders: list[grids.Ladder], lambdas: FloatArray
    ) -> Iterator[Solution]:
        posed = [
            task if rungs is lambdas else task.at(rungs / task.problem.y_scale)
            for task, (rungs, _) in zip(tasks, ladders, strict=True)
            if task.problem.gradient_scale
        ]
        return self._solver.solve_all(self._penalty, posed)

    def _resumed(self, tasks: Sequence[Task], ladders: list[grids.Ladder]) -> Iterator[Solution]:
        posed, starts = [], []
        for task, (rungs, _), (done, start) in zip(tasks, ladders, self._ends, strict=True):
            if task.problem.gradient_scale:
                posed.append(task.at(rungs[done - len(start.values) :] / task.problem.y_scale))
                starts.append(start)
        return self._solver.resume(self._penalty, posed, starts)


class GrowingGrid(dict[str, FloatArray]):
    """One method's default grid for some data, while it is being extended. Its walk need not start again."""

    def __init__(self, method: object, data: object) -> None:
        self._method, self._data = method, data
        self._so_far: tuple[Walk, Solution] | None = None

    def is_for(self, method: object, data: object) -> bool:
        """A method may hand the grid on to its stages."""
        return method is self._method and data is self._data

    def solve(self, fresh: Walk, task: Task) -> Solution:
        walk, solution = self._so_far or (fresh, _empty(0))
        if (done := len(solution.values)) < len(task.lambdas):
            (rest,) = walk.solve([task.at(task.lambdas[done:])], self["lam"][done:])
            solution = _joined(solution, rest) if done else rest
        self._so_far = walk, solution
        return solution


def _joined(first: Solution, second: Solution) -> Solution:
    columns = np.union1d(first.columns, second.columns)
    values = stacked_over(columns, [(each.columns, each.values) for each in (first, second)])
    intercepts = None if first.intercepts is None else np.r_[first.intercepts, second.intercepts]
    return Solution(columns, values, np.append(first.converged, second.converged), intercepts)


def _empty(count: int) -> Solution:
    return Solution(np.zeros(0, dtype=np.intp), np.zeros((count, 0)), np.ones(count, dtype=bool))


def _checked(solution: object, count: int, solver: Solver) -> Solution:
    if not isinstance(solution, Solution):
        raise ContractError(f"solver {solver.name!r} returned {type(solution).__name__}, not a Solution")
    expected = (count, len(solution.columns))
    if solution.values.shape != expected or solution.converged.shape != (count,):
        raise ContractError(f"solver {solver.name!r} returned shape {solution.values.shape}, not {expected}")
    return solution
