"""The solver in NumPy: columns and blocks, on the formulas alone."""

import blocks
import numpy as np
import optimality
import pytest
from bridge import Bridge

import workbench as wb
from workbench_plugins.blocks.methods import Group
from workbench_plugins.penalties.lasso import Lasso
from workbench_plugins.solvers import routes
from workbench_plugins.solvers.uncompiled import descent
from workbench_plugins.solvers.uncompiled.objective import Design


class Steeper(wb.Penalty):
    """Convex, with a kink at which many coefficients come to rest."""

    name = "steeper"

    def value(self, t, lam):
        return lam * np.maximum(t, 2 * t - 0.1)

    def derivative(self, t, lam):
        return lam * (1 + (t > 0.1))


def test_correlated_columns_come_to_rest_at_a_convex_kink():
    X, y = optimality.draw(0, 40, 30, rho=0.95)
    path = wb.path(X, y, wb.Penalized(Steeper(), n_lambdas=6, lambda_ratio=0.03))
    assert path.converged.all()
    assert optimality.largest_violation(X, y, path, Steeper().derivative) <= 1e-7
    assert np.isclose(np.abs(path.coefs) * X.std(axis=0) / y.std(), 0.1).any()


@pytest.mark.parametrize("penalty", [Steeper(), Bridge(1.2)], ids=repr)
def test_blocks_converge_where_the_penalty_has_no_bounded_curvature(penalty, monkeypatch):
    monkeypatch.setattr(routes, "suits_newton", lambda *_: False)
    X, y, labels = blocks.draw(0, 40, 30, rho=0.9)
    path = wb.path(X, y, Group(penalty, n_lambdas=6, lambda_ratio=0.03), blocks=labels)
    assert path.converged.all()
    assert blocks.largest_violation(X, y, path, penalty, labels) <= 1e-7


def test_a_fit_that_cannot_converge_is_given_up_soon(monkeypatch):
    problem = wb.prepare(wb.Data(*optimality.draw(0, 40, 5)))
    rows = np.vstack([np.ones(40), problem.columns(np.arange(5)).T])
    fit = Lasso(), Design(problem, rows, np.arange(7), False), np.r_[0, np.full(5, 0.01)], np.zeros(6)
    expected, converged = descent.descend(*fit, 1e-12)
    assert converged

    rounds, sweep = [], descent.sweep
    monkeypatch.setattr(descent, "sweep", lambda *arguments: rounds.append(1) or sweep(*arguments))
    nearest, converged = descent.descend(*fit, 1e-30)
    assert not converged
    assert len(rounds) < 12
    np.testing.assert_allclose(nearest, expected, atol=1e-9)
