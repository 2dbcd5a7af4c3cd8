"""A path's unpenalised fits, which start from one another, against separate ones."""

import numpy as np
import pytest
from methods.cases import draw
from numpy.testing import assert_allclose

import workbench as wb
from workbench_plugins.methods import refits


def lasso_and_data(family, n, p, seed):
    drawn = draw(f"linear(n={n}, p={p}, beta=[0.8, 0, -0.6, 0.4], rho=0.9, family={family})", seed).train
    rng = np.random.default_rng(seed)
    X = drawn.X * rng.uniform(0.1, 10, p) + rng.uniform(-3, 3, p)
    given = {"family": drawn.family, "status": drawn.status, "penalty_weights": np.arange(p) >= seed % 2}
    weights = rng.uniform(0.5, 2, n) * (np.arange(n) > 0) if seed else None
    given["offset"] = rng.normal(0, 0.3, n) if seed == 2 else None
    lasso = wb.path(X, drawn.y, "lasso(n_lambdas=40)", sample_weights=weights, **given)
    return lasso, wb.Data(X, drawn.y, weights=weights, **given)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_each_is_the_maximum_likelihood_fit_of_its_columns(family, seed, monkeypatch):
    lasso, data = lasso_and_data(family, 200, 25, seed)
    problem, refit = wb.prepare(data), wb.refit
    monkeypatch.setattr(wb, "refit", None)
    path = refits.refitted(lasso, problem)
    assert path.converged.all()
    for row, coef in enumerate(lasso.coefs):
        columns, values, _, intercepts = refit(problem, coef.nonzero()[0])
        expected = problem.to_path(columns, values, intercepts=intercepts)
        assert_allclose(path.coefs[row] * problem.x_scale, expected.coefs[0] * problem.x_scale, atol=1e-5)
        assert path.intercepts[row] == pytest.approx(expected.intercepts[0], abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_where_columns_leave_and_no_maximum_exists_the_gradient_still_vanishes(family, seed):
    lasso, data = lasso_and_data(family, 30, 80, seed)
    problem, selected = wb.prepare(data), lasso.coefs != 0
    assert (selected[:-1] & ~selected[1:]).any()
    path = refits.refitted(lasso, problem)
    assert path.converged.all()
    assert not path.coefs[~selected].any()
    gradients = problem.cross(problem.neg_gradient(path.linear_predictor(data.X).T).T).T
    assert np.abs(gradients[selected]).max() <= wb.TOLERANCE * problem.gradient_scale


def test_a_relaxed_cox_lasso_refits_only_while_columns_are_few_for_the_events():
    data = draw("linear(n=40, p=80, beta=[1, -1], family=cox)").train
    given = {"family": "cox", "status": data.status}
    lasso, path = (wb.path(data.X, data.y, name, **given) for name in ("lasso", "relaxed_lasso"))
    gamma, few = path.params["gamma"], (lasso.sizes > 0.75 * data.status.sum()).argmax()
    assert 0 < few == (gamma == 0).sum() == (gamma == 0.5).sum()
    assert_allclose(path.coefs[gamma == 1], lasso.coefs, atol=1e-6)
    every = wb.path(data.X, data.y, "relaxed_lasso(gamma=0)", **given)
    assert len(every) > few
    assert_allclose(path.coefs[gamma == 0], every.coefs[:few], rtol=1e-3, atol=1e-4)
