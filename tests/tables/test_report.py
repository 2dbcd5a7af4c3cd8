"""The sections of a report that are about a user's own table."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from browser import open_page  # noqa: F401
from scipy import sparse
from table_files import INPUTS, TARGET, simulated

import workbench as wb
from workbench.analysis.own_data import Selections, stability_index
from workbench.analysis.traces import chosen_branches
from workbench.report.charts.paths import tuning_chart


def compare(methods, *data, reps=5):
    return wb.compare(methods, list(data), reps=reps, workers=0, progress=False)


@dataclass(frozen=True)
class Always(wb.Method):
    name = "always"
    tunable = False
    coefs: tuple[float, ...]

    def path(self, data, rng, grid=None):
        return wb.Path(self.coefs, 0.0)


def by_definition(chosen):
    share = chosen.mean()
    return 1 - chosen.var(axis=0, ddof=1).mean() / (share * (1 - share))


def test_stability_index():
    chosen = (np.random.default_rng(0).random((12, 9)) < np.linspace(0, 1, 9)).astype(float)
    others = [by_definition(np.delete(chosen, row, axis=0)) for row in range(12)]
    assert stability_index(sparse.csr_array(chosen)) == pytest.approx(
        (by_definition(chosen), np.sqrt(11 * np.var(others)))
    )
    assert stability_index(sparse.csr_array(np.tile([1.0, 0, 0], (4, 1)))) == pytest.approx((1, 0))
    assert np.isnan(stability_index(sparse.csr_array((4, 3)))).all()


def test_sizes_and_agreement_leave_kept_columns_out():
    masks = {"first_three": (1, 1, 1, 1, 0, 0), "last_three": (1, 0, 0, 1, 1, 1), "everything": (1,) * 6}
    methods = [(label, Always(mask)) for label, mask in masks.items()]
    records = compare(methods, wb.table(simulated(p=6), "y", keep="x1")).records
    selections = Selections(records, records.study.scenarios[0])
    assert selections.kept == [0]
    assert selections.sizes()["method", "median", "stability"].rows() == [
        ("first_three", 3, 1),
        ("last_three", 3, 1),
        ("everything", 5, None),
    ]
    assert selections.agreement()["value"].to_list() == pytest.approx([1, 0.2, 0.2, 1])
    assert selections.mean_shares().row(0) == (3, 1, 1)


def test_a_method_that_selects_nothing_does_not_hide_what_the_others_find(tmp_path):
    masks = {"first": (1, 1, 0, 0), "second": (1, 0, 1, 0), "none": (0, 0, 0, 0)}
    methods = [(label, Always(mask)) for label, mask in masks.items()]
    compare(methods, wb.table(simulated(p=4), "y")).report(tmp_path / "report.html")
    said = "x1 is selected in at least 80% of the splits by most of the 3 methods that select."
    assert said in (tmp_path / "report.html").read_text("utf-8")


def test_final_models_are_fitted_to_all_rows_and_exported_by_name(tmp_path):
    frame = simulated()
    (path,) = compare(["ols", "lasso(lam=1)"], wb.table(frame, "y")).export(tmp_path, "csv", "coefficients")
    exported = {row["variable"]: row for row in pl.read_csv(path).iter_rows(named=True)}
    for method in ("ols", "lasso(lam=1)"):
        expected = wb.fit(frame.drop("y"), frame["y"], method)
        found = [exported[name][method] for name in ("(intercept)", *expected.names)]
        assert found == pytest.approx([expected.intercept, *expected.coef])


def test_the_page_holds_tables_beside_a_simulation(tmp_path, open_page):  # noqa: F811
    tables = (wb.table(INPUTS / "other" / f"{name}.csv", TARGET) for name in ("awkward_names", "missing"))
    path = compare(["lasso", "scad", "ridge"], *tables, "linear(n=30)").report(tmp_path / "report.html")
    html = path.read_text(encoding="utf-8")
    assert "Filled 3 missing cells" in html
    assert "Agreement between methods" in html
    assert "<b>x" not in html
    assert open_page(path).check() > 5


@pytest.mark.parametrize("reps", [1, 5])
def test_empty_models_are_a_normal_result(reps, tmp_path):
    results = compare(["lasso(lam=99)", "scad(lam=99)"], wb.table(simulated(), "y"), reps=reps)
    assert "No method selected any variable" in results.report(tmp_path / "report.html").read_text(
        encoding="utf-8"
    )


@pytest.fixture(scope="module")
def yes_or_no():
    frame = simulated().with_columns(pl.col("y") > pl.col("y").median())
    by_auc = ("by AUC", "lasso(n_lambdas=8, lambda_ratio=0.1, tune=cv(folds=3, score=auc))")
    return compare([by_auc, "lasso(tune=bic)"], wb.table(frame, "y"), reps=2)


def test_final_logistic_models_have_odds_ratios(yes_or_no, tmp_path):
    paths = [path for name in ("coefficients", "odds") for path in yes_or_no.export(tmp_path, "csv", name)]
    coefficients, odds, per_sd = map(pl.read_csv, paths)
    spreads = simulated().select(odds["variable"].to_list()).to_numpy().std(axis=0)
    assert per_sd["by AUC"].to_numpy() == pytest.approx(odds["by AUC"].to_numpy() ** spreads)
    assert odds["variable"].to_list() == coefficients["variable"].to_list()[1:]
    assert odds["by AUC"].to_list() == pytest.approx(np.exp(coefficients["by AUC"][1:]).to_list())


def test_a_tuning_curve_shows_the_auc_itself(yes_or_no):
    traces = yes_or_no.records.traces.collect()
    chart = tuning_chart(chosen_branches(traces, 60), yes_or_no.palette)
    curve = chart.data.filter(method="by AUC")
    assert 0.5 < curve.filter("chosen")["score"].item() == pytest.approx(curve["score"].max())
    assert chart.note.startswith("Higher is better for by AUC, and lower for the others.")
    assert "cross-validated AUC for by AUC" in chart.note
    assert "BIC for lasso(tune=bic)" in chart.note


def test_a_search_finds_a_level_with_its_final_figures(tmp_path, open_page):  # noqa: F811
    frame = simulated().with_columns(stage=pl.format("S{}", pl.int_range(pl.len()) % 4 + 1))
    frame = frame.with_columns(pl.col("y") + 9 * (pl.col("stage") == "S4"))
    results = compare(["ols", "bh"], wb.table(frame, "y"), reps=2)
    page = open_page(results.report(tmp_path / "report.html"), ending="?Variable=stage%3Ds4").page
    page.locator(".search").scroll_into_view_if_needed()
    page.locator(".search .term").first.wait_for()
    shares, coefficients, p_values = (
        row.split("\t") for row in page.locator(".search tbody tr").all_inner_texts()
    )
    ols, bh = (wb.fit_table(frame, "y", method).fit for method in ("ols", "bh"))
    level = list(ols.names).index("stage=S4")
    assert shares == ["stage, % selected", "100", "100"]
    assert coefficients[0] == "stage=S4 vs S1: final coefficient"
    assert list(map(float, coefficients[1:])) == pytest.approx([ols.coef[level], bh.coef[level]], rel=0.005)
    assert float(p_values[2].replace("−", "-")) == pytest.approx(bh.p_values[level], rel=0.005, abs=0)
