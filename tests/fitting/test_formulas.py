"""A penalty's formula is tabulated for the kernels, and every fit is stationary on the formula itself."""

from dataclasses import dataclass

import numpy as np
import pytest
from bridge import Bridge
from numpy.testing import assert_allclose
from optimality import FORMULAS, draw, largest_violation
from scipy.special import erf

import workbench as wb
from workbench import specs
from workbench_plugins.solvers import active_set, on_formula
from workbench_plugins.solvers.kernels.table import tabulated_derivatives
from workbench_plugins.solvers.tabulation import tabulate


def formula(label, value, derivative):
    members = {"name": label, "value": staticmethod(value), "derivative": staticmethod(derivative)}
    return type(label, (wb.Penalty,), members)()


def masked_slope(t, lam):
    t, lam = np.broadcast_arrays(np.asarray(t, dtype=float), lam)
    slope = np.zeros(t.shape)
    inside = t < 3 * lam
    slope[inside] = lam[inside] - t[inside] / 3
    return slope


LOG = formula("log", lambda t, lam: lam * np.log1p(t), lambda t, lam: lam / (1 + t))
SICA = formula("sica", lambda t, lam: lam * 1.2 * t / (0.2 + t), lambda t, lam: lam * 0.24 / (0.2 + t) ** 2)
ERF = formula("erf", lambda t, lam: lam * erf(t), lambda t, lam: lam * 2 / np.sqrt(np.pi) * np.exp(-(t**2)))
SCAD = formula("scad_formula", *FORMULAS["scad"])
MCP = formula("masked_mcp", FORMULAS["mcp"][0], masked_slope)
CAPPED = formula("capped", lambda t, lam: lam * np.minimum(t, 0.3), lambda t, lam: lam * (t < 0.3))
BERHU = formula(
    "berhu",
    lambda t, lam: lam * np.where(t < 0.4, t, (t**2 + 0.16) / 0.8),
    lambda t, lam: lam * np.maximum(1, t / 0.4),
)
TABULATED = [LOG, SICA, ERF, SCAD, MCP, BERHU, Bridge(0.5), Bridge(1.2), CAPPED]


def named(penalty):
    return repr(penalty)


@pytest.fixture
def kernels_only(monkeypatch):
    monkeypatch.setattr(on_formula, "descend", lambda *_: pytest.fail("the kernels did not finish the fit"))


@pytest.mark.parametrize("penalty", TABULATED, ids=named)
def test_the_table_is_the_formula_at_any_size_and_lambda(penalty):
    rng = np.random.default_rng(1)
    sizes = 10 ** np.r_[rng.uniform(-4, 2, 3000), rng.uniform(-200, 9, 1000)]
    lambdas = 10 ** rng.uniform(-6, 3, len(sizes))
    (_, _, found), _ = tabulated_derivatives(tabulate(penalty), sizes[:, None], lambdas, np.ones(1))
    assert_allclose(found / lambdas, penalty.derivative(sizes, lambdas) / lambdas, rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("penalty", TABULATED, ids=named)
def test_the_kernel_alone_makes_least_squares_stationary(penalty, seed, kernels_only):
    rng = np.random.default_rng(seed)
    n, p = [(50, 7), (30, 30), (25, 140), (200, 40)][seed]
    X, y = draw(seed, n, p, rho=rng.uniform(0, 0.95))
    weights = {
        "sample_weights": rng.uniform(0.2, 2, n),
        "penalty_weights": np.r_[0, np.inf, rng.uniform(0.3, 3, p - 2)],
    }
    path = wb.path(X, y, wb.Penalized(penalty, n_lambdas=30), **weights)
    assert path.converged.all()
    assert path.sizes[-1] > 4
    assert largest_violation(X, y, path, penalty.derivative, **weights) <= 1e-7


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("penalty", TABULATED[:-1], ids=named)
def test_and_likelihoods(penalty, family, kernels_only):
    X, y = draw(5, 150, 12, family=family)
    path = wb.path(X, y, wb.Penalized(penalty, n_lambdas=20, lambda_ratio=0.03), family=family)
    assert path.converged.all()
    assert path.sizes[-1] > 1
    rescaled = not penalty.shape.convex
    assert largest_violation(X, y, path, penalty.derivative, family, by_curvature=rescaled) <= 1e-7


@pytest.mark.parametrize(("penalty", "built_in"), [(SCAD, "scad"), (MCP, "mcp")], ids=["scad", "mcp"])
def test_a_built_in_written_as_a_formula_has_the_same_path(penalty, built_in):
    X, y = draw(6, 300, 10, rho=0.2)
    assert_allclose(
        wb.path(X, y, penalty).linear_predictor(X), wb.path(X, y, built_in).linear_predictor(X), atol=1e-5
    )


@pytest.mark.parametrize(
    ("penalty", "reason"),
    [
        (
            formula(
                "two_terms",
                lambda t, lam: lam * np.log1p(t) + lam**2 * t,
                lambda t, lam: lam / (1 + t) + lam**2,
            ),
            "only scale",
        ),
        (
            formula(
                "steps", lambda t, lam: lam * np.maximum(t, 2 * t - 0.2), lambda t, lam: lam * (1 + (t > 0.2))
            ),
            "jump upward",
        ),
        (
            formula(
                "two_caps",
                lambda t, lam: lam * (np.minimum(t, 0.1) + np.minimum(t, 0.5)),
                lambda t, lam: lam * (1.0 * (t < 0.1) + (t < 0.5)),
            ),
            "jump only once",
        ),
    ],
    ids=["two terms", "convex kink", "two jumps"],
)
def test_a_formula_with_no_table_is_solved_all_the_same(penalty, reason):
    assert reason in specs.one("solver", "active_set").refuses(penalty)
    X, y = draw(7, 40, 6)
    path = wb.path(X, y, wb.Penalized(penalty, n_lambdas=10))
    assert path.converged.all()
    assert largest_violation(X, y, path, penalty.derivative) <= 1e-7


def test_a_formula_that_departs_from_its_table_is_finished_on_the_formula():
    def scale(lam):
        # Between two of the lambdas at which its form is probed.
        return lam * np.where((lam > 0.075) & (lam < 0.125), 1.1, 1.0)

    penalty = formula("odd", lambda t, lam: scale(lam) * np.log1p(t), lambda t, lam: scale(lam) / (1 + t))
    assert specs.one("method", penalty).solver.name == "active_set"
    X, y = draw(8, 40, 6)
    path = wb.path(X, y, wb.Penalized(penalty, n_lambdas=20))
    assert path.converged.all()
    assert largest_violation(X, y, path, penalty.derivative) <= 1e-7


def test_a_table_does_not_outlive_a_value_that_its_formula_reads():
    setting = {"scale": 1.0}

    @dataclass(frozen=True)
    class L0(wb.Penalty):
        name = "l0"

        def value(self, t, lam):
            return setting["scale"] * lam * (t > 0)

        def derivative(self, t, lam):
            return 0 * t

    X, y = draw(9, 60, 8)
    lambdas = np.geomspace(1, 1e-4, 12) * y.std()
    before = wb.path(X, y, L0(), lambdas=lambdas)
    setting["scale"] = 50.0
    assert_allclose(wb.path(X, y, L0(), lambdas=lambdas / 50).coefs, before.coefs, atol=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("q", [1.1, 3.0])
def test_a_convex_formula_on_wide_data_is_solved_in_the_space_of_the_rows(
    q, family, kernels_only, monkeypatch
):
    monkeypatch.setattr(active_set, "general_route", lambda *_: pytest.fail("it was solved on the columns"))
    X, y = draw(10, 30, 300, family=family)
    weights = {
        "sample_weights": np.arange(30.0) % 4,
        "penalty_weights": np.r_[0, np.inf, np.linspace(0.5, 2, 298)],
    }
    path = wb.path(X, y, wb.Penalized(Bridge(q), n_lambdas=8), family=family, **weights)
    assert path.converged.all()
    assert largest_violation(X, y, path, Bridge(q).derivative, family, by_curvature=False, **weights) <= 1e-7
