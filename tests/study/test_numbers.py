"""The same study gives the same numbers, however it is run."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from study.helpers import SMALL, assert_same_numbers, failures, run

import workbench as wb
from workbench.analysis import records as schemas
from workbench.study.run import coordinator
from workbench.study.store import pieces
from workbench.study.workers import executors as workers
from workbench.study.workers import rows, stages
from workbench.study.workers.job import ResultRow
from workbench.study.workers.rows import encode

WIDE = "linear(n=25, p=60, beta=random(3), rho=0.5)"
TABLE = Path(__file__).parents[1] / "data" / "reference" / "low.csv"


def guess(X, y, rng):
    return rng.normal(size=X.shape[1]) + np.random.normal()


def test_workers_do_not_change_the_numbers():
    study = {"methods": ["lasso", "scad", guess], "data": [SMALL, WIDE, f"table({str(TABLE)!r}, target='y')"]}
    study |= {"metrics": ["test_mse", "l2_error"], "reps": 4}
    assert_same_numbers(run(**study), run(**study, workers=2))


def test_a_job_that_outgrows_this_process_moves_to_a_pool(monkeypatch):
    expected = run(reps=30)
    pools = []
    monkeypatch.setattr(coordinator, "SECONDS_TO_START", 0)
    monkeypatch.setattr(coordinator.Coordinator, "_cores", staticmethod(lambda: 2))
    monkeypatch.setattr(
        coordinator,
        "PoolExecutor",
        lambda payload, timeout, _, __, to: (
            pools.append(1) or workers.PoolExecutor(payload, timeout, 1, 1, to)
        ),
    )
    assert_same_numbers(expected, run(reps=30, workers=None))
    assert pools == [1]


def test_a_small_job_starts_no_process(monkeypatch):
    run()
    monkeypatch.delattr(coordinator, "PoolExecutor")
    assert run(workers=None).fits.collect().height == 3


def test_order_and_company_do_not_change_the_numbers():
    alone = run(methods=["scad", guess], data=[WIDE], reps=2)
    among = run(methods=["ridge", guess, "adaptive_lasso", "scad"], data=[SMALL, WIDE], reps=3)
    keys = ["scenario", "method", "rep"]
    expected = alone.fits.drop("seconds").collect()
    found = expected.select(keys).join(among.fits.drop("seconds").collect(), keys, maintain_order="left")
    assert_frame_equal(expected, found, check_exact=True)


def test_seed_replicate_scenario_and_method_each_have_their_own_stream():
    def other(X, y, rng):
        return guess(X, y, rng)

    study = {"methods": [guess, other], "data": [SMALL, WIDE]}
    firsts = [run(**study, seed=seed).fits.collect()["values"].list.first() for seed in (1, 2)]
    assert pl.concat(firsts).n_unique() == 2 * 2 * 2 * 3


def test_labels_and_written_defaults_change_nothing():
    records = run(
        methods=["scad", "scad(a=3.7)", 'scad(label="S")'], data=[SMALL, SMALL[:-1] + ', label="x")']
    )
    cells = records.scores.group_by("scenario", "method").agg("value").collect()
    assert cells.height == 6
    assert cells["value"].n_unique() == 1


def test_a_table_is_split_alike_wherever_it_lies(tmp_path):
    shutil.copy(TABLE, tmp_path / "moved.csv")
    study = {"metrics": ["test_mse"]}
    here = run(data=[("t", f"table({str(TABLE)!r}, target='y')")], **study)
    there = run(data=[("t", "table('moved.csv', target='y')")], base=tmp_path, **study)
    assert_same_numbers(here, there)


def test_stored_numbers_are_exact():
    values = np.random.default_rng(0).integers(2**64, size=50_000, dtype=np.uint64).view(np.float64)
    values = values[np.isfinite(values)]
    piece = pieces.serialise(pieces.parse(encode(ResultRow("s", "m", 0, "ok", values=values.tolist()))))
    assert np.array_equal(pieces.scan([piece]).collect()["values"][0].to_numpy(), values)
    assert tuple(pieces.COLUMNS) == ResultRow.__struct_fields__


def test_every_frame_is_filled():
    binary = "linear(n=40, p=4, beta=[2], family=binomial)"
    records = run(data=[SMALL, binary, f"table({str(TABLE)!r}, target='y')"], metrics=["rpe", "auc"], reps=2)
    for name in ("scores", "fits", "truths", "traces", "predictions", "finals"):
        frame = getattr(records, name).collect()
        assert frame.schema == pl.Schema(getattr(schemas, name.upper()))
        assert frame.height
    assert set(records.scores.select("scenario", "metric").collect().rows()) == {
        (SMALL, "rpe"),
        (binary, "auc"),
    }
    assert records.truths.collect().row(0) == (SMALL, 0, [0, 1], [3.0, 1.5], None)

    cell = (pl.col("scenario") == SMALL) & (pl.col("method") == "lasso")
    stored, fit = records.fits.filter(cell).collect().row(0, named=True), wb.replay("lasso", SMALL, 0)
    assert (stored["columns"], stored["values"]) == (fit.selected, fit.coef[fit.support].tolist())
    trace = records.traces.filter(cell).collect()
    assert trace["position"].to_list() == fit.path.lambdas.tolist()
    assert trace.filter("chosen")["values"].to_list() == [stored["values"]]


def test_a_large_run_is_read_lazily_to_the_same_effect(monkeypatch):
    held = run(methods=["lasso", "ridge"], data=[SMALL, WIDE])
    monkeypatch.setattr("workbench.study.store.reading.LARGEST_HELD", 0)
    lazy = run(methods=["lasso", "ridge"], data=[SMALL, WIDE])
    assert_frame_equal(held.scores.collect(), lazy.scores.collect(), check_exact=True)
    assert_frame_equal(*(r.fits.drop("seconds").collect() for r in (held, lazy)), check_row_order=False)


def test_code_that_cannot_be_sent_runs_here(capsys):
    lock = threading.Lock()

    def guarded(X, y):
        with lock:
            return np.ones(X.shape[1])

    assert run(methods=[guarded], workers=2).fits.collect()["status"].to_list() == ["ok"] * 3
    assert "Running in this one process" in capsys.readouterr().err
    with pytest.raises(wb.UsageError, match="cannot be sent"):
        run(methods=[guarded], workers=2, timeout=5)


SCRIPT = """
import os, sys
import numpy as np
from threadpoolctl import threadpool_info
import workbench as wb

print("started")

def spy(X, y):
    print("from a worker")
    heavy = {"polars", "altair", "pandas"} & set(sys.modules)
    return [os.getpid(), 1.0 + len(heavy), max(pool["num_threads"] for pool in threadpool_info())]

results = wb.compare([spy], "linear(n=20, p=3, beta=[1])", "model_size", reps=2, workers=1)
[[pid, heavy, threads]] = results.records.fits.collect()["values"].unique()
print(pid != os.getpid(), heavy - 1, threads)
"""


def test_a_script_needs_no_guard_and_its_workers_stay_light(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "started\nTrue 0.0 1.0\n", done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


class GlobalDraws(wb.Generator):
    name = "global_draws"
    n = 30

    def truth(self, rng):
        return wb.Truth(np.ones(3))

    def sample(self, truth, n, rng):
        X = np.random.normal(size=(n, 3))
        return wb.Data(X, X @ truth.beta + np.random.normal(size=n))


def test_late_draws_and_metrics_that_use_the_global_generator_are_repeatable():
    def lottery(coef):
        return np.random.normal()

    study = {"methods": ["lasso(tune=validation)"], "data": [GlobalDraws()], "metrics": ["test_mse", lottery]}
    first = run(**study)
    assert_same_numbers(first, run(**study))
    assert first.scores.collect()["value"].n_unique() == 6


def test_a_replicate_may_be_numbered_by_numpy():
    assert (wb.replay("lasso", SMALL, np.int64(1)).coef == wb.replay("lasso", SMALL, 1).coef).all()
    with pytest.raises(wb.UsageError, match="no replicate '1'"):
        wb.replay("lasso", SMALL, "1")


def test_drawing_ahead_and_seeding_on_first_use_change_no_number(monkeypatch):
    study = {"methods": ["lasso", "multi_split(splits=2)", "knockoff"], "metrics": ["l2_error", "test_mse"]}
    quick = run(**study, reps=6)
    monkeypatch.setattr(rows, "DRAWN_AHEAD", 0)
    monkeypatch.setattr(stages, "_SeededOnUse", lambda method, streams: method.rng(streams))
    assert_same_numbers(quick, run(**study, reps=6))
    assert not failures(quick)
