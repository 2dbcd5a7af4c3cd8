"""The method that every penalty becomes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import repeat

import numpy as np

from workbench.arrays import FloatArray, is_finite
from workbench.contracts.data import Data
from workbench.contracts.method import Stretches
from workbench.contracts.path import Grid, Measure, Path
from workbench.contracts.penalty import Penalty
from workbench.contracts.solver import RescaledTask, Solution, Solver, Task
from workbench.errors import ContractError, NotApplicable
from workbench.fitting import grid_end, grids, measures
from workbench.fitting.lambda_method import LambdaMethod
from workbench.fitting.problem import prepare
from workbench.fitting.stack import ProblemStack, prepare_stack
from workbench.fitting.walk import GrowingGrid, Walk

NO_LAMBDAS = np.zeros(0)
OPTIONS = {"positive": "positive", "fit_intercept": "no_intercept"}
"""The parameters that ask for a constraint. A penalty may have its own of the same name, which then wins."""


@dataclass(frozen=True)
class Penalized(LambdaMethod):
    """Minimise the loss plus a penalty on each standardised coefficient.

    Args:
        penalty: the penalty.
        solver: the algorithm. ``wb.fit`` and studies fill in the default for the penalty.
        by_curvature: whether a non-convex penalty is rescaled by the loss's curvature, beyond least squares.
        positive: whether no coefficient may be negative.
        fit_intercept: False fits through the origin.
        tune, lam, n_lambdas, lambda_ratio, standardize, loss: as for ``wb.LambdaMethod``.

    Example:
        >>> wb.fit(X, y, wb.Penalized(penalty, lam=0.5)).lam
        0.5
    """

    stream_parameters = frozenset({"penalty", "solver"})
    supports = frozenset({"loss", "positive", "no_intercept", "offset", "status", "entry", "strata"})
    penalty: Penalty
    solver: Solver | None = field(default=None, kw_only=True)
    by_curvature: bool = field(default=True, kw_only=True)
    positive: bool = field(default=False, kw_only=True)
    fit_intercept: bool = field(default=True, kw_only=True)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.penalty.name

    @cached_property
    def own_constraints(self) -> frozenset[str]:
        asked = {"positive": self.positive, "no_intercept": not self.fit_intercept}
        # A subclass may have a parameter of its own by one of these names.
        ours, declared = Penalized.__dataclass_fields__, self.__dataclass_fields__
        return frozenset(
            each for name, each in OPTIONS.items() if declared[name] is ours[name] and asked[each]
        )

    def refuses(self, data: Data) -> str | None:
        if self.solver is None:
            return None
        if not self.solver.takes_family(data.family):
            kind = "family" if data.with_loss(None).family.name == data.family.name else "loss"
            return f"solver {self.solver.name!r} does not take the {data.family.name} {kind}"
        return self.solver.unsupported(
            data.features | {"by_curvature"} if self.rescales(data) else data.features
        )

    def warm_up(self) -> None:
        # The tables of a formula are made once, which must not count as the first fit's time.
        if self.solver is None:
            return
        with suppress(Exception):
            self.solver.refuses(self.penalty)
            if self.penalty.shape.sparse and self.penalty.entry_rate is None:
                self.penalty.entry_levels()

    def rescales(self, data: Data) -> bool:
        """Whether the loss's curvature rescales the penalty. For a loss with a free scale it is 1."""
        return self.by_curvature and not data.family.has_free_scale and not self.penalty.shape.convex

    def threshold(self, z: FloatArray, lam: float) -> FloatArray:
        inflation = self.penalty.inflation(np.array(lam))
        return self.penalty.threshold(z, lam) * (1.0 if inflation is None else inflation)

    def path(self, data: Data, rng: np.random.Generator, grid: Grid | None = None) -> Path:
        if not self.is_under_own_loss([data]):
            return self.checked_path(data, rng, grid)
        blank, lambdas = self.task(data.merged()), self.supplied_lambdas(grid)
        if lambdas is None:
            lambdas = self._default_lambdas(data, blank)
        task = blank.at(lambdas / blank.problem.y_scale)
        if isinstance(grid, GrowingGrid) and grid.is_for(self, data) and self.resumes:
            solution = grid.solve(self._walk(resumes=True), task)
        else:
            (solution,) = self._walk().solve([task], lambdas)
        path = self._to_path(task, solution, lambdas, task.problem.notices(data))
        path.measures = self.measures(task, solution, path)
        return path

    def measures(self, task: Task, solution: Solution, path: Path) -> dict[str, Measure]:
        """The ``measures`` of the path that was made of this solution."""
        lazy: dict[str, Measure] = {
            "effective_df": partial(measures.effective_df, self.penalty, task, solution),
            "objective": partial(measures.objective, self.penalty, task, solution),
        }
        if self.penalty.shape.strictly_convex or not self.penalty.shape.sparse:
            lazy["df"] = partial(measures.smoother_df, self.penalty, task, solution)
        unshrunk = (
            None if self.penalty.shape.convex else partial(measures.unshrunk, self.penalty, task, solution)
        )
        return lazy | {"shortfall": grid_end.shortfall(task.problem, path, task.weights, unshrunk=unshrunk)}

    def paths(self, datasets: Sequence[Data], rng: np.random.Generator, grid: Grid) -> Iterator[Path]:
        if not self.is_under_own_loss(datasets):
            return super().paths(datasets, rng, grid)
        return self._paths(datasets, self._walk(), [], grid)

    @property
    def resumes(self) -> bool:
        # Stretches would pass by a subclass's own ``paths``.
        return self.solver is not None and self.solver.resumes and type(self).paths is Penalized.paths

    def stretches(self, datasets: Sequence[Data], rng: np.random.Generator) -> Stretches:
        if not (self.resumes and self.is_under_own_loss(datasets)):
            return partial(self.paths, datasets, rng)
        return partial(self._paths, datasets, self._walk(resumes=True), [])

    def _paths(self, datasets: Sequence[Data], walk: Walk, tasks: list[Task], grid: Grid) -> Iterator[Path]:
        """``tasks`` is empty at first, and is kept from one stretch to the next."""
        lambdas, datasets = np.asarray(grid["lam"], dtype=float), [data.merged() for data in datasets]
        stack = prepare_stack(datasets, self.standardize, len(lambdas))
        again = [task.at(lambdas / task.problem.y_scale) for task in tasks]
        tasks[:] = again or self._tasks(datasets, stack, lambdas)
        if stack is None:
            return map(self._to_path, tasks, walk.solve(tasks, lambdas), repeat(lambdas))
        solutions = list(walk.solve(tasks, lambdas))
        paths = map(self._to_path, tasks, solutions, repeat(lambdas))
        if self.penalty.inflation(lambdas) is not None:
            solutions = list(map(self._inflated, tasks, solutions))
        return stack.paths(solutions, paths)

    def _tasks(self, datasets: Sequence[Data], stack: ProblemStack | None, lambdas: FloatArray) -> list[Task]:
        weighted = [data for data in datasets if data.penalty_weights is not None]
        if stack and stack.sets_none_aside and not weighted and type(self).task is Penalized.task:
            return stack.tasks(RescaledTask if self.rescales(datasets[0]) else Task, lambdas)
        return [blank.at(lambdas / blank.problem.y_scale) for blank in map(self.task, datasets)]

    def task(self, data: Data) -> Task:
        """What the solver is given for these data, with no lambdas yet."""
        problem = prepare(data, self.standardize)
        weights = problem.usable_weights(data.penalty_weights, self.penalty.shape.strictly_convex)
        if data.penalty_weights is not None:
            weights = problem.after_kept(weights)
        return (RescaledTask if self.rescales(data) else Task)(problem, NO_LAMBDAS, weights)

    def _default_lambdas(self, data: Data, task: Task) -> FloatArray:
        problem = task.problem
        if self.penalty.shape.sparse:
            top = grids.emptying_lambda(self.penalty, task)
            if self.penalty.entry_rate is not None:
                return self.lambdas(None, top * problem.y_scale, data)
            bottom = grids.emptying_lambda(self.penalty, task, self.usual_ratio(data))
        else:
            top, bottom = grids.shrinking_range(self.penalty, task)
        if not 0 < bottom < top:
            return self.lambdas(None, top * problem.y_scale, data)
        return grids.log_spaced(top * problem.y_scale, self.lambda_ratio or bottom / top, self.n_lambdas)

    def _walk(self, resumes: bool = False) -> Walk:
        solver = self.solver
        if solver is None:
            raise ContractError(f"{self.name} has no solver: build it from a spec, or pass solver=")
        if reason := solver.refuses(self.penalty):
            raise NotApplicable(f"solver {solver.name!r} cannot take {self.name}: {reason}")
        return Walk(solver, self.penalty, self._top, resumes)

    def _top(self, task: Task) -> float:
        problem = task.problem
        if self.penalty.shape.sparse:
            return grids.emptying_lambda(self.penalty, task) * problem.y_scale
        return grids.shrinking_range(self.penalty, task)[0] * problem.y_scale

    def _to_path(
        self,
        task: Task,
        solution: Solution,
        lambdas: FloatArray,
        notices: Sequence[str] = (),
    ) -> Path:
        if self.penalty.inflation(lambdas) is not None:
            solution = self._inflated(task, solution)
        columns, values, converged, intercepts = solution
        if not is_finite(values):
            assert self.solver is not None
            raise ContractError(f"solver {self.solver.name!r} returned NaN or infinite coefficients")
        return task.problem.to_path(
            columns,
            values,
            {"lam": lambdas},
            intercepts=intercepts,
            converged=converged,
            notices=notices,
        )

    def _inflated(self, task: Task, solution: Solution) -> Solution:
        weights = np.nan_to_num(task.weights[solution.columns], posinf=0.0)
        factors = np.asarray(self.penalty.inflation(task.lambdas[:, None] * weights))
        return solution._replace(values=solution.values * factors)
