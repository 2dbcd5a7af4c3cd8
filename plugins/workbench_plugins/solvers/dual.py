"""Accelerator for elastic nets with many more active columns than rows: Newton's method on the rows.

A ridge term lets the active set grow far past n, where factoring its Gram matrix at every lambda would cost
the cube of its size. Here each step solves an n x n system, and the residual it gives names the next set.
"""

import numpy as np

import workbench as wb
from workbench_plugins.solvers.forms import rates_of
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.variables import Fits
from workbench_plugins.solvers.working_set import WorkingSet

MOST_STEPS = 25
# Past this many active columns per row, the n x n system is the smaller problem.
# A likelihood's kernel keeps its factor from one lambda to the next, and so stays ahead for longer.
CROWDED, LIKELIHOOD_CROWDED = 1.25, 3
FEWEST_COLUMNS = 100


def dual_path(form: Form, working: WorkingSet, lambdas: wb.FloatArray, earlier: Fits) -> Fits | None:
    """None also if the steps do not settle."""
    problem, rates = working.problem, rates_of(form)
    if not (rates and rates.slope and problem.family.is_canonical and lambdas.all()) or working.is_sparse:
        return None
    most = (CROWDED if problem.family.is_least_squares else LIKELIHOOD_CROWDED) * problem.n
    # A positive ridge has about half of the columns, from the start.
    active = np.count_nonzero(earlier.values[-1]) if rates.intercept else len(working.chosen) / 2
    if active <= max(most, FEWEST_COLUMNS):
        return None
    system, path = _RowSystem(working, rates, working.padded(earlier)[-1]), []
    for lam in lambdas:
        if not any(system.step(lam) for _ in range(MOST_STEPS)):
            return None
        path.append(system.coefs)
    values = np.array(path)
    if not system.is_stationary(values, lambdas[:, None]):
        return None
    return Fits(lambdas, np.pad(values, [(0, 0), (system.first, 0)]), np.ones(len(path), dtype=bool))


class _RowSystem:
    def __init__(self, working: WorkingSet, rates: wb.Piece, start: wb.FloatArray) -> None:
        self.problem = problem = working.problem
        self.first = first = 0 if problem.is_centred else 1
        """The intercept is left out where it must be 0."""
        self.rows, self.floors, self.coefs = working.rows[first:], working.floors[first:], start[first:]
        weights = np.append(0.0, working.weights[1:])[first:]
        self.free, self.tolerances = weights == 0, working.tolerance / 10 / working.strictness[first:]
        self.sparsity, self.ridge = (
            rates.intercept * weights,
            np.where(self.free, np.inf, rates.slope * weights),
        )
        self.allowed = (self.tolerances / np.where(working.spreads, working.spreads, 1.0)[first:]).min()
        """An error in the residuals that no gradient would show."""
        self.eta, self.signs = (
            self.coefs @ self.rows,
            np.where(self.free & (self.floors < 0), 1.0, np.sign(self.coefs)),
        )
        # For the columns whose signs are ``counted``, eta is ``kernel @ dual / lam - shift``.
        self.kernel, self.shift = np.zeros((problem.n, problem.n)), np.zeros(problem.n)
        self.counted = np.zeros(len(weights))

    def _count(self) -> None:
        changed = (self.signs != self.counted).nonzero()[0]
        if len(changed):
            new, old, cells = self.signs[changed], self.counted[changed], self.rows[changed]
            scaled = cells.T / self.ridge[changed]
            self.kernel += scaled * (np.abs(new) - np.abs(old)) @ cells
            self.shift += scaled @ ((new - old) * self.sparsity[changed])
        self.counted = self.signs

    def step(self, lam: float) -> bool:
        """Newton's step for the present signs, which then names the next. Returns whether all has settled."""
        from scipy.linalg.lapack import dposv

        self._count()
        problem, signs, moving = self.problem, self.signs, (self.free & (self.signs != 0)).nonzero()[0]
        variance, system, unpenalised = problem.curvature(self.eta), self.kernel / lam, self.rows[moving]
        system.flat[:: problem.n + 1] += 1 / np.maximum(problem.weights * variance, 1e-200)
        target = self.eta + problem.neg_gradient(self.eta) / variance + self.shift
        _, solved, failed = dposv(system.T, np.column_stack([target, unpenalised.T]), overwrite_a=True)
        if failed or not np.isfinite(solved).all():
            return False
        # Unpenalised columns take whatever values leave the weighted residuals orthogonal to them.
        seen = unpenalised @ solved
        fixed = np.linalg.lstsq(seen[:, 1:], seen[:, 0])[0]
        dual = solved[:, 0] - solved[:, 1:] @ fixed
        self.eta = self.kernel @ dual / lam - self.shift + fixed @ unpenalised
        neg_gradient, level = self.rows @ dual, lam * self.sparsity
        self.coefs = (neg_gradient * np.abs(signs) - level * signs) / (lam * self.ridge) + 0.0
        # Rounding alone must not bring a column in.
        pull = np.maximum(neg_gradient, self.floors)
        self.signs = np.sign(pull) * (np.abs(pull) > level + self.tolerances * (signs == 0) / 2)
        self.coefs[moving], self.signs[moving] = fixed, fixed >= self.floors[moving]
        if (self.signs != signs).any():
            return False
        error = problem.neg_gradient(self.eta) - dual / np.maximum(problem.weights, 1e-200)
        return bool(problem.weights @ np.square(error) <= self.allowed**2)

    def is_stationary(self, values: wb.FloatArray, lambdas: wb.FloatArray) -> bool:
        """Judged on the columns themselves, since the kernel gathers rounding errors."""
        residuals = self.problem.weights * self.problem.neg_gradient(values @ self.rows)
        neg_gradient = residuals @ self.rows.T - lambdas * np.where(self.free, 0.0, self.ridge) * values
        pull, level = np.maximum(neg_gradient, self.floors), lambdas * self.sparsity
        left = np.where(values == 0, np.abs(pull) - level, np.abs(neg_gradient - level * np.sign(values)))
        return bool((left <= 5 * self.tolerances).all())
