"""A method's seconds are what it would take alone. The clock here is a counter, so nothing is timed."""

import importlib
from dataclasses import dataclass

import numpy as np
import pytest
from study.helpers import run, timings

import workbench as wb
from workbench.observations import shared_work


def test_each_method_pays_once_for_all_that_it_uses(monkeypatch):
    clock = [0]
    monkeypatch.setattr(shared_work, "working_time", lambda: clock[0])

    def spend(seconds):
        clock[0] += seconds

    def inner(data):
        data.shared("inner", lambda: spend(10))

    def outer(data):
        data.shared("outer", lambda: (inner(data), spend(100)))

    steps = {"none": [], "inner": [inner, inner], "outer": [outer], "both": [inner, outer]}

    @dataclass(frozen=True)
    class Using(wb.Method):
        name = "using"
        what: str

        def path(self, data, rng, grid=None):
            spend(1)
            for step in steps[self.what]:
                step(data)
            return wb.Path(np.zeros(data.p), 0.0)

    for order in (list(steps), list(steps)[::-1]):
        found = timings(run(methods=[(what, Using(what)) for what in order], reps=1))
        seconds = {method: value for (_, method, _), value in found.items()}
        assert seconds == {"none": 1, "inner": 11, "outer": 111, "both": 111}


@pytest.mark.parametrize("data", ["linear(n=40, p=6, beta=[2])", "linear(n=40, p=200, beta=[2])"])
def test_built_ins_take_as_long_together_as_alone(monkeypatch, data):
    built, timed = [], shared_work.timed
    # Each shared result takes one second.
    monkeypatch.setattr(shared_work, "working_time", lambda: len(built))
    monkeypatch.setattr(shared_work, "timed", lambda build: timed(lambda: built.append(1) or build()))
    methods = ["lasso", "lasso(tune=bic)", "adaptive_lasso", "ridge"]
    alone = {}
    for method in methods:
        alone |= timings(run(methods=[method], data=data, reps=1))
    assert alone[data, "lasso", 0] >= 4 > alone[data, "lasso(tune=bic)", 0] >= 1
    for order in (methods, methods[::-1]):
        assert timings(run(methods=order, data=data, reps=1)) == alone


SLOW_TO_COMPILE = """
import time
import numba.extending
import numpy as np
import workbench as wb

def marker(x): ...

@numba.extending.overload(marker)
def _(x):
    time.sleep(1.5)
    return lambda x: x

@wb.kernel
def scaled(x):
    return 0 * marker(x)

def method(X, y):
    return np.full(X.shape[1], scaled(1.0))
"""


def test_compiling_a_kernel_counts_toward_neither_seconds_nor_a_timeout(tmp_path, monkeypatch):
    (tmp_path / "slow_to_compile.py").write_text(SLOW_TO_COMPILE)
    monkeypatch.syspath_prepend(tmp_path)
    method = importlib.import_module("slow_to_compile").method
    (seconds,) = timings(run(methods=[method], reps=1, workers=1, timeout=1.2)).values()
    assert seconds < 1.2
