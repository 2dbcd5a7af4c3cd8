"""No built-in is crippled by a default."""

import numpy as np
import pytest
from methods.cases import correlated, draw, fit_on, least_squares
from numpy.testing import assert_allclose

import workbench as wb


def median_error(scenario, method, reps=5):
    replicates = [draw(scenario, rep) for rep in range(reps)]
    fits = [fit_on(replicate, method) for replicate in replicates]
    errors = [
        r.truth.covariance.quadratic(f.coef - r.truth.beta) for r, f in zip(replicates, fits, strict=True)
    ]
    return np.median(errors)


@pytest.mark.parametrize(
    "design",
    ["p=50, rho=0.5", "p=51, rho=0.5", "p=200, rho=0.5", "p=50, rho=0.9", "p=120, beta=[100, 1, 1, 1]"],
)
def test_hard_thresholding_beats_the_lasso_on_a_few_clear_effects(design):
    scenario = f"linear(n=100, {design})"
    assert median_error(scenario, "hard_threshold") < median_error(scenario, "lasso")


@pytest.mark.parametrize("design", ["p=51, rho=0.5", "p=120, rho=0.9", "p=120, beta=[100, 1, 1, 1]"])
def test_soft_thresholding_keeps_up_with_the_lasso_on_wide_data(design):
    scenario = f"linear(n=100, {design})"
    assert median_error(scenario, "soft_threshold") < 2 * median_error(scenario, "lasso")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("method", ["hard_threshold", "hard_threshold(wide_init=ridge)"])
def test_each_hard_threshold_fit_is_least_squares_on_its_columns(method, seed):
    X, y = correlated(25, [6, 40][seed % 2], seed)
    X[:, 4] = X[:, 0] + X[:, 1]
    weights = np.random.default_rng(seed).uniform(0.5, 2, 25)
    kept = np.r_[1, 1, 1, 0, np.ones(X.shape[1] - 4)]
    path = wb.path(X, y, method, sample_weights=weights, penalty_weights=kept)
    assert path.sizes[0] == 1 < path.sizes[-1]
    for coef, intercept in zip(path.coefs[::9], path.intercepts[::9], strict=True):
        level, slopes, _ = least_squares(X[:, coef != 0], y, weights)
        assert_allclose(X @ coef + intercept, X[:, coef != 0] @ slopes + level, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_stability_selection_has_room_for_every_clear_effect(family):
    replicate = draw(f"linear(n=400, p=11, beta=repeat(1, 8), family={family})")
    assert set(range(8)) <= set(fit_on(replicate, "stability(pairs=10)").selected) != set(range(11))


def test_stability_selection_still_leaves_noise_out():
    sizes = [
        len(fit_on(draw("linear(n=80, p=100, beta=[0])", rep), "stability").selected) for rep in range(5)
    ]
    assert np.mean(sizes) < 1


@pytest.mark.parametrize("tuner", ["aic", "bic", "ebic", "gcv"])
def test_no_criterion_chooses_noise_that_separates_the_classes(tuner):
    replicate = draw("linear(n=100, p=60, beta=[1.5, 1, 1], family=binomial)")
    train, fit = replicate.train, fit_on(replicate, f"scad(tune={tuner})")
    separates = ((fit.path.linear_predictor(train.X) > 0) == train.y[:, None]).all(axis=0)
    assert separates.any()
    assert not separates[fit.choice.index]
