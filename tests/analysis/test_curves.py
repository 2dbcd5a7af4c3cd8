"""The figures behind the charts, against direct computation."""

import made_up
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import workbench as wb
from workbench.analysis import coefficients
from workbench.analysis.study import Analysis
from workbench.analysis.traces import chosen_branches, coefficient_paths
from workbench_plugins.sections.curves import calibration, roc_curves
from workbench_plugins.sections.solvers import excess_objective

RECORDS = made_up.full_study(["a", "b", "c"], scenarios=1, reps=41, p=8)


def dense(method):
    return np.array(RECORDS.fits.filter(method=method, status="ok").collect()["values"].to_list())


def test_frequencies_and_boxes_count_unselected_as_zero_and_leave_out_failures():
    estimates = dense("c")
    assert len(estimates) == 40
    shares = coefficients.selection_frequency(RECORDS).filter(method="c").sort("column")["share"]
    np.testing.assert_allclose(shares, (estimates != 0).mean(axis=0))
    variables = pl.select(
        scenario=pl.lit(RECORDS.study.scenarios[0].label), column=pl.int_range(8, dtype=pl.UInt32)
    )
    boxes = coefficients.estimate_quantiles(RECORDS, variables).filter(method="c")
    expected = np.quantile(estimates, list(coefficients.QUANTILES.values()), axis=0)
    np.testing.assert_allclose(boxes[list(coefficients.QUANTILES)].to_numpy().T, expected)
    np.testing.assert_allclose(boxes["mean"], estimates.mean(axis=0))


def test_wide_data_shows_true_columns_and_the_most_selected_noise():
    frequency = pl.DataFrame({"column": [0, 700, 800, 900], "share": [1.0, 0.1, 0.9, 0.5]})
    assert coefficients.notable_columns(frequency, [0, 5], p=1000, most=4) == [0, 5, 800, 900]
    assert coefficients.notable_columns(frequency, list(range(21)), p=1000, most=4) == [0, 10, 20, 800]


def test_thinned_paths_keep_the_chosen_fit_and_its_coefficients():
    traces = RECORDS.traces.filter(method="a").collect()
    other_branch = traces.with_columns(
        branch=pl.lit("gamma=2"), chosen=False, candidate=pl.col("candidate") + 100
    )
    branches = chosen_branches(pl.concat([traces, other_branch]), points=10)
    assert branches["candidate"].to_list() == [0, 10, 20, 30, 39, 40, 50, 60, 70, 80, 90, 99]
    chosen = branches.filter("chosen").row(0, named=True)
    drawn = coefficient_paths(branches, [0, 1], most=30).filter(pl.col("value") != 0, x=chosen["x"])
    assert drawn["value"].to_list() == [value for value in chosen["values"] if value]


def predictions(y, predicted):
    return pl.DataFrame(
        {"method": "m", "rep": range(len(y)), "y": y.tolist(), "predicted": predicted.tolist()}
    )


def test_the_area_under_the_roc_curve_is_the_auc():
    rng = np.random.default_rng(0)
    risk = rng.random((20, 200)).round(1)
    y = 1.0 * (rng.random(risk.shape) < risk)
    curve = roc_curves(predictions(y, risk), 0)
    auc = np.mean([roc_auc_score(*split) for split in zip(y, risk, strict=True)])
    assert np.trapezoid(curve["value"], curve["rate"]) == pytest.approx(auc, abs=0.003)
    constant = roc_curves(predictions(y, np.full_like(risk, 0.3)), 0)
    np.testing.assert_allclose(constant["value"], constant["rate"], atol=1e-9)
    assert roc_curves(predictions(np.ones((2, 5)), risk[:2, :5]), 0).is_empty()


def test_calibration_intervals_cover_right_probabilities_and_miss_wrong_ones():
    rng = np.random.default_rng(1)
    covered = {1: [], 3: []}
    for _ in range(40):
        risk = rng.uniform(0.1, 0.9, (30, 60))
        y = 1.0 * (rng.random(risk.shape) < risk)
        for power, hits in covered.items():
            bins = calibration(predictions(y, risk**power), 0)
            hits.extend(bins["predicted"].is_between(bins["low"], bins["high"]))
    assert 0.91 < np.mean(covered[1]) < 0.99
    assert np.mean(covered[3]) < 0.05


def test_bins_in_which_all_rows_agree_still_have_an_interval():
    y = np.tile([0.0, 0, 0, 1, 1, 1], (30, 1))
    separated = predictions(y, 0.1 + 0.8 * y)
    fresh, resplit = (calibration(separated, overlap) for overlap in (0, 0.25))
    assert fresh["high"][0] == pytest.approx(1.96**2 / (90 + 1.96**2), rel=1e-3)
    assert resplit["high"][0] == pytest.approx(1.96**2 / (90 / 8.5 + 1.96**2), rel=1e-3)


def test_objectives_are_compared_only_between_solvers_of_one_problem():
    methods = ["lasso(solver=each(active_set, lqa), n_lambdas=8)", "scad(n_lambdas=8)"]
    data = ["linear(n=40, p=5, beta=[2, 1])"]
    metrics = ['objective(label="reached")']
    results = wb.compare(methods, data, metrics, tune="bic", reps=3, workers=0, progress=False)
    excess = excess_objective(results, "reached")
    assert excess["method"].to_list() == [method.label for method in results.records.study.methods[:2]]
    assert excess["value"][0] == 0
    assert Analysis(results.records).ranked("reached")["standing"].is_null().all()
