"""Elastic-net fits with many more active columns than rows, by Newton's method in the space of the rows.

A ridge term lets the active set grow far past n, where factoring its Gram matrix at every lambda would cost
the cube of its size. Here each step solves an n x n system, and the residual it gives names the next set.
"""

import numpy as np

import workbench as wb

MOST_STEPS = 25


def has_ridge_term(pieces: wb.FloatArray) -> bool:
    is_one_piece = pieces.ndim == 3 and pieces.shape[1] == 1
    return is_one_piece and pieces.item(1, 0, 2) > 0 and not np.count_nonzero(pieces[0])


def dual_path(
    problem: wb.Problem,
    rows: wb.FloatArray,
    start: wb.FloatArray,
    weights: wb.FloatArray,
    lambdas: wb.FloatArray,
    pieces: wb.FloatArray,
    tolerances: wb.FloatArray,
) -> wb.FloatArray | None:
    """Coefficients of ``rows`` (the intercept's too) at each lambda; None if the steps do not settle."""
    from scipy.linalg.lapack import dposv

    free = weights == 0
    sparsity, ridge = pieces[1, 0, 1] * weights, np.where(free, np.inf, pieces[1, 0, 2] * weights)
    kernel, counted = np.zeros((problem.n, problem.n)), np.zeros(len(rows), dtype=bool)
    b, eta, path = start, start @ rows, []
    for lam in lambdas:
        settled = False
        for _ in range(MOST_STEPS):
            residuals = problem.neg_gradient(eta)
            if settled:
                neg_gradient = rows @ (problem.weights * residuals) - lam * pieces[1, 0, 2] * weights * b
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
            thresholded = (
                np.sign(neg_gradient) * np.maximum(np.abs(neg_gradient) - lam * sparsity, 0) / (lam * ridge)
            )
            stepped[free] = thresholded[free] = fixed
            settled = bool(np.abs(stepped - thresholded).max() <= 1e-13 * np.abs(stepped).max())
            b, eta = thresholded, stepped @ rows
        else:
            return None
        path.append(b)
    return np.array(path)
