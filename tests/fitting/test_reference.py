"""Agreement with glmnet and ncvreg, run at tight tolerance on the simulated files in data/reference."""

import json
from pathlib import Path

import numpy as np
import pytest
from optimality import FORMULAS, largest_violation

import workbench as wb

REFERENCE = Path(__file__).parents[1] / "data" / "reference"


def cases(name, source="", data=None):
    loaded = json.loads((REFERENCE / f"{name}.json").read_text())
    loaded = [case for case in loaded if case.get("source", "").startswith(source)]
    loaded = [case for case in loaded if data is None or case["data"] in data]
    return pytest.mark.parametrize("case", loaded, ids=[case["id"] for case in loaded])


def read(case):
    table = np.loadtxt(REFERENCE / case["data"], delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def assert_same_path(case, method, within=1e-5):
    X, y = read(case)
    options = {
        key: case[key] for key in ("penalty_weights", "sample_weights", "family", "blocks") if key in case
    }
    path = wb.path(X, y, method, lambdas=case["lambdas"], **options)
    y_scale = y.std() if case.get("family", "gaussian") == "gaussian" else 1.0
    difference = path.coefs - case["coefs"]
    assert np.abs(difference * X.std(axis=0) / y_scale).max() < within
    assert np.abs(path.intercepts - case["intercepts"] + difference @ X.mean(axis=0)).max() < within * y_scale
    assert path.converged.all()


@cases("paths")
def test_paths(case):
    assert_same_path(case, case["method"])


@cases("paths")
def test_paths_by_the_other_solvers(case):
    name = case["method"].partition("(")[0]
    solvers = {"ridge": ["active_set"], "elastic_net": [], "sis": None, "adaptive_lasso": None}.get(
        name, ["lla"]
    )
    if solvers is None:
        method = case["method"].replace("then=lasso", "then=lasso(solver=lla)")
        assert_same_path(case, method.replace("gamma=1", "gamma=1, solver=lla"))
    for solver in [] if solvers is None else [*solvers, "coordinate_descent"]:
        assert_same_path(case, f"{name}(solver={solver})")


@cases("models", source="ncvreg")
@pytest.mark.parametrize("solver", ["active_set", "coordinate_descent"])
def test_rescaled_paths(case, solver):
    # ncvreg's own values are good to this much.
    assert_same_path(case, f"{case['method']}(solver={solver})", within=1e-4)


@cases("models", data=("survival.csv", "exposure.csv"))
@pytest.mark.parametrize("solver", ["active_set", "coordinate_descent"])
def test_survival_times_and_offsets(case, solver):
    X, y = read(case)
    X, extra = X[:, :-1], {"offset" if "intercepts" in case else "status": X[:, -1]}
    name, _, arguments = case["method"].partition("(")
    method = f"{name}(solver={solver}, {arguments or ')'}"
    path = wb.path(X, y, method, lambdas=case["lambdas"], family=case["family"], **extra)
    assert np.abs((path.coefs - case["coefs"]) * X.std(axis=0)).max() < 1e-5
    assert np.abs(path.intercepts - case.get("intercepts", 0)).max() < 1e-5
    assert path.converged.all()


@cases("models", source="grpreg")
def test_blocks(case):
    assert_same_path(case, case["method"])
    assert_same_path(case, f"group(penalty={case['method'].removeprefix('group_')})")


@cases("cross_validation")
def test_cross_validation(case):
    X, y = read(case)
    options = {"lambdas": case["lambdas"], "folds": case["folds"]}
    fit = wb.fit(X, y, case["method"], **options)
    np.testing.assert_allclose(fit.tuning["score"], case["score"], rtol=1e-5)
    np.testing.assert_allclose(fit.tuning["se"], case["se"], rtol=1e-5)
    assert fit.lam == case["lambda_min"]
    name, _, arguments = case["method"].partition("(")
    cautious = wb.fit(X, y, f"{name}(tune=cv(rule=one_se), {arguments or ')'}", **options)
    assert cautious.lam == case["lambda_1se"]


@cases("nonconvex_objectives")
def test_nonconvex_objectives(case):
    X, y = read(case)
    path = wb.path(X, y, case["method"], lambdas=case["lambdas"])
    assert largest_violation(X, y, path, case["method"]) < 1e-7
    value, _ = FORMULAS[case["method"]]
    loss = np.mean((y[:, None] - X @ path.coefs.T - path.intercepts) ** 2, axis=0) / 2
    objective = loss + value(np.abs(path.coefs) * X.std(axis=0), path.lambdas[:, None]).sum(axis=1)
    np.testing.assert_allclose(path.measure("objective"), objective, rtol=1e-9)
    assert np.mean(objective / case["objective"]) <= 1.01
