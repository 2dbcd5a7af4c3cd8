"""The method that every penalty becomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

import numpy as np

from workbench.contracts.arrays import FloatArray, IntArray
from workbench.contracts.component import Range
from workbench.contracts.data import Data
from workbench.contracts.errors import ContractError, NotApplicable
from workbench.contracts.method import Method
from workbench.contracts.path import Grid, Measure, Path
from workbench.contracts.penalty import Penalty
from workbench.contracts.solver import Solution, Solver, Task
from workbench.fitting import grids, measures
from workbench.fitting.problem import Problem, prepare

Lambda = Annotated[float, Range(ge=0, le=1e150)]


def default_solvers(penalty: Penalty) -> Iterator[str]:
    """The first of these that takes the penalty solves it. Installing a plugin never changes that."""
    yield from ("svd", "active_set")
    # Tangents cannot cross to a better minimum, which a discontinuous threshold calls for.
    if not penalty.shape.jumps:
        yield "lla"
    yield "coordinate_descent"


@dataclass(frozen=True, kw_only=True)
class LambdaMethod(Method):
    """A method whose candidates are values of lambda, in the units of y."""

    lam: Lambda | tuple[Lambda, ...] | None = None
    n_lambdas: Annotated[int, Range(ge=2, le=10_000)] = 100
    lambda_ratio: Annotated[float, Range(gt=0, lt=1)] | None = None
    standardize: bool = True

    @property
    def tunable(self) -> bool:
        return self.lam is None or (isinstance(self.lam, tuple) and len(self.lam) > 1)

    def usual_ratio(self, data: Data) -> float:
        removed = 0 if data.penalty_weights is None else np.count_nonzero(data.penalty_weights == np.inf)
        return 0.01 if data.p - removed >= data.n else 0.001

    def supplied_lambdas(self, grid: Grid | None) -> FloatArray | None:
        if grid is not None:
            return np.asarray(grid["lam"], dtype=float)
        return None if self.lam is None else -np.sort(-np.atleast_1d(np.asarray(self.lam, dtype=float)))

    def lambdas(self, grid: Grid | None, top: float, data: Data, depth: float = 1.0) -> FloatArray:
        """The grid's lambdas, else ``lam``, else log-spaced from ``top`` down to the usual ratio ** depth."""
        supplied = self.supplied_lambdas(grid)
        if supplied is not None:
            return supplied
        if not top > 0:
            # Nothing can enter, so any one lambda stands for all.
            return np.array([float(data.y.std()) or 1.0])
        return grids.log_spaced(top, self.lambda_ratio or self.usual_ratio(data) ** depth, self.n_lambdas)


@dataclass(frozen=True)
class Penalized(LambdaMethod):
    """Minimise the loss plus a penalty on each standardised coefficient."""

    stream_parameters = frozenset({"penalty", "solver"})
    penalty: Penalty
    solver: Solver | None = field(default=None, kw_only=True)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.penalty.name

    def refuses(self, data: Data) -> str | None:
        if self.solver is not None and not self.solver.takes_family(data.family):
            return f"solver {self.solver.name!r} does not take the {data.family.name} family"
        return None

    def threshold(self, z: FloatArray, lam: float) -> FloatArray:
        inflation = self.penalty.inflation(np.array(lam))
        return self.penalty.threshold(z, lam) * (1.0 if inflation is None else inflation)

    def path(self, data: Data, rng: np.random.Generator, grid: Grid | None = None) -> Path:
        problem, weights = self._prepare(data)
        lambdas = self.supplied_lambdas(grid)
        if lambdas is None:
            lambdas = self._default_lambdas(data, problem, weights)
        ((task, solution),) = self._solve([(problem, weights)], lambdas)
        lazy: dict[str, Measure] = {
            "effective_df": partial(measures.effective_df, self.penalty, task, solution),
            "objective": partial(measures.objective, self.penalty, task, solution),
        }
        if self.penalty.shape.strictly_convex or not self.penalty.shape.sparse:
            lazy["df"] = partial(measures.smoother_df, self.penalty, task, solution)
        return self._to_path(task, solution, lambdas, lazy, problem.notices(data))

    def paths(self, datasets: Sequence[Data], rng: np.random.Generator, grid: Grid) -> Iterator[Path]:
        lambdas = np.asarray(grid["lam"], dtype=float)
        for task, solution in self._solve([self._prepare(data) for data in datasets], lambdas):
            yield self._to_path(task, solution, lambdas)

    def _prepare(self, data: Data) -> tuple[Problem, FloatArray]:
        problem = prepare(data, self.standardize)
        return problem, problem.usable_weights(data.penalty_weights, self.penalty.shape.strictly_convex)

    def _default_lambdas(self, data: Data, problem: Problem, weights: FloatArray) -> FloatArray:
        if self.penalty.shape.sparse:
            top = grids.emptying_lambda(self.penalty, problem, weights)
            if self.penalty.entry_rate is not None:
                return self.lambdas(None, top * problem.y_scale, data)
            bottom = grids.emptying_lambda(self.penalty, problem, weights, self.usual_ratio(data))
        else:
            top, bottom = grids.shrinking_range(self.penalty, problem, weights)
        if not 0 < bottom < top:
            return self.lambdas(None, top * problem.y_scale, data)
        return grids.log_spaced(top * problem.y_scale, self.lambda_ratio or bottom / top, self.n_lambdas)

    def _solve(
        self, prepared: list[tuple[Problem, FloatArray]], lambdas: FloatArray
    ) -> Iterator[tuple[Task, Solution]]:
        """Each problem's task and solution, with a row for each lambda in the order given."""
        if self.solver is None:
            raise ContractError(f"{self.name} has no solver: build it from a spec, or pass solver=")
        if reason := self.solver.refuses(self.penalty):
            raise NotApplicable(f"solver {self.solver.name!r} cannot take {self.name}: {reason}")
        falling, back = lambdas, None
        if (lambdas[1:] >= lambdas[:-1]).any():
            negated, back = np.unique(-lambdas, return_inverse=True)
            falling = -negated
        tasks, wanted = [], []
        for problem, weights in prepared:
            steps: IntArray | slice = slice(None)
            rungs = falling
            if not self.penalty.shape.convex:
                # Each fold has its own ladder, or the other folds could steer it to another local minimum.
                rungs, steps = grids.small_steps(falling, self._top(problem, weights))
            tasks.append(Task(problem, rungs / problem.y_scale, weights))
            wanted.append(steps if back is None else np.arange(len(rungs))[steps][back])

        solutions = self.solver.solve_all(
            self.penalty, [task for task in tasks if task.problem.gradient_scale]
        )
        for task, steps in zip(tasks, wanted, strict=True):
            solution = next(solutions, None) if task.problem.gradient_scale else _empty(len(task.lambdas))
            solution = _checked(solution, task, self.solver)
            if isinstance(steps, slice):
                yield task, solution
            else:
                yield Task(task.problem, task.lambdas[steps], task.weights), solution.rows(steps)

    def _top(self, problem: Problem, weights: FloatArray) -> float:
        if self.penalty.shape.sparse:
            return grids.emptying_lambda(self.penalty, problem, weights) * problem.y_scale
        return grids.shrinking_range(self.penalty, problem, weights)[0] * problem.y_scale

    def _to_path(
        self,
        task: Task,
        solution: Solution,
        lambdas: FloatArray,
        lazy: dict[str, Measure] | None = None,
        notices: Sequence[str] = (),
    ) -> Path:
        columns, values, converged, intercepts = solution
        if self.penalty.inflation(task.lambdas) is not None:
            weights = np.nan_to_num(task.weights[columns], posinf=0.0)
            values = values * np.asarray(self.penalty.inflation(task.lambdas[:, None] * weights))
        return task.problem.to_path(
            columns,
            values,
            {"lam": lambdas},
            intercepts=intercepts,
            converged=converged,
            measures=lazy,
            notices=notices,
        )


def _empty(count: int) -> Solution:
    return Solution(np.zeros(0, dtype=np.intp), np.zeros((count, 0)), np.ones(count, dtype=bool))


def _checked(solution: object, task: Task, solver: Solver) -> Solution:
    if not isinstance(solution, Solution):
        raise ContractError(f"solver {solver.name!r} returned {type(solution).__name__}, not a Solution")
    expected = (len(task.lambdas), len(solution.columns))
    if solution.values.shape != expected or solution.converged.shape != expected[:1]:
        raise ContractError(f"solver {solver.name!r} returned shape {solution.values.shape}, not {expected}")
    flat = solution.values.ravel()
    if not flat.dot(flat) < np.inf:
        raise ContractError(f"solver {solver.name!r} returned NaN or infinite coefficients")
    return solution
