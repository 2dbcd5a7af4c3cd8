"""Each method against its definition, computed another way."""

import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from methods.cases import EVERY, WIDE, base, correlated, draw, fit_on, least_squares, tuned
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from workbench import specs
from workbench_plugins.methods.screening import deviance_gains

pytestmark = pytest.mark.filterwarnings("error")


def soft(z, lam):
    return np.sign(z) * np.maximum(np.abs(z) - lam, 0)


def hard(z, lam):
    return z * (np.abs(z) > lam)


# As functions of the least-squares values and lambda, both in standard deviations of y.
CLOSED_FORMS = {
    "soft_threshold": soft,
    "hard_threshold": hard,
    "adaptive_lasso(init=ols)": lambda z, lam: soft(z, lam / np.abs(z)),
    "adaptive_lasso(init=ols, gamma=2)": lambda z, lam: soft(z, lam / z**2),
    "garrote": lambda z, lam: z * np.maximum(1 - lam / z**2, 0),
    "relaxed_lasso(gamma=0.25)": lambda z, lam: 0.25 * soft(z, lam) + 0.75 * hard(z, lam),
    "sis(then=lasso, keep=2)": lambda z, lam: soft(z, lam) * (np.abs(z) >= np.sort(np.abs(z))[-2]),
}


@pytest.mark.parametrize("spec", CLOSED_FORMS)
def test_closed_forms_on_an_orthonormal_design(spec):
    data = draw("orthonormal(n=40, beta=[3, -1.5, 0, 0.7, 2, 0, 0, 0])").train
    z, scale = data.X.T @ data.y / 40, data.y.std()
    path = wb.path(data.X, data.y, spec)
    assert not path.coefs[0].any()
    assert path.coefs[1].any()
    rule = specs.one("method", spec).threshold
    for lam, coef in zip(path.lambdas[1:] / scale, path.coefs[1:] / scale, strict=True):
        assert_allclose(coef, CLOSED_FORMS[spec](z / scale, lam), atol=1e-7)
        if (drawn := rule(np.append(z / scale, 0), lam)) is not None:
            assert_allclose(drawn, np.append(coef, 0), atol=1e-7)


@pytest.mark.parametrize("method", ["forward", "best_subset"])
def test_subset_searches_keep_the_largest_on_an_orthonormal_design(method):
    data = draw("orthonormal(n=40, beta=[3, -1.5, 0, 0.7, 2, 0, 0, 0])").train
    z = data.X.T @ data.y / 40
    rank = np.argsort(np.argsort(-np.abs(z)))
    assert_allclose(wb.path(data.X, data.y, method).coefs, z * (rank < np.arange(9)[:, None]), atol=1e-10)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("n", "p", "most"), [(25, 7, 7), (9, 11, 3)])
def test_best_subset_is_the_best_of_all_subsets(seed, n, p, most):
    X, y = correlated(n, p, seed)
    weights = np.random.default_rng(seed).uniform(0.2, 2, n)
    kept = [p - 1] if seed % 2 else []
    penalty_weights = np.where(np.isin(np.arange(p), kept), 0, 1)
    path = wb.path(
        X, y, f"best_subset(max_size={most})", sample_weights=weights, penalty_weights=penalty_weights
    )
    assert len(path) == min(most, p - len(kept)) + 1
    for size, coef in zip(path.params["size"], path.coefs, strict=True):
        subsets = [[*subset, *kept] for subset in combinations(range(p - len(kept)), size)]
        best = min(subsets, key=lambda subset: least_squares(X[:, subset], y, weights)[2])
        assert coef.nonzero()[0].tolist() == best
        assert_allclose(coef[best], least_squares(X[:, best], y, weights)[1], atol=1e-8)


@pytest.mark.parametrize(("n", "p", "kept"), [(30, 8, []), (30, 8, [5]), (16, 140, [9, 4])])
def test_forward_takes_the_best_step_each_time(n, p, kept):
    X, y = correlated(n, p, seed=p)
    weights = np.random.default_rng(0).uniform(0.2, 2, n)
    penalty_weights = np.where(np.isin(np.arange(p), kept), 0, 1)
    path = wb.path(X, y, "forward(max_size=6)", sample_weights=weights, penalty_weights=penalty_weights)
    chosen = list(kept)
    assert len(path) == 7
    for coef, intercept in zip(path.coefs, path.intercepts, strict=True):
        expected = least_squares(X[:, chosen], y, weights)
        assert set(coef.nonzero()[0]) == set(chosen)
        assert_allclose([intercept, *coef[chosen]], [expected[0], *expected[1]], atol=1e-8)
        rest = set(range(p)) - set(chosen)
        chosen.append(min(rest, key=lambda j: least_squares(X[:, [*chosen, j]], y, weights)[2], default=0))


@pytest.mark.parametrize("seed", range(5))
def test_the_garrote_is_stationary_and_never_changes_a_sign(seed):
    X, y = correlated(14, 9, seed)
    parts = (X - X.mean(axis=0)) * least_squares(X, y)[1] / y.std()
    path = wb.path(X, y, "garrote")
    factors = path.coefs / least_squares(X, y)[1]
    neg_gradient = (y[:, None] - path.linear_predictor(X)).T @ parts / 14
    slack = path.lambdas[:, None] - neg_gradient
    assert factors.min() == 0
    assert slack.min() > -1e-7
    assert np.abs(slack[factors > 0]).max() < 1e-7


def test_the_adaptive_lasso_is_a_lasso_weighted_by_the_tuned_lasso():
    X, y = correlated(50, 10, 0)
    first = wb.fit(X, y, "lasso").coef * X.std(axis=0) / y.std()
    path = wb.path(X, y, "adaptive_lasso(gamma=2)")
    assert 0 < np.count_nonzero(first) < 10
    weights = np.divide(1, first**2, out=np.full(10, np.inf), where=first != 0)
    assert_allclose(
        path.coefs, wb.path(X, y, "lasso", lambdas=path.lambdas, penalty_weights=weights).coefs, atol=1e-7
    )
    assert path.lambdas[-1] / path.lambdas[0] == pytest.approx(1e-9)


def test_the_adaptive_lasso_keeps_a_moderate_effect_beside_a_huge_one():
    X, y = base(n=100)
    assert {0, 1} <= set(wb.fit(X, y + 100 * X[:, 0], "adaptive_lasso").selected)


def test_an_empty_first_stage_gives_the_intercept():
    X, y = base()
    fit = wb.fit(X, y, "adaptive_lasso(init=lasso(lam=99))")
    assert (fit.selected, fit.intercept) == ([], pytest.approx(y.mean()))


def test_thresholds_choose_their_first_estimate_once():
    X, y = correlated(20, 10, 0)
    folds = np.arange(20) % 4
    fit = wb.fit(X, y, "hard_threshold(refit=False)", folds=folds)
    # Each training set has p > n/2, and still uses least squares.
    errors = np.empty((20, len(fit.path)))
    for test in folds == np.arange(4)[:, None]:
        slopes = least_squares(X[~test], y[~test])[1]
        coefs = slopes * (np.abs(slopes) * X[~test].std(axis=0) > fit.path.lambdas[:, None])
        errors[test] = (y[test] - y[~test].mean())[:, None] - (X[test] - X[~test].mean(axis=0)) @ coefs.T
    assert_allclose(fit.choice.score, np.mean(errors**2, axis=0))
    wide = wb.path(X[:19], y[:19], "hard_threshold(refit=False)", lambdas=[0])
    assert_allclose(wide.coefs[0], wb.fit(X[:19], y[:19], "lasso").coef)


def test_sis_keeps_the_most_correlated():
    X, y = correlated(50, 200, 0)
    top = np.argsort(-np.abs(np.corrcoef(X.T, y)[-1, :-1]))[:12]
    assert wb.fit(X, y, "sis(then=ols)").selected == sorted(top)


def outcome(family, eta, rng):
    return specs.one("family", family).sample(eta, rng)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("given", [[], [0, 5]])
def test_screening_gains_are_falls_in_deviance(family, given):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 30)) + 0.5 * rng.standard_normal((120, 1))
    X[:, 20:] = np.exp(X[:, 20:])
    y = outcome(family, X[:, 0] - 0.7 * X[:, 1] - 1, rng)
    weights = rng.uniform(0.5, 2, 120)
    data = wb.Data(X, y, family=specs.one("family", family), weights=weights)

    def deviance(columns):
        fit = wb.fit(X[:, columns], y, "ols", family=family, sample_weights=weights)
        return np.average(data.family.deviance(y, fit.linear_predictor(X[:, columns])), weights=weights)

    rest = [j for j in range(30) if j not in given]
    exact = deviance(given) - np.array([deviance([*given, j]) for j in rest])
    problem = wb.prepare(data)
    gains = deviance_gains(problem, np.array(given, dtype=np.intp)) * problem.y_scale**2
    assert not gains[given].any()
    assert np.all(gains[rest] <= exact + 1e-6)
    assert_allclose(gains[rest], exact, atol=1e-6, rtol=0.1 if given and family != "gaussian" else 0)


def test_isis_finds_the_variable_that_sis_cannot_see():
    found = {"sis": 0, "isis": 0}
    for rep in range(10):
        replicate = draw("hidden_variable", rep)
        for method in found:
            found[method] += 3 in fit_on(replicate, f"{method}(tune=ebic)").selected
    assert found["sis"] <= 1
    assert found["isis"] >= 9


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("method", ["adaptive_lasso", "relaxed_lasso", "sis", "isis", "oracle"])
def test_other_families_recover_clear_effects(family, method):
    replicate = draw(f"linear(n=400, p=90, beta=[1, -1], family={family})")
    spec = {"adaptive_lasso": "adaptive_lasso(init=lasso(tune=bic), tune=bic)", "oracle": "oracle"}
    fit = fit_on(replicate, spec.get(method, f"{method}(tune=ebic)"))
    assert fit.converged
    assert_allclose(fit.coef, replicate.truth.beta, atol=0.4)


@pytest.mark.parametrize("method", ["adaptive_lasso", "relaxed_lasso", "sis(keep=3)", "isis(keep=3)", "ols"])
def test_separable_classes_give_finite_fits(method):
    X, _ = base(p=8)
    y = X[:, 0] > 0
    fit = wb.fit(X, y, method, family="binomial")
    assert np.mean((fit.predict(X) > 0.5) == y) > 0.9


@pytest.mark.parametrize("method", ["garrote", "best_subset", "hard_threshold", "sis(then=best_subset)"])
def test_least_squares_methods_refuse_other_families(method):
    X, y = base()
    with pytest.raises(wb.NotApplicable, match="binomial"):
        wb.fit(X, y > 0, method, family="binomial")


@pytest.mark.parametrize("method", ["ols", "garrote", "adaptive_lasso(init=ols)"])
def test_least_squares_is_refused_without_enough_rows(method):
    with pytest.raises(wb.NotApplicable, match="30 columns needs more than 30 rows"):
        wb.fit(*base(p=30), method)


def test_the_oracle_and_the_baselines():
    replicate = draw("linear(n=40, p=60, beta=[3, 0, 2], intercept=4)")
    X, y = replicate.train.X, replicate.train.y
    assert_allclose(fit_on(replicate, "oracle").coef[[0, 2]], least_squares(X[:, [0, 2]], y)[1])
    weights = np.ones(60)
    weights[[2, 7]] = np.inf, 0
    keeping = wb.Replicate(replicate.train.with_penalty_weights(weights), replicate.truth)
    assert fit_on(keeping, "oracle").selected == [0, 7]
    assert fit_on(keeping, "kept_only").coef[7] == pytest.approx(least_squares(X[:, 7], y)[1][0])
    assert fit_on(keeping, "kept_only").selected == [7]
    assert_allclose(fit_on(keeping, "mean_only").predict(X), y.mean())
    assert_allclose(wb.fit(X, y > 4, "mean_only", family="binomial").predict(X), np.mean(y > 4))
    with pytest.raises(wb.NotApplicable, match="true coefficients"):
        wb.fit(X, y, "oracle")


@pytest.mark.parametrize("method", EVERY)
def test_whole_sample_weights_are_repeated_rows(method):
    X, y = correlated(40, 5, 1)
    counts, folds = np.random.default_rng(0).integers(0, 4, 40), np.arange(40) % 5
    # The criterion inside ISIS counts rows, which repeating them changes.
    method = method.replace("isis(", "isis(select=lasso, ")
    weighted = wb.fit(X, y, method, sample_weights=counts, folds=folds)
    repeated = wb.fit(X.repeat(counts, axis=0), y.repeat(counts), method, folds=folds.repeat(counts))
    assert_allclose(weighted.coef, repeated.coef, atol=1e-6)
    assert weighted.intercept == pytest.approx(repeated.intercept, abs=1e-6)


@pytest.mark.parametrize("method", WIDE)
def test_held_out_outcomes_reach_no_fold_fit(method):
    X, y = correlated(24, 40, 2)
    resolved = specs.one("method", method, tune=specs.one("tuner", "cv(folds=3)"))
    data = wb.Data(X, y)
    grid, held_out = resolved.path(data, np.random.default_rng(0)).params, data.splits(3)[0].test
    other_X, other_y = X.copy(), y.copy()
    other_X[held_out], other_y[held_out] = X[held_out][::-1] * 3, 50 * X[held_out, 30]
    first, second = (
        next(iter(resolved.paths([fold.train for fold in each.folds(3)], np.random.default_rng(0), grid)))
        for each in (data, wb.Data(other_X, other_y))
    )
    assert first.coefs.any()
    assert_allclose(first.coefs, second.coefs, atol=1e-6)


@pytest.mark.parametrize("method", EVERY)
def test_column_order_does_not_matter(method):
    X, y = base(n=50, p=6, seed=3)
    order = np.random.default_rng(0).permutation(6)
    spec = method if method == "ols" else tuned(method, "bic")
    fit, shuffled = wb.fit(X, y, spec), wb.fit(X[:, order], y, spec)
    assert_array_equal(shuffled.coef != 0, fit.coef[order] != 0)
    assert_allclose(shuffled.coef, fit.coef[order], atol=1e-6)


@pytest.mark.parametrize("method", ["soft_threshold", "garrote", "adaptive_lasso(init=ols)"])
def test_without_standardising_the_formula_is_literal(method):
    data = draw("orthonormal(n=40, beta=[3, -1.5, 0, 0.7])").train
    z = data.X.T @ data.y / 40
    spec = f"{method[:-1]}, standardize=False)" if "(" in method else f"{method}(standardize=False)"
    assert_allclose(
        wb.path(data.X, data.y, spec, lambdas=[0.8]).coefs[0], CLOSED_FORMS[method](z, 0.8), atol=1e-7
    )


def test_a_first_stage_holds_few_of_its_inner_folds_at_a_time():
    X, y = base(n=20_000)
    peaks = []
    for method in ("lasso", "lasso", "adaptive_lasso"):
        tracemalloc.start()
        wb.fit(X, y, method)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize("then", ["lasso", "scad(n_lambdas=30)", "elastic_net(lambda_ratio=0.2)"])
@pytest.mark.parametrize(("n", "p"), [(60, 12), (40, 50)])
def test_stability_picks_the_same_from_shortened_paths_as_from_whole_ones(then, n, p, monkeypatch):
    X, y = correlated(n, p, 0)
    spec = f"stability(then={then}, size=5, pairs=8, refit=ols)"
    scores = wb.fit(X, y, spec).scores
    monkeypatch.setattr("workbench_plugins.methods.stability._shortened", lambda *_: [])
    assert_array_equal(wb.fit(X, y, spec).scores, scores)
