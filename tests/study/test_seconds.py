"""A method's seconds are what it would take alone. The clock here is a counter, so nothing is timed."""

from dataclasses import dataclass

import numpy as np
import pytest
from study.helpers import run, timings

import workbench as wb
from workbench.contracts import shared_work


def test_each_method_pays_once_for_all_that_it_uses(monkeypatch):
    clock = [0]
    monkeypatch.setattr(shared_work, "perf_counter", lambda: clock[0])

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
    monkeypatch.setattr(shared_work, "perf_counter", lambda: len(built))
    monkeypatch.setattr(shared_work, "timed", lambda build: timed(lambda: built.append(1) or build()))
    methods = ["lasso", "lasso(tune=bic)", "adaptive_lasso", "ridge"]
    alone = {}
    for method in methods:
        alone |= timings(run(methods=[method], data=data, reps=1))
    assert alone[data, "lasso", 0] >= 4 > alone[data, "lasso(tune=bic)", 0] >= 1
    for order in (methods, methods[::-1]):
        assert timings(run(methods=order, data=data, reps=1)) == alone
