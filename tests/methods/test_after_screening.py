"""Methods that wrap another keep only the claims that still hold."""

import numpy as np
import pytest

import workbench as wb

RNG = np.random.default_rng(0)
X = RNG.standard_normal((80, 60))
Y = 2 * X[:, 0] + RNG.standard_normal(80)


@pytest.mark.parametrize("then", ["bh", "knockoff", "stability(max_false=1)"])
def test_no_error_rate_is_promised_after_screening(then):
    with pytest.raises(wb.NotApplicable, match=r"same rows have screened; multi_split\(then=sis\)"):
        wb.fit(X, Y, f"sis(then={then})")


def test_a_screen_that_drops_nothing_leaves_the_claims_alone():
    assert wb.fit(X[:, :5], Y, "sis(then=bh)").p_values == pytest.approx(wb.fit(X[:, :5], Y, "bh").p_values)
    assert wb.fit(X[:, :5], Y, "sis(then=stability(pairs=3, rounds=1))").bound is not None
    assert wb.fit(X, Y, "sis(then=stability(pairs=3, rounds=1))").bound is None


def test_the_advised_way_to_screen_and_test_finds_the_effect():
    assert wb.fit(X, Y, "multi_split(then=sis(tune=bic), splits=5, rounds=1)").selected == [0]


def test_stability_refits_by_the_loss_that_selected():
    wild = Y + 200 * (np.arange(80) < 4)
    fit = wb.fit(X[:, :10], wild, "stability(then=lasso(loss=huber), pairs=3, rounds=1)")
    assert (fit.intercept, fit.coef[0]) == pytest.approx((0, 2), abs=0.4)
