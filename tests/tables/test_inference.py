"""Intervals and p-values by sample splitting."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from table_coverage import coefficient_coverage, draw
from table_files import says, simulated

import workbench as wb
from workbench import specs


@pytest.mark.parametrize(
    ("dependence", "family"),
    [(None, "gaussian"), ("groups", "gaussian"), ("time", "gaussian"), (None, "binomial"), (None, "poisson")],
)
def test_intervals_cover(dependence, family):
    assert 0.91 <= coefficient_coverage(80, dependence, family) <= 0.99


def test_noise_is_seldom_significant_though_it_is_when_refitted_in_place():
    split, in_place = [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((60, 200)), rng.standard_normal(60)
        split += wb.infer(X, y, "sis(then=ols, keep=3)").frame["p"].to_list()
        selected = wb.fit(X, y, "sis(then=ols, keep=3)").selected
        in_place += sm.OLS(y, sm.add_constant(X[:, selected])).fit().pvalues[1:].tolist()
    assert np.mean(np.less(split, 0.05)) < 0.1 < 0.5 < np.mean(np.less(in_place, 0.05))


def test_figures_are_weighted_least_squares_with_hc3_errors():
    rng = np.random.default_rng(0)
    X, y, _ = draw(80, rng)
    weights = rng.uniform(0.5, 2, 80)
    found = wb.infer(X, y, sample_weights=weights, level=0.9)
    rows, columns = found.estimating_rows, found.frame["variable"].to_numpy()
    model = sm.WLS(y[rows], sm.add_constant(X[np.ix_(rows, columns)]), weights[rows])
    peer = model.fit(cov_type="HC3", use_t=True)
    assert not set(rows) & set(found.selecting_rows)
    np.testing.assert_allclose(found.frame["estimate"], peer.params[1:])
    # The jackknife has a factor (n - 1) / n that HC3 leaves out.
    np.testing.assert_allclose(found.frame["se"], peer.bse[1:] * np.sqrt(39 / 40))
    # The limits allow for more than that error does.
    assert (found.frame["high"].to_numpy() > peer.conf_int(0.1)[1:, 1]).all()
    assert (found.frame["low"].to_numpy() < peer.conf_int(0.1)[1:, 0]).all()


def test_rare_columns_and_a_skewed_outcome_keep_the_level():
    """The jackknife's t test rejects about 3% of these at the level of 1%."""
    frames = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        frames.append(wb.infer(1.0 * (rng.random((200, 30)) < 0.04), rng.lognormal(size=200), "ols").frame)
    frame = pl.concat(frames).drop_nulls("p")
    assert (frame["p"] < 0.01).mean() <= 0.01
    assert (2 * stats.norm.sf((frame["estimate"] / frame["se"]).abs()) < 0.01).mean() > 0.02


def test_a_factor_with_rare_levels_and_a_skewed_outcome_keeps_the_level():
    rng, X = np.random.default_rng(0), 1.0 * (np.repeat([0, 1, 2], [100, 10, 10])[:, None] == [1, 2])
    p = [wb.infer(X, rng.lognormal(0, 1.5, 120), "ols", blocks=[0, 0]).frame["p"][0] for _ in range(80)]
    assert np.sum(np.less(p, 0.05)) <= stats.binom.ppf(0.95, 80, 0.05)


@pytest.mark.parametrize("dependence", [None, "groups", "time"])
def test_an_interval_ends_at_0_at_the_level_of_its_p_value(dependence):
    X, y, keywords = draw(80, np.random.default_rng(0), dependence)
    X, y = np.exp(X[:, 2:6]), np.exp(y / 2)
    for row, p in enumerate(wb.infer(X, y, "ols", **keywords).frame["p"]):
        limits = wb.infer(X, y, "ols", level=1 - p, **keywords).frame["low", "high"].row(row)
        assert np.abs(limits).min() < 1e-6 * np.ptp(limits)


def test_ols_with_intervals_shows_one_model_where_cells_are_missing():
    frame = simulated(80).with_columns(x1=pl.when(pl.int_range(80) % 4 > 0).then("x1"))
    fitted, complete = (wb.fit_table(rows, "y", "ols") for rows in (frame, frame.drop_nulls()))
    text = fitted.view(fitted.intervals()).text()
    assert complete.view().headline() in text
    assert repr(complete.view().coefficients()).replace("−", "-") in text
    assert fitted.view().headline() not in text


def test_group_errors_are_those_of_leaving_each_group_out():
    X, y, keywords = draw(80, np.random.default_rng(0), "groups")
    found = wb.infer(X[:, :3], y, "lasso(lam=0.001)", **keywords)
    rows, groups = found.estimating_rows, keywords["groups"]
    assert not set(groups[rows]) & set(groups[found.selecting_rows])

    def slopes(rows):
        return np.linalg.lstsq(sm.add_constant(X[rows, :3]), y[rows])[0][1:]

    changes = [slopes(rows[groups[rows] != group]) - slopes(rows) for group in set(groups[rows])]
    np.testing.assert_allclose(found.frame["se"], np.sqrt(np.square(changes).sum(axis=0) * 0.9))


def test_time_selects_on_the_past():
    X, y, _ = draw(60, np.random.default_rng(0))
    found = wb.infer(X, y, time=-np.arange(60))
    assert found.selecting_rows.tolist() == list(range(30, 60))


def test_what_cannot_be_estimated_is_null_and_explained():
    X, y, _ = draw(60, np.random.default_rng(0))
    X[30:, 1], X[30:, 2], X[30:, 4] = 0, X[30:, 3], np.arange(30) == 7
    found = wb.infer(X[:, :5], y, "lasso(lam=0.001)", time=np.arange(60))
    assert found.frame["p"].is_null().to_list() == [False, True, True, True, True]
    assert says(found.notices, "is not estimable")
    separable = wb.infer(X[:, :1], X[:, 0] > 0, family="binomial")
    assert separable.frame["p"].to_list() == [None]
    assert says(separable.notices, "separate")


def test_filled_cells_are_not_taken_for_observations():
    frame = simulated(80).with_columns(x1=pl.when(pl.int_range(80) % 5 > 0).then("x1"))
    found = wb.fit_table(frame, "y").intervals()
    assert (found.estimating_rows % 5 > 0).all()
    assert says(found.notices, "missing cell")


def test_empty_crowded_and_tiny_cases():
    X, y, _ = draw(30, np.random.default_rng(0))
    assert wb.infer(X, y, "lasso(lam=100)").frame.is_empty()
    assert len(wb.infer(X, y, "ridge").frame) == 5
    with pytest.raises(wb.UsageError, match="at least 10 rows"):
        wb.infer(X[:9], y[:9])
    with pytest.raises(wb.UsageError, match="between 0 and 1"):
        wb.infer(X, y, level=95)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_a_method_that_selects_nothing_uses_all_rows_and_terms(family):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((90, 12))
    y = specs.one("family", family).sample(0.5 * X[:, 0], rng)
    found = wb.infer(X, y, "ols", family=family)
    peer = sm.GLM(y, sm.add_constant(X), getattr(sm.families, family.title())()).fit()
    assert (len(found.selecting_rows), len(found.estimating_rows)) == (0, 90)
    np.testing.assert_allclose(found.frame["estimate"], peer.params[1:], rtol=1e-6)
    assert found.frame.equals(wb.infer(X, y, "ols", family=family, seed=2).frame)
    if family == "gaussian":
        assert "ratio" not in found.frame.columns
    else:
        ends = found.frame["ratio", "ratio_low", "ratio_high"].to_numpy()
        np.testing.assert_allclose(np.log(ends), found.frame["estimate", "low", "high"].to_numpy())


def test_the_declaration_decides_whether_rows_are_split():
    class FirstTwo(wb.Method):
        name, tunable, selects = "first_two", False, False

        def path(self, data, rng, grid=None):
            return wb.Path([0.0, 1.0], 0.0, columns=np.arange(2), p=data.p)

    X, y, _ = draw(40, np.random.default_rng(0))
    found = wb.infer(X, y, FirstTwo())
    assert (found.frame["variable"].to_list(), len(found.estimating_rows)) == ([0, 1], 40)
    assert len(wb.infer(X, y, "sis(then=ols, keep=2)").estimating_rows) == 20
