"""The error formulas, by simulation. Bounds allow about three standard errors of the simulation itself."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

import workbench as wb
from workbench.analysis import uncertainty
from workbench.analysis.paired import differences
from workbench.analysis.scores import ScoreMatrix
from workbench.analysis.uncertainty import estimate, holm, margin, resampled_medians, share_interval


def paired_draws(rng, methods, reps):
    """Skewed and strongly correlated, like prediction errors, and equal in distribution."""
    return rng.lognormal(sigma=0.5, size=reps) * rng.lognormal(sigma=0.2, size=(methods, reps))


def sample(values, overlap=0.0):
    return ScoreMatrix([f"m{i}" for i in range(len(values))], np.asarray(values, dtype=float), overlap)


@pytest.mark.parametrize(("stat", "truth"), [("mean", np.exp(0.125)), ("median", 1.0)])
@pytest.mark.parametrize("reps", [50, 51, 200])
def test_intervals_cover_neither_too_rarely_nor_too_often(stat, truth, reps):
    draws = np.random.default_rng(1).lognormal(sigma=0.5, size=(2000, reps))
    centres, errors = np.transpose([estimate(values, stat) for values in draws])
    assert 0.925 < np.mean(np.abs(centres - truth) <= margin(errors, reps - 1)) < 0.97


@pytest.mark.parametrize(
    ("stat", "reps", "spread"),
    [("mean", 50, stats.lognorm(0.5).std()), ("median", 2000, 1 / (2 * stats.lognorm(0.5).pdf(1)))],
)
def test_errors_match_theory(stat, reps, spread):
    """A mean's variance is unbiased at any size. The bootstrap promises a median's only in large samples."""
    draws = np.random.default_rng(1).lognormal(sigma=0.5, size=(2000, reps))
    errors = np.array([estimate(values, stat)[1] for values in draws])
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(spread / np.sqrt(reps), rel=0.05)


def test_the_medians_error_is_the_bootstraps():
    rng = np.random.default_rng(2)
    values = rng.exponential(size=41)
    brute = np.median(rng.choice(values, size=(40_000, 41)), axis=1).std()
    assert estimate(values, "median")[1] == pytest.approx(brute, rel=0.02)


@pytest.mark.parametrize("reps", [1, 2, 7, 30, 101, 1000])
def test_resampled_medians_are_medians_of_resamples(reps):
    values = np.random.default_rng(3).normal(size=reps).round(1)
    resamples = [np.repeat(values, counts) for counts in uncertainty._resample_counts(reps).T]
    np.testing.assert_allclose(resampled_medians(values), np.median(resamples, axis=1))


def test_a_difference_of_means_has_the_paired_t_interval_on_shared_replications():
    values = paired_draws(np.random.default_rng(4), 2, 40)
    values[0, :3] = values[1, -2:] = np.nan
    found = differences(sample(values), [("m0", "m1")]).row(0, named=True)
    expected = stats.ttest_rel(*values[:, 3:-2])
    assert (found["low"], found["high"]) == pytest.approx(expected.confidence_interval())
    assert (found["reps"], found["above"]) == (35, np.sum(values[0] > values[1]))


@pytest.mark.parametrize("stat", ["mean", "median"])
def test_paired_intervals_cover(stat):
    rng = np.random.default_rng(5)
    pairs = [(f"m{i}", f"m{i + 1}") for i in range(0, 1200, 2)]
    values = np.concatenate([paired_draws(rng, 2, 100) + np.array([[0.3], [0]]) for _ in pairs])
    found = differences(sample(values), pairs, stat)
    assert ((found["low"] <= 0.3) & (found["high"] >= 0.3)).mean() > 0.92
    # Coverage alone could be bought with width.
    assert found["se"].mean() == pytest.approx(found["difference"].std(), rel=0.2)


def test_a_long_runs_median_error_is_scaled_from_part_of_it():
    values = np.random.default_rng(6).normal(size=(2, 4 * uncertainty.MOST_RESAMPLED))
    exact = np.sqrt(2 * (np.pi / 2) / values.shape[1])
    assert differences(sample(values), [("m0", "m1")], "median")["se"][0] == pytest.approx(exact, rel=0.3)


def test_overlapping_splits_need_the_correction_and_it_suffices():
    """Held-out error of the training mean, on 40 splits of 100 rows: its expectation is 1 + 1/80."""
    rng = np.random.default_rng(8)
    covered = {0.0: [], 0.25: []}
    for rows in rng.normal(size=(600, 100)):
        shuffled = rng.permuted(np.tile(rows, (40, 1)), axis=1)
        errors = ((shuffled[:, 80:] - shuffled[:, :80].mean(axis=1, keepdims=True)) ** 2).mean(axis=1)
        for overlap, hits in covered.items():
            centre, se = estimate(errors, "mean", overlap)
            hits.append(abs(centre - (1 + 1 / 80)) <= margin(se, 39))
    assert np.mean(covered[0.0]) < 0.6
    assert 0.91 < np.mean(covered[0.25]) < 0.99


@pytest.mark.parametrize("stat", ["mean", "median"])
def test_the_correction_reaches_every_error(stat):
    values = paired_draws(np.random.default_rng(9), 2, 32)
    plain, corrected = (differences(sample(values, overlap), [("m0", "m1")], stat) for overlap in (0, 0.25))
    assert corrected["se"][0] == pytest.approx(3 * plain["se"][0])
    assert corrected["p"][0] > plain["p"][0]
    assert estimate(values[0], stat, 0.25)[1] == pytest.approx(3 * estimate(values[0], stat)[1])
    assert share_interval(0.5, 32, 0.25)[0] < share_interval(0.5, 32)[0]


def test_a_constant_difference_needs_enough_replications():
    def p(reps):
        return differences(sample([[0.7] * reps, [0.6] * reps]), [("m0", "m1")])["p"][0]

    assert p(1) is None
    assert p(3) == pytest.approx(stats.binomtest(3, 3).pvalue)
    assert p(20) < 1e-5


@pytest.mark.parametrize("stat", ["mean", "median"])
def test_differences_within_a_solvers_tolerance_are_ties(stat):
    values = np.random.default_rng(10).random(500)
    found = differences(sample([values, values * (1 + 1e-8)]), [("m0", "m1")], stat)
    assert found["difference", "p", "ties"].row(0) == (0, 1, 500)


def test_holm_leaves_out_missing_tests():
    np.testing.assert_allclose(holm([0.01, np.nan, 0.04, 0.03]), [0.03, np.nan, 0.06, 0.06])


@pytest.mark.parametrize("seed", range(5))
def test_holm_and_wilson_are_those_of_statsmodels(seed):
    rng = np.random.default_rng(seed)
    p = rng.random(12).round(1 + seed) ** 3
    assert np.allclose(wb.holm([np.nan, *p])[1:], multipletests(p, method="holm")[1], rtol=1e-12, atol=0)
    reps = rng.integers(1, 200, 30)
    counts = np.r_[0, reps[1], rng.binomial(reps[2:], 0.3)]
    expected = proportion_confint(counts, reps, method="wilson")
    assert np.allclose(wb.share_interval(counts / reps, reps), expected, rtol=0, atol=1e-12)
