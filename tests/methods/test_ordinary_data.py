"""Promises hold on rare columns, skewed outcomes, unequal variances, strong correlation and missing cells."""

import numpy as np
import pytest
import statsmodels.api as sm
from methods.cases import draw, fit_on
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import workbench as wb
from workbench import specs
from workbench.observations.rows import Rows
from workbench_plugins.error_control.multi_split import combined
from workbench_plugins.methods.halves import DOUBT
from workbench_plugins.methods.stability import Stability
from workbench_plugins.methods.wald import wald

pytestmark = pytest.mark.filterwarnings("error")

RARE = "margins=binary(0.03), noise=lognormal"
DEBIASED = "debiased_lasso(init=lasso(n_lambdas=20, lambda_ratio=0.05, tune=aic))"
SPLITS = "multi_split(splits=10, rounds=1)"
MISSING = "observed(linear(n=300, p=4, beta=[1], rho=0.7), missing={}, columns=[1])"


def rates(method, design, reps):
    """Each draw's false discovery proportion, whether it has a false selection, and its true selections."""
    found = []
    for rep in range(reps):
        replicate = draw(design, rep)
        is_true = replicate.truth.beta[fit_on(replicate, method).support] != 0
        found.append([(~is_true).sum() / max(len(is_true), 1), not is_true.all(), is_true.sum()])
    return np.transpose(found)


def most(reps, level):
    return stats.binom.ppf(0.99, reps, level)


@pytest.mark.parametrize(
    "design",
    [
        "n=120, p=30, family=cox, censoring=0.5",
        f"n=200, p=40, {RARE}",
        "n=100, p=20, family=poisson, intercept=1, overdispersion=4, margins=binary(0.2)",
        "n=100, p=5, noise=heteroscedastic, margins=lognormal",
    ],
)
def test_bh_keeps_its_level_where_classical_tests_do_not(design):
    robust, classical = (
        rates(method, f"linear({design}, beta=[0])", 50)[1].sum() for method in ("bh", "bh(tests=classical)")
    )
    assert robust <= most(50, 0.1) < classical


def test_bh_loses_little_power_where_classical_tests_hold():
    design = "linear(n=200, p=40, beta=spaced(8, 0.25))"
    robust, classical = (rates(method, design, 30)[2].sum() for method in ("bh", "bh(tests=classical)"))
    assert 0.9 * classical < robust <= classical


def test_a_large_effect_of_a_rare_column_is_found():
    assert rates("bh", "linear(n=200, p=10, beta=[1], margins=binary(0.04))", 10)[2].mean() >= 0.9


@pytest.mark.parametrize(
    ("method", "design", "reps", "least_found"),
    [
        (DEBIASED, f"linear(n=60, p=60, beta=[0], {RARE})", 30, 0),
        (DEBIASED, "linear(n=80, p=80, beta=[1, 1, 1, 1, 1], rho=0.7, correlation=equal)", 60, 1),
        (SPLITS, "linear(n=100, p=30, beta=spaced(3), rho=0.95)", 30, 1),
        ("bh(q=0.05)", MISSING.format(0.3), 30, 1),
        ("debiased_lasso", MISSING.format(0.3), 30, 1),
        (SPLITS, MISSING.format(0.3), 15, 1),
        (SPLITS, MISSING.format(0.8), 15, 0),
    ],
)
def test_false_selections_are_rare(method, design, reps, least_found):
    _, false, found = rates(method, design, reps)
    # With one true variable, BH's rate is half the chance of a false selection.
    assert false.sum() <= most(reps, 0.1 if method.startswith("bh") else 0.05)
    assert found.mean() >= least_found


def test_knockoffs_pass_over_columns_that_only_mark_noisy_rows():
    rng, false = np.random.default_rng(0), []
    for _ in range(30):
        X = 1.0 * (rng.random((300, 30)) < 0.04)
        y = 2 * X[:, :10].sum(axis=1) + rng.standard_normal(300) * (0.1 + 2 * X[:, -5:].sum(axis=1))
        support = wb.fit(X, y, "knockoff").support
        false.append(np.sum(support >= 10) / max(len(support), 1))
    assert np.mean(false) <= 0.1 + 3 * stats.sem(false)


def test_knockoffs_find_effects_on_survival():
    design = "linear(n=300, p=30, beta=spaced(12, 0.6), family=cox, censoring=0.5)"
    assert rates("knockoff", design, 3)[2].mean() > 10


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_an_interval_ends_at_0_at_the_level_of_its_p_value(family):
    data = draw(f"linear(n=80, p=6, beta=[0.5, -0.3], margins=lognormal, family={family})").train
    found = wald(wb.prepare(data), np.arange(6))
    for column, p in enumerate(found.p_values):
        limits = found.intervals(1 - p)[column]
        assert np.abs(limits).min() < 1e-6 * np.ptp(limits)


def test_two_groups_get_students_and_welchs_errors():
    rng = np.random.default_rng(0)
    x, y = np.repeat([0.0, 1.0], [2000, 8]), rng.standard_normal(2008)
    problem = wb.prepare(wb.Data(x[:, None], y))
    pooled, own = wald(problem, np.arange(1)).tests
    units, peer = problem.y_scale / problem.x_scale, sm.OLS(y, sm.add_constant(x))
    assert_allclose(pooled.errors * units, peer.fit().bse[1:])
    assert_allclose(own.errors * units, peer.fit(cov_type="HC2").bse[1:], rtol=0.002)
    assert_allclose([pooled.df, *own.df], [2006, 7], rtol=0.01)


def test_the_pooled_tail_follows_that_of_permutations():
    rng = np.random.default_rng(0)
    x, y = np.repeat([0.0, 1.0], [190, 10]), 1.0 * (rng.permutation(200) < 20)
    y[x == 1] = np.arange(10) < 5
    found = wald(wb.prepare(wb.Data(x[:, None], y)), np.arange(1))
    exact = 2 * stats.hypergeom.sf(4, 200, y.sum(), 10)
    assert exact / 4 < found.tests[0].p_values(found.values)[0] < 4 * exact
    assert stats.pearsonr(x, y).pvalue < exact / 20


@pytest.mark.parametrize("method", ["bh", DEBIASED, "knockoff(q=0.5)", SPLITS])
def test_the_results_do_not_depend_on_how_cells_are_filled(method, monkeypatch):
    design = "observed(linear(n=150, p=8, rho=0.5), missing=0.05)"
    usual = fit_on(draw(design), method)
    monkeypatch.setattr(Rows, "fill", lambda rows, cells: np.nan_to_num(cells, nan=9.0))
    other = fit_on(draw(design), method)
    assert_array_equal([other.p_values, other.coef], [usual.p_values, usual.coef])
    assert set(usual.support) >= {0, 4}


def test_with_few_complete_rows_the_others_decline_and_multi_split_works():
    replicate = draw("observed(linear(n=400, p=60, beta=[1, 0, 0, 1], rho=0.5), missing=0.15)")
    for method in ("bh", "debiased_lasso", "knockoff"):
        with pytest.raises(wb.NotApplicable, match=r"no missing cell.*try multi_split"):
            fit_on(replicate, method)
    assert fit_on(replicate, SPLITS).support.tolist() == [0, 3]


def test_a_removed_column_costs_no_rows():
    data = draw("observed(linear(n=60), missing=0.9, columns=[8])").train
    fit = specs.one("method", "bh").fit(
        data.with_penalty_weights([1] * 7 + [np.inf]), np.random.default_rng(0)
    )
    assert_allclose(fit.p_values[:7], wb.fit(data.X[:, :7], data.y, "bh").p_values)


@pytest.mark.parametrize(("method", "design"), [(DEBIASED, "p=60, beta=[2]"), ("bh", "p=3, beta=[500]")])
def test_no_intervals_are_given_that_would_fall_short_of_a_large_effect(method, design):
    fit = fit_on(draw(f"linear(n=100, {design}, family=binomial)"), method)
    assert (fit.intervals, fit.support.tolist()) == (None, [0])
    assert any("wb.infer" in notice for notice in fit.notices)


def test_shifted_quantiles_bracket_the_p_value_of_endless_splits():
    rng = np.random.default_rng(0)
    endless = combined(np.exp(rng.normal(-4, 2, (100_000, 1))))
    widths = []
    for count in (200, 800):
        some = np.exp(rng.normal(-4, 2, (count, 300)))
        low, high = combined(some, -DOUBT), combined(some, DOUBT)
        assert np.mean((low <= endless) & (endless <= high)) > 0.95
        widths.append(np.median(np.log(high / low)))
    assert widths[1] <= widths[0] / 2


@pytest.mark.parametrize(("share", "halves"), [(1.0, 50), (0.6, 250)])
def test_stability_draws_more_halves_only_for_a_share_near_its_cutoff(share, halves):
    calls = []

    def picks(X, y):
        calls.append(len(y))
        return np.array([len(calls) % 5 < 5 * share, 0.0])

    X = np.random.default_rng(0).standard_normal((20, 2))
    method = Stability(specs.one("method", picks), size=1)
    assert wb.fit(X, X[:, 0], method).scores[0] == pytest.approx(share)
    assert len(calls) == halves


def test_the_size_of_stability_selection_does_not_depend_on_the_seed():
    data = draw("linear(n=60, p=60, beta=spaced(12, 0.6), rho=0.5)").train
    fits = [wb.fit(data.X, data.y, "stability(pairs=1, rounds=1, refit=ols)", seed=seed) for seed in range(4)]
    assert len({round(fit.scores.sum()) for fit in fits}) == 1


@pytest.mark.parametrize(("factors", "has_intervals"), [(0, True), (3, True), (30, False), (60, False)])
def test_the_debiased_lasso_gives_no_intervals_among_dozens_of_strong_factors(factors, has_intervals):
    """With fifteen effects they would cover as few as 55% of those."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 200)) + rng.standard_normal((100, factors)) @ rng.standard_normal(
        (factors, 200)
    )
    fit = wb.fit(X, X[:, :5].sum(axis=1) + rng.standard_normal(100), "debiased_lasso")
    assert (fit.intervals is not None) == has_intervals
    assert any("share too many factors" in notice for notice in fit.notices) != has_intervals
