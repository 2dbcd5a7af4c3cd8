import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench import registry
from workbench.specs import notation
from workbench.study.plan import definition
from workbench.study.plan.planning import make_plan
from workbench_plugins.metrics.ranking import PartialAUC
from workbench_plugins.studies import workbench_studies


@pytest.mark.parametrize("name", [file.stem for file in workbench_studies()])
def test_a_study_is_found_by_name_and_its_claims_refer_to_what_it_runs(name):
    assert name in registry.study_files()
    study = make_plan(definition.read(name, {})).manifest.study
    assert study.description
    assert study.claims or name == "tour"


def test_the_tour_runs_without_a_failure():
    fits = wb.run("tour", reps=1, workers=0, progress=False).records.fits.collect()
    assert fits["status"].to_list() == ["ok"] * 27


def test_the_founding_comparison_agrees_with_independent_code():
    compared = wb.run("low_dimension", reps=40, workers=0, progress=False).published()
    assert compared["z"].drop_nulls().len() == 20
    # Several cells are shares near 1, whose errors 40 replications estimate poorly.
    assert compared.filter(metric="rpe")["z"].abs().max() < 3.5
    assert compared.filter(metric="specificity")["z"].abs().max() < 3.5


def test_the_manual_has_the_whole_design_of_wang_and_others_and_the_study_a_part_of_it():
    def scenarios(specs):
        return {notation.render(tree) for spec in specs for tree in notation.expand(notation.parse(spec))}

    page = (Path(__file__).parents[2] / "docs" / "studies.md").read_text(encoding="utf-8")
    whole = scenarios(tomllib.loads(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[0])["data"])
    part = scenarios(tomllib.loads(registry.study_files()["wang_2020"].read_text(encoding="utf-8"))["data"])
    assert (len(whole), len(part)) == (1818, 216)
    assert part < whole


def test_rmse_is_the_root_of_each_replicate():
    scores = wb.compare("ols", "linear()", ["test_mse", "test_rmse"], reps=3, workers=0, progress=False).frame
    squares, roots = (scores.filter(metric=name).sort("rep")["value"] for name in ("test_mse", "test_rmse"))
    np.testing.assert_allclose(roots**2, squares)


@pytest.mark.parametrize(
    ("values", "max_false", "expected"),
    [
        # Columns 0 and 1 are true. By their last entries the order is 1, 2, 0, 3, and then 4, which left.
        ([[1, 0, 0, 0, 1], [0, 1, 0, 0, 1], [0, 1, 1, 0, 1], [1, 1, 1, 0, 0], [1, 1, 1, 1, 0]], 1, 1 / 2),
        ([[1, 0, 0, 0, 1], [0, 1, 0, 0, 1], [0, 1, 1, 0, 1], [1, 1, 1, 0, 0], [1, 1, 1, 1, 0]], 50, 5 / 6),
        # All enter at once, so the fit's sizes give the order 2, 0, 1, 3, 4.
        ([[1, 1, 1, 1, 1], [4, 3, 5, 2, 1]], 2, 1 / 2),
    ],
)
def test_the_partial_auc_ranks_by_the_last_entry(values, max_false, expected):
    data, count = wb.Data(np.eye(5), np.arange(5.0)), len(values)
    path = wb.Path(np.array(values, float), np.zeros(count), {"lam": 0.5 ** np.arange(count)})
    replicate = wb.Replicate(data, wb.Truth(np.array([1.0, 1, 0, 0, 0])))
    fit = wb.Fit.of_candidate(path, count - 1, data)
    assert PartialAUC(max_false).score(fit, replicate) == pytest.approx(expected)
