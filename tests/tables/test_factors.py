"""A table's factors are blocks: selected, reported and tested as one variable."""

import numpy as np
import polars as pl
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import workbench as wb
from workbench.analysis.own_data import Selections
from workbench.analysis.variables import by_variable


def clinic(n=120, seed=0):
    rng = np.random.default_rng(seed)
    ward, age = rng.integers(0, 4, n), rng.normal(50, 10, n)
    y = np.array([0, 2, 0, -2])[ward] + age / 10 + rng.standard_normal(n)
    text = {"ward": np.array(list("abcd"))[ward], "site": rng.choice(list("xyz"), n)}
    return pl.DataFrame({**text, "age": age, "sex": rng.choice(["f", "m"], n), "y": y})


def test_the_fit_and_its_tests_do_not_depend_on_the_reference_level():
    frame = clinic()
    one, two = (wb.fit_table(frame, "y", "group_scad", reference={"ward": level}) for level in "ad")
    assert one.table.data.names != two.table.data.names
    assert_allclose(one.predict(frame)["predicted"], two.predict(frame)["predicted"], atol=1e-5)
    tests = [fitted.intervals().frame.drop_nulls("p_holm") for fitted in (one, two)]
    assert "ward" in tests[0]["variable"]
    assert_allclose(tests[0]["p_holm"], tests[1]["p_holm"], rtol=1e-6)


def test_a_fit_counts_a_factor_once_and_lists_its_levels_together():
    fitted = wb.fit_table(clinic(), "y", "group_mcp(tune=bic)", reference={"ward": "a"})
    assert "selects 2 of 4 variables" in repr(fitted)
    assert fitted.coefficients["variable"].to_list() == ["(intercept)", "age", "ward=b", "ward=c", "ward=d"]


def test_the_joint_test_is_the_robust_wald_test():
    fitted = wb.fit_table(clinic(), "y", "ols")
    data, frame = fitted.table.data, fitted.intervals().frame
    robust = sm.OLS(data.y, sm.add_constant(data.X)).fit(cov_type="HC3")
    site = np.eye(data.p + 1)[1:][data.blocks == "site"]
    wald = robust.wald_test(site, use_f=False, scalar=True).statistic * data.n / (data.n - 1)
    changes = site @ robust.model.pinv_wexog * np.sqrt(robust.het_scale)
    shares = np.diag(changes.T @ np.linalg.solve(changes @ changes.T, changes))
    df = 3 / (shares @ shares)
    expected = stats.f.sf(wald * (df - 1) / (2 * df), 2, df - 1)
    assert_allclose(frame.filter(variable="site")["p"].item(), expected, rtol=1e-6)
    tested = frame.drop_nulls("p_holm")
    assert tested["variable"].to_list() == ["ward", "site", "age", "sex=f"]
    assert_allclose(tested["p_holm"], wb.holm(tested["p"].to_numpy()))


def test_the_joint_test_keeps_its_level_with_rare_levels():
    rng, rejected = np.random.default_rng(2), 0
    X = 1.0 * (np.arange(10).repeat(2 * np.arange(1, 11))[:, None] == np.arange(9))
    for _ in range(150):
        rejected += wb.infer(X, rng.standard_normal(len(X)), "ols", blocks=[0] * 9).frame["p"][0] < 0.05
    assert rejected <= stats.binom.ppf(0.95, 150, 0.05)


def test_a_singular_block_is_tested_by_its_span():
    data = wb.read_table(clinic(), "y").data
    spare = 1 - data.X[:, data.blocks == "site"].sum(axis=1)
    full = wb.infer(np.column_stack([data.X, spare]), data.y, "ols", blocks=[*data.blocks, "site"]).frame
    usual = wb.infer(data.X, data.y, "ols", blocks=data.blocks).frame
    assert_allclose(full["p_holm"].drop_nulls(), usual["p_holm"].drop_nulls())


def test_one_selected_level_brings_its_whole_factor_to_the_intervals():
    frame = clinic().with_columns(y=pl.col("age") / 100 + 5 * (pl.col("ward") == "b"))
    frame = frame.with_columns(pl.col("y") + np.random.default_rng(1).standard_normal(len(frame)))
    inference = wb.fit_table(frame, "y", "lasso(lam=1)", reference={"ward": "a"}).intervals()
    assert inference.selection.selected == ["ward=b"]
    assert inference.frame["variable"].to_list() == ["ward", "ward=b", "ward=c", "ward=d"]


def test_a_level_with_one_class_does_not_cost_the_other_intervals():
    frame = clinic(300).with_columns(y=(pl.col("y") > 5) & (pl.col("ward") != "d"))
    inference = wb.fit_table(frame, "y", "ols", reference={"ward": "a"}).intervals()
    without = wb.fit_table(
        frame.filter(pl.col("ward") != "d"), "y", "ols", reference={"ward": "a"}
    ).intervals()
    assert inference.frame.filter(variable="ward=d")["estimate"].item() is None
    assert_allclose(inference.frame["p"].drop_nulls(), without.frame["p"], rtol=1e-5)
    assert "never varies" in inference.notices[0]


def test_a_comparison_reports_factors_as_variables(tmp_path):
    table = wb.table(clinic(), "y", keep=["site"], reference={"ward": "a"})
    results = wb.compare(data=[table], reps=2, tune="bic", workers=0, progress=False)
    assert results.summary().filter(method="group_lasso", metric="model_size")["mean"].item() <= 4
    records = by_variable(results.records)
    [scenario] = records.study.scenarios
    assert (scenario.names, scenario.kept) == (["ward", "site", "age", "sex=f"], [1])
    assert Selections(records, scenario).sizes().filter(method="ridge")["median"].item() == 3
    assert "ward and age" in results.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "ward=b" in results.selection()["variable"]
