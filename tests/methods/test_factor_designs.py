"""Generators that state blocks, and metrics that count them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal, norm

import workbench as wb
from workbench import specs


def replicate(spec):
    return specs.one("generator", spec).replicate(wb.Streams(1, 0))


@pytest.mark.parametrize(("levels", "rho"), [(3, 0.5), (2, 0.0), (4, -0.9)])
def test_the_covariance_of_indicators_is_that_of_the_normal_distribution(levels, rho):
    drawn = replicate(f"categorical(n=100000, factors=3, levels={levels}, rho={rho}, beta=[1])")
    X, width = drawn.train.X, levels - 1
    covariance = drawn.truth.covariance.times(np.eye(3 * width))
    assert_allclose(np.cov(X.T), covariance, atol=0.004)
    assert_allclose(X.mean(axis=0), drawn.truth.x_mean, atol=0.006)
    # The top levels of two neighbours.
    both = multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf([norm.ppf(1 / levels)] * 2)
    assert covariance[width - 1, 2 * width - 1] == pytest.approx(both - 1 / levels**2, abs=1e-6)
    assert_array_equal(drawn.train.variables, np.arange(3).repeat(width))


@pytest.mark.parametrize(
    ("metric", "of_variables", "of_columns"),
    [("sensitivity", 1 / 2, 0), ("specificity", 1 / 2, 2 / 5), ("fdr", 1 / 2, 1), ("model_size", 2, 3)],
)
def test_metrics_count_blocks_unless_told_to_count_columns(metric, of_variables, of_columns):
    drawn = replicate("linear(beta=[1, 0, 1, 1, 0, 0, 0, 0], columns_per_block=2)")
    fit = wb.fit(drawn.train.X, drawn.train.y, lambda X, y: np.array([0, 1.0, 0, 0, 1, 1, 0, 0]))
    assert specs.one("metric", metric).score(fit, drawn) == of_variables
    assert specs.one("metric", f"{metric}(count=columns)").score(fit, drawn) == of_columns


def test_a_path_and_its_ranking_are_judged_by_block():
    drawn = replicate("linear(n=400, beta=[2, 0, 0, 0, 1, 0, 0, 0], columns_per_block=2)")
    fit = wb.fit(drawn.train.X, drawn.train.y, "group_lasso(tune=bic)", blocks=drawn.train.blocks)
    assert specs.one("metric", "path_has_support").score(fit, drawn) == 1
    assert specs.one("metric", "path_has_support(count=columns)").score(fit, drawn) == 0
    assert specs.one("metric", "ranking_auc").score(fit, drawn) == 1


@pytest.mark.parametrize(("data", "joins"), [("categorical(n=40)", True), ("categorical(levels=2)", False)])
def test_the_group_lasso_is_a_default_where_a_block_has_several_columns(data, joins):
    results = wb.compare(data=[data], reps=1, tune="bic", workers=0, progress=False)
    assert ("group_lasso" in results.summary()["method"]) == joins
