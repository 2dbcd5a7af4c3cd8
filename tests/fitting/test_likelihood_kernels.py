"""The arithmetic under the likelihood kernels, against numpy's."""

import numpy as np
import pytest
from optimality import largest_violation

import workbench as wb
from workbench_plugins.families.exponential import exponentiate
from workbench_plugins.solvers.kernels.lanes import add_multiples, dots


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
def products_and_sum(rows, length):
    found = dots((rows[0], rows[1], rows[2]), (rows[3, :length], rows[4, :length]))
    add_multiples(rows[4, :length], (2.0, -3.0), (rows[0], rows[1]))
    return found


def test_lanes_of_every_length_touch_nothing_beyond_it():
    for length in range(20):
        rows = np.random.default_rng(length).normal(size=(5, 20))
        rows[:4, length:] = np.nan
        products, total = rows[3:, :length] @ rows[:3, :length].T, rows[4].copy()
        total[:length] += [2, -3] @ rows[:2, :length]
        np.testing.assert_allclose(products_and_sum(rows, length), products.ravel(), atol=1e-13)
        np.testing.assert_allclose(rows[4], total, atol=1e-14)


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
