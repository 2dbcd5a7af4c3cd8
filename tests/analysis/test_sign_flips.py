"""The paired test of means, and its adjustment. Bounds allow three standard errors of the simulation."""

from itertools import product

import numpy as np
import pytest
import standings_study
from scipy import stats

from workbench.analysis.uncertainty import against_best_adjusted, sign_flip_p


def enumerated(differences):
    signs = np.array(list(product((1, -1), repeat=len(differences))))
    return np.mean(np.abs(signs @ differences) >= abs(differences.sum()) - 1e-9)


@pytest.mark.parametrize(("reps", "tolerance"), [(2, 1e-9), (7, 1e-9), (10, 1e-9), (15, 0.02)])
def test_it_is_the_share_of_signs_that_give_as_large_a_sum(reps, tolerance):
    rng = np.random.default_rng(reps)
    size = (8, reps)
    differences = np.vstack(
        [rng.normal(0.5, 1, size), rng.standard_cauchy(size) + 1, rng.integers(-1, 3, size)]
    )
    np.testing.assert_allclose(sign_flip_p(differences), list(map(enumerated, differences)), atol=tolerance)


def test_for_a_yes_no_metric_it_is_mcnemars_test():
    for wins, losses in [(20, 8), (60, 35), (14, 2), (9, 9)]:
        (p,) = sign_flip_p(np.array([[1.0] * wins + [-1] * losses + [0, np.nan] * 10]))
        # A normal tail is heavier than a binomial one, so a small p-value errs on the large side.
        assert 0.99 < p / stats.binomtest(wins, wins + losses).pvalue < 1.5


def test_units_do_not_matter():
    differences = np.random.default_rng(0).normal(0.3, size=(1, 40))
    found = sign_flip_p(differences * np.array([[1], [-1e-200], [1e200]]))
    np.testing.assert_allclose(found, found[0])


def test_each_step_is_adjusted_for_the_pairs_that_remain():
    adjusted = against_best_adjusted([0.04, np.nan, 0.001, 0.02])
    np.testing.assert_allclose(adjusted, [0.06, np.nan, 0.006, 0.06])


@pytest.mark.parametrize("case", ["equal, light tails", "equal, heavy tails", "equal, yes/no"])
@pytest.mark.parametrize("reps", [6, 50])
def test_equal_methods_are_rarely_called_behind(case, reps):
    assert standings_study.rate(case, reps=reps) < 0.083


def test_it_finds_a_wild_method_that_t_tests_miss():
    assert standings_study.rate("one worse, and wild", studies=100) > 0.9
    assert standings_study.rate("one worse, and wild", standings_study.behind_by_t_tests, 100) < 0.3
