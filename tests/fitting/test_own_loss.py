"""``loss=``: a method that minimises, and is tuned by, a loss scaled to the noise."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

import workbench as wb
from workbench import specs

DATA = Path(__file__).parents[1] / "data"
R = json.loads((DATA / "robust.json").read_text())
RNG = np.random.default_rng(0)


def draw(n=100, p=8, effect=2.0, noise="standard_cauchy", seed=0):
    rng = np.random.default_rng(seed)
    X, beta = rng.standard_normal((n, p)), np.r_[effect, -effect, effect, np.zeros(p - 3)]
    return X, X @ beta + getattr(rng, noise)(n), beta


class LogCosh(wb.Loss):
    name = "log_cosh"

    def value(self, y, eta, weights):
        return (np.logaddexp(y - eta, eta - y) - np.log(2)) @ weights

    def neg_gradient(self, y, eta, weights):
        return np.tanh(y - eta)

    def curvature(self, y, eta, weights):
        return 1 - np.tanh(y - eta) ** 2


@pytest.fixture(scope="module")
def low():
    frame = pl.read_csv(DATA / "reference" / "low.csv")
    X, y = frame.drop("y").to_numpy(), frame["y"].to_numpy() + 40 * (np.arange(len(frame)) % 10 == 0)
    return X, y, wb.fit(X, y, "lasso(lam=0, loss=huber)").loss.scale


def test_huber_agrees_with_rlm(low):
    X, y, scale = low
    fit = wb.fit(X, y, f"lasso(lam=0, loss=huber({1.345 * R['rlm']['scale'] / scale}))")
    np.testing.assert_allclose([fit.intercept, *fit.coef], R["rlm"]["coef"], atol=1e-5)


def test_quantile_has_the_slopes_of_conquer_and_tends_to_rq(low):
    X, y, scale = low
    smooth = wb.fit(X, y, f"lasso(lam=0, loss=quantile(0.25, width={2 * R['conquer']['h'] / scale}))")
    np.testing.assert_allclose(smooth.coef, R["conquer"]["coef"][1:], atol=1e-5)
    sharp = wb.fit(X, y, "lasso(lam=0, loss=quantile(0.31, width=0.001))")
    intercept, *slopes = R["rq"]["coef"]
    np.testing.assert_allclose(sharp.predict(X), intercept + X @ slopes, atol=3e-3 * scale)


@pytest.mark.parametrize("effect", [2, 1e3])
def test_a_refit_converges_from_where_the_loss_is_straight(effect):
    X, y, _ = draw(60, effect=effect)
    y[0] = 1e12
    method = specs.one("method", "lasso(lam=0, loss=quantile(0.7))")
    data = method.under_own_loss(wb.Data(X, y))
    refit = specs.one("method", "ols").checked_path(data, RNG)
    assert refit.converged.all()
    np.testing.assert_allclose(refit.coefs, method.checked_path(data, RNG).coefs, atol=1e-5)


@pytest.mark.parametrize(("penalty", "share"), [("lasso", 1), ("elastic_net", 0.5), ("ridge", 0)])
def test_it_minimises_the_documented_objective(penalty, share):
    X, y, _ = draw()
    weights, offset = 1 + np.arange(100) % 3, np.linspace(-9, 9, 100)
    fit = wb.fit(X, y + offset, f"{penalty}(lam=0.2, loss=huber)", sample_weights=weights, offset=offset)
    limit, sd = 1.345 * fit.loss.scale, np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())

    def objective(v):
        size, r = v[1:9] + v[9:], np.abs(y - v[0] - X @ ((v[1:9] - v[9:]) / sd))
        loss = np.average(np.where(r < limit, r**2 / 2, limit * (r - limit / 2)), weights=weights)
        cost = share * size + (1 - share) * size**2 / (2 * fit.loss.spread)
        return loss / fit.loss.mean_curvature + 0.2 * cost.sum()

    bounds = [(None, None)] + [(0, None)] * 16
    v = minimize(objective, np.zeros(17), bounds=bounds, tol=1e-15, jac="3-point").x
    np.testing.assert_allclose([fit.intercept, *fit.coef], [v[0], *(v[1:9] - v[9:]) / sd], atol=1e-5)


@pytest.mark.parametrize(("name", "tau", "effect"), [("lasso", 0.5, 2), ("scad", 0.8, 2), ("mcp", 0.3, 300)])
def test_wide_paths_are_stationary_to_their_end(name, tau, effect):
    X, y, _ = draw(40, 150, effect)
    method = specs.one("method", f"{name}(loss=quantile({tau}), n_lambdas=30)")
    data = method.under_own_loss(wb.Data(X, y))
    path, loss = method.checked_path(data, RNG), data.family
    width = 8 * np.sqrt(tau * (1 - tau)) / 40 ** (1 / 3) * loss.scale
    pulls = np.clip(y - path.linear_predictor(X).T, (tau - 1) * width, tau * width) / loss.mean_curvature
    gradients = pulls @ ((X - X.mean(0)) / X.std(0)) / 40
    left = wb.violation(method.penalty, path.coefs * X.std(0), gradients, path.lambdas[:, None])
    assert path.converged.all()
    assert path.sizes.max() > 25
    assert max(left.max(), np.abs(pulls.mean(axis=1)).max()) < 2 * wb.TOLERANCE * path.lambdas[0]


@pytest.mark.parametrize(
    "spec",
    [
        "lasso(loss=huber)",
        "lasso(loss=huber, tune=cv(rule=one_se))",
        "lasso(loss=quantile(0.5), tune=gcv)",
        "elastic_net(loss=huber, tune=aic)",
        "ridge(loss=huber, tune=gcv)",
        "scad(a=[3, 4], loss=huber)",
        "mcp(loss=quantile(0.5), tune=ebic)",
        "group_scad(loss=huber, tune=bic)",
        "adaptive_lasso(loss=huber)",
        "relaxed_lasso(loss=huber, tune=bic)",
        "sis(keep=5, then=scad(a=[3, 4], loss=huber))",
        wb.Penalized(specs.one("penalty", "scad"), loss=LogCosh(), n_lambdas=20),
    ],
    ids=lambda spec: spec if isinstance(spec, str) else "a stranger's",
)
def test_outliers_do_not_matter_and_nor_do_the_units_and_level_of_y(spec):
    X, y, beta = draw(noise="standard_normal")
    y[:8] = 1e9 * np.array([1, 1, 1, -1, 1, -1, 1, 1])
    fit, moved = wb.fit(X, y, spec), wb.fit(X, 1e-3 * y + 1e4, spec)
    assert fit.converged
    assert fit.family == wb.Gaussian()
    # Three slopes have a standard error of 0.12 each, and least squares errs by millions.
    assert np.linalg.norm(fit.coef - beta) < 0.8
    np.testing.assert_allclose(1e3 * (moved.predict(X) - 1e4), fit.predict(X), atol=1e-4)


def test_the_folds_share_the_scale_and_are_scored_by_the_loss():
    X, y, _ = draw()
    folds, lambdas = np.arange(100) % 4, [1.0, 0.3, 0.1]
    fit = wb.fit(X, y, "lasso(loss=huber)", folds=folds, lambdas=lambdas)
    loss, total = fit.loss, 0
    for fold in range(4):
        train = wb.Data(X[folds != fold], y[folds != fold]).with_loss(loss)
        path = specs.one("method", "lasso").checked_path(train, RNG, {"lam": np.array(lambdas)})
        r = np.abs(y[folds == fold, None] - path.linear_predictor(X[folds == fold]))
        r, limit = (
            np.minimum(r, max(5 * loss.scale, 5 * loss.variance**0.5, 2 * loss.spread)),
            1.345 * loss.scale,
        )
        total += np.where(r < limit, r**2, limit * (2 * r - limit)).sum(axis=0)
    np.testing.assert_allclose(fit.choice.score, total / 100 / loss.mean_curvature, rtol=1e-5)


def test_a_named_score_takes_the_place_of_the_loss_even_in_a_first_stage():
    X, y, _ = draw(noise="standard_normal")
    data = specs.one("method", "lasso(loss=huber)").under_own_loss(wb.Data(X, y))
    fit = specs.one("method", "lasso(lam=[100, 0.1], tune=cv(score=test_mse, folds=3))").fit(data, RNG)
    assert fit.choice.score[0] == pytest.approx(y.var(), rel=0.1)


def test_a_validation_set_is_scored_by_the_loss_and_has_no_say_in_its_scale():
    (X, y, beta), (X_new, y_new, _) = draw(), draw(seed=1)
    y_new[:5] = -1e6 * X_new[:5, 0]
    data = wb.Data(X, y).given(None, wb.Data(X_new, y_new))
    fit = specs.one("method", "lasso(loss=huber, tune=validation)").fit(data, RNG)
    assert fit.loss == wb.fit(X, y, "lasso(loss=huber, lam=1)").loss
    assert np.linalg.norm(fit.coef - beta) < np.linalg.norm(beta) / 3


@pytest.mark.parametrize("loss", ["huber", "quantile(0.5)", "quantile(0.8)"])
def test_the_criteria_charge_a_useless_column_a_chi_square(loss):
    rng, falls = np.random.default_rng(0), []
    for _ in range(6):
        X, y = rng.standard_normal((1000, 20)), rng.standard_t(2, 1000)
        empty, full = wb.fit(X, y, f"lasso(lam=[100, 0], loss={loss}, tune=aic)").choice.score
        falls.append(empty - full + 2 * 20)
    # Three standard errors of a chi-square on 120 degrees of freedom.
    assert sum(falls) == pytest.approx(120, abs=3 * 240**0.5)


@pytest.mark.parametrize(("p", "effect"), [(8, 0.0), (8, 1e3), (300, 2.0), (300, 1e3)])
def test_the_scale_is_that_of_the_noise(p, effect):
    X, y, _ = draw(150, p, effect, "standard_normal")
    y[:7] += 1e5
    assert 0.75 < wb.fit(X, y, "lasso(loss=huber, lam=1e6)").loss.scale < 1.6


@pytest.mark.parametrize("unit", [1e-8, -1e8])
def test_the_scale_has_the_units_of_y(unit):
    for seed in range(4):
        X, y, _ = draw(60, 30, seed=seed)
        plain, scaled = (wb.family("huber").noise(wb.Data(X, each)).scale for each in (y, unit * y))
        assert scaled == pytest.approx(abs(unit) * plain, rel=1e-5, abs=0)


def test_tied_exact_and_constant_outcomes_are_fitted():
    X, y, beta = draw(200, noise="standard_normal")
    for tied in (np.maximum(y - 2, 0), 1.0 * (y > 2)):
        fit, plain = wb.fit(X, tied, "lasso(loss=huber)"), wb.fit(X, tied, "lasso")
        assert np.mean(tied == 0) > 0.65
        assert fit.loss.scale > np.std(tied - plain.predict(X)) / 3
        assert (np.sign(fit.coef[:3]) == np.sign(beta[:3])).all()
    exact = wb.fit(X, X @ beta, "scad(loss=huber, tune=bic)")
    np.testing.assert_allclose(exact.coef, beta, atol=1e-6)
    constant = wb.fit(X, np.full(200, 7.0), "lasso(loss=quantile(0.2))")
    assert (constant.intercept, constant.selected) == (7.0, [])


@pytest.mark.parametrize("tau", [0.1, 0.5, 0.93])
def test_a_quantile_fit_leaves_its_share_below(tau):
    X, y, _ = draw(noise="standard_exponential")
    weights = np.arange(100) % 4
    for given in (None, weights):
        path = wb.path(X, y, f"lasso(loss=quantile({tau}))", sample_weights=given)
        residuals = y[:, None] - path.linear_predictor(X)
        below, not_above = (np.average(residuals < by, axis=0, weights=given) for by in (-1e-9, 1e-9))
        assert below.max() <= tau + 1e-12
        assert not_above.min() >= tau - 1e-12


def test_rows_of_weight_zero_and_removed_columns_have_no_say():
    X, y, _ = draw()
    spec, plain = (
        "lasso(loss=quantile(0.7), tune=bic)",
        wb.fit(X[10:], y[10:], "lasso(loss=quantile(0.7), tune=bic)"),
    )
    options = {"sample_weights": np.arange(100) >= 10, "penalty_weights": [1] * 8 + [np.inf]}
    fit = wb.fit(np.c_[X, y.clip(-5, 5)], y, spec, **options)
    np.testing.assert_allclose([fit.intercept, *fit.coef], [plain.intercept, *plain.coef, 0], atol=1e-5)


def test_methods_on_the_same_rows_keep_their_losses_apart():
    X, y, _ = draw()
    X[::9, 1] = np.nan
    shared = wb.Data(X, y, missing=True)
    for spec in ("adaptive_lasso", "adaptive_lasso(loss=huber)", "lasso(loss=quantile(0.8))", "lasso"):
        method = specs.one("method", spec)
        fit = method.fit(shared, RNG)
        np.testing.assert_array_equal(fit.coef, method.fit(wb.Data(X, y, missing=True), RNG).coef)


@pytest.mark.parametrize("name", ["lasso", "relaxed_lasso", "group_lasso"])
def test_the_loss_holds_for_a_caller_that_asks_for_paths(name):
    X, y, _ = draw()
    method, grid = specs.one("method", f"{name}(loss=quantile(0.8))"), {"lam": np.array([0.5, 0.1])}
    (path,) = method.paths([wb.Data(X, y)], RNG, grid)
    np.testing.assert_array_equal(path.intercepts, wb.path(X, y, method, lambdas=[0.5, 0.1]).intercepts)


def test_a_first_stage_can_have_a_loss_of_its_own():
    X, y, _ = draw()
    data = specs.one("method", "lasso(loss=huber)").under_own_loss(wb.Data(X, y))
    for inner, alone in [("lasso(loss=gaussian)", "lasso"), ("lasso(loss=quantile(0.8))",) * 2]:
        nested, direct = specs.one("method", inner).fit(data, RNG), wb.fit(X, y, alone, seed=0)
        np.testing.assert_allclose(nested.predict(X), direct.predict(X))


@dataclass(frozen=True)
class Absolute(LogCosh):
    def curvature(self, y, eta, weights):
        return 0 * (y - eta)


@pytest.mark.parametrize(
    ("method", "family", "reason"),
    [
        ("lasso(loss=huber)", "poisson", "the poisson family has a loss of its own"),
        ("sis(then=scad(a=[3, 4], loss=quantile))", "poisson", "the poisson family has a loss of its own"),
        ("lasso(loss=poisson)", "gaussian", "needs a loss of the residual"),
        ("lasso(loss=cox)", "gaussian", "needs a loss of the residual"),
        ("garrote(loss=huber)", "gaussian", "with loss=huber, .* does not support"),
        (wb.Penalized(specs.one("penalty", "lasso"), loss=Absolute()), "gaussian", "no curvature"),
        ("lasso", "huber", r"write lasso\(loss=huber\)"),
    ],
)
def test_what_cannot_be_done_is_declined(method, family, reason):
    X, y, _ = draw()
    with pytest.raises(wb.UsageError, match=reason):
        wb.fit(X, np.abs(y), method, family=family)


def test_intervals_are_declined():
    with pytest.raises(wb.NotApplicable, match="rest on least squares"):
        wb.infer(*draw()[:2], "sis(then=lasso(loss=quantile(0.9)))")


def test_only_a_loss_that_is_given_names_a_random_stream():
    assert "loss" not in specs.stream_spec(specs.one("method", "adaptive_lasso"))
    assert "huber" in specs.stream_spec(specs.one("method", "adaptive_lasso(loss=huber)"))
