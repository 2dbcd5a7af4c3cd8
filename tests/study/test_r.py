"""R functions as methods, in a real R process."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from study.helpers import SMALL, assert_same_numbers, failures, is_gone, needs_r, refitted, run, wait_until

import workbench as wb
from workbench.adapters.r import session
from workbench.study.run import replay
from workbench.study.store.folder import RunFolder
from workbench.testing import check

pytestmark = needs_r

ROOT = Path(__file__).parents[2]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 4))
Y = 1 + X @ [3, 0, -2, 0] + RNG.normal(size=40) / 10


@pytest.mark.parametrize(
    ("body", "columns"),
    [
        ("coef(lm(y ~ x))", [0, 1, 2, 3]),
        ("unname(coef(lm(y ~ x)))", [0, 1, 2, 3]),
        ("matrix(coef(lm(y ~ x))[-1], 1)", [0, 1, 2, 3]),
        ("coef(lm(y ~ x4 + x1 + x3, data.frame(x)))", [0, 2, 3]),
        ("list(coef = coef(lm(y ~ x3 + x1, data.frame(x))), support = NULL)", [0, 2]),
        ("abs(cor(x, y)) > 0.4", [0, 2]),
        ("c('x3', 'x1')", [0, 2]),
        ("list(support = c(3, 1))", [0, 2]),
        ("list(support = which(1:4 > 4))", []),
        ("list(support = c(x3 = TRUE, x1 = TRUE))", [0, 2]),
        ("list(p_values = c(0.01, NA, 0, 0.9))", [0, 2]),
        ("list(intervals = confint(lm(y ~ x3 + x1, data.frame(x))))", [0, 2]),
    ],
)
def test_what_it_returns_is_read_as_r_means_it(r, body, columns):
    fit = wb.fit(X, Y, r(body))
    assert fit.support.tolist() == columns
    expected = np.linalg.lstsq(np.column_stack([np.ones(40), X[:, columns]]), Y)[0]
    np.testing.assert_allclose([fit.intercept, *fit.coef[columns]], expected, atol=1e-9)


ODD_NAMES = ["1007_s_at", "if", "site=south", "a b"]
P_VALUES = "summary(lm(y ~ x))$coefficients[-1, 4]"


@pytest.mark.parametrize("names", [["x1", "x2", "x3", "x4"], ODD_NAMES, ["3", "1", "4", "2"]])
@pytest.mark.parametrize(
    "body",
    [
        f"list(p_values = sort({P_VALUES}, decreasing = TRUE))",
        f"names(which({P_VALUES} < 1e-6))",
        f"list(support = which(sort({P_VALUES}) < 1e-6))",
        "data.frame(p_values = unname(summary(lm(y ~ x))$coefficients[, 4]))[-1, , drop = FALSE]",
        f"p <- data.frame(p_values = {P_VALUES}); p[order(-p$p_values), , drop = FALSE]",
        f"p <- data.frame(p_values = unname({P_VALUES})); p[4:1, , drop = FALSE]",
        "sort(coef(lm(y ~ ., data.frame(x[, c(3, 1)]))))",
        "sort(coef(lm(y ~ ., data.frame(x[, c(3, 1)], check.names = FALSE))))",
        "keep <- c(3, 1); sort(coef(lm(y ~ x[, keep])))",
        "rev(sapply(data.frame(x), function(each) abs(cor.test(each, y)$estimate) > 0.4))",
        "sapply(1:4, function(j) abs(coef(lm(y ~ x[, j]))[2]) > 1.5)",
    ],
)
def test_named_values_are_matched_through_the_renaming_of_r(r, body, names):
    if "unname" in body and names[0] == "3":
        # Row numbers cannot be told from such columns, whose names come first.
        names = ODD_NAMES
    fit = wb.fit(pl.DataFrame(X, names), Y, r(body))
    expected = np.linalg.lstsq(np.column_stack([np.ones(40), X[:, [0, 2]]]), Y)[0]
    assert fit.support.tolist() == [0, 2]
    np.testing.assert_allclose([fit.intercept, *fit.coef[[0, 2]]], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("names", "body"),
    [
        (["a", "site=south", "site south", "b"], "coef(lm(y ~ ., data.frame(x[, c(3, 1)])))"),
        (["HLA-A", "HLA.A", "b", "c"], "coef(lm(y ~ ., data.frame(x[, c(3, 1)])))"),
        (["ray", "xray", "b", "c"], "coef(lm(y ~ x))[2]"),
    ],
)
def test_names_that_fit_in_two_ways_are_refused(r, names, body):
    with pytest.raises(RuntimeError, match="cannot be matched"):
        wb.fit(pl.DataFrame(X, names), Y, r(body))


def test_each_script_has_its_own_s3_methods_and_functions(r):
    body = "sapply(list(structure(list(coefficients = rep(9, 4)), class = 'mine')), coef) * sapply(1, 'unit')"
    first, second = (
        r(body, above=f"coef.mine <- function(object, ...) c({k}, 0, 0, 0)\nunit <- identity", name=f"{k}.R")
        for k in (1, 2)
    )
    assert [wb.fit(X, Y, spec).coef[0] for spec in (first, second, first)] == [1, 2, 1]
    assert wb.fit(X, Y, r(body, above="unit <- identity")).coef[0] == 9


def test_it_can_be_checked_and_nested(r):
    check(r("abs(cor(x, y)) > 0.3"))
    assert wb.fit(X, Y, f"sis(then={r('coef(lm(y ~ x))')}, keep=2)").support.tolist() == [0, 2]


def test_scores_alone_are_cut_by_a_tuner(r):
    spec = r("list(scores = sort(abs(cor(x, y))[, 1]))").replace(")", ", tune=bic)")
    fit = wb.fit(X, Y, spec)
    np.testing.assert_allclose(fit.scores, np.abs(np.corrcoef(X.T, Y)[-1, :-1]))
    assert fit.support.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("stop('no luck')", r"no luck \(in fit\(x, y\)\)"),
        ("NULL", "it is NULL"),
        ("lm(y ~ x)", "class lm"),
        ("1:4", "whole numbers"),
        ("c(1, 2)", "must return 4 slopes"),
        ("c(TRUE, NA, FALSE, TRUE)", "NA in a logical"),
        ("rep(NA, 4)", "NaN"),
        ("list(suport = 1)", "Did you mean 'support'"),
        ("list(support = c(1, 0, 1, 0))", "a number from 1 to 4"),
        ("c(x2 = 1, x1 = 2, a = 3, b = 4)", "such as 'a', cannot be matched"),
        ("c(a = 1, b = 2, c = 3, d = 4)", "cannot be matched"),
        ("c(x1 = 1, x1 = 2, x3 = 3)", "cannot be matched"),
        ("'x1:x2'", "cannot be matched"),
        ("'log_x1'", "cannot be matched"),
        ("coef(lm(y ~ unname(x[, c(3, 1)])))", "cannot be matched"),
    ],
)
def test_an_unusable_result_is_refused_with_the_cause(r, body, message):
    with pytest.raises(RuntimeError, match=message):
        wb.fit(X, Y, r(body))


def test_a_script_that_cannot_run_is_refused_before_any_fit(r, tmp_path, monkeypatch):
    with pytest.raises(wb.UsageError, match=r"cannot read .*gone\.R"):
        run(methods="r('gone.R')")
    with pytest.raises(wb.UsageError, match=r"mine\.R:3:\d+: unexpected"):
        run(methods=r("1 +* 2"))
    with pytest.raises(wb.UsageError, match="no function 'fot'; it has: fit"):
        run(methods=r("0").replace(")", ", function='fot')"))
    monkeypatch.setattr(session, "_session", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("R_HOME", raising=False)
    with pytest.raises(wb.UsageError, match="needs R, and Rscript was not found"):
        run(methods=r("0"))


def test_it_is_given_what_it_names(r):
    body = """stopifnot(family == 'binomial', identical(colnames(x), c('a b', '血压', 'c', 'd')), k == 5,
                        identical(splits[[2]]$test, which(folds == 2)), penalty_weights == 'unused')
              c(sum(x[, 2] * y), sum(weights * seq_along(y)), range(folds), sum(folds * seq_along(y)))"""
    arguments = ", folds, splits, weights = NULL, family = 'gaussian', k = 5, penalty_weights = 'unused'"
    weights, folds, y = np.linspace(1, 2, 40), np.arange(40) % 4, 1.0 * (Y > 1)
    given = {"family": "binomial", "sample_weights": weights, "folds": folds}
    fit = wb.fit(pl.DataFrame(X, ["a b", "血压", "c", "d"]), y, r(body, arguments), **given)
    rows = np.arange(1, 41)
    np.testing.assert_allclose(
        [fit.intercept, *fit.coef], [X[:, 1] @ y, weights @ rows, 1, 4, (folds + 1) @ rows]
    )
    with pytest.raises(wb.NotApplicable, match="weighted rows"):
        wb.fit(X, Y, r("x[1, ]"), sample_weights=weights)
    assert wb.fit(X, Y, r("rep(folds, 4)", ", folds = 5")).coef.tolist() == [5] * 4


def test_printing_does_no_harm_and_warnings_become_notices(r, capsys):
    body = "cat('chatter'); warning('careful'); closeAllConnections(); sink(tempfile()); x[1, ]"
    fits = run(methods=r(body, above="print(strrep('a', 1e5)); writeBin <- cat <- base::cat")).fits.collect()
    assert fits["notices"].to_list() == [["RWarning: careful"]] * 3
    printed = capsys.readouterr()
    assert not printed.out
    assert "chatter" in printed.err


def test_scripts_do_not_share_what_they_source(r, tmp_path):
    methods = []
    for k in (1, 2):
        (tmp_path / f"helper{k}.R").write_text(f"k <- {k}")
        methods.append(r("rep(k, ncol(x))", above=f"source('helper{k}.R')", name=f"{k}.R"))
    assert run(methods=methods, reps=1).fits.collect()["values"].to_list() == [[1] * 5, [2] * 5]


def test_random_draws_follow_the_seed_and_an_edit_is_recomputed(r, tmp_path, capsys):
    out, helper = tmp_path / "out", tmp_path / "helper.R"
    helper.write_text("k <- 1")
    r("k * rnorm(ncol(x))", above="source('helper.R')")
    study = {"methods": [("mine", "r('mine.R')"), "ols"], "base": tmp_path}
    first = run(out, **study)
    slopes = first.fits.filter(method="mine").collect()["values"].to_list()
    assert len({tuple(row) for row in slopes}) == 3
    assert_same_numbers(first, run(**study, workers=2))
    assert not refitted(first, run(out, **study))
    plan, notices = replay.plan_from_folder(RunFolder(out), "mine", SMALL, 2)
    assert (replay.replay(plan, 2).fit.coef.tolist(), notices) == (slopes[2], [])

    helper.write_text("k <- 2")
    doubled = run(out, **study).fits.filter(method="mine").collect()["values"].to_list()
    np.testing.assert_allclose(doubled, 2 * np.array(slopes))
    r("rnorm(ncol(x))")
    assert {method for _, method, _ in refitted(first, run(out, **study))} == {"mine"}
    assert "Recomputing method mine: the code of r changed" in capsys.readouterr().err


def test_a_crash_and_a_hang_cost_only_their_fits_and_leave_nothing(r, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    note = "cat(Sys.getpid(), '', file = 'pids', append = TRUE)"
    bodies = {
        "ends": "quit(status = 3)",
        "killed": "tools::pskill(Sys.getpid(), 9)",
        "hangs": "Sys.sleep(99)",
    }
    methods = [(name, r(body, above=note, name=f"{name}.R")) for name, body in bodies.items()]
    records = run(methods=[*methods, ("fine", r("x[1, ]"))], reps=1, workers=1, timeout=5)
    assert failures(records) == {
        ("ends", 0): "method 'r' raised RError: R ended with status 3",
        ("killed", 0): "method 'r' raised RError: R ended with signal 9",
        ("hangs", 0): "method 'r' timed out after 5 s",
    }
    assert records.scores.collect().height == 1
    wait_until(lambda: all(is_gone(int(pid)) for pid in (tmp_path / "pids").read_text().split()))
    assert not list(scratch.iterdir())


def test_r_ends_with_python(r, tmp_path):
    script = "import sys, workbench as wb; print(wb.fit([[1], [2], [4]], [1, 2, 3], sys.argv[1]).coef[0])"
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", script, r("Sys.getpid() + 0")]
    pid = subprocess.check_output(command, env=os.environ | {"TMPDIR": str(scratch)})
    assert is_gone(int(float(pid)))
    assert not list(scratch.iterdir())


def test_the_example_races_glmnet_on_the_same_folds():
    script = (ROOT / "reports" / "cv_glmnet.R").read_text()
    assert script.partition("\n")[2] in (ROOT / "docs" / "r.md").read_text(encoding="utf-8")
    results = wb.run(ROOT / "reports" / "glmnet_race.toml", reps=3, workers=0, progress=False)
    ours, theirs = (
        results.frame.filter(metric="rpe", method=name)["value"] for name in ("lasso", "cv.glmnet")
    )
    assert len(ours) == len(theirs) == 6
    # The two grids differ, so the chosen lambdas are only neighbours.
    assert np.median(np.abs(theirs / ours - 1)) < 0.05
