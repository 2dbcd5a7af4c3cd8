"""A run in which every fit fails for one cause."""

import numpy as np
import pytest
from study.helpers import SMALL, failures, run

import workbench as wb
from workbench.study.run.failures import REPLICATES_TRIED


def broken(X, y):
    raise ImportError(f"no solver for {len(y)} rows")


def also_broken(X, y):
    raise ImportError(f"no solver for {y[0] / 1e4:g} rows")


def otherwise_broken(X, y):
    raise ValueError("no luck")


def no_data(rng):
    raise TypeError("nested sequences")


@pytest.mark.parametrize(
    ("methods", "data", "cause", "workers"),
    [
        ([broken, also_broken, "oracle"], [SMALL, "linear(n=40)"], "no solver for", 2),
        (["lasso", "scad", "ridge"], [no_data], "nested sequences", 0),
    ],
)
def test_it_stops_and_gives_the_cause_once(capsys, workers, methods, data, cause):
    results = wb.compare(methods, data, ["model_size"], reps=500, workers=workers)
    assert results.records.study.partial
    assert REPLICATES_TRIED <= results.failures().n_unique(["scenario", "rep"]) < 3 * REPLICATES_TRIED
    said = capsys.readouterr().err
    assert "Stopped early" in said
    assert said.count(cause) == 1


def test_running_it_again_goes_on(tmp_path):
    assert len(failures(run(tmp_path, methods=[broken], reps=40))) == REPLICATES_TRIED
    assert len(failures(run(tmp_path, methods=[broken], reps=40))) == 40


def only_large(X, y):
    return np.zeros(X.shape[1]) if len(y) > 40 else broken(X, y)


@pytest.mark.parametrize(
    "study",
    [
        {"methods": [broken, "lasso"]},
        {"methods": [broken, otherwise_broken]},
        {"methods": [only_large], "data": ["linear(n=each(20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 50))"]},
    ],
)
def test_it_goes_on_if_anything_works_or_the_causes_differ(study):
    assert not run(**study, reps=15).study.partial
