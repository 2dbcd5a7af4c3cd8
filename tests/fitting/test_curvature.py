"""Non-convex penalties beyond least squares, rescaled by the loss's curvature or taken as written."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from optimality import FORMULAS, draw, largest_violation

import workbench as wb
from workbench import specs
from workbench.testing import check
from workbench_plugins.solvers.active_set import ActiveSet


def counts_near_twenty():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 20))
    return X, rng.poisson(np.exp(3 + X[:, :2] @ [0.5, 0.3])).astype(float)


class ScadByFormula(wb.Penalty):
    name = "scad_by_formula"
    value, derivative = map(staticmethod, FORMULAS["scad"])


@pytest.mark.parametrize("penalty", ["scad", "mcp", "hard_penalty", ScadByFormula()], ids=str)
def test_large_effects_on_large_counts_are_not_shrunk(penalty):
    X, y = counts_near_twenty()
    fit, oracle = (
        wb.path(X, y, penalty, family="poisson", lambdas=[1.5]),
        wb.fit(X[:, :2], y, "ols", family="poisson"),
    )
    assert_allclose(fit.coefs[0], np.pad(oracle.coef, (0, 18)), atol=1e-6)


def test_as_written_scad_is_the_lasso_there():
    X, y = counts_near_twenty()
    scad, lasso = (
        wb.path(X, y, m, family="poisson", lambdas=[1.5]) for m in ("scad(by_curvature=False)", "lasso")
    )
    assert_allclose(scad.coefs, lasso.coefs, atol=1e-6)


@pytest.mark.parametrize(("penalty", "family"), [("scad", "gaussian"), ("elastic_net", "binomial")])
def test_least_squares_and_convex_penalties_are_not_rescaled(penalty, family):
    X, y = draw(1, 40, 10, family=family)
    rescaled, literal = (
        wb.path(X, y, f"{penalty}(by_curvature={flag})", family=family) for flag in (True, False)
    )
    assert_array_equal(rescaled.coefs, literal.coefs)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("penalty", ["scad", "mcp", "hard_penalty"])
@settings(max_examples=10)
@given(st.integers(0, 2**31), st.integers(8, 70), st.sampled_from([2, 30, 200]))
def test_the_formula_as_written_is_solved_too(penalty, family, seed, n, p):
    X, y = draw(seed, n, p, family=family)
    path = wb.path(X, y, f"{penalty}(by_curvature=False)", family=family)
    assert path.converged.all()
    assert largest_violation(X, y, path, penalty, family, by_curvature=False) <= 1e-7


@dataclass(frozen=True)
class Unaware(wb.Solver):
    name = "unaware"

    def refuses(self, penalty):
        return ActiveSet().refuses(penalty)

    def takes_family(self, family):
        return True

    def solve(self, penalty, task):
        problem, lambdas, weights = task
        return ActiveSet().solve(penalty, wb.Task(problem, lambdas, weights))


def test_a_solver_that_does_not_rescale_is_never_compared_as_if_it_did():
    X, y = draw(3, 60, 5, family="binomial")
    scad = specs.one("penalty", "scad")
    with pytest.raises(wb.NotApplicable, match="by_curvature=False"):
        wb.path(X, y, wb.Penalized(scad, solver=Unaware()), family="binomial")
    path = wb.path(X, y, wb.Penalized(scad, solver=Unaware(), by_curvature=False), family="binomial")
    assert largest_violation(X, y, path, "scad", "binomial", by_curvature=False) <= 1e-7
    check(Unaware())
