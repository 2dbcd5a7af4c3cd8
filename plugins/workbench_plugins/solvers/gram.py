"""Least-squares paths of problems whose whole Gram matrix is at hand."""

from collections.abc import Iterator, Sequence

import numpy as np

import workbench as wb
from workbench_plugins.solvers.dual import has_ridge_term
from workbench_plugins.solvers.kernels.descent import new_state
from workbench_plugins.solvers.kernels.ridge_term import ridge_term_path
from workbench_plugins.solvers.working_set import least_squares_kernel

GUESS_SIGNS_UP_TO = 40
"""Columns. Beyond this, the active-set kernel's vectorised factor is quicker."""


def has_gram(task: wb.Task) -> bool:
    return task.problem.has_full_gram and task.problem.family.is_least_squares


def solve_on_grams(tasks: Sequence[wb.Task], pieces: wb.FloatArray, jumps: bool) -> Iterator[wb.Solution]:
    kernel, is_elastic_net = least_squares_kernel(pieces), has_ridge_term(pieces) and pieces[1, 0, 1] > 0
    p = None
    for problem, lambdas, weights in tasks:
        if problem.p != p:
            p = problem.p
            columns, (R, reals, integers) = np.arange(p), new_state(p)
        gram, correlations, strictness = problem.full_gram, problem.correlations, problem.strictness
        tolerance = wb.TOLERANCE * problem.gradient_scale
        if is_elastic_net and p <= GUESS_SIGNS_UP_TO:
            values, converged = np.empty((len(lambdas), p)), np.empty(len(lambdas), bool)
            if ridge_term_path(
                gram,
                correlations,
                weights,
                lambdas,
                pieces,
                tolerance,
                strictness,
                R,
                integers,
                values,
                converged,
            ):
                yield wb.Solution(columns, values, converged)
                continue
        # Nothing of one fold's state is left for the next.
        reals.fill(0)
        integers.fill(0)
        values, converged = kernel(
            gram,
            correlations,
            np.zeros(p),
            weights,
            lambdas,
            pieces,
            jumps,
            tolerance,
            strictness,
            R,
            reals,
            integers,
        )
        yield wb.Solution(columns, values, converged)
