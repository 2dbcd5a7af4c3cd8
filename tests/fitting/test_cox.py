"""Cox's model, against statsmodels and against the partial likelihood written out in full."""

from dataclasses import dataclass

import numpy as np
import pytest
import statsmodels.api as sm
from bridge import Bridge
from numpy.testing import assert_allclose, assert_array_equal
from partial_likelihood import draw, largest_violation, textbook

import workbench as wb
from workbench import specs
from workbench.testing import check
from workbench_plugins.families.cox import Cox
from workbench_plugins.metrics.survival import Concordance


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("levels", [None, 12, 2])
@pytest.mark.parametrize("method", ["ols", "lasso(lam=0)", "ridge(lam=0)", "scad(lam=0)"])
def test_unpenalised_fits_agree_with_statsmodels(method, levels, ties):
    X, time, status = draw(1, levels=levels)
    offset = np.cos(np.arange(len(X)))
    fit = wb.fit(X, time, method, status=status, offset=offset, family=Cox(ties))
    expected = sm.PHReg(time + 1, X, status=status, offset=offset, ties=ties).fit().params
    assert fit.converged
    assert fit.intercept == 0
    assert_allclose(fit.coef * X.std(axis=0), expected * X.std(axis=0), atol=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("spread", [1, 2000])
def test_the_derivatives_are_the_textbook_ones_for_any_range_of_eta(ties, spread):
    X, time, status = draw(2, n=40, levels=9)
    weights, eta = np.arange(40) % 4 / 60, spread * np.sin(np.arange(40.0))
    loss = wb.Data(X, time, family=Cox(ties), status=status, weights=weights).loss
    (value, gradient, hessian), (null, _, _) = (
        textbook(time, status, e, weights, ties) for e in (eta, 0 * eta)
    )
    assert_allclose(loss.value(eta) - loss.value(0 * eta), null - value)
    assert_allclose(weights * loss.neg_gradient(eta), gradient, atol=1e-13)
    assert_allclose(weights * loss.curvature(eta), hessian.diagonal(), atol=1e-13)
    assert_allclose(loss.hessian(eta, X), X.T @ hessian @ X, atol=1e-10)


@pytest.mark.parametrize("penalty", ["lasso", "ridge", "elastic_net", "scad", "mcp"])
@pytest.mark.parametrize("seed", range(8))
def test_paths_are_stationary(penalty, seed):
    rng = np.random.default_rng(seed)
    n, p = [(60, 6), (40, 30), (30, 160), (50, 12)][seed % 4]
    X, time, status = draw(seed, n, p, levels=[None, 4, 15][seed % 3])
    weights, offset, factors = np.ones(n), np.zeros(n), np.ones(p)
    if seed > 3:
        weights, offset, factors = 1.0 * rng.integers(4, size=n), rng.normal(size=n), rng.uniform(0.5, 2, p)
        factors[1] = 0
    ties = rng.choice(["efron", "breslow"])
    options = {"sample_weights": weights, "offset": offset, "penalty_weights": factors}
    method = f"{penalty}(n_lambdas=10, lambda_ratio=0.05)"
    path = wb.path(X, time, method, family=Cox(ties), status=status, **options)
    assert path.converged.all()
    assert path.sizes[-1] > 1
    assert largest_violation(X, time, status, path, penalty, weights, offset, factors, ties) < 2e-7


def test_a_penalty_that_is_only_a_formula_takes_it():
    X, time, status = draw(3, levels=10)
    path = wb.path(X, time, wb.Penalized(Bridge(), n_lambdas=6, lambda_ratio=0.05), status=status)
    assert path.converged.all()
    assert path.sizes[0] == 0 < path.sizes[-1]


@pytest.mark.parametrize(("n", "p"), [(60, 5), (40, 200)])
@pytest.mark.parametrize("in_time", [False, True])
def test_a_fold_is_scored_by_what_it_adds_to_the_partial_likelihood(n, p, in_time):
    X, time, status = draw(4, n, p, levels=15)
    # The first of the given folds has no event.
    status[::3] *= in_time
    folding = {"time": np.arange(n)} if in_time else {"folds": np.arange(n) % 3}
    lambdas, totals, rows = [5, 0.2, 0.1], np.zeros(3), 0
    fit = wb.fit(X, time, "lasso(tune=cv(folds=3))", status=status, lambdas=lambdas, **folding)
    for train, test in wb.Data(X, time, **folding).splits(3):
        both, rows = np.r_[train, test], rows + len(test)
        for k, coef in enumerate(wb.path(X[train], time[train], status=status[train], lambdas=lambdas).coefs):
            together, alone = (textbook(time[r], status[r], X[r] @ coef)[0] for r in (both, train))
            totals[k] -= 2 * (together - alone)
    score = fit.tuning["score"].to_numpy()
    assert_allclose(score - score[0], (totals - totals[0]) / rows, atol=1e-6)


def test_folds_keep_the_share_of_events():
    X, time, _ = draw(5, n=100)
    status = np.arange(100) < 10
    data = wb.Data(X, time, family=Cox(), status=status)
    assert [status[test].sum() for _, test in data.splits(5)] == [2] * 5


def test_bic_counts_events():
    X, time, status = draw(6)
    fit = wb.fit(X, time, "lasso(tune=bic, n_lambdas=8)", status=status)
    expected = [-2 * textbook(time, status, X @ coef)[0] for coef in fit.path.coefs]
    expected += np.log(status.sum()) * fit.path.sizes
    assert np.ptp(fit.tuning["score"].to_numpy() - expected) < 1e-8


@pytest.mark.parametrize(
    "method",
    [
        "adaptive_lasso",
        "relaxed_lasso(n_lambdas=20)",
        "sis(keep=4)",
        "isis(keep=4)",
        "stability(pairs=5)",
        *(f"scad(tune={tuner})" for tuner in ("aic", "bic", "ebic", "gcv", "cv(score=concordance, folds=3)")),
    ],
)
def test_whole_methods_find_the_effects(method):
    X, time, status = draw(7, n=200, p=12)
    fit = wb.fit(X, time, method, status=status)
    effects = fit.coef * X.std(axis=0)
    assert fit.converged
    assert (effects.argmax(), effects.argmin()) == (0, 1)
    assert_allclose(fit.predict(X), X @ fit.coef)


def test_only_the_order_of_the_times_matters():
    X, time, status = draw(8, levels=20)
    assert time.min() == 0
    assert_allclose(*(wb.fit(X, t, "scad", status=status).coef for t in (time, np.exp(time) * 1e6)))


@pytest.mark.parametrize("method", ["ols", "lasso", "scad", "relaxed_lasso(n_lambdas=10)", "ridge"])
def test_a_monotone_likelihood_gives_a_finite_fit_and_a_notice(method):
    X, time, status = draw(9)
    X[:, 2] = (status == 0) & (time > np.median(time))
    fit = wb.fit(X, time, method, status=status)
    assert fit.converged
    assert -100 < fit.coef[2] < 0
    assert any("monotone in column 2" in notice for notice in fit.notices)
    assert not wb.fit(np.delete(X, 2, axis=1), time, method, status=status).notices


@pytest.mark.parametrize("method", ["ols", "lasso", "scad(tune=bic)", "sis(keep=2)", "adaptive_lasso"])
def test_without_events_to_compare_nothing_is_fitted(method):
    X, time, _ = draw(10, n=20)
    for t, status in [(time, np.zeros(20)), (time, time == time.max()), (np.ones(20), np.ones(20))]:
        fit = wb.fit(X, t, method, status=status)
        assert not fit.selected
        assert any("nothing to fit" in notice for notice in fit.notices)
    one = wb.fit(X, time, method, status=time == np.sort(time)[3])
    assert any("fewer than 8 events" in notice for notice in one.notices)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 2, 3], {"family": "cox"}, "needs status="),
        ([1, 2, 3], {"status": [1, 2, 2]}, "status == 2"),
        ([1, 2, 3], {"status": [1, np.nan, 0]}, "status has nan in row 1"),
        ([1, 2, 3], {"status": [1, 0, 1], "family": "poisson"}, "poisson family does not take it"),
        ([1, -2, 3], {"status": [1, 0, 1]}, "row 1 has -2"),
        (np.ones((3, 2)), {"status": [1, 0, 1]}, "one value per row"),
    ],
)
def test_bad_input_is_refused(y, options, message):
    with pytest.raises(wb.UsageError, match=message):
        wb.fit(np.eye(3), y, **options)


@pytest.mark.parametrize("seed", range(4))
def test_concordance_counts_every_comparable_pair(seed):
    X, time, status = draw(seed, n=50, levels=[None, 6][seed % 2])
    eta, w = X[:, 0].round(), np.arange(50) % 3.0
    outlives = (time > time[:, None]) | ((time == time[:, None]) & (status == 0))
    pairs = np.outer(w * status, w) * outlives
    expected = (pairs * (1 + np.sign(eta[:, None] - eta)) / 2).sum() / pairs.sum()
    assert_allclose(Concordance().of(eta, wb.Data(X, time, family=Cox(), status=status, weights=w)), expected)
    assert Concordance().of(eta, wb.Data(X, time, family=Cox(), status=0 * status)) is None


def test_the_simulation_has_the_stated_hazards_and_censoring():
    generator = specs.one(
        "generator", "linear(n=20000, beta=[0.8, 0, -1], rho=0.5, family=cox, censoring=0.3)"
    )
    data = generator.replicate(wb.Streams(1, 0)).train
    assert abs(data.status.mean() - 0.7) < 0.012
    assert_allclose(wb.fit(data.X, data.y, "ols", status=data.status).coef, [0.8, 0, -1], atol=0.045)
    with pytest.raises(wb.UsageError, match="family=cox"):
        specs.one("generator", "linear(censoring=0.3)")


def test_it_passes_the_checks():
    check(Cox())
    check(Concordance())


def test_a_function_is_given_the_status_if_it_names_it():
    X, time, status = draw(11)

    def by_statsmodels(X, y, status):
        return sm.PHReg(y, X, status=status, ties="efron").fit().params

    assert_allclose(*(wb.fit(X, time, m, status=status).coef for m in (by_statsmodels, "ols")), atol=1e-6)
    with pytest.raises(wb.NotApplicable, match="no argument 'status'"):
        wb.fit(X, time, lambda X, y, family: (0, np.zeros(5)), status=status)


def test_older_plugins_are_skipped_with_the_reason():
    @dataclass(frozen=True)
    class Last(wb.Tuner):
        name = "last"

        def choose(self, method, data, path, rng):
            return wb.Choice(len(path) - 1)

    def squared_error(coef, X_test, y_test):
        return np.mean((y_test - X_test @ coef) ** 2)

    def events(status_test, y_test):
        return status_test.sum()

    def size(coef):
        return np.count_nonzero(coef)

    X, time, status = draw(12)
    for method in (wb.Penalized(specs.one("penalty", "lasso"), tune=Last()), "garrote", "scad(solver=lqa)"):
        with pytest.raises(wb.NotApplicable, match=r"censored survival times|cox family"):
            wb.fit(X, time, method, status=status)
    data = wb.Data(X, time, family=Cox(), status=status)
    reasons = [specs.one("metric", m).unsupported(data.features) for m in (squared_error, events, size)]
    assert reasons == ["metric 'squared_error' does not support censored survival times", None, None]
    study = {"data": "linear(n=40, beta=[1, 0], family=cox)", "reps": 1, "workers": 0, "progress": False}
    with pytest.raises(wb.UsageError, match="does not support censored"):
        wb.compare(["ols"], metrics=[squared_error], **study)
    assert_array_equal(wb.compare(["ols"], metrics=[events], **study).summary()["mean"], [1000])
