"""Checks of a solver, on the installed built-in penalties that it takes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from workbench import specs
from workbench.contracts.path import Path
from workbench.contracts.solver import Solver, Task
from workbench.fitting.failure import Failure, Skip, attempt
from workbench.fitting.penalized import Penalized
from workbench.fitting.problem import prepare
from workbench.testing.samples import TALL, WIDE, Sample, require_stationary, scales_of

CONVEX, NOT_CONVEX = ("lasso", "elastic_net", "ridge"), ("scad", "mcp")
GRID = "n_lambdas=6, lambda_ratio=0.1"
AGREEMENT = 1e-4
"""In units of sd(y). Two stationary fits may differ by the tolerance times the condition number."""


def _methods(solver: Solver, names: tuple[str, ...]) -> list[Penalized]:
    """Each of these penalties that it takes, with the default solver."""
    methods = [specs.one("method", f"{name}({GRID})") for name in names]
    taken = [method for method in methods if solver.refuses(method.penalty) is None]
    if not taken:
        raise Skip(f"it takes none of {', '.join(names)}")
    return taken


def _samples(solver: Solver) -> Iterator[Sample]:
    for family in (specs.one("family", name) for name in ("gaussian", "binomial", "poisson")):
        if solver.takes_family(family):
            yield Sample(family=family)
            if family.is_least_squares:
                yield from (WIDE, Sample(sample_weights=True), Sample(penalty_weights=True))


def _path(method: Penalized, sample: Sample) -> Path:
    solve = partial(method.checked_path, sample.data(), np.random.default_rng(0))
    return attempt(f"{method.name} {sample}", solve)


def agreement(solver: Solver) -> None:
    """on convex problems it agrees with the default solver, and is stationary where it claims to be"""
    for method in _methods(solver, CONVEX):
        for sample in _samples(solver):
            ours, theirs = _path(method, sample), _path(replace(method, solver=solver), sample)
            _, x_scale, y_scale = scales_of(sample.data())
            errors = np.abs(ours.coefs - theirs.coefs) * x_scale / y_scale
            if errors.max() > AGREEMENT:
                row, column = np.unravel_index(errors.argmax(), errors.shape)
                given, expected = theirs.coefs[row, column], ours.coefs[row, column]
                raise Failure(
                    f"{method.name} {sample}, at lam={ours.params['lam'][row]:.6g}: column {column} gets "
                    f"{given:.6g}, but the default solver gives {expected:.6g}"
                )
            require_stationary(method.penalty, sample.data(), theirs, f"{method.name} {sample}")


def stationary_if_nonconvex(solver: Solver) -> None:
    """on non-convex problems it is stationary where it claims to be"""
    rescales = "by_curvature" in solver.supports
    method = replace(_methods(solver, NOT_CONVEX)[0], solver=solver, by_curvature=rescales)
    for sample in _samples(solver):
        where = f"{method.name} {sample}"
        require_stationary(method.penalty, sample.data(), _path(method, sample), where, rescales)


def no_side_effects(solver: Solver) -> None:
    """it leaves its task as it was, and solves it the same way twice"""
    penalty = _methods(solver, CONVEX + NOT_CONVEX)[0].penalty
    sample = next(_samples(solver), TALL)
    problem = prepare(sample.data())
    task = Task(problem, problem.gradient_scale * np.geomspace(0.9, 0.7, 5), np.ones(problem.p))
    inputs = {
        "task.lambdas": task.lambdas,
        "task.weights": task.weights,
        "problem.y": problem.y,
        "problem.weights": problem.weights,
        "problem.correlations": problem.correlations,
    }
    before = {name: array.copy() for name, array in inputs.items()}
    where = f"{penalty.name} {sample}"
    first = attempt(where, lambda: solver.solve(penalty, task))
    for name, array in inputs.items():
        if not np.array_equal(array, before[name]):
            raise Failure(f"{where}: it changed {name}, which other fits share; work on a copy")
    second = attempt(where, lambda: solver.solve(penalty, task))
    if not (np.array_equal(first.columns, second.columns) and np.array_equal(first.values, second.values)):
        raise Failure(f"{where}: two calls gave different solutions")


PREREQUISITES = ()
CHECKS = (agreement, stationary_if_nonconvex, no_side_effects)
