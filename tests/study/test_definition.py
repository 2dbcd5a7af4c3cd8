"""Study files, defaults, and what is refused before any work."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from study.helpers import SMALL, assert_same_numbers, run

import workbench as wb
from workbench.study.plan import limits
from workbench.study.plan.definition import Source, define, read
from workbench.study.plan.planning import make_plan

TABLE = Path(__file__).parents[1] / "data" / "reference" / "low.csv"
HEAD = f'data = ["{SMALL}"]\nmethods = ["lasso", "scad"]\nmetrics = ["rpe"]\n'
CLAIM = '[[claims]]\ntext = "t"\nmetric = "rpe"\nbetter = "scad"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "rep = 3", "unknown key 'rep'. Did you mean 'reps'"),
        (HEAD + CLAIM + 'then = ["lasso"]', r"'then' in \[\[claims\]\] number 1. Did you mean 'than'"),
        (HEAD + CLAIM + 'than = ["lasso"]\nseed = 2', "go above the first"),
        (HEAD + CLAIM + 'than = ["laso"]', "'laso'"),
        (HEAD + CLAIM + 'than = ["lasso"]\nwhere = { n = 31 }', "31"),
        (HEAD + "reps = 0", "reps: Expected int >= 1"),
        (HEAD + "reps = 10000000000", "reps: Expected int <= "),
        (HEAD + "seed = -1", "seed: Expected int >= 0"),
        (HEAD + 'timeout = "soon"', "such as 30s"),
        (HEAD + "target_se = { rpee = 0.1 }", "Did you mean 'rpe'"),
        (HEAD + "target_se = { rpe = 0 }", "> 0"),
        (HEAD + "max_reps = 500", "target_se"),
        (HEAD + 'plugins = ["absent.py"]', "absent.py"),
        (HEAD.replace("scad", "lasso"), "2 methods are labelled 'lasso'"),
        (HEAD.replace("scad", "scad(a=2)"), "> 2"),
        (HEAD.replace("rpe", "auc"), "'auc' applies to no scenario: it is for binomial outcomes"),
        (HEAD.replace('"rpe"', ""), "metrics is empty"),
        (HEAD.replace('"scad"', "3"), "not 3"),
        ('methods = ["lasso"]', "needs data"),
        ("""data = ["table('absent.csv', target='y')"]""", "absent.csv"),
        ("data = [", "study.toml: "),
    ],
)
def test_a_mistake_is_refused_before_any_work(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(wb.UsageError, match=message):
        wb.run(tmp_path / "study.toml", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("given", "seconds"), [("30s", 30), ("1.5 m", 90), ("2h", 7200), ("4", 4), (0.5, 0.5)]
)
def test_timeouts(given, seconds):
    assert define({"data": SMALL, "timeout": given}).timeout_seconds == seconds


def test_paths_are_relative_to_the_study_file(tmp_path):
    shutil.copy(TABLE, tmp_path / "rows.csv")
    (tmp_path / "mine.toml").write_text("""data = ["table('rows.csv', target='y')"]\nreps = 9""")
    study = make_plan(read(tmp_path / "mine.toml", {"reps": np.int64(2)})).manifest.study
    assert (study.title, study.scenarios[0].reps) == ("mine", 2)
    assert str(tmp_path) not in repr(study)


def defaults_for(*data, **keys):
    study = make_plan(Source(define({"data": data, **keys}), "test")).manifest.study
    return [method.label for method in study.methods], [metric.label for metric in study.metrics]


def test_defaults_suit_the_data():
    methods, metrics = defaults_for(SMALL)
    assert (methods[-1], metrics[0]) == ("oracle", "rpe")
    assert not {"mean_only", "sis", "auc"} & {*methods, *metrics}

    methods, metrics = defaults_for("linear(n=30, p=50, beta=[2], family=binomial)")
    assert metrics[0] == "deviance"
    assert {"sis", "auc", "sensitivity"} <= {*methods, *metrics}
    assert not {"rpe", "test_mse"} & set(metrics)

    methods, metrics = defaults_for(f"table({str(TABLE)!r}, target='y')")
    assert metrics == ["test_mse", "model_size", "seconds"]
    assert methods[-1] == "mean_only"
    assert "oracle" not in methods
    assert defaults_for(f"table({str(TABLE.with_name('binary.csv'))!r}, target='y')")[1][0] == "brier"


def test_baselines_join_any_choice_of_methods_once():
    table = f"table({str(TABLE)!r}, target='y', keep=['x1'])"
    assert defaults_for(table, methods=["scad"])[0] == ["scad", "mean_only", "kept_only"]
    assert defaults_for(table, methods=['mean_only(label="mean")'])[0] == ["mean", "kept_only"]


def test_swept_parameters_are_those_that_differ():
    records = run(data=["linear(n=each(20, 30), p=4, beta=[1], sigma=2)", "orthonormal(n=9, p=4, beta=[1])"])
    assert [info.swept for info in records.study.scenarios] == [["n"], ["n"], []]


def test_the_recorded_study_file_reruns_the_study(tmp_path):
    claim = {"text": 'a "quoted"\nclaim', "metric": "l2_error", "better": "S", "than": ["lasso"]}
    first = run(methods=["lasso", ("S", "scad(a=3)")], tune="bic", seed=2**62, claims=[claim])
    (tmp_path / "again.toml").write_text(first.study.study_file)
    again = wb.run(tmp_path / "again.toml").records
    assert_same_numbers(first, again)
    assert again.study.claims == first.study.claims


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"data": "linear(n=10000, p=100000, beta=[1])"}, "one replicate of 10,000 x 100,000 needs about"),
        ({"data": SMALL, "reps": 10_000_000}, "summarising 70,000,000 fits needs about"),
    ],
)
def test_a_study_too_large_for_memory_is_refused(monkeypatch, keys, message):
    monkeypatch.setattr(limits.memory, "available", lambda: 10**9)
    with pytest.raises(wb.UsageError, match=message):
        wb.compare(**keys)


def test_dense_fits_that_would_fill_the_disk_stop_the_run_early(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10**7)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    monkeypatch.setattr("workbench.study.store.row_writer.SOONEST", 0)
    with pytest.raises(wb.UsageError, match=r"needs about 800\.\d MB, but the disk of .* has 10.0 MB free"):
        run(tmp_path, methods=["ridge"], data=["linear(n=20, p=5000, beta=[1])"], reps=20_000)


class WrongSlope(wb.Penalty):
    name = "wrong"

    def value(self, t, lam):
        return lam * np.log1p(t)

    def derivative(self, t, lam):
        return lam * (1 + t)


class WrongThreshold(WrongSlope):
    def derivative(self, t, lam):
        return lam / (1 + t)

    def threshold(self, z, lam, step=1.0):
        return z / 2


@pytest.mark.parametrize(
    ("penalty", "cause"), [(WrongSlope(), "differences of value give"), (WrongThreshold(), "threshold gives")]
)
def test_a_faulty_penalty_is_refused_before_any_fit(tmp_path, penalty, cause):
    with pytest.raises(wb.UsageError, match=f"penalty 'wrong' has a faulty formula: at .*{cause}"):
        wb.compare(["lasso", penalty], "linear(n=30, p=5, beta=[3])", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_study_file_named_without_its_extension_is_suggested(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.toml").write_text('data = ["linear"]')
    with pytest.raises(wb.UsageError, match=r"Did you mean mine\.toml"):
        read("mine", {})
