"""Backward, stepwise, univariable and forward selection: against R, and against refitting every neighbour."""

import json
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from methods.cases import base, draw, fit_on
from numpy.testing import assert_allclose

import workbench as wb
from workbench import specs
from workbench_plugins.methods.likelihood import empty_model
from workbench_plugins.methods.models import LeastSquares
from workbench_plugins.methods.search import Rule, Search

pytestmark = pytest.mark.filterwarnings("error")

REFERENCE = Path(__file__).parents[1] / "data" / "reference"
R = json.loads((REFERENCE / "step.json").read_text())
FAMILIES = ["gaussian", "binomial", "poisson", "cox"]
METHODS = ["backward", "stepwise", "univariable"]


@dataclass(frozen=True)
class LogCosh(wb.Loss):
    name = "log_cosh"

    def value(self, y, eta, weights):
        return (np.logaddexp(y - eta, eta - y) - np.log(2)) @ weights

    def neg_gradient(self, y, eta, weights):
        return np.tanh(y - eta)

    def curvature(self, y, eta, weights):
        return 1 - np.tanh(y - eta) ** 2


def table(name, family, adjusted=False):
    """In factors_aliased, x7 is x4 - x6, the factor g is nested in h, and a level of f has two rows."""
    frame = pl.read_csv(REFERENCE / f"{name}.csv")
    X = frame.select(
        pl.col("^x.$"),
        *(
            (pl.col(f) == level).cast(float).alias(f"{f}{level}")
            for f in "fgh"
            for level in range(1, frame[f].max() + 1)
        ),
    )
    options = {"family": family, "blocks": [each if each[0] == "x" else each[0] for each in X.columns]}
    if family == "cox":
        options["status"] = frame["status"]
    if adjusted:
        options |= {
            "offset": frame["o"],
            "sample_weights": frame["w"],
            "penalty_weights": np.arange(X.width) != 7,
        }
    return X, frame[family], options


@pytest.mark.parametrize("case", ["plain", "adjusted"])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["factors", "factors_aliased"])
def test_selections_tests_and_intervals_are_those_of_r(name, family, case):
    X, y, options = table(name, family, case == "adjusted")
    expected, blocks = R[name][family][case], options["blocks"]
    fits = {method: wb.fit(X, y, method, **options) for method in ["ols", *expected["selected"]]}
    for method, variables in expected["selected"].items():
        assert fits[method].converged
        assert sorted({blocks[j] for j in fits[method].support}) == variables.split(), method
    p_values = fits["univariable"].p_values[[blocks.index(each) for each in expected["p_values"]]]
    assert_allclose(p_values, list(expected["p_values"].values()), rtol=1e-3)
    for method, intervals in expected["intervals"].items():
        assert fits[method].selected == sorted(intervals, key=X.columns.index)
        limits = [intervals.get(column, [np.nan, np.nan]) for column in X.columns]
        assert_allclose(fits[method].intervals, limits, atol=1e-5)


def deviance(problem, columns):
    eta = wb.refit(problem, np.array(columns, dtype=int)).linear_predictor(problem)[0]
    return 2 * problem.n * float(problem.loss(eta))


@pytest.mark.parametrize("columns", ["skewed", "rare"])
@pytest.mark.parametrize("family", ["binomial", "poisson", "cox", LogCosh()])
def test_each_step_is_the_one_that_refitting_every_neighbour_would_take(family, columns):
    rng = np.random.default_rng(0)
    Z = rng.standard_normal((60, 10)) + rng.standard_normal((60, 1)) / 2
    X, eta = np.exp(1.5 * Z) if columns == "skewed" else 1.0 * (Z > 1.4), Z[:, 0] - Z[:, 1] / 2
    y = {"binomial": eta > rng.logistic(size=60), "cox": rng.exponential(np.exp(-eta))}
    y = y.get(family, rng.poisson(np.exp(eta / 2)))
    data = wb.Data(X, y, family=family, status=rng.random(60) < 0.7 if family == "cox" else None)
    model = empty_model(data)
    for adds, rule in ((True, Rule(penalty=0.0)), (False, Rule(penalty=1e6))):
        before = set(model.columns)
        for _ in Search(model, rule, room=8).steps(adds, not adds):
            others = set(range(10)) - before if adds else before
            best = min(deviance(model.problem, sorted(before ^ {j})) for j in others)
            assert model.deviance == pytest.approx(best, abs=1e-3)
            before = set(model.columns)
        assert len(before) == 8 * adds


def test_a_column_whose_effect_an_outlier_hides_from_the_score_test_is_found():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 200))
    y = 2 * X[:, -1] + 0.7 * X[:, 0] > rng.logistic(size=300) - 2
    X[y.argmax(), -1] = 1e4
    assert abs(np.corrcoef(X[:, -1], y)[0, 1]) < 0.05
    assert wb.fit(X, y, "forward(size=1)", family="binomial").selected == [199]


@pytest.mark.parametrize("family", FAMILIES)
def test_forward_gives_the_unpenalised_fit_of_each_size_and_can_take_blocks_whole(family):
    X, y, options = table("factors", family, adjusted=True)
    path = wb.path(X, y, "forward", **options)
    assert path.sizes.tolist() == list(range(1, 19))
    blocks = np.array(options.pop("blocks"))
    for row in (0, 5):
        weights = np.where(path.coefs[row] != 0, 1, np.inf)
        fit = wb.fit(X, y, "ols", **options | {"penalty_weights": weights})
        assert_allclose([path.intercepts[row], *path.coefs[row]], [fit.intercept, *fit.coef], atol=1e-6)
    whole = wb.path(X, y, "forward(whole_blocks=True)", blocks=blocks, **options).supports
    assert [len(set(blocks[row])) for row in whole] == list(range(1, 12))
    assert all((np.isin(blocks, blocks[row]) == row).all() for row in whole)


@pytest.mark.parametrize("method", METHODS)
def test_a_factor_is_judged_alike_under_any_coding(method):
    X, y, options = table("factors", "poisson")
    every_level = X.with_columns(f0=1 - pl.sum_horizontal("^f.$"), h0=1 - pl.sum_horizontal("^h.$"))
    options["blocks"] += ["f", "h"]
    other = wb.fit(every_level[:, ::-1], y, method, family="poisson", blocks=options["blocks"][::-1])
    fit = wb.fit(X, y, method, family="poisson", blocks=options["blocks"][:-2])
    assert_allclose(other.predict(every_level), fit.predict(X), rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_rows_of_weight_zero_count_for_nothing(method):
    X, y = base(n=50, p=8)
    fit, expected = wb.fit(X, y, method, sample_weights=np.arange(50) < 30), wb.fit(X[:30], y[:30], method)
    assert_allclose(fit.intervals, expected.intervals)


def test_on_wide_data_backward_declines_and_the_others_stop_short_of_saturation():
    X, y = base(n=60, p=400)
    for method in ("backward", "stepwise(start=full)"):
        with pytest.raises(wb.NotApplicable, match=r"all 400 columns.*try stepwise"):
            wb.fit(X, y, method)
    for method, size in (("stepwise", 14), ("stepwise(alpha=0.05)", 14), ("stepwise(max_size=20)", 20)):
        fit = wb.fit(X, y, method)
        assert (len(fit.support), fit.selected[:2], len(fit.notices)) == (size, [0, 1], size == 14)
    assert set(range(20)) <= set(wb.fit(X, y, "stepwise", blocks=np.arange(400) // 20).selected)
    strict = wb.fit(X, y, "stepwise(alpha=0.0001)")
    assert (strict.selected, strict.notices) == ([0, 1], ())
    many = wb.fit(X, y, "univariable(alpha=0.5)")
    assert many.selected == np.flatnonzero(many.p_values < 0.5).tolist()
    assert (many.intervals, "ridge" in many.notices[-1]) == (None, True)


@pytest.mark.parametrize("method", ["backward", "stepwise", "backward(alpha=0.05)", "forward(size=4)"])
def test_a_column_that_separates_the_classes_is_selected_alone(method):
    X, _ = base(n=60, p=8)
    fit = wb.fit(X, X[:, 3] > 0, method, family="binomial")
    assert fit.selected == [3]
    assert any("separa" in notice for notice in fit.notices)


@pytest.mark.parametrize("method", METHODS[:2])
def test_an_exact_fit_takes_no_column_for_its_rounding(method):
    X, _ = base(p=12)
    assert wb.fit(X, X[:, 2] - X[:, 7], method).selected == [2, 7]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_difference_of_two_nearly_equal_columns_adds_nothing_to_them(family):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        start, duration = 1e4 * rng.standard_normal(40), rng.standard_normal(40)
        X, y = np.column_stack([start, start + duration, duration]), rng.poisson(np.exp(duration))
        model = empty_model(wb.Data(X, y, family=family))
        model.add(np.arange(3))
        assert (model.columns, model.aliased) == ([0, 1], [2])


def test_tests_that_lead_in_a_circle_end_with_no_variable_that_fails():
    class Fickle(LeastSquares):
        def p_values(self, moves, adding):
            return np.full(1, 0.01 if adding or len(self.columns) < 3 else 0.5)

    model = Fickle(wb.Data(*base()))
    sizes = [len(model.columns) for _ in Search(model, Rule(alpha=0.05), 4).steps(True, True)]
    assert sizes[:4] == [1, 2, 3, 2]
    assert sizes[-1] == 2


@pytest.mark.parametrize(
    ("spec", "message"),
    [("backward(criterion=bic, alpha=0.1)", "not both"), ("stepwise(start=full, max_size=2)", "start=empty")],
)
def test_contradictory_parameters_are_refused(spec, message):
    with pytest.raises(wb.UsageError, match=message):
        specs.one("method", spec)


def test_a_study_shows_what_selection_does_to_intervals():
    methods, scenario = ["ols", "oracle", "backward"], "linear(n=40, p=10, beta=[1, 0.3, 0.3], sigma=1)"
    scores = wb.compare(
        methods, scenario, ["coverage"], reps=100, workers=0, progress=False
    ).records.scores.collect()
    mean = dict(scores.group_by("method").agg(pl.mean("value")).rows())
    assert (mean["ols"], mean["oracle"]) == pytest.approx((0.95, 0.95), abs=0.04)
    assert mean["backward"] < 0.8


def test_naive_intervals_are_not_stored_but_a_later_metric_gets_them(tmp_path):
    def run(metrics, out=None):
        methods, scenario = ["oracle", "stepwise(criterion=bic)"], "linear(n=40, p=60)"
        return wb.compare(methods, scenario, metrics, reps=3, workers=0, progress=False, out=out)

    assert run(["rpe"], tmp_path / "run").records.fits.collect()["lower"].is_null().all()
    later, fresh = (
        run(["rpe", "interval_length"], out).records.scores.collect() for out in (tmp_path / "run", None)
    )
    assert later["value"].null_count() == 0
    assert later["value"].to_list() == fresh["value"].to_list()


@pytest.mark.parametrize("method", ["sis(then=backward)", "forward", "best_subset(size=2)", "oracle"])
def test_naive_intervals_are_those_of_the_selected_columns_and_are_no_evidence(method):
    replicate = draw("linear(n=40, p=14)")
    fit, data = fit_on(replicate, method), replicate.train
    assert_allclose(fit.intervals[fit.support], wb.fit(data.X[:, fit.support], data.y, "ols").intervals)
    assert np.isnan(np.delete(fit.intervals, fit.support, axis=0)).all()
    assert fit.evidence is None
    assert pickle.loads(pickle.dumps(fit)).selected == fit.selected


@pytest.mark.parametrize(
    ("among", "coverage", "length"),
    [("all", 2 / 4, 2), ("true", 1 / 3, 2.5), ("null", 1, 1), ("selected", 2 / 3, 2)],
)
def test_a_true_variable_that_is_left_out_is_a_miss_and_a_noise_one_does_not_count(among, coverage, length):
    replicate = draw("linear(beta=[1, 1, 1, 0, 0, 0])")
    limits = np.full((6, 2), np.nan)
    limits[[0, 1, 3]] = [[0, 2], [2, 5], [-0.5, 0.5]]
    fit = wb.Fit(np.array([1, 3, 0, 0.1, 0, 0]), 0.0, selection=wb.Selection(intervals=limits))
    for metric, expected in (("coverage", coverage), ("interval_length", length)):
        assert specs.one("metric", f"{metric}(among={among})").score(fit, replicate) == expected
