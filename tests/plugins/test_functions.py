import os
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import workbench as wb
from workbench import registry, specs
from workbench.errors import ContractError


def scribbling_ols(X, y):
    X -= X.mean(axis=0)
    y -= y.mean()
    slopes = np.linalg.lstsq(X, y)[0]
    X[:] = y[:] = 0
    return slopes


def test_a_function_gets_raw_copies_and_its_intercept_is_derived(xy):
    before = [array.copy() for array in xy]
    fit, ols = wb.fit(*xy, scribbling_ols), wb.fit(*xy, "ols")
    assert_allclose([fit.intercept, *fit.coef], [ols.intercept, *ols.coef])
    for array, copy in zip(xy, before, strict=True):
        assert_array_equal(array, copy)


@pytest.mark.parametrize(
    ("p", "result", "intercept"),
    [
        (2, (1.0, 2), None),
        (2, (7, [1, 2]), 7),
        (2, np.array([[1.0], [2]]), None),
        (1, (7, 1), 7),
        (1, 1.0, None),
    ],
)
def test_slopes_are_told_from_an_intercept_with_slopes(xy, p, result, intercept):
    X, y = xy[0][:, :p], xy[1]
    fit = wb.fit(X, y, lambda X, y: result)
    assert fit.coef.tolist() == [1, 2][:p]
    assert fit.intercept == pytest.approx(np.mean(y - X @ fit.coef) if intercept is None else intercept)


@pytest.mark.parametrize(
    "result", [None, "text", np.zeros(7), np.zeros((2, 3)), np.full(6, np.nan), (np.inf, [0] * 6)]
)
def test_a_bad_result_names_the_function(xy, result):
    def culprit(X, y):
        return result

    with pytest.raises(ContractError, match="culprit"):
        wb.fit(*xy, culprit)


def test_a_function_gets_what_it_names(xy):
    seen = {}

    def greedy(a, b, folds, k=3, *, splits=None, sample_weights, penalty_weights, family, rng):
        seen.update(locals())
        return np.zeros(6)

    data = wb.Data(*xy, weights=np.arange(50), penalty_weights=[0, 1, 1, 1, 1, 1])
    method = specs.one("method", greedy, tune=specs.one("tuner", "cv(folds=4)"))
    fit = method.fit(data, rng := np.random.default_rng(0))
    assert fit.intercept == pytest.approx(np.average(xy[1], weights=data.weights))
    assert (seen["k"], seen["family"], seen["rng"]) == (3, "gaussian", rng)
    for name, expected in {
        "a": xy[0],
        "sample_weights": data.weights,
        "penalty_weights": data.penalty_weights,
    }.items():
        assert_array_equal(seen[name], expected)
    for number, (_, test) in enumerate(data.splits(4)):
        assert_array_equal(np.flatnonzero(seen["folds"] == number), test)
        assert_array_equal(seen["splits"][number][1], test)
    assert specs.identity(method) != specs.identity(specs.one("method", greedy))


def test_a_default_of_its_own_is_left_alone(xy):
    assert wb.fit(*xy, lambda X, y, folds=5: np.full(6, float(folds))).coef[0] == 5


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"sample_weights": np.arange(50)}, "weighted rows"),
        ({"penalty_weights": np.arange(6)}, "kept or weighted columns"),
        ({"family": "binomial"}, "a binomial outcome"),
        ({"time": np.arange(50)}, "take 'splits'"),
    ],
)
def test_a_function_is_skipped_where_it_would_be_wrong(xy, options, reason):
    with pytest.raises(wb.NotApplicable, match=reason):
        wb.fit(xy[0], np.arange(50) % 2, lambda X, y, folds: np.zeros(6), **options)


@pytest.mark.parametrize(
    ("function", "message"), [(lambda X: 0, "X and y"), (lambda X, y, alpha: 0, "'alpha'")]
)
def test_a_wrong_signature_is_refused_before_any_work(function, message):
    with pytest.raises(wb.UsageError, match=message):
        specs.resolve("method", function)


def test_labels():
    given = [scribbling_ols, lambda X, y: 0, partial(lambda X, y, k: 0, k=3), ("mine", scribbling_ols)]
    labels = [specs.resolve("method", spec)[0].label for spec in given]
    assert labels == ["scribbling_ols", "function", "function(k=3)", "mine"]


def test_global_random_numbers_are_seeded_and_put_back(xy):
    np.random.seed(3)
    first, second, other = (wb.fit(*xy, lambda X, y: np.random.rand(6), seed=seed).coef for seed in (1, 1, 2))
    assert_array_equal(first, second)
    assert (first != other).all()
    assert np.random.rand() == np.random.RandomState(3).rand()


def test_a_generator_function_keeps_one_truth_for_all_its_rows():
    def drawn(rng, truth_rng):
        X, beta = rng.standard_normal((20, 3)), truth_rng.standard_normal(3)
        return X, X @ beta, beta, 2.0, 4 * np.eye(3)

    replicate = specs.one("generator", drawn).replicate(wb.Streams(1, 0))
    assert_allclose(replicate.test.y, replicate.test.X @ replicate.truth.beta)
    assert not np.isin(replicate.test.X, replicate.train.X).any()
    assert (replicate.truth.sigma, replicate.truth.covariance.quadratic(np.ones(3))) == (2, 12)
    with pytest.raises(ContractError, match="truth_rng"):
        _ = specs.one("generator", lambda rng: drawn(rng, rng)).replicate(wb.Streams(1, 0)).test
    with pytest.raises(ContractError, match="beta must be 3 finite numbers"):
        specs.one("generator", lambda: (np.eye(3), [1, 2, 3], [1])).replicate(wb.Streams(1, 0))


def test_a_metric_function_needs_what_it_reads():
    functions = [lambda coef: 0, lambda coef, beta, y_test: 0, lambda f, r: r.truth.beta[len(f.path)]]
    needs = [specs.one("metric", function).all_needs() for function in functions]
    assert needs == [set(), {"truth", "test"}, {"truth", "path"}]


def test_all_of_them_give_the_same_numbers_on_workers(site):
    registry.load_plugin_file(
        site.write(
            "own.py",
            """
            class Double(wb.PiecewisePenalty):
                name = "double"
                def pieces(self, lam):
                    return [wb.Piece(0, 2 * lam)]
            @wb.hookimpl
            def workbench_penalties():
                return [Double]
            """,
        )
    )

    @dataclass(frozen=True)
    class Local(wb.PiecewisePenalty):
        name = "local"
        factor: Annotated[float, wb.Range(gt=0)] = 1.0

        def pieces(self, lam):
            return [wb.Piece(0, self.factor * lam)]

    def rows(rng):
        X = rng.standard_normal((30, 4))
        return X, X[:, 0] + rng.standard_normal(30), [1, 0, 0, 0]

    def process(X, y, script=os.getpid()):  # noqa: B008
        return [os.getpid() == script, 0.0, 0.0, 0.0]

    def noise(X, y, rng):
        return rng.random(4) + np.random.rand(4)

    def by_name(X, y):
        return wb.fit(X, y, "double").coef

    def error(coef, beta):
        return np.abs(coef - beta).max()

    methods = [
        scribbling_ols,
        "ols",
        "lasso",
        Local(),
        "double",
        noise,
        process,
        by_name,
        ("bad", lambda X, y: [np.nan] * 4),
    ]
    here, there = (
        wb.compare(methods, [rows], [error], reps=4, workers=count, progress=False) for count in (0, 2)
    )
    assert_frame_equal(*(each.frame.filter(pl.col("method") != "process") for each in (here, there)))
    assert not here.frame.equals(there.frame)
    means = dict(there.summary().select("method", "mean").rows())
    assert means["scribbling_ols"] == pytest.approx(means["ols"])
    assert means["local"] == pytest.approx(means["lasso"]) == means["double"]
    failed = there.records.fits.filter(pl.col("status") == "failed").collect()
    assert failed["method"].to_list() == ["bad"] * 4
    assert "NaN" in failed["message"][0]
