"""Tables with a status, an offset or an exposure: reading, intervals, prediction and reports."""

import json
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import workbench as wb
from workbench.cli import app
from workbench_plugins.generators.table import FromFile
from workbench_plugins.sections import survival

rng = np.random.default_rng(0)
X = rng.standard_normal((120, 3)).round(3)
DEAD = rng.random(120) < 0.7
YEARS = rng.uniform(0.2, 6, 120).round(2)
COLUMNS = dict(zip(("age", "dose", "noise"), X.T, strict=True))
TRIAL = pl.DataFrame({**COLUMNS, "days": np.floor(50 * rng.exponential(np.exp(X[:, 1] / 2 - X[:, 0])))})
CLAIMS = pl.DataFrame({**COLUMNS, "years": YEARS, "claims": rng.poisson(YEARS * np.exp(X[:, 0] / 2))})
DAYS = TRIAL["days"].to_numpy()


def trial(censored=0, event=1, name="status"):
    return TRIAL.with_columns(pl.Series(name, np.where(DEAD, event, censored)))


@pytest.mark.parametrize(
    ("censored", "event"),
    [
        *[(0, 1), (1, 2), (False, True), ("no", "yes"), ("Alive", "Dead"), ("censored", "Relapse")],
        *[("0:LIVING", "1:DECEASED"), ("no event", "event"), ("censored", "cancer")],
    ],
)
def test_the_event_is_found_and_named(censored, event):
    table = wb.read_table(trial(censored, event), "days", status="status")
    assert_array_equal(table.data.status, DEAD)
    assert (table.data.family.name, table.data.names) == ("cox", ("age", "dose", "noise"))
    assert f"({DEAD.sum()} rows)" in next(notice for notice in table.notices if "The event is" in notice)


@pytest.mark.parametrize(
    ("censored", "event", "name"),
    [(1, 0, "censored"), (0, 1, "CNSR"), ("yes", "no", "alive"), (0, 2, "status"), ("A", "B", "status")],
)
def test_an_unclear_status_needs_the_event_named(censored, event, name):
    with pytest.raises(wb.UsageError, match="Say with --event"):
        wb.read_table(trial(censored, event, name), "days", status=name)
    table = wb.read_table(trial(censored, event, name), "days", status=name, event=event)
    assert_array_equal(table.data.status, DEAD)


def test_other_kinds_of_event_count_as_censored_and_test_rows_are_coded_alike():
    frame = trial(np.arange(120) % 2, 2)
    with pytest.raises(wb.UsageError, match="Say with --event"):
        wb.read_table(frame, "days", status="status")
    later = frame[80:].filter(pl.col("status") > 0)
    table = wb.read_table(frame[:80], "days", status="status", event=2, test=later)
    assert_array_equal(table.data.status, DEAD[:80])
    assert_array_equal(table.test.status, later["status"] == 2)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (trial(), {}, "looks like a survival time"),
        (trial("alive", "dead", "OS_STATUS"), {}, "looks like a survival time"),
        (trial(), {"family": "cox"}, "needs --status"),
        (trial(), {"status": "status", "family": "poisson"}, "does not take it"),
        (trial(), {"status": "status", "keep": "status"}, "both --status and --keep"),
        (trial(), {"status": "age"}, "different values"),
        (trial(0, 0), {"status": "status", "event": 0.5}, "and no '0.5'"),
        (trial().with_columns(days=-pl.col("days")), {"status": "status"}, "cannot be negative"),
        (trial(np.nan, 1), {"status": "status"}, "--missing drop"),
        (TRIAL, {"exposure": "age"}, "must be above 0"),
    ],
)
def test_what_cannot_be_right_is_refused(frame, options, message):
    with pytest.raises(wb.UsageError, match=message):
        wb.read_table(frame, "days", **options)


def test_a_possible_survival_table_gets_a_word_and_another_does_not():
    def warned(frame, target, **options):
        return any("--status" in notice for notice in wb.read_table(frame, target, **options).notices)

    assert warned(trial(), "days", family="gaussian")
    assert warned(trial().rename({"days": "time"}), "status", family="binomial")
    assert not warned(trial(), "days", drop="status")
    assert not warned(trial(name="marital_status"), "days")
    assert not warned(trial("single", "married"), "days")


def test_cox_intervals_come_from_a_newton_step_without_each_row():
    def model(rows):
        return sm.PHReg(DAYS[rows] + 1, X[rows], status=DEAD[rows], ties="efron")

    frame, best = (
        wb.fit_table(trial(), "days", "ols", status="status").intervals().frame,
        model(...).fit().params,
    )
    assert_allclose(frame["ratio"], np.exp(best), rtol=1e-6)
    others = map(model, ~np.eye(120, dtype=bool))
    steps = np.array([np.linalg.solve(rest.hessian(best), rest.score(best)) for rest in others])
    assert_allclose(frame["se"], np.sqrt(119 * np.square(steps).mean(axis=0)), rtol=1e-5)


def test_a_group_without_events_has_no_interval_but_the_others_do():
    spared = ~DEAD & (np.arange(120) % 2 == 0)
    inference = wb.infer(np.column_stack([X, spared]), DAYS, "ols", status=DEAD)
    assert inference.frame["se"].is_null().to_list() == [False, False, False, True]
    without = wb.infer(X[~spared], DAYS[~spared], "ols", status=DEAD[~spared])
    assert_allclose(inference.frame["estimate"][:3], without.frame["estimate"], atol=1e-5)


def test_the_command_gives_hazard_ratios_and_risk_scores(tmp_path):
    trial().write_csv(file := tmp_path / "trial.csv")
    arguments = ["fit", file, "-t", "days", "--status", "status", "--save", tmp_path / "m.json"]
    text = CliRunner().invoke(app, list(map(str, [*arguments, "--intervals"]))).stdout
    assert "Hazard ratio" in text
    assert "intercept" not in text
    found = json.loads(CliRunner().invoke(app, list(map(str, [*arguments, "--json"]))).stdout)
    assert found["ratios"] == pytest.approx({name: np.exp(found["coef"][name]) for name in found["selected"]})
    scores = wb.load_model(tmp_path / "m.json").predict(pl.DataFrame(COLUMNS))["risk score"]
    assert_allclose(scores, X @ list(found["coef"].values()))


def test_an_exposure_makes_a_model_of_rates_that_is_saved_whole(tmp_path):
    expected = sm.GLM(
        CLAIMS["claims"].to_numpy(), sm.add_constant(X), sm.families.Poisson(), exposure=YEARS
    ).fit()
    fitted = wb.fit_table(CLAIMS, "claims", "ols", exposure="years")
    logs = CLAIMS.with_columns(pl.col("years").log())
    assert_allclose(
        wb.fit_table(logs, "claims", "ols", offset="years", family="poisson").fit.coef, fitted.fit.coef
    )
    assert_allclose(fitted.intervals().frame["estimate"], expected.params[1:], rtol=1e-6)
    model = wb.load_model(fitted.save(tmp_path / "model.json"))
    for predictor in (fitted, model):
        assert_allclose(predictor.predict(CLAIMS)["predicted"], expected.fittedvalues, rtol=1e-6)
        with pytest.raises(wb.UsageError, match="years"):
            predictor.predict(CLAIMS.drop("years"))
        with pytest.raises(wb.UsageError, match="needs its exposure"):
            predictor.predict(CLAIMS.with_columns(pl.col("years").shift()))


def test_a_generator_that_drops_the_offset_is_refused():
    @dataclass(frozen=True)
    class Earlier(FromFile):
        name = "earlier"

        def replicate(self, streams):
            return wb.Replicate(wb.Data(self.table.data.X, self.table.data.y))

    with pytest.raises(wb.UsageError, match="given exposure="):
        wb.compare(["ols"], Earlier(CLAIMS, target="claims", exposure="years"), reps=1, workers=0)


def test_a_comparison_reports_concordance_and_survival_by_risk_group(tmp_path):
    results = wb.compare(
        ["ols"], wb.table(trial(), "days", status="status"), reps=5, workers=0, progress=False
    )
    concordance = dict(results.summary().filter(metric="concordance")["method", "mean"].rows())
    assert concordance["mean_only"] == 0.5 < 0.7 < concordance["ols"]
    curves = survival.survival_curves(results.records.predictions.collect())
    assert set(curves["method"]) == {"ols"}
    early = (
        curves.filter(pl.col("time") < 15)
        .drop_nulls("survival")
        .group_by("group", maintain_order=True)
        .last()
    )
    assert early["group"].to_list() == list(survival.GROUPS)
    assert early["survival"].is_sorted(descending=True)
    page = results.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Hazard ratios per SD" in page
    assert "(intercept)" not in page
    (figure,) = survival.blocks(results)
    figure.to_altair().to_dict(validate=True)
