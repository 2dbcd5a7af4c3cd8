"""The arithmetic under the likelihood kernels, against numpy's."""

import numpy as np
import pytest
from optimality import largest_violation

import workbench as wb
from workbench_plugins.families.exponential import exponentiate
from workbench_plugins.solvers.kernels.vectors import products, subtract


@wb.kernel
def exponentials(values):
    exponentiate(values)
    return values


def test_exp_is_right_to_two_ulps_over_its_range():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-708, 709, 20_000), rng.normal(size=20_001), [0, 1e-300, -708, 709]])
    np.testing.assert_array_max_ulp(exponentials(x.copy()), np.exp(x), 2)


def test_exp_beyond_its_range():
    found = exponentials(np.array([-np.inf, -1e300, -709, 710, np.inf, np.nan]))
    np.testing.assert_allclose(found, [0, 0, 0, np.exp(709), np.exp(709), np.nan], rtol=1e-15)


@wb.kernel
def products_and_difference(rows, length, out):
    products(rows[:5], rows[5, :length], out)
    subtract(rows[5, :length], out, rows[:5])


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_vectors_of_every_length_touch_nothing_beyond_it(dtype, error):
    for length in range(70):
        rows, out = np.random.default_rng(length).normal(size=(6, 70)).astype(dtype), np.empty(5, dtype)
        rows[:5, length:] = np.nan
        expected, rest = rows[:5, :length] @ rows[5, :length], rows[5].copy()
        rest[:length] -= expected @ rows[:5, :length]
        products_and_difference(rows, length, out)
        np.testing.assert_allclose(out, expected, atol=error)
        np.testing.assert_allclose(rows[5], rest, atol=error)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("penalty", ["lasso", "elastic_net", "ridge"])
@pytest.mark.parametrize(("n", "p"), [(4300, 7), (45, 50), (30, 150), (20, 600)])
def test_uneven_grids_and_weights_are_stationary(family, penalty, n, p):
    rng = np.random.default_rng([n, p])
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    eta = (X[:, 0] - X[:, 1] + X[:, 2]) / 2
    y = 1.0 * (rng.poisson(np.exp(eta)) if family == "poisson" else rng.logistic(size=n) < eta)
    weights, factors = rng.uniform(0.2, 3, n), np.r_[0, np.inf, rng.uniform(0.3, 3, p - 2)]
    lambdas = np.exp(-rng.exponential(0.1, 60).cumsum())
    # Neighbours that differ by rounding make any extrapolation wild.
    lambdas[[21, 22]] = lambdas[20] * (1 - 2e-16), lambdas[20] * (1 - 1e-11)
    path = wb.path(
        X, y, penalty, family=family, lambdas=lambdas, sample_weights=weights, penalty_weights=factors
    )
    assert path.converged.all()
    assert largest_violation(X, y, path, penalty, family, weights, factors) < 1e-7
