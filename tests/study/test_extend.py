"""Asking a run folder for more, for less, or for something changed."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from study.helpers import SMALL, assert_same_numbers, refitted, run, timings

import workbench as wb
from workbench.study import keys
from workbench.study.workers import stages

OTHER = "linear(n=25, p=5, beta=random(2))"
TABLE = Path(__file__).parents[1] / "data" / "reference" / "low.csv"


def test_only_what_is_new_is_computed(tmp_path):
    first = run(tmp_path)
    larger = {"methods": ["scad", "lasso"], "data": [OTHER, SMALL], "reps": 4}
    second = run(tmp_path, **larger)
    assert refitted(first, second) == timings(second).keys() - timings(first).keys()
    assert len(timings(second)) == 16
    assert_same_numbers(second, run(**larger))


def test_asking_for_less_deletes_nothing(tmp_path):
    larger = {"methods": ["scad", "lasso"], "data": [OTHER, SMALL], "metrics": ["rpe", "l2_error"], "reps": 4}
    first = run(tmp_path, **larger)
    assert_same_numbers(run(tmp_path), run())
    assert_same_numbers(wb.load(tmp_path).records, run())
    assert not refitted(first, run(tmp_path, **larger))


def test_a_new_metric_refits_nothing(tmp_path, monkeypatch):
    study = {"methods": ["lasso", "ridge"], "data": [OTHER, f"table({str(TABLE)!r}, target='y')"]}
    metrics = ["test_mse", "relative_model_error", "l2_error", "model_size"]
    expected = run(**study, metrics=metrics)
    run(tmp_path, **study, metrics=["l2_error", "fdr"])
    monkeypatch.delattr(stages, "fit")
    assert_same_numbers(run(tmp_path, **study, metrics=metrics), expected)
    count = len(list((tmp_path / "pieces").iterdir()))
    assert run(tmp_path, **study, metrics=["fdr"]).scores.collect().height == 9
    assert len(list((tmp_path / "pieces").iterdir())) == count


def test_a_new_metric_that_needs_the_path_gets_it(tmp_path):
    first = run(tmp_path)
    second = run(tmp_path, metrics=["objective", "l2_error"])
    assert_same_numbers(second, run(metrics=["objective", "l2_error"]))
    assert second.scores.collect()["value"].null_count() == 0
    assert timings(first) == timings(second)


def test_a_changed_seed_or_parameter_is_recomputed_and_the_run_says_so(tmp_path, capsys):
    first = run(tmp_path, methods=["lasso", 'scad(label="S")'])
    second = run(tmp_path, methods=["lasso", 'scad(a=3, label="S")'])
    assert {method for _, method, _ in refitted(first, second)} == {"S"}
    assert "Recomputing method S: the parameters changed." in capsys.readouterr().err
    assert_same_numbers(run(tmp_path, seed=2), run(seed=2))
    assert "the seed changed from 1 to 2" in capsys.readouterr().err


def test_a_changed_default_tuner_spares_methods_that_do_not_use_it(tmp_path):
    methods = ["lasso", "ols", "scad(tune=bic)"]
    first, second = run(tmp_path, methods=methods), run(tmp_path, methods=methods, tune="aic")
    assert {method for _, method, _ in refitted(first, second)} == {"lasso"}


def test_a_changed_file_is_recomputed_and_a_moved_one_is_not(tmp_path, capsys):
    def study(name):
        return run(
            tmp_path / "out", data=[("t", f"table({name!r}, target='y')")], metrics=None, base=tmp_path
        )

    shutil.copy(TABLE, tmp_path / "a.csv")
    first = study("a.csv")
    (tmp_path / "a.csv").rename(tmp_path / "b.csv")
    assert not refitted(first, study("b.csv"))
    pl.read_csv(TABLE).with_columns(pl.col("y") * 2).write_csv(tmp_path / "b.csv")
    assert refitted(first, study("b.csv")) == timings(first).keys()
    assert "Recomputing scenario t: the input changed." in capsys.readouterr().err


PLUGIN = """
import numpy as np
import workbench as wb

class First(wb.Method):
    name = "first"
    def path(self, data, rng, grid=None):
        return wb.Path(np.full(data.p, {value}), 0.0)

class Second(wb.Method):
    name = "second"
    def path(self, data, rng, grid=None):
        return wb.Path(np.zeros(data.p), 0.0)

@wb.hookimpl
def workbench_methods():
    return [First, Second]
"""


def test_changed_code_is_judged_per_component(tmp_path, capsys):
    def study(value):
        (tmp_path / "mine.py").write_text(PLUGIN.format(value=value))
        return run(tmp_path / "out", methods=["first", "second", "lasso"], plugins=[tmp_path / "mine.py"])

    before, after = study(1), study(2)
    assert {method for _, method, _ in refitted(before, after)} == {"first"}
    assert after.fits.collect()["values"][0].to_list() == [2] * 5
    assert "Recomputing method first: the code of first changed." in capsys.readouterr().err


def test_a_function_that_captures_another_value_is_recomputed_on_the_same_stream(tmp_path):
    def scaled(factor):
        return lambda X, y, rng: factor * rng.normal(size=5)

    once, twice = (run(tmp_path, methods=[scaled(factor)]).fits.select("values") for factor in (1, 2))
    assert_frame_equal(once.select(pl.all() * 2).collect(), twice.collect())


def test_a_new_version_is_recomputed(tmp_path, monkeypatch, capsys):
    first = run(tmp_path)
    monkeypatch.setattr(keys, "host_version", lambda: "99")
    assert refitted(first, run(tmp_path)) == timings(first).keys()
    assert "to 99" in capsys.readouterr().err


def test_a_generator_that_draws_differently_is_recomputed(tmp_path, capsys):
    shift = tmp_path / "shift"

    def reading(rng):
        X = rng.normal(size=(20, 2))
        return X, X[:, 0] + float(shift.read_text()), np.array([1.0, 0])

    shift.write_text("1")
    first = run(tmp_path / "out", data=[reading])
    shift.write_text("2")
    assert refitted(first, run(tmp_path / "out", data=[reading])) == timings(first).keys()
    assert "draws different data" in capsys.readouterr().err


NOISY = {
    "methods": ["ols", "oracle"],
    "data": ["linear(n=30, p=5, beta=[3], sigma=each(0.1, 2))"],
    "reps": 10,
}


def standard_errors(records):
    return (
        wb.Results(records)
        .summary()
        .group_by("scenario", maintain_order=True)
        .agg(pl.max("mean_se"))["mean_se"]
    )


def test_replications_are_added_only_where_the_precision_is_lacking(tmp_path):
    records = run(tmp_path, **NOISY, target_se={"l2_error": 0.03})
    quiet, noisy = (info.reps for info in records.study.scenarios)
    assert quiet == 10 < noisy < 400
    assert standard_errors(records).max() <= 0.03
    run(tmp_path, **NOISY | {"reps": 500})
    again = run(tmp_path, **NOISY, target_se={"l2_error": 0.03})
    assert_same_numbers(records, again)
    assert not refitted(records, again)


@pytest.mark.parametrize(
    ("study", "reps", "why"),
    [
        (NOISY | {"metrics": ["test_mse"], "max_reps": 25}, 25, "the cap is reached"),
        ({"data": [f"table({str(TABLE)!r}, target='y')"], "metrics": ["test_mse"]}, 3, "more splits"),
    ],
)
def test_a_precision_out_of_reach_is_said_to_be(capsys, study, reps, why):
    assert run(**study, target_se={"test_mse": 1e-6}).study.scenarios[-1].reps == reps
    assert why in capsys.readouterr().err
