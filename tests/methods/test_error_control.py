"""Each guarantee holds in simulation, to within three standard errors, and the methods have power."""

import json
import re

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests
from typer.testing import CliRunner

import workbench as wb
from workbench.cli import app
from workbench_plugins.error_control import constructions
from workbench_plugins.error_control.knockoff import q_values
from workbench_plugins.error_control.multi_split import combined
from workbench_plugins.error_control.nodewise import ROUNDS, nodewise

pytestmark = pytest.mark.filterwarnings("error")

SIGNAL = "beta=random(12, floor=0.6, spread=0, at=anywhere)"
QUICK_LASSO = "lasso(tune=aic, n_lambdas=20, lambda_ratio=0.1)"
CONTROLLING = [
    "knockoff(q=0.5)",
    "bh",
    f"multi_split(splits=6, rounds=1, then={QUICK_LASSO})",
    "debiased_lasso",
]


def simulate(method, design, metrics, reps):
    results = wb.compare([method], design, metrics, reps=reps, workers=0, progress=False)
    values = results.frame.pivot("metric", index="rep", values="value").drop("rep").to_numpy()
    assert values.shape == (reps, len(metrics))
    return values.mean(axis=0), values.std(axis=0) / np.sqrt(reps)


def sample(n=120, p=6, family="gaussian", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) * rng.uniform(0.5, 2, p) + 3
    eta = (X[:, :4] - 3) / X[:, :4].std(axis=0) @ [1, -1, 1, 0.8]
    if family == "gaussian":
        return X, eta + rng.standard_normal(n)
    return X, (rng.poisson(np.exp(eta / 2)) if family == "poisson" else eta > rng.logistic(size=n)) * 1.0


@pytest.mark.parametrize(
    ("method", "design", "metric", "level", "reps"),
    [
        ("knockoff(q=0.2)", f"linear(n=100, p=40, rho=0.5, {SIGNAL})", "fdr", 0.2, 100),
        (
            "knockoff(q=0.2, construction=equicorrelated, statistic=entry)",
            f"linear(n=100, p=40, {SIGNAL})",
            "fdr",
            0.2,
            100,
        ),
        ("knockoff(q=0.2)", "linear(n=90, p=100, rho=0.7, beta=spaced(10, 1))", "fdr", 0.2, 50),
        ("knockoff(q=0.2)", "linear(n=300, p=30, beta=spaced(10, 0.8), family=binomial)", "fdr", 0.2, 50),
        ("bh(q=0.2)", f"linear(n=100, p=40, rho=0.5, {SIGNAL})", "fdr", 0.2, 200),
        ("bh(q=0.2)", "linear(n=200, p=30, beta=spaced(5, 1), family=binomial)", "fdr", 0.2, 100),
        ("bh(q=0.2)", "linear(n=100, p=20, beta=spaced(5, 0.4), family=poisson)", "fdr", 0.2, 100),
        ("bh(q=0.2)", "linear(n=200, p=12, beta=spaced(4, 0.5), family=cox)", "fdr", 0.2, 100),
        (
            f"multi_split(splits=8, rounds=1, alpha=0.1, then={QUICK_LASSO})",
            "linear(n=80, p=100, rho=0.5, beta=spaced(3, 1.2))",
            "fwer",
            0.1,
            60,
        ),
        (
            f"debiased_lasso(alpha=0.1, init={QUICK_LASSO})",
            "linear(n=80, p=100, rho=0.5, beta=spaced(3, 1))",
            "fwer",
            0.1,
            100,
        ),
        (
            f"stability(max_false=2, pairs=6, rounds=1, cutoff=0.75, then={QUICK_LASSO}, refit=ols)",
            "linear(n=80, p=100, rho=0.5, beta=spaced(3, 1))",
            "false_selections",
            2,
            30,
        ),
    ],
)
def test_the_guarantee_holds(method, design, metric, level, reps):
    (error, power), (se, _) = simulate(method, design, [metric, "sensitivity"], reps)
    assert error <= level + 3 * se
    assert power > 0.6


def test_the_lasso_fails_the_same_check():
    (error,), (se,) = simulate("lasso", f"linear(n=100, p=40, rho=0.5, {SIGNAL})", ["fdr"], 20)
    assert error > 0.2 + 3 * se


def test_debiased_intervals_cover_true_and_null_coefficients_with_more_columns_than_rows():
    design = "linear(n=80, p=100, rho=0.5, beta=spaced(3, 1))"
    means, errors = simulate("debiased_lasso", design, ["coverage(among=true)", "coverage(among=null)"], 50)
    assert (means >= 0.95 - 3 * errors).all()
    # Each is the wider of two 95% intervals, and would cover over 97.5% only if it were needlessly long.
    assert (means <= 0.975 + 3 * errors).all()


def test_classical_bh_is_least_squares_with_adjusted_p_values():
    X, y = sample()
    fit, theirs = (
        wb.fit(X, y, "bh(coef=dense, confidence=0.9, tests=classical)"),
        sm.OLS(y, sm.add_constant(X)).fit(),
    )
    np.testing.assert_allclose([fit.intercept, *fit.coef], theirs.params)
    np.testing.assert_allclose(fit.intervals, theirs.conf_int(0.1)[1:])
    np.testing.assert_allclose(fit.p_values, multipletests(theirs.pvalues[1:], method="fdr_bh")[1])


def test_the_debiased_lasso_has_the_tests_of_bh_on_tall_data():
    bh, debiased = (wb.fit(*sample(), method) for method in ("bh", "debiased_lasso"))
    plain = 2 * stats.norm.sf(bh.scores)
    np.testing.assert_allclose(bh.p_values, multipletests(plain, method="fdr_bh")[1])
    np.testing.assert_allclose(debiased.p_values, multipletests(plain, method="holm")[1])


def test_tests_stay_finite_where_classes_separate_and_allow_for_overdispersion():
    X, _ = sample()
    fit = wb.fit(X, (X[:, 0] > 3) * 1.0, "bh", family="binomial")
    assert fit.support.tolist() == [0]
    rng = np.random.default_rng(1)
    X, counts = rng.standard_normal((400, 60)), rng.poisson(rng.gamma(1, 20, 400))
    low, high = wb.fit(X, counts, "bh", family="poisson").intervals.T
    assert ((low < 0) & (high > 0)).mean() > 0.85


@pytest.mark.parametrize("construction", [constructions.equicorrelated, constructions.maximum_entropy])
@pytest.mark.parametrize("seed", range(3))
def test_fixed_knockoffs_have_the_gram_matrix_that_makes_swaps_invisible(construction, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((50, 8)) @ rng.standard_normal((8, 8))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    sigma = X.T @ X / 50
    s = construction(theta := np.linalg.inv(sigma))
    noise = constructions.orthogonal_noise(np.column_stack([np.ones(50), X]), 8, rng)
    copies = constructions.copies(X, theta, s, noise)
    assert (s > 0).all()
    np.testing.assert_allclose(copies.T @ copies / 50, sigma, atol=1e-8)
    np.testing.assert_allclose(X.T @ copies / 50, sigma - np.diag(s), atol=1e-8)


@pytest.mark.parametrize("earlier_only", [False, True])
@pytest.mark.parametrize(("n", "p", "factors"), [(60, 8, 1), (20, 70, 3), (200, 50, 1)])
def test_nodewise_regressions_are_scaled_lassos_on_all_the_other_columns(n, p, factors, earlier_only):
    rng = np.random.default_rng(p)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, factors)) @ rng.uniform(1, 2, (factors, p))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    found = nodewise(X.T @ X / n, n, earlier_only=earlier_only).toarray()
    for j in range(1, p, 3):
        allowed, left = np.arange(p) < j if earlier_only else np.arange(p) != j, 1.0
        for _ in range(ROUNDS):
            lam, weights = left * np.sqrt(np.log(p) / n), np.where(allowed, 1, np.inf)
            coef = wb.path(X, X[:, j], lambdas=[lam], penalty_weights=weights).coefs[0]
            left = np.std(X[:, j] - X @ coef)
        np.testing.assert_allclose(found[j], coef, atol=1e-6)


@pytest.mark.parametrize("construction", [constructions.equicorrelated, constructions.maximum_entropy])
def test_a_sparse_precision_matrix_gives_copies_with_the_right_mean_and_covariance(construction, monkeypatch):
    monkeypatch.setattr(constructions, "MOST_OPTIMISED", 10)
    X = np.random.default_rng(0).standard_normal((30, 30)).cumsum(axis=1)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    sparse = constructions.sparse_precision(X)
    theta, s = sparse.toarray(), construction(sparse)
    mean, S = X - X @ theta * s, np.diag(s)
    root = constructions.copies(X, sparse, s, np.eye(30)) - mean
    np.testing.assert_allclose(root.T @ root, 2 * S - S @ theta @ S, atol=1e-10)
    assert np.linalg.eigvalsh(np.sqrt(S) @ theta @ np.sqrt(S))[-1] > 1.7


def test_one_nearly_collinear_pair_does_not_cost_the_other_columns_their_power():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 30))
    X[:, -1] = X[:, -2] + 0.01 * rng.standard_normal(200)
    y = X[:, :12].sum(axis=1) + rng.standard_normal(200)
    assert set(wb.fit(X, y, "knockoff").support) >= set(range(12))


@pytest.mark.parametrize("seed", range(10))
def test_q_values_select_what_the_knockoff_threshold_does(seed):
    scores = np.random.default_rng(seed).normal(1.5, 1.5, 30).round()
    for q in (0.1, 0.2, 0.5):
        passing = [t for t in np.abs(scores) if t > 0 and 1 + sum(scores <= -t) <= q * sum(scores >= t)]
        assert (q_values(scores) <= q).tolist() == (scores >= min(passing, default=np.inf)).tolist()


def test_splits_are_combined_by_their_best_quantile():
    p_values = np.array([0.001] * 10 + [1.0] * 10)[:, None]
    assert combined(p_values) == pytest.approx(0.001 / 0.5 * (1 - np.log(0.05)))
    assert combined(np.array([[0.03]])) == pytest.approx(0.03)


@pytest.mark.parametrize("method", CONTROLLING)
def test_awkward_columns_units_and_outcomes(method):
    X, y = sample()
    plain = wb.fit(X, y, method)
    assert set(plain.support) >= {0, 1, 2}
    padded = wb.fit(np.column_stack([X * 1e6 + 1e9, np.ones(120), -X[:, 0]]), y * 1e-6, method)
    assert padded.support.tolist() == plain.support.tolist()
    weighted = wb.fit(X, y, method, penalty_weights=[np.inf, 1, 1, 1, 1, 0])
    assert 5 in weighted.support
    assert 0 not in weighted.support
    assert not len(wb.fit(X, np.ones(120), method).support)
    assert not len(wb.fit(np.ones((120, 2)), y, method).support)
    if method.startswith("knockoff"):
        with pytest.raises(wb.NotApplicable, match="under 2 columns"):
            wb.fit(X[:, :1], y, method)
    else:
        assert wb.fit(X[:, :1], y, method).support.tolist() == [0]
    shifted = wb.fit(X, y + X[:, 4] ** 2, method, offset=X[:, 4] ** 2)
    np.testing.assert_allclose(shifted.coef, plain.coef)
    with pytest.raises(wb.NotApplicable, match="independent rows"):
        wb.fit(X, y, method, groups=np.arange(120) // 2)


def test_stability_gives_its_shares_and_bound_and_keeps_every_clear_effect():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 11))
    y = X[:, :8] @ np.linspace(8, 1.65, 8) + rng.standard_normal(400)
    assert set(wb.fit(X, y, "stability").support) >= set(range(8))
    fit = wb.fit(X, y, "stability(size=3, cutoff=0.9)")
    assert fit.scores.sum() == pytest.approx(3)
    assert fit.support.tolist() == (fit.scores >= 0.9).nonzero()[0].tolist()
    assert fit.bound == pytest.approx(9 / (0.8 * 11))


def test_fit_and_a_tables_report_show_the_evidence(tmp_path):
    X, y = sample()
    frame = pl.DataFrame(X, schema=list("abcdef")).with_columns(y=y)
    frame.write_csv(file := tmp_path / "table.csv")
    command = ["fit", str(file), "--target", "y", "-m", "bh"]
    header = next(line for line in CliRunner().invoke(app, command).stdout.splitlines() if "Selected" in line)
    assert re.search("Score +Adjusted p +Unadjusted interval", header)
    evidence = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["evidence"]
    assert {row["variable"]: row["p"] for row in evidence} == pytest.approx(
        dict(zip("abcdef", wb.fit(X, y, "bh").p_values, strict=True))
    )
    methods = ["bh", "stability(pairs=3)"]
    results = wb.compare(methods, wb.table(frame, target="y"), reps=2, workers=0, progress=False)
    page = results.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "bh: adjusted p-value" in page
    assert "expects at most" in page
