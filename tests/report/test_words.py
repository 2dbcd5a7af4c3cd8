"""A table or chart that leaves its page carries what it needs to be read rightly."""

import io
from dataclasses import replace

import made_up
import numpy as np
import polars as pl
import pytest
from table_files import simulated

import workbench as wb
from workbench.analysis.design import Design
from workbench.report.export import file_names
from workbench.report.figure import Figure
from workbench.report.page import Page
from workbench.report.scope import study_place
from workbench.report.sections import design, metrics, overview, own_data
from workbench.report.table import MOST_TYPESET, FormattedTable
from workbench_plugins.sections import evidence

ROWS, GENES = 200, 45
COLUMNS = GENES + 2


def exported(results, kind, *modules):
    """By file name, the tables or charts of these sections alone."""
    place = study_place(results._context)
    sections = [replace(own, place=place) for module in modules for own in module.sections(results._context)]
    return {name: item for name, item in file_names(Page("", sections)) if isinstance(item, kind)}


def heading(figure):
    return " ".join([*figure.chart.title.text, *figure.chart.title.subtitle])


def read(table):
    return pl.read_csv(io.StringIO(table.noted_csv()), infer_schema_length=None)


@pytest.mark.parametrize(("total", "typeset"), [(37, 37), (80, 80), (MOST_TYPESET + 1, MOST_TYPESET)])
def test_a_cut_table_says_so_and_its_files_are_whole(total, typeset):
    frame = pl.DataFrame({"name": [f"row{i}" for i in range(total)]})
    table = FormattedTable.from_frame(frame, "Long", most=30)
    shown = 30 if total > 37 else total
    for text in (repr(table), table._repr_html_()):
        assert (f"row{shown - 1}" in text, f"row{shown}" in text) == (True, False)
        assert (f"the first 30 of {total}" in text) == (shown < total)
    assert read(table).drop("note").equals(frame)
    latex = table.to_latex()
    assert (latex.count("\nrow"), f"of {total})" in latex) == (typeset, typeset < total)
    assert ("LaTeX" in table.extent) == (shown < typeset == total)


@pytest.fixture(scope="module")
def counts():
    """Counts, with genes in large units and a factor."""
    rng, frame = np.random.default_rng(0), simulated(ROWS, GENES)
    stage = rng.choice(["S1", "S2", "S4"], ROWS, p=[0.5, 0.25, 0.25])
    y = rng.poisson(np.exp(0.5 + 0.5 * frame["x1"].to_numpy() + (stage == "S4")))
    return frame.with_columns(pl.exclude("y") * 1000, stage=stage, y=y)


@pytest.fixture(scope="module")
def compared(counts):
    methods = ["ridge(lam=0.1)", "bh(tests=classical, label='bh')"]
    data = wb.table(counts, "y", family="poisson")
    return wb.compare(methods, data, "deviance", reps=2, workers=0, progress=False)


def test_final_ratios_say_what_they_are_per_and_who_shrinks_them(compared, counts):
    tables = exported(compared, FormattedTable, own_data)
    per_unit, per_sd = (tables[name] for name in ("rate-ratios", "rate-ratios-per-sd"))
    assert "For ridge(lam=0.1), a penalty can shrink them towards 1. For bh, they are refitted" in per_sd.note
    note, *others = read(per_sd)["note"]
    assert (note.startswith("Rate ratios per SD."), set(others)) == (True, {None})
    assert all("Target: y (poisson" in text for text in (note, per_sd.to_latex()))
    assert per_sd.extent.startswith(f"the first {len(per_sd.shown.rows)} of {COLUMNS}")
    assert "stage=S4 vs S1" in repr(per_sd)
    unit, sd = ({row["variable"]: row for row in read(own).to_dicts()} for own in (per_unit, per_sd))
    assert len(sd) == COLUMNS
    assert sd["x1"]["bh"] == pytest.approx(unit["x1"]["bh"] ** counts["x1"].std(ddof=0))
    assert (sd["stage=S4"]["bh"], sd["stage=S4"]["reference"]) == (unit["stage=S4"]["bh"], "S1")


def test_the_design_tells_a_split_from_the_table_and_names_the_deviance(compared):
    tables = exported(compared, FormattedTable, design)
    sizes = read(tables["scenarios"]).select("n of the whole table", "n to train on, in the first split")
    assert sizes.row(0) == (ROWS, ROWS * 4 // 5)
    assert "Poisson log-likelihood" in read(tables["metrics"])["What it is"].item()
    assert "test Poisson deviance" in compared.verdict()[0]


def test_evidence_is_whole_and_states_its_rule(compared):
    (table,) = evidence.blocks(compared)
    assert (table.frame.height, table.shown) == (COLUMNS, 30)
    assert "bh selects where adjusted p is at most 0.1" in table.note


def test_a_fit_names_its_scales_scores_and_rules(counts):
    fitted = wb.fit_table(counts.select("x1", "x2", "stage", "y"), "y", "univariable", family="poisson")
    text = fitted.view(fitted.intervals()).text()
    assert all(words in text for words in ("stage=S4 vs S1", "jackknife", "promises no error rate"))
    assert not any(words in text for words in ("shrink", "score"))
    row = fitted.coefficients.filter(variable="x1").row(0, named=True)
    assert row["ratio_per_sd"] == pytest.approx(row["ratio"] ** counts["x1"].std(ddof=0))
    tuned = wb.fit_table(counts.select("x1", "x2", "y"), "y", "lasso(n_lambdas=5)", family="poisson")
    assert tuned.fit.choice.title == "cross-validated Poisson deviance"


@pytest.fixture(scope="module")
def gaps(counts):
    """A table's options: a spline, ten missing cells, and a level that matters beside one that does not."""
    frame = counts.with_columns(x3=pl.when(pl.int_range(ROWS) >= 10).then("x3"))
    return {"source": frame, "formula": "y ~ cr(x1, df=3) + x3 + stage", "family": "poisson"}


def test_final_models_give_a_curve_no_ratio_and_say_which_rows_and_levels_they_rest_on(gaps):
    data = wb.table(gaps["source"], formula=gaps["formula"], family="poisson")
    methods = ["lasso(lam=0.2)", "bh(tests=classical, label='bh')"]
    results = wb.compare(methods, data, "deviance", reps=2, workers=0, progress=False)
    tables = exported(results, FormattedTable, own_data)
    assert "cr(x1, df=3)[3]" in tables["coefficients"].frame["variable"]
    ratios = tables["rate-ratios"]
    assert ratios.frame["variable"].to_list() == ["stage=S4"]
    assert "rate-ratios-per-sd" not in tables
    for words in ("have no one ratio", "cells were filled in", "not selected counts as the reference"):
        assert words in ratios.note
    assert f"bh: The evidence is from the {ROWS - 10} of {ROWS} rows" in evidence.blocks(results)[0].note

    assert "‡" not in repr(ratios)
    stalled = results.records.finals.with_columns(status=pl.lit("unconverged"))
    tables = exported(wb.Results(replace(results.records, finals=stalled)), FormattedTable, own_data)
    assert all(words in repr(tables["rate-ratios"]) for words in ("bh‡", "‡ The fit did not converge"))


def test_a_fit_gives_a_curve_no_ratio_and_says_which_rows_it_rests_on(gaps):
    fitted = wb.fit_table(**gaps, method="ols")
    assert dict(fitted.coefficients["variable", "ratio"].rows())["cr(x1, df=3)[3]"] is None
    assert "Missing cells were filled in" in fitted.view().text()
    page = fitted.view(fitted.intervals()).page(None, "")
    coefficients, intervals, _ = (own for _, own in file_names(page) if isinstance(own, FormattedTable))
    assert f"from the {ROWS - 10} rows with no missing cell" in coefficients.note
    assert [name for name in intervals.frame["variable"] if "x1" in name] == ["cr(x1, df=3)"]
    assert "jackknife" in read(intervals)["note"][0]
    (tested,) = wb.fit_table(**gaps, method="bh(tests=classical)").view()._evidence()
    assert "p_adjusted" in tested.frame.columns
    assert f"from the {ROWS - 10} of {ROWS} rows" in tested.note


def test_a_curve_names_its_model_and_any_penalty(gaps):
    for method in ("ols", "ridge"):
        page = wb.fit_table(**gaps, method=method).view().page(None, "")
        (curve,) = next(section for section in page.sections if section.title == "Smooth terms").blocks
        assert f"by {method}." in curve.note
        assert ("a penalty can shrink" in curve.note) == (method == "ridge")


@pytest.fixture(scope="module")
def two_arms():
    """A sweep of the signal and one of rho, which meet in one scenario. The error is worst off the first."""
    cells = [(1, 0), (2, 0), (3, 0), (3, 0.5)]
    noise = np.tile([0.05, -0.05], 4)
    values = [
        (
            made_up.scenario(signal=signal, rho=rho),
            {"a": {"fdr": 0.1 + rho / 4 + noise, "sensitivity": 0.5 + noise}},
        )
        for signal, rho in cells
    ]
    return wb.Results(made_up.several_metrics(values, {"a": wb.Guarantee("fdr", 0.2)}))


def test_a_trend_names_what_it_holds_fixed_and_the_verdict_leaves_nothing_out(two_arms):
    said = heading(exported(two_arms, Figure, metrics)["mean-fdr-against-signal"])
    assert "against signal, at rho=0 (3 of 4 scenarios)" in said
    assert all(words in said for words in ("Bands are 95% intervals", "Made up (n=50, p=4,"))
    assert exported(two_arms, Figure, overview)["mean-fdr"].data["value"].max() == pytest.approx(0.225)
    assert "not shown to break the promised level of 0.2 in any scenario" in two_arms.verdict()[0]
    assert "the worst mean is 0.225" in two_arms.verdict()[0]


def test_an_authors_table_and_chart_name_what_was_left_out(two_arms):
    assert two_arms.table("fdr", where={"rho": 0}).title.endswith(", at rho=0 (3 of 4 scenarios)")
    assert two_arms.table("fdr").title == "Mean false discovery rate"
    averaged = two_arms.table("fdr", where={"signal": [1, 2]}, average=True)
    assert averaged.title.endswith("averaged over signal, at signal=1 or 2, rho=0 (2 of 4 scenarios)")
    under = " ".join(two_arms.chart("fdr", "signal", where={"rho": 0}).title.text)
    assert under.startswith("At rho=0 (3 of 4 scenarios). Bands are 95% intervals.")


def test_the_settings_of_a_design_inside_another_have_no_prefix():
    inner = "linear(n={}, beta=random(count={}), outliers={})"
    scenarios = [made_up.scenario(design=inner.format(*own), outliers=0) for own in ((50, 1, 0), (60, 2, 1))]
    assert Design.of_scenarios(scenarios).varying() == ["n", "beta.count", "design.outliers"]
