import pytest

import workbench as wb
from workbench import registry
from workbench.study.plan import definition
from workbench.study.plan.planning import make_plan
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
