"""A user's own code gives the right numbers, or is refused: whatever it draws from, keeps or opens."""

import functools
import itertools
import random
import sys
import threading
import time
import warnings

import numpy as np
import pytest
from study.helpers import SMALL, assert_same_numbers, failures, refitted, run, timings
from threadpoolctl import threadpool_info, threadpool_limits

import workbench as wb
from workbench.cli.run_output import run_and_present
from workbench.study.plan.definition import Source, define
from workbench.study.run.coordinator import Coordinator, RunOptions
from workbench.study.workers import stages

BETA = np.array([2.0, 0, 0])
DESIGN = np.random.default_rng(0).normal(size=(20, 3))
OUTCOME = DESIGN @ BETA + np.random.default_rng(1).normal(size=20)


def values(records):
    return records.scores.collect()["value"].to_list()


def first(count):
    return 1.0 * (np.arange(5) < count)


def simulated(normal):
    X = normal(size=(20, 3))
    return X, X @ BETA + normal(size=20), BETA


def test_a_scripts_own_generators_give_the_same_distinct_draws_everywhere(tmp_path):
    rng, legacy, plain = np.random.default_rng(1), np.random.RandomState(1), random.Random(1)
    global_normal, global_gauss = np.random.normal, random.gauss

    def drawing(X, y):
        return X[0] + legacy.normal() + plain.random() + global_gauss(0, 1)

    study = {
        "data": [("own", lambda: simulated(rng.normal)), ("global", lambda: simulated(global_normal))],
        "methods": ["ols", drawing],
        "metrics": ["l2_error", "test_mse", ("lottery", lambda coef: coef[0] + rng.normal())],
    }
    run(tmp_path, **study, reps=4)
    here = run(**study, reps=8)
    assert len(set(values(here))) == 2 * 2 * 3 * 8
    assert_same_numbers(here, run(tmp_path, **study, reps=8, workers=2))
    assert rng.normal() == np.random.default_rng(1).normal()


def test_a_design_drawn_once_from_a_scripts_generator_is_that_generators():
    rng, kept = np.random.default_rng(0), {}

    def fixed_design():
        if not kept:
            kept["X"] = rng.normal(size=(20, 3))
        return kept["X"], kept["X"] @ BETA + rng.normal(size=20), BETA

    assert len(set(values(run(data=[fixed_design], methods=["ols"])))) == 3
    assert np.array_equal(kept["X"], DESIGN)


def reseeding():
    np.random.seed(0)
    return simulated(np.random.normal)


def counting():
    calls = itertools.count()
    return lambda: simulated(np.random.default_rng(next(calls)).normal)


def warm_starting():
    last = np.zeros(5)

    def method(X, y):
        last[:] = (last + X[0]) / 2
        return last

    return method


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"data": reseeding}, "same data for every replicate.*set no seed"),
        ({"data": lambda: simulated(np.random.default_rng(0).normal)}, "same data for every replicate"),
        ({"data": lambda: simulated(np.random.default_rng().normal), "reps": 1}, "draws other data each"),
        ({"data": counting()}, "draws other data each time"),
        ({"data": lambda: (DESIGN, OUTCOME), "metrics": None}, "are its training rows.*wb.table"),
        ({"data": lambda truth_rng: simulated(truth_rng.normal), "metrics": "test_mse"}, "its training rows"),
        ({"methods": lambda X, y: np.random.default_rng().normal(size=5)}, "another fit.*argument rng"),
        ({"methods": warm_starting()}, "another fit.*keep nothing"),
        ({"metrics": lambda coef: time.perf_counter_ns() % 10**6}, "another score.*fit.seconds"),
    ],
)
def test_what_cannot_be_made_right_is_refused_before_anything_is_stored(tmp_path, study, message):
    with pytest.raises(wb.UsageError, match=message):
        run(tmp_path, **study)
    assert [path.name for path in tmp_path.iterdir() if not path.name.startswith(".")] == []


def test_a_method_that_keeps_what_its_first_call_saw_is_refused_by_workers():
    kept = {}
    with pytest.raises(wb.UsageError, match="keep nothing between calls"):
        run(methods=lambda X, y: kept.setdefault("slopes", X[0]), workers=2)


def test_generators_that_repeat_for_good_reason_are_run(capsys):
    def fixed_design(rng):
        return DESIGN, DESIGN @ BETA + rng.normal(size=20), BETA

    def coin(rng):
        return DESIGN, OUTCOME + (rng.random() < 0.3), BETA

    assert len(set(values(run(data=fixed_design, methods="ols")))) == 3
    for seed in range(4):
        assert len(values(run(data=coin, methods="ols", reps=2, seed=seed))) == 2
    assert len(values(run(data=reseeding, methods="ols", reps=1))) == 1
    table = run(data=lambda: (DESIGN, OUTCOME), metrics="model_size", reps=6)
    assert table.fits.collect()["params"].n_unique() > 1
    assert table.study.scenarios[0].notices[0] in capsys.readouterr().err


def test_wrappers_that_look_like_what_they_wrap_keep_their_own_values():
    def top(X, y, k):
        return first(k)

    class Wrapper:
        def __init__(self, k):
            functools.update_wrapper(self, lambda X, y: None)
            self.k = k

        def __call__(self, X, y):
            return first(self.k)

    def hidden(k):
        place = threading.local()
        place.k = k
        return lambda X, y: first(place.k)

    partials = [functools.update_wrapper(functools.partial(top, k=k), top) for k in (1, 2)]
    others = [(f"{make.__name__} {k}", make(k)) for make in (Wrapper, hidden) for k in (3, 4)]
    records = run(methods=[*partials, *others], metrics="model_size", reps=1)
    assert [info.label for info in records.study.methods[:2]] == ["top(k=1)", "top(k=2)"]
    assert len({info.spec for info in records.study.methods[:4]}) == 4
    assert values(records) == [1, 2, 3, 4, 3, 4]


@pytest.fixture
def setting(tmp_path):
    """A file that the code under test opens by itself."""
    path = tmp_path / "setting"
    path.write_text("1")
    return path


def opening(setting):
    return lambda X, y: X[0] * float(setting.read_text())


def reading_study(kind, setting):
    def read():
        return float(setting.read_text())

    class Tuner(wb.Tuner):
        name = "reading"

        def choose(self, method, data, path, rng):
            return wb.Choice(int(10 * read()))

    class Penalty(wb.PiecewisePenalty):
        name = "reading"

        def pieces(self, lam):
            return [wb.Piece(0, lam, lam * read())]

    def noisy(rng):
        """Only sigma changes, so the rows drawn do not show it."""
        return *simulated(rng.normal), read(), np.eye(3)

    return {
        "method": lambda: {"methods": [("own", opening(setting)), "ols"]},
        "tuner": lambda: {"methods": [("own", "lasso"), "ols"], "tune": Tuner()},
        "penalty": lambda: {"methods": [("own", Penalty()), "ols"], "tune": "bic"},
        "metric": lambda: {"metrics": [("own", lambda coef: coef[0] * read()), "l2_error"]},
        "scenario": lambda: {"data": [("own", noisy)], "metrics": "rpe"},
    }[kind]()


@pytest.mark.parametrize("kind", ["method", "tuner", "penalty", "metric", "scenario"])
def test_an_edit_that_no_hash_sees_is_recomputed_once(tmp_path, setting, capsys, kind):
    out, study = tmp_path / "out", functools.partial(reading_study, kind, setting)
    before = run(out, **study())
    pieces = {path: path.read_bytes() for path in out.glob("pieces/*")}
    setting.write_text("2")
    after = run(out, **study(), reps=4)
    noun = kind if kind in ("metric", "scenario") else "method"
    assert f"Recomputing {noun} own: running it again gave other results" in capsys.readouterr().err
    assert not set(values(before)) <= set(values(after))
    assert_same_numbers(after, run(**study(), reps=4))
    assert_same_numbers(after, wb.load(out).records)
    again = {method for _, method, rep in refitted(before, after) if rep < 3}
    assert again == {"metric": set(), "scenario": {"lasso"}}.get(kind, {"own"})
    assert all(path.read_bytes() == content for path, content in pieces.items())
    assert not refitted(after, run(out, **study(), reps=4))
    assert "Recomputing" not in capsys.readouterr().err


def test_old_and_new_results_do_not_mix_after_an_interruption(tmp_path, setting, monkeypatch):
    out, study = tmp_path / "out", {"methods": [opening(setting)], "reps": 6}
    run(out, **study)
    setting.write_text("2")
    expected = run(**study)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Coordinator, "complete", interrupt)
        with pytest.raises(KeyboardInterrupt):
            run(out, **study)
    partial = wb.load(out).records
    assert partial.study.partial
    assert values(partial) == values(expected)[:2]
    assert_same_numbers(run(out, **study), expected)

    # Without its manifest the folder has two sets of rows that are both out of date.
    (out / "manifest.json").write_text("damaged")
    setting.write_text("3")
    assert_same_numbers(run(out, **study), run(**study))


def test_an_edit_during_the_run_is_recomputed(tmp_path, setting, capsys):
    def editing(fit, replicate):
        if replicate.train.rows.seed % 2**32 == 4:
            setting.write_text("2")

    study = {"methods": [("own", opening(setting))], "metrics": ["l2_error", editing], "reps": 8}
    found = run(tmp_path / "out", **study)
    assert "Recomputing method own" in capsys.readouterr().err
    assert_same_numbers(found, run(**study))


def test_rounding_timings_and_failures_are_no_change(tmp_path, setting):
    def fragile(X, y):
        if y[0] > 0:
            raise ValueError(time.perf_counter())
        return opening(setting)(X, y)

    def picky(coef):
        return 1 / int(coef[0] > 0)

    metrics = ["l2_error", "seconds", ("log time", lambda fit: np.log1p(fit.seconds)), picky]
    study = {"methods": [fragile], "metrics": metrics, "reps": 12}
    before = run(tmp_path / "out", **study)
    assert {message.split()[0] for message in failures(before).values()} == {"method", "metric"}
    setting.write_text("1.000000000001")
    after = run(tmp_path / "out", **study)
    assert (timings(after), values(after), failures(after)) == (
        timings(before),
        values(before),
        failures(before),
    )


def test_a_failure_is_a_change_only_if_it_comes_twice(tmp_path, setting):
    def unlucky(X, y):
        if setting.read_text() == "once":
            setting.write_text("1")
            raise OSError
        return opening(setting)(X, y)

    before = run(tmp_path / "out", methods=[unlucky])
    setting.write_text("once")
    assert not refitted(before, run(tmp_path / "out", methods=[unlucky]))
    setting.write_text("broken")
    assert len(failures(run(tmp_path / "out", methods=[unlucky]))) == 3


def test_a_stored_fit_that_times_out_when_repeated_is_kept_with_a_notice(tmp_path, setting, capsys):
    def slowing(X, y):
        time.sleep(600 * (setting.read_text() == "slow"))
        return X[0]

    before = run(tmp_path / "out", methods=[slowing], reps=1)
    setting.write_text("slow")
    assert_same_numbers(before, run(tmp_path / "out", methods=[slowing], reps=1, workers=1, timeout=0.5))
    assert "1 of the stored fits timed out when repeated" in capsys.readouterr().err


def test_the_checks_are_small_beside_the_run_and_spare_built_ins(tmp_path, monkeypatch, capsys):
    fitted, fit = [], stages.fit
    monkeypatch.setattr(
        stages, "fit", lambda method, *rest: fitted.append(method.built_in) or fit(method, *rest)
    )
    study = {"methods": ["ols", lambda X, y: X[0]], "reps": 100}
    run(tmp_path, **study)
    assert (fitted.count(True), fitted.count(False)) == (100, 107)
    fitted.clear()
    run_and_present(
        Source(define({**study, "data": SMALL, "metrics": "l2_error"}), ""), tmp_path, RunOptions(0), True
    )
    assert "100 rest on code that is not built in" in capsys.readouterr().out
    assert not fitted
    run(tmp_path, **study)
    assert fitted == [False] * 7


def test_studies_in_two_threads_leave_each_other_alone():
    def drawing(X, y):
        before = np.random.normal(size=5)
        time.sleep(0.002)
        warnings.warn(str(y[0]), stacklevel=1)
        return before + np.random.normal(size=5)

    def study(seed):
        found[seed] = run(methods=[drawing], reps=10, seed=seed)

    found = {}
    with threadpool_limits(2):
        state = list(warnings.filters), [pool["num_threads"] for pool in threadpool_info()]
        threads = [threading.Thread(target=study, args=[seed]) for seed in (1, 2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert state == (warnings.filters, [pool["num_threads"] for pool in threadpool_info()])
    for seed in (1, 2):
        assert_same_numbers(found[seed], run(methods=[drawing], reps=10, seed=seed))


SETTINGS = """
import ctypes, functools, threading
from dataclasses import dataclass

K, OPTIONS, LOCK, MISSING = 1, {"k": 1}, threading.Lock(), object()

@dataclass
class Config:
    lock: object
    k: int = 1
    SHARED = 1

CONFIG = Config(ctypes.pythonapi)

def patched(): return 1
def decorated(): return 1
def edited(): return 5
def unset(value=MISSING): return 5 if value is MISSING else 1

@functools.cache
def cached(): return K
"""


def test_workers_see_helper_modules_as_the_script_has_them(tmp_path, monkeypatch):
    file, late, died = (tmp_path / name for name in ("own_settings.py", "own_late.py", "died"))
    file.write_text(SETTINGS)
    late.write_text("K = 5")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "own_settings", None)
    del sys.modules["own_settings"]
    import own_settings as settings

    settings.K = settings.OPTIONS["k"] = settings.CONFIG.k = settings.Config.SHARED = settings.ADDED = 5
    settings.patched, settings.GATE = lambda: 5, threading.Lock()
    inner = settings.decorated
    settings.decorated = functools.wraps(inner)(lambda: inner() + 4)
    file.write_text(SETTINGS.replace("edited(): return 5", "edited(): return 1"))

    def seen(X, y):
        import os

        if not died.exists():
            died.touch()
            file.write_text("raise ImportError")
            late.write_text("K = 1")
            os._exit(1)
        module = __import__("own_settings")
        calls = [getattr(module, name)() for name in ("patched", "decorated", "edited", "unset", "cached")]
        calls.append(__import__("own_late").K)
        assert module.CONFIG.lock.Py_IsInitialized()
        with module.LOCK:
            return [
                float(module.K),
                module.OPTIONS["k"],
                module.CONFIG.k,
                module.Config.SHARED,
                module.ADDED,
                *calls,
            ]

    def gated(X, y):
        with __import__("own_settings").GATE:
            return X[0]

    records = run(methods=[seen, gated], data="linear(n=20, p=11, beta=[1])", workers=1)
    assert records.fits.filter(method="seen").collect()["values"].to_list() == [[5] * 11] * 3
    assert "own_settings.GATE cannot be sent to a worker" in failures(records)["gated", 0]
