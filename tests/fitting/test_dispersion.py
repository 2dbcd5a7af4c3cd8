"""Families with a dispersion, and the calibration slope. The references are from tests/data/dispersion.R."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import workbench as wb
from workbench import specs

R = json.loads((Path(__file__).parents[1] / "data" / "dispersion.json").read_text())
X, OFFSET, WEIGHTS = (np.array(R[name]) for name in ("X", "offset", "weights"))
Y = {family: np.array(y, dtype=float) for family, y in R["y"].items()}
COUNTS = Y["negative_binomial"]
both = pytest.mark.parametrize("family", ["negative_binomial", "gamma"])


def fit(family, method, **options):
    return wb.fit(X, Y[family.partition("(")[0]], method, family=family, offset=OFFSET, **options)


def score(metric, fitted, train, test):
    return specs.one("metric", metric).score(fitted, wb.Replicate(train, draw_test=lambda: test))


@both
@pytest.mark.parametrize("method", ["ols", "lasso(lam=0)", "sis(then=ols)"])
def test_an_unpenalised_fit_is_that_of_r(family, method):
    expected, found = R["fits"][family], fit(family, method, sample_weights=WEIGHTS)
    assert_allclose([found.intercept, *found.coef], expected["coefficients"], atol=1e-6)
    assert fit(family, method).family.setting == pytest.approx(expected["unweighted_estimate"], rel=1e-5)
    if family == "negative_binomial":
        assert found.params["theta"] == found.family.theta == pytest.approx(expected["estimate"], rel=1e-5)
    if method == "ols":
        assert_allclose(found.intervals[:, 1] - found.coef, expected["margins"], rtol=1e-5)


@both
def test_tests_and_intervals_rest_on_that_fit(family):
    expected = R["fits"][family]
    adjusted = stats.false_discovery_control(expected["p_values"])
    assert_allclose(fit(family, "bh(tests=classical)").p_values, adjusted, rtol=1e-4)
    found = wb.infer(X, Y[family], "ols", family=family, offset=OFFSET, sample_weights=WEIGHTS).frame
    assert_allclose(found["estimate"], expected["coefficients"][1:], atol=1e-6)
    assert_allclose(found["se"], expected["hc3"], rtol=1e-5)


@both
def test_a_path_is_glmnets_at_the_full_models_dispersion(family):
    path = fit(family, "lasso", sample_weights=WEIGHTS, lambdas=R["lambdas"]).path
    assert_allclose(np.column_stack([path.intercepts, path.coefs]), R["fits"][family]["lasso"], atol=1e-6)


@both
@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_backward_selection_is_that_of_step_aic(family, criterion):
    assert fit(family, f"backward(criterion={criterion})").selected == R["fits"][family][criterion]


@both
def test_criteria_give_each_candidate_its_own_dispersion(family):
    fits = [fit(family, "ols", penalty_weights=np.where(np.arange(6) < k, 1, np.inf)) for k in range(7)]
    path = wb.Path(np.array([each.coef for each in fits]), np.array([each.intercept for each in fits]))
    data = wb.Data(X, Y[family], family=family, offset=OFFSET).settled()
    aic = specs.one("tuner", "aic").choose(None, data, path, None).score
    assert_allclose(np.diff(aic), np.diff(R["fits"][family]["misfits"]) + 2, atol=1e-6)


def test_a_given_dispersion_is_not_estimated():
    assert fit("negative_binomial(theta=5)", "ols").family.theta == 5
    one, four = (fit(f"gamma(shape={shape})", "ols") for shape in (1, 4))
    assert_allclose(np.diff(one.intervals), 2 * np.diff(four.intervals))
    one, four = (fit(f"gamma(shape={shape})", "univariable").p_values for shape in (1, 4))
    assert_allclose(4 * stats.chi2.isf(one, 1), stats.chi2.isf(four, 1), atol=1e-3)


@both
@pytest.mark.parametrize("method", ["scad", "adaptive_lasso"])
def test_the_reported_dispersion_gives_the_same_tuned_fit(family, method):
    found = fit(family, method)
    again = wb.fit(X, Y[family], method, family=found.family, offset=OFFSET)
    assert_allclose(again.coef, found.coef)
    assert_allclose(again.choice.score, found.choice.score)


@pytest.mark.parametrize("family", ["negative_binomial(theta=2)", "gamma(shape=2)"])
def test_wide_simulated_data_leave_a_dispersion_near_the_true_one(family):
    generator = specs.one(
        "generator", f"linear(n=300, p=600, beta=[0.8, -0.6], intercept=1.5, family={family})"
    )
    train = generator.replicate(wb.Streams(1, 0)).train
    assert not train.family.is_settled
    assert 1.3 < train.settled().family.setting < 3


def test_every_fit_is_scored_under_the_training_rows_theta():
    train, test = (
        wb.Data(X[at], COUNTS[at], family="negative_binomial") for at in (slice(60), slice(60, 90))
    )
    theta = wb.fit(train.X, train.y, "ols", family="negative_binomial").family.theta
    for method in ("mean_only", "ols"):
        fitted = wb.fit(train.X, train.y, method, family="negative_binomial")
        found, perfect = (
            stats.nbinom.logpmf(test.y, theta, theta / (theta + mean))
            for mean in (fitted.predict(test.X), test.y)
        )
        assert score("deviance", fitted, train, test) == pytest.approx(2 * (perfect - found).mean())


def test_counts_without_excess_variance_get_the_poisson_fit():
    y = np.round(np.exp(1 + X[:, 0] / 2))
    found = wb.fit(X, y, "ols", family="negative_binomial")
    assert_allclose(found.coef, wb.fit(X, y, "ols", family="poisson").coef, atol=1e-6)
    assert found.family.theta == 1e8
    assert "no more than Poisson" in found.notices[0]


@pytest.mark.parametrize("method", ["ols", "lasso", "stepwise"])
@pytest.mark.parametrize(
    ("family", "value"), [("negative_binomial", 0), ("negative_binomial", 3), ("gamma", 3)]
)
def test_a_constant_outcome_gets_its_mean(method, family, value):
    found = wb.fit(X, np.full(90, value), method, family=family)
    assert not found.selected
    assert_allclose(found.predict(X), value, atol=1e-8)


def test_the_wrong_family_is_named():
    assert "negative_binomial" in wb.fit(X, 3 * COUNTS, "ols", family="poisson").notices[0]
    assert not fit("poisson", "lasso").notices
    with pytest.raises(wb.UsageError, match="a gamma outcome is above 0, but row"):
        wb.fit(X, COUNTS, family="gamma")


@pytest.mark.parametrize("inner", ["init=best_subset", "solver=lqa"])
def test_an_own_loss_is_not_called_a_family(inner):
    with pytest.raises(wb.NotApplicable, match="with loss=huber") as caught:
        wb.fit(X, COUNTS, f"adaptive_lasso(loss=huber, {inner})")
    assert "family" not in str(caught.value)


def test_a_saved_model_holds_theta(tmp_path):
    table = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "years": np.exp(OFFSET), "y": COUNTS})
    fitted = wb.fit_table(table, "y", "ols", family="negative_binomial", exposure="years")
    model = wb.load_model(fitted.save(tmp_path / "model.json"))
    assert wb.family(model.family).theta == fitted.fit.family.theta
    assert_allclose(model.predict(table)["predicted"], fitted.fit.predict(X[:, :2], offset=OFFSET))


@dataclass(frozen=True)
class InverseGaussian(wb.DispersedFamily):
    name, link_name, parameter = "inverse_gaussian", "log", "phi"
    phi: float | None = None
    mean, link, variance = map(staticmethod, (np.exp, np.log, np.asarray))

    @property
    def deviance_scale(self):
        return self.setting

    def deviance(self, y, eta):
        return np.square(y * np.exp(-eta) - 1) / y

    def saturated(self, y):
        return np.log(self.setting)


def test_a_plugins_family_needs_only_its_formulas():
    def misfit(at):
        mean, phi = np.exp(at[1] + X[:, :2] @ at[2:]), np.exp(at[0])
        return -stats.invgauss.logpdf(Y["gamma"], mean * phi, scale=1 / phi).mean()

    best = optimize.minimize(misfit, [-1, 1, 0, 0], tol=1e-7).x
    found = wb.fit(X[:, :2], Y["gamma"], "ols", family=InverseGaussian())
    assert_allclose([np.log(found.family.phi), found.intercept, *found.coef], best, atol=1e-4)
    assert wb.fit(X[:, :2], Y["gamma"], family=InverseGaussian()).params["phi"] == pytest.approx(
        found.family.phi
    )


@pytest.mark.parametrize("family", R["slopes"])
def test_calibration_slope_is_that_of_r(family):
    survival = {name: R[name] for name in ("status", "entry", "strata")} if family == "cox" else {}
    data = wb.Data(X, Y[family], family=family, offset=OFFSET, weights=WEIGHTS, **survival)
    found = score("calibration_slope", wb.Fit(np.array([1.4, -1, 0, 0, 0, 0]), 0.3), data, data)
    assert found == pytest.approx(R["slopes"][family], rel=1e-6)
    assert score("calibration_slope", wb.Fit(np.zeros(6), 0.3), data, data) is None


def test_calibration_slope_is_null_where_it_would_be_infinite():
    fitted, tied = wb.Fit(np.ones(1), 0.0), np.repeat([0.0, 1.0], 10)
    for x, y in ((X[:, 0], X[:, 0] > 0), (X[:, 0], np.zeros(90)), (tied, tied * (np.arange(20) % 2))):
        data = wb.Data(x[:, None], y, family="binomial")
        assert score("calibration_slope", fitted, data, data) is None
