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
    if np.count_nonzero(earlier.values[-1]) <= max(most, FEWEST_COLUMNS):
        return None
    from scipy.linalg.lapack import dposv

    used = slice(0 if problem.is_centred else 1, None)
    rows, start, floors = working.rows[used], working.padded(earlier)[-1, used], working.floors[used]
    weights = np.append(0.0, working.weights[1:])[used]
    free, tolerances = weights == 0, working.tolerance / 10 / working.strictness[used]
    if (floors[free] == 0).any():
        return None
    sparsity, ridge = rates.intercept * weights, np.where(free, np.inf, rates.slope * weights)
    kernel, counted = np.zeros((problem.n, problem.n)), np.zeros(len(rows), dtype=bool)
    b, eta, path = start, start @ rows, []
    for lam in lambdas:
        settled = False
        for _ in range(MOST_STEPS):
            residuals = problem.neg_gradient(eta)
            if settled:
                neg_gradient = rows @ (problem.weights * residuals) - lam * rates.slope * weights * b
                neg_gradient = np.where(b == 0, np.maximum(neg_gradient, floors), neg_gradient)
                left = np.abs(neg_gradient - lam * sparsity * np.sign(b)) - lam * sparsity * (b == 0)
                if (left <= tolerances).all():
                    break
            changed = ((b != 0) != counted).nonzero()[0]
            kernel += rows[changed].T * (np.where(counted[changed], -1, 1) / ridge[changed]) @ rows[changed]
            counted = b != 0
            variance = problem.curvature(eta)
            system = kernel / lam + np.diag(1 / np.maximum(problem.weights * variance, 1e-200))
            target = eta + residuals / variance + (np.sign(b) * sparsity / ridge) @ rows
            _, solved, failed = dposv(system, np.column_stack([target, rows[free].T]))
            if failed or not np.isfinite(solved).all():
                return None
            # Unpenalised columns take whatever values leave the residual orthogonal to them.
            seen = rows[free] @ solved
            fixed = np.linalg.lstsq(seen[:, 1:], seen[:, 0])[0]
            neg_gradient = rows @ (solved[:, 0] - solved[:, 1:] @ fixed)
            stepped = (neg_gradient - lam * sparsity * np.sign(b)) * counted / (lam * ridge)
            pull = np.maximum(neg_gradient, floors)
            thresholded = np.sign(pull) * np.maximum(np.abs(pull) - lam * sparsity, 0) / (lam * ridge)
            stepped[free] = thresholded[free] = fixed
            settled = bool(np.abs(stepped - thresholded).max() <= 1e-13 * np.abs(stepped).max())
            b, eta = thresholded, stepped @ rows
        else:
            return None
        path.append(b)
    return Fits(lambdas, np.pad(path, [(0, 0), (used.start, 0)]), np.ones(len(path), dtype=bool))
