"""SuSiE against susieR, and the average precision of its ranking."""

import json
from pathlib import Path

import numpy as np
import pytest
from methods.cases import base, correlated, draw, least_squares
from numpy.testing import assert_allclose

import workbench as wb
from workbench import specs

pytestmark = pytest.mark.filterwarnings("error")

REFERENCE = Path(__file__).parents[1] / "data" / "reference"
CASES = json.loads((REFERENCE / "susie.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['table']}-{case['effects']}")
def test_it_agrees_with_susier(case):
    cells = np.loadtxt(REFERENCE / f"{case['table']}.csv", delimiter=",", skiprows=1)
    fit = wb.fit(cells[:, :-1], cells[:, -1], f"susie(effects={case['effects']}, credible=0.95)")
    assert_allclose(fit.scores, case["pip"], atol=1e-5)
    assert_allclose([fit.intercept, *fit.coef], [case["intercept"], *case["coef"]], atol=1e-5)
    assert fit.selected == case["in_credible_sets"]
    assert fit.converged


def test_one_effect_is_shared_out_by_the_squared_correlations():
    X, y = correlated(30, 40, seed=1)
    y = y + 6 * np.random.default_rng(0).standard_normal(30)
    fit = wb.fit(X, y, "susie(effects=1)")
    # Under any prior and noise variance, the log odds are linear in the squared correlations.
    assert np.corrcoef(np.log(fit.scores), np.corrcoef(X.T, y)[-1, :-1] ** 2)[0, 1] == pytest.approx(1)
    assert fit.scores.sum() == pytest.approx(1)


def test_equal_columns_share_an_effect_and_are_both_selected():
    X, y = base(n=80, p=6)
    X[:, 5] = -2 * X[:, 0]
    fit = wb.fit(X, y, "susie(effects=2)")
    assert_allclose(fit.scores, [0.5, 1, 0, 0, 0, 0.5], atol=1e-6)
    assert fit.selected == [0, 1, 5]
    assert wb.fit(X, y, "susie(effects=2, pip=0.9)").selected == [1]


def test_faint_effects_do_not_add_up_to_selecting_noise():
    rng = np.random.default_rng(0)
    fits = [wb.fit(rng.standard_normal((100, 10)), rng.standard_normal(100), "susie") for _ in range(40)]
    assert sum(fit.scores.min() > 0.5 for fit in fits) >= 5
    # Fewer than tests at 5% would give.
    assert np.mean([len(fit.selected) for fit in fits]) < 0.5


def test_units_offsets_and_rows_of_weight_zero_change_nothing():
    X, y = correlated(60, 150, seed=0)
    expected, offset = wb.fit(X[:50], y[:50], "susie"), np.arange(60.0)
    fit = wb.fit(X, 1e6 * y + offset, "susie", offset=offset, sample_weights=np.arange(60) < 50)
    assert_allclose([fit.scores, fit.coef / 1e6], [expected.scores, expected.coef], atol=1e-7)


@pytest.mark.parametrize("p", [8, 150])
def test_kept_columns_are_covariates_with_a_flat_prior(p):
    X, y = correlated(60, p, seed=0)
    weights = np.r_[np.ones(p - 2), 0, 0]
    fit = wb.fit(X, y, "susie", penalty_weights=weights)
    assert_allclose(fit.coef[-2:], least_squares(X[:, -2:], y - X[:, :-2] @ fit.coef[:-2])[1])
    # Rotated so that the intercept and the kept columns take up three rows, of which one is put back.
    rest = np.linalg.qr(np.column_stack([np.ones(60), X[:, -2:]]), "complete")[0][:, 3:]
    rotation = np.linalg.qr(np.ones((58, 1)), "complete")[0][:, 1:] @ rest.T
    assert_allclose(fit.scores[:-2], wb.fit(rotation @ X[:, :-2], rotation @ y, "susie").scores, atol=1e-7)
    assert fit.selected[-2:] == [p - 2, p - 1]


def test_it_declines_other_families():
    X, y = base()
    with pytest.raises(wb.NotApplicable, match="binomial"):
        wb.fit(X, y > 0, "susie", family="binomial")


@pytest.mark.parametrize("coarseness", [0.01, 1, 100])
def test_average_precision_is_scikit_learns_with_any_ties(coarseness):
    from sklearn.metrics import average_precision_score

    replicate = draw("linear(p=30, beta=spaced(8))")
    true = replicate.truth.beta != 0
    scores = (np.random.default_rng(0).normal(true) / coarseness).round()
    fit = wb.Fit(np.zeros(30), 0.0, selection=wb.Selection(scores=scores))
    found = specs.one("metric", "average_precision").score(fit, replicate)
    assert found == pytest.approx(average_precision_score(true, scores))
