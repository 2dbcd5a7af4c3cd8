"""The default grid reaches the good fits, whatever the signal."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from methods.cases import WITH_LAMBDA, base, draw, fit_on
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb

CORRELATED = "linear(n=70, p=70, beta=repeat(3, 20), sigma=0.5, rho=0.85)"
WIDE = "linear(n=100, p=200, beta=[100, 1, 1, 1])"
TALL = "linear(n=200, p=20, beta=[3000, 1, 1, 1])"
CROWDED = "linear(n=100, p=120, beta=repeat(3, 45), sigma=0.05)"
COUNTS = "linear(n=60, p=100, beta=[0.5, 0.3], intercept=9, family=poisson)"


def with_arguments(method, arguments):
    return f"{method[:-1]}, {arguments})" if method.endswith(")") else f"{method}({arguments})"


def median_error(scenario, method):
    """Model error over seven draws. Tuning on a validation set spares the folds."""
    errors = []
    for rep in range(7):
        replicate = draw(scenario, rep)
        fit = fit_on(replicate, with_arguments(method, "tune=validation"))
        errors.append(replicate.truth.covariance.quadratic(fit.coef - replicate.truth.beta))
    return np.median(errors)


@pytest.mark.parametrize(
    ("scenario", "method"),
    [
        *((scenario, name) for scenario in (CORRELATED, WIDE, COUNTS) for name in ("lasso", "scad", "mcp")),
        *((TALL, method) for method in WITH_LAMBDA if "sis" not in method),
        (WIDE, "elastic_net"),
        (WIDE, "relaxed_lasso"),
        (WIDE, "adaptive_lasso"),
        (CROWDED, "lasso"),
        (CROWDED, "elastic_net"),
    ],
)
def test_it_does_as_well_as_a_very_long_grid(scenario, method):
    long = "lambda_ratio=1e-16, n_lambdas=500" if scenario == TALL else "lambda_ratio=1e-7, n_lambdas=300"
    assert median_error(scenario, method) <= 1.3 * median_error(scenario, with_arguments(method, long))


@pytest.mark.parametrize("method", ["lasso", "scad", "sis", "sis(then=lasso)", "isis", "scad(a=[3, 4])"])
def test_cross_validation_finds_small_effects_beside_a_huge_one(method):
    fit = fit_on(draw(TALL), method)
    assert_allclose(fit.coef[:4], [3000, 1, 1, 1], atol=0.35)
    assert not fit.at_edge


@pytest.mark.parametrize("method", ["lasso", "scad"])
def test_it_reaches_large_poisson_slopes(method):
    train = draw("linear(n=120, p=300, beta=[4, 2.5, -2], family=poisson)").train
    paths = (
        wb.path(train.X, train.y, m, family="poisson")
        for m in (method, f"{method}(lambda_ratio=1e-8, n_lambdas=400)")
    )
    default, long = (np.abs(path.coefs[:, :3] - [4, 2.5, -2]).max(axis=1).min() for path in paths)
    assert default <= 1.3 * long < 0.25


@pytest.mark.parametrize("method", ["lasso", "scad", "elastic_net"])
@pytest.mark.parametrize(
    "scenario",
    [
        "linear(n=60, sigma=3, rho=0.5)",
        "linear(n=100, p=500, sigma=3, rho=0.5)",
        "linear(n=100, p=200, beta=[1.5, 1, 1], family=binomial)",
    ],
)
def test_an_ordinary_design_needs_few_more_lambdas(scenario, method):
    train = draw(scenario).train
    assert 100 <= len(wb.path(train.X, train.y, method, family=train.family)) <= 115


@pytest.mark.parametrize(("scenario", "method"), [(TALL, "lasso"), (WIDE, "elastic_net"), (COUNTS, "lasso")])
def test_a_longer_grid_gives_the_fits_of_one_that_is_stated(scenario, method):
    train = draw(scenario).train
    grown = wb.path(train.X, train.y, method, family=train.family)
    stated = wb.path(train.X, train.y, method, family=train.family, lambdas=grown.lambdas)
    assert len(grown) > 100
    assert_allclose(grown.coefs, stated.coefs, atol=1e-5 * np.abs(stated.coefs).max())
    assert_allclose(grown.intercepts, stated.intercepts, atol=1e-5 * np.abs(stated.coefs).max())


def test_a_stated_grid_is_obeyed_and_its_edge_is_flagged():
    train = draw(TALL).train
    short, whole = (wb.fit(train.X, train.y, spec) for spec in ("lasso(lambda_ratio=0.001)", "lasso"))
    assert short.at_edge
    assert_array_equal(short.path.lambdas, whole.path.lambdas[:100])
    assert_allclose(np.diff(np.log(whole.path.lambdas)), np.log(0.001) / 99)
    assert wb.path(train.X, train.y, "lasso(lam=[30, 3])").lambdas.tolist() == [30, 3]
    assert wb.path(train.X, train.y, "lasso", lambdas=[3, 30]).lambdas.tolist() == [3, 30]


@pytest.mark.parametrize("method", WITH_LAMBDA)
def test_an_exact_fit_ends_the_grid(method):
    X, _ = base()
    fit = wb.fit(X, 2 * X[:, 0], method)
    assert len(fit.path) < 300
    assert_allclose(fit.coef, [2, 0, 0, 0], atol=1e-5)


@settings(max_examples=25)
@given(st.integers(0, 2**31), st.sampled_from([5, 40]), st.floats(0, 4), st.sampled_from(["lasso", "scad"]))
def test_where_it_ends_does_not_depend_on_units(seed, p, digits, method):
    X, y = base(30, p, seed)
    y = y + 10**digits * X[:, 2]
    units = np.random.default_rng(seed).choice([1e-4, 1, -1e4], p)
    first, second = wb.path(X, y, method), wb.path(X * units, 1e3 * y + 5, method)
    assert_allclose(second.lambdas, 1e3 * first.lambdas, rtol=1e-8)


@dataclass(frozen=True)
class Marginal(wb.LambdaMethod):
    """Somebody's own method, which knows only the documented ``lambdas``."""

    name = "marginal"

    def path(self, data, rng, grid=None):
        problem = wb.prepare(data)
        z = wb.refit(problem, np.arange(data.p)).values[0]
        lambdas = self.lambdas(grid, np.abs(z).max() * problem.y_scale, data)
        values = z * (np.abs(z) * problem.y_scale > lambdas[:, None])
        return problem.to_path(np.arange(data.p), values, {"lam": lambdas})


def test_a_plugin_gets_the_same_grid():
    assert_allclose(fit_on(draw(TALL), Marginal).coef[:4], [3000, 1, 1, 1], atol=0.35)
