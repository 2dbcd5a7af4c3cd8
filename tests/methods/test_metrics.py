import numpy as np
import pytest
from methods.cases import draw, fit_on

import workbench as wb
from workbench import specs

pytestmark = pytest.mark.filterwarnings("error")


def score(metric, fit, replicate):
    if not isinstance(fit, wb.Fit):
        fit = wb.Fit(np.array(fit, dtype=float), 0.0)
    return specs.one("metric", metric).score(fit, replicate)


@pytest.mark.parametrize(
    ("metric", "partly_right", "empty", "exact"),
    [
        ("sensitivity", 2 / 3, 0, 1),
        ("specificity", 3 / 5, 1, 1),
        ("fdr", 1 / 2, 0, 0),
        ("f1", 4 / 7, 0, 1),
        ("mcc", 4 / np.sqrt(240), 0, 1),
        ("model_size", 4, 0, 3),
        ("exact_support", 0, 0, 1),
        ("covers_support", 0, 0, 1),
        ("correct_zeros", 3, 5, 5),
        ("incorrect_zeros", 1, 3, 0),
        # The errors are -1 and -1.5 in neighbouring columns, and 1 and -1 in the last two.
        ("model_error", 4.75 + 1 - 2 * (1 / 128 + 1.5 / 64), 21.25, 0),
        ("rpe", (4.75 + 1 - 2 * (1 / 128 + 1.5 / 64)) / 4, 21.25 / 4, 0),
        ("l2_error", np.sqrt(5.25), np.sqrt(15.25), 0),
        ("shrinkage", (1 / 3 + 1 + 0) / 3, 1, 0),
        ("shrinkage(large=1)", 1 / 3, 1, 0),
        ("test_mse", 4 + 4.75 + 1 - 2 * (1 / 128 + 1.5 / 64), 25.25, 4),
    ],
)
def test_values_worked_by_formula(metric, partly_right, empty, exact):
    replicate = draw("linear(beta=[3, 1.5, 0, 0, 2, 0, 0, 0], sigma=2, rho=0.5)")
    fits = [[2, 0, 0, 0, 2, 0, 1, -1], np.zeros(8), replicate.truth.beta]
    assert [score(metric, fit, replicate) for fit in fits] == pytest.approx([partly_right, empty, exact])


def test_undefined_is_none_and_not_zero():
    dense, null = draw("linear(beta=[1, 1], sigma=0)"), draw("linear(beta=[0, 0])")
    for metric in "specificity", "rpe", "relative_model_error", "objective", "path_has_support", "seconds":
        assert score(metric, [1, 1], dense) is None
    for metric in "sensitivity", "f1", "shrinkage":
        assert score(metric, [0, 0], null) is None
    assert (score("mcc", [1, 1], dense), score("covers_support", [1, 0], null)) == (0, 1)
    assert score("relative_model_error", np.ones(8), draw("linear(n=8)")) is None


def test_relative_model_error_is_against_least_squares():
    replicate = draw("linear(n=30, rho=0.5)")
    lasso, ols = fit_on(replicate, "lasso"), fit_on(replicate, "ols")
    ratio = score("model_error", lasso, replicate) / score("model_error", ols, replicate)
    assert score("relative_model_error", lasso, replicate) == pytest.approx(ratio)


def test_exact_test_error_is_what_many_test_rows_give():
    replicate = draw("linear(n=200000, beta=[2, 1], rho=0.5, intercept=1)")
    fit, test = wb.Fit(np.array([1.5, 0.0]), 0.2), replicate.test
    shifted = wb.Truth(
        replicate.truth.beta, replicate.truth.covariance, 1.0, -2.0, x_mean=np.ones(2), is_exact=True
    )
    for truth, X in (replicate.truth, test.X), (shifted, test.X + 1):
        sampled = np.mean((test.y - fit.predict(X)) ** 2)
        assert score("test_mse", fit, wb.Replicate(replicate.train, truth)) == pytest.approx(
            sampled, rel=0.015
        )


def test_path_has_support_looks_at_every_candidate():
    replicate = draw("linear(beta=[1, 0, 1, 0])")

    def has(coefs, columns):
        path = wb.Path(coefs, np.zeros(len(coefs)), columns=np.array(columns), p=4)
        return score("path_has_support", wb.Fit(np.zeros(4), 0.0, path=path), replicate)

    assert has([[0, 1, 0], [1, 1, 0], [1, 1, 1]], [2, 0, 1]) == 1
    assert has([[0, 1, 0], [0, 1, 1], [1, 1, 1]], [2, 0, 1]) == 0
    assert has([[0, 0], [1, 0]], [0, 1]) == 0
    assert has([[1, 1]], [0, 2]) is None


def test_objective_is_the_mean_over_the_path():
    replicate = draw("linear(n=30)")
    fit, X, y = fit_on(replicate, "lasso"), replicate.train.X, replicate.train.y
    loss = np.mean((y[:, None] - fit.path.linear_predictor(X)) ** 2, axis=0) / 2
    cost = fit.path.lambdas * (np.abs(fit.path.coefs) @ X.std(axis=0))
    assert score("objective", fit, replicate) == pytest.approx(np.mean(loss + cost))


def held_out(x, y, **options):
    test = wb.Data(np.array(x, dtype=float), y, **options)
    return wb.Replicate(wb.Data([[1.0], [3.0]], [0, 1], family=test.family), draw_test=lambda: test)


def test_classification_metrics_count_weights_and_ties():
    binomial = specs.one("family", "binomial")
    chances = np.array([0.2, 0.6, 0.6, 0.9])
    replicate = held_out(np.log(chances / (1 - chances)), [0, 1, 0, 1], weights=[1, 2, 3, 4], family=binomial)
    assert score("misclassification", [1], replicate) == pytest.approx(0.3)
    assert score("brier", [1], replicate) == pytest.approx((0.04 + 2 * 0.16 + 3 * 0.36 + 4 * 0.01) / 10)
    assert score("deviance", [1], replicate) == pytest.approx(-0.2 * np.log(0.8 * 0.6**2 * 0.4**3 * 0.9**4))
    assert score("auc", [1], replicate) == pytest.approx((2 * 1 + 2 * 3 / 2 + 4 * 4) / (6 * 4))
    assert score("auc", [0], replicate) == 0.5
    assert score("auc", [1], held_out([1, 2], [1, 1], family=binomial)) is None


def test_missing_test_cells_are_filled_from_the_training_rows():
    assert score("test_mse", [1], held_out([np.nan, 10], [0, 10], missing=True)) == 2


@pytest.mark.parametrize("name", ["rpe", "test_mse", "relative_model_error"])
def test_least_squares_metrics_are_not_offered_for_classes(name):
    assert "binomial" not in specs.one("metric", name).families


def test_ppv_fwer_and_false_selections():
    replicate = draw("linear(beta=[1, 1, 0, 0, 0])")
    found = [score(metric, [1, 0, 1, 1, 0], replicate) for metric in ("ppv", "fwer", "false_selections")]
    assert found == [pytest.approx(1 / 3), 1, 2]
    assert [score(metric, [0] * 5, replicate) for metric in ("ppv", "fwer")] == [None, 0]


def test_relative_risk_and_pve_from_the_empty_model_to_the_truth():
    replicate = draw("linear(beta=[2, 1, 0], rho=0.5, snr=3)")
    for coef, risk in (([0, 0, 0], 1), ([1, 0.5, 0], 0.25), ([2, 1, 0], 0)):
        assert score("relative_risk", coef, replicate) == pytest.approx(risk)
        assert score("pve", coef, replicate) == pytest.approx(0.75 * (1 - risk))
    unknown = wb.Replicate(replicate.train, None, None, replicate.draw_test)
    errors = replicate.test.y - replicate.test.X @ [2, 1, 0]
    assert score("pve", [2, 1, 0], unknown) == pytest.approx(1 - np.mean(errors**2) / replicate.test.y.var())


def test_coverage_and_length_over_all_true_or_null_variables():
    replicate = draw("linear(beta=[1, 1, 0, 0, 0])")
    limits = np.array([[0, 2], [2, 6], [-1, 0], [-1, 2], [np.nan, np.nan]])
    fit = wb.Fit(np.zeros(5), 0.0, selection=wb.Selection(intervals=limits))
    for among, coverage, length in (("all", 0.75, 2.5), ("true", 0.5, 3), ("null", 1, 2)):
        assert score(f"coverage(among={among})", fit, replicate) == coverage
        assert score(f"interval_length(among={among})", fit, replicate) == length
    assert score("coverage", [0] * 5, replicate) is None


@pytest.mark.parametrize("seed", range(5))
def test_ranking_auc_is_scikit_learns(seed):
    from sklearn.metrics import roc_auc_score

    replicate = draw("linear(p=30, beta=spaced(8))")
    true = replicate.truth.beta != 0
    scores = np.random.default_rng(seed).normal(true).round()
    fit = wb.Fit(np.zeros(30), 0.0, selection=wb.Selection(scores=scores))
    assert score("ranking_auc", fit, replicate) == pytest.approx(roc_auc_score(true, scores))
    # Theirs is rescaled so that chance gives 1/2.
    area = 0.02 + (2 * roc_auc_score(true, scores, max_fpr=0.2) - 1) * (0.2 - 0.02)
    assert score("ranking_auc(max_fpr=0.2)", fit, replicate) == pytest.approx(area / 0.2)


def test_without_scores_the_ranking_is_the_order_of_entry():
    replicate = draw("linear(beta=[1, 1, 0, 0])")
    path = wb.Path([[0, 0, 0, 0], [1, 0, 0, 0], [0, 0, 9, 0], [0, 1, 9, 0]], np.zeros(4))
    assert score("ranking_auc", wb.Fit(np.zeros(4), 0.0, path=path), replicate) == 0.75


def test_an_overshoot_does_not_win_on_shrinkage():
    def doubled(X, y):
        return 2 * wb.fit(X, y, "ols").coef

    results = wb.compare(["ols", doubled], "linear", "shrinkage", reps=10, workers=0, progress=False)
    assert results.summary().filter(method="doubled")["mean"].item() < -0.5
    assert r"\textbf" not in results.table().to_latex()
    assert "is best" not in str(results.verdict())
