"""Other people's code raises, crashes and hangs. It harms only its own fit."""

import os
import time
import warnings

import numpy as np
import polars as pl
import pytest
from study.helpers import FAULTY, SMALL, assert_same_numbers, failures, is_gone, refitted, run, wait_until

import workbench as wb
from workbench import registry
from workbench.cli.run_output import run_and_present
from workbench.study.plan.definition import Source, define
from workbench.study.run.coordinator import RunOptions


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("raise", "method 'flaky' raised ValueError: no luck"),
        ("exit", "method 'flaky' raised SystemExit: 3"),
        ("memory", "method 'flaky' ran out of memory"),
        ("nan", "method 'flaky' returned NaN"),
        ("shape", "method 'flaky' returned coefficients of shape"),
    ],
)
def test_a_failing_method_is_recorded(how, message):
    records = run(methods=[("bad", f"flaky(how={how!r})"), "ols"], plugins=FAULTY)
    assert list(failures(records)) == [("bad", 1)]
    assert failures(records)["bad", 1].startswith(message)
    assert records.scores.collect().height == 5


@pytest.mark.parametrize("how", ["raise", "nan", "shape"])
def test_a_failing_metric_fails_the_fit_only_while_it_is_asked_for(tmp_path, how):
    records = run(tmp_path, metrics=[f"flaky_metric(how={how!r})", "l2_error"], plugins=FAULTY)
    assert list(failures(records)) == [("lasso", 1)]
    assert "metric 'flaky_metric'" in failures(records)["lasso", 1]
    assert records.scores.collect()["value"].null_count() == 1
    assert_same_numbers(run(tmp_path), run())


@pytest.mark.parametrize(
    ("how", "on", "reps"), [("raise", 0, [0]), ("shape", 1, [1]), ("nan", -1, [0, 1, 2])]
)
def test_a_failing_generator_is_recorded(how, on, reps):
    found = failures(run(data=[f"flaky_data(how={how!r}, on={on})"], plugins=FAULTY))
    assert list(found) == [("lasso", rep) for rep in reps]
    assert all("generator 'flaky_data'" in message for message in found.values())


def test_a_method_that_cannot_apply_is_skipped_with_the_reason():
    fits = run(methods=["ols"], data=["linear(n=10, p=20, beta=[1])"]).fits.collect()
    assert fits["status"].to_list() == ["skipped"] * 3
    assert all(fits["message"])


def test_warnings_become_notices():
    def grumbling(X, y):
        for _ in range(3):
            warnings.warn("hard \udc80 going", stacklevel=1)
        return np.zeros(5)

    notices = run(methods=[grumbling, "lasso"]).fits.collect()["notices"].to_list()
    assert notices == [["UserWarning: hard \\udc80 going"]] * 3 + [[]] * 3


def test_a_crash_is_pinned_on_its_stage_and_a_kill_from_outside_costs_nothing(tmp_path):
    unlucky = f"flaky(how='killed_once', on=0, note={str(tmp_path / 'killed')!r})"
    methods = ["lasso", ("bad", "flaky(how='segfault')"), ("unlucky", unlucky)]
    records = run(methods=methods, plugins=FAULTY, workers=None)
    assert failures(records) == {("bad", 1): "method 'flaky' crashed its process (Segmentation fault)"}
    assert (tmp_path / "killed").exists()
    assert records.scores.collect().height == 8


def test_a_crash_in_a_generator_fails_its_replicate():
    records = run(methods=["lasso", "ols"], data=["flaky_data(how='quit', on=2)"], plugins=FAULTY, workers=1)
    message = "generator 'flaky_data' ended its process with status 0"
    assert failures(records) == {("lasso", 2): message, ("ols", 2): message}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_a_crash_is_noticed_while_a_forked_child_lives_on(tmp_path):
    note = tmp_path / "pids"
    records = run(methods=[("bad", f"flaky(how='orphan', note={str(note)!r})")], plugins=FAULTY, workers=1)
    assert failures(records) == {("bad", 1): "method 'flaky' ended its process with status 7"}
    wait_until(lambda: all(is_gone(int(pid)) for pid in note.read_text().split()))


def test_a_worker_that_holds_much_memory_is_not_replaced():
    held = []

    def large(X, y):
        if not held:
            held.append(np.ones(45_000_000))
            # loky looks for leaks once a second.
            time.sleep(1.1)
        return np.full(5, float(os.getpid()))

    assert run(methods=[large], workers=1).fits.collect()["values"].n_unique() == 1


def test_a_timeout_stops_compiled_code_and_its_children(tmp_path):
    note = tmp_path / "pids"
    methods = ["flaky", ("stuck", f"flaky(how='hang', on=2, note={str(note)!r})"), "flaky(on=0)"]
    study = {"methods": methods, "plugins": FAULTY, "workers": 1, "timeout": "2s"}
    records = run(tmp_path / "out", **study)
    assert failures(records) == {("stuck", 2): "method 'flaky' timed out after 2 s"}
    assert records.scores.collect().height == 8
    wait_until(lambda: all(is_gone(int(pid)) for pid in note.read_text().split()))

    note.unlink()
    run(tmp_path / "out", **study)
    assert not note.exists()

    # With no limit it is tried again. A folder in the note's place makes it raise before it can hang.
    note.mkdir()
    again = run(tmp_path / "out", **study | {"workers": 0, "timeout": None})
    assert "IsADirectoryError" in failures(again)["stuck", 2]
    assert not refitted(records, again)


def test_failures_are_kept_until_a_retry_is_asked_for(tmp_path):
    switch = tmp_path / "mended"

    def fragile(X, y):
        if y[0] > 0:
            switch.read_text()
        return np.ones(5)

    first = run(tmp_path / "out", methods=[fragile], reps=8)
    switch.touch()
    assert failures(run(tmp_path / "out", methods=[fragile], reps=8)) == failures(first) != {}
    retried = run(tmp_path / "out", methods=[fragile], reps=8, retry_failed=True)
    assert retried.fits.filter(pl.col("status") == "ok").collect().height == 8
    assert {cell[1:] for cell in refitted(first, retried)} == failures(first).keys()


def test_a_timeout_cannot_be_kept_without_a_worker():
    with pytest.raises(wb.UsageError, match="workers cannot be 0"):
        run(timeout=1)


def test_from_python_a_failure_is_told_with_a_call_that_replays_it(capsys):
    def picky(X, y):
        if y[0] > 0:
            raise ValueError(f"not {y[0]}")
        return X[0]

    wb.compare([picky], SMALL, reps=5, seed=7, tune="bic", workers=0)
    told, call = capsys.readouterr().err.splitlines()[-2:]
    with pytest.raises(ValueError, match="not") as raised:
        eval(call, {"wb": wb, "picky": picky})
    assert told.endswith(str(raised.value))


def test_a_scenario_that_cannot_be_drawn_leaves_the_others_their_report(tmp_path):
    registry.load_plugin_file(FAULTY)
    results = wb.compare("lasso", [SMALL, "flaky_data(how='nan', on=-1)"], reps=2, workers=0, out=tmp_path)
    assert results.summary().group_by("scenario", maintain_order=True).max()["failed"].to_list() == [0, 2]
    assert "flaky_data" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_timeout_covers_the_first_draw(tmp_path):
    data = [("stuck", f"flaky_data(how='hang', on=0, note={str(tmp_path / 'pids')!r})")]
    records = run(methods=["ols"], data=data, plugins=FAULTY, workers=1, timeout="2s")
    assert failures(records) == {("ols", 0): "generator 'flaky_data' timed out after 2 s"}
    assert records.study.scenarios[0].n == 20


@pytest.mark.parametrize(
    ("how", "timeout", "message"),
    [("segfault", None, "crashed its process (Segmentation fault)"), ("hang", 0.5, "timed out after 0.5 s")],
)
def test_a_generator_that_fails_in_its_truth_costs_only_its_scenario(tmp_path, how, timeout, message):
    data = [f"flaky_truth(how={how!r}, note={str(tmp_path / 'pids')!r})", SMALL]
    records = run(methods=["ols"], data=data, plugins=FAULTY, workers=1, timeout=timeout, reps=1)
    assert failures(records) == {("ols", 0): f"generator 'flaky_truth' {message}"}
    assert records.scores.collect().height == 1


def test_a_generator_never_draws_in_the_coordinator(tmp_path, capsys):
    coordinator = os.getpid()

    def elsewhere(rng):
        assert os.getpid() != coordinator
        return rng.normal(size=(4, 6)), rng.normal(size=4), np.ones(6)

    study = define({"methods": "ols", "data": elsewhere, "reps": 1})
    run_and_present(Source(study, ""), tmp_path, RunOptions(1), dry_run=True)
    printed = capsys.readouterr().out
    assert "4 x 6" in printed
    assert "skipped: " in printed


def test_a_scenario_that_cannot_be_described_is_refused():
    with pytest.raises(wb.UsageError, match="cannot be described: it ended its process with status 0"):
        run(data=["flaky_data(how='quit describing')"], plugins=FAULTY, workers=1)
    with pytest.raises(wb.UsageError, match="cannot be described: ValueError: no luck"):
        run(data=["flaky_data(how='undescribed')"], plugins=FAULTY)


@pytest.mark.parametrize(
    ("how", "message"), [("segfault", "crashed its process"), ("hang", "timed out after 1 s")]
)
def test_a_timeout_covers_the_check_of_a_formula(tmp_path, how, message):
    method = f"sis(then=flaky_formula(how={how!r}, note={str(tmp_path / 'pids')!r}))"
    with pytest.raises(wb.UsageError, match=f"penalty 'flaky_formula' has a faulty formula: it {message}"):
        run(methods=[method], plugins=FAULTY, workers=1, timeout=1)
