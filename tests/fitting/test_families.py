from dataclasses import dataclass

import numpy as np
import pytest
import statsmodels.api as sm
from optimality import FORMULAS, draw, largest_violation

import workbench as wb
from workbench import specs

PEERS = {"binomial": sm.families.Binomial, "poisson": sm.families.Poisson}


@pytest.mark.parametrize("family", PEERS)
@pytest.mark.parametrize("method", ["lasso(lam=0)", "scad(lam=0)", "ridge(lam=0)", "ols"])
def test_no_penalty_gives_maximum_likelihood(family, method):
    X, y = draw(1, 300, 4, family=family)
    expected = sm.GLM(y, sm.add_constant(X), PEERS[family]()).fit(tol=1e-12)
    fit = wb.fit(X, y, method, family=family)
    np.testing.assert_allclose(fit.coef * X.std(axis=0), expected.params[1:] * X.std(axis=0), atol=1e-5)
    deviance = fit.family.deviance(y, fit.linear_predictor(X)).sum()
    assert deviance == pytest.approx(expected.deviance)


@pytest.mark.parametrize("method", [*FORMULAS, "ols", "adaptive_lasso", "relaxed_lasso", "sis", "isis"])
def test_separable_classes_give_finite_results_and_a_notice(method):
    X = np.random.default_rng(2).normal(size=(40, 5))
    y = 1.0 * (X[:, 0] > 0)
    fit = wb.fit(X, y, method, family="binomial")
    assert np.isfinite(fit.coef).all()
    assert np.mean((fit.predict(X) > 0.5) == y) >= 0.95
    separated = fit.linear_predictor(X)[y == 1].min() > fit.linear_predictor(X)[y == 0].max()
    assert separated == any("separate the two classes" in notice for notice in fit.notices)


@pytest.mark.parametrize("method", FORMULAS)
@pytest.mark.parametrize("events", [0, 1, 2])
def test_a_class_with_very_few_rows(method, events):
    X, _ = draw(3, 30, 5)
    fit = wb.fit(X, np.arange(30) < events, method, family="binomial")
    assert np.isfinite(fit.predict(X)).all()
    assert fit.predict(X).mean() == pytest.approx(events / 30, abs=1e-6)
    assert any(("fewer than" if events else "constant") in notice for notice in fit.notices)


@pytest.mark.parametrize("method", FORMULAS)
def test_huge_counts(method):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(50, 6))
    y = rng.poisson(np.exp(22 + 2 * X[:, 0])).astype(float)
    fit = wb.fit(X, y, method, family="poisson")
    assert largest_violation(X, y, fit.path, method, "poisson") <= 1e-7
    assert fit.coef[0] == pytest.approx(2, abs=0.1)
    assert any("million" in notice for notice in fit.notices)


def test_folds_keep_the_share_of_each_class():
    y = np.arange(100) < 20
    data = wb.Data(np.zeros((100, 1)), y, family=specs.one("family", "binomial"))
    assert [(len(test), y[test].sum()) for _, test in data.splits(10)] == [(10, 2)] * 10


@pytest.mark.parametrize(
    ("family", "y", "message"), [("binomial", 2, "0 or 1"), ("poisson", -1, "0 or more")]
)
def test_an_impossible_outcome_is_refused(family, y, message):
    with pytest.raises(wb.UsageError, match=f"{message}, but row 2"):
        wb.fit(np.eye(4), [0, 1, y, 1], family=family)


@dataclass(frozen=True)
class UncompiledCounts(wb.Family):
    name = "uncompiled_counts"

    def mean(self, eta):
        return np.exp(eta)

    def link(self, mean):
        return np.log(mean)

    def variance(self, mean):
        return mean

    def deviance(self, y, eta):
        return 2 * (np.exp(eta) - y * eta)


@pytest.mark.parametrize("method", ["lasso", "ridge", "elastic_net"])
def test_a_third_party_family_needs_only_its_formulas(method):
    X, y = draw(5, 50, 6, family="poisson")
    ours, theirs = (wb.path(X, y, method, family=family) for family in ("poisson", UncompiledCounts()))
    assert theirs.converged.all()
    assert np.abs((ours.coefs - theirs.coefs) * X.std(axis=0)).max() < 1e-5


@pytest.mark.parametrize("family", ["gaussian", *PEERS])
@pytest.mark.parametrize("method", FORMULAS)
def test_columns_exactly_unrelated_to_the_outcome_give_the_empty_model(method, family):
    X, y = np.tile([[0.1, 0.7], [0.1, 0.3], [0.4, 0.7], [0.4, 0.3]], (3, 1)), np.tile([1, 0, 0, 1], 3)
    path = wb.path(X, y, method, family=family)
    assert path.converged.all()
    assert not path.coefs.any()
