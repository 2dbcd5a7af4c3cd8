"""Intervals and p-values by sample splitting."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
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
    np.testing.assert_allclose(
        found.frame["high"] - found.frame["estimate"], peer.conf_int(0.1)[1:, 1] - peer.params[1:], rtol=0.013
    )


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
