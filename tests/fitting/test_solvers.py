from dataclasses import dataclass

import numpy as np
import pytest
from bridge import Bridge
from hypothesis import given, settings
from hypothesis import strategies as st
from optimality import CONVEX, FORMULAS, draw, largest_violation

import workbench as wb
from workbench import specs

FAMILIES = ["gaussian", "binomial", "poisson"]
seeds = st.integers(0, 2**31)
# Widths on both sides of the point where screening starts.
shapes = st.tuples(
    st.integers(8, 70), st.sampled_from([1, 2, 7, 30, 90, 200]), st.sampled_from([0, 0.6, 0.97])
)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("penalty", FORMULAS)
@settings(max_examples=15)
@given(seeds, shapes, st.booleans(), st.booleans())
def test_every_fit_is_stationary(penalty, family, seed, shape, weigh_rows, weigh_columns):
    n, p, rho = shape
    X, y = draw(seed, n, p, rho, family)
    rng = np.random.default_rng(seed)
    weights = {
        "sample_weights": rng.uniform(0.1, 3, n) if weigh_rows else None,
        "penalty_weights": np.r_[1, 0, rng.choice([0.3, 1, 4, np.inf], p)][:p] if weigh_columns else None,
    }
    path = wb.path(X, y, penalty, family=family, **weights)
    if family == "binomial" and penalty not in CONVEX and not path.converged.all():
        # The stated limit: about 1% of these paths flag a fit, once the classes have all but separated.
        assert np.mean((path.linear_predictor(X)[:, path.converged.argmin()] > 0) != y) < 0.05
        path = path.take(np.flatnonzero(path.converged))
    assert path.converged.all()
    assert largest_violation(X, y, path, penalty, family, **weights) <= 1e-7


@pytest.mark.parametrize("penalty", ["lasso", "scad", "mcp"])
@settings(max_examples=40)
@given(seeds, st.integers(8, 60), st.integers(2, 40))
def test_a_path_whose_corners_coincide_is_stationary(penalty, seed, n, p):
    X, y = draw(seed, n, p, rho=0.9)
    X, y = 1.0 * (np.median(X, axis=0) < X), y.argsort().argsort() // 3 * 1.0
    X = np.c_[X, X[:, 0], 1 - X[:, -1]]
    path = wb.path(X, y, penalty)
    assert path.converged.all()
    assert largest_violation(X, y, path, penalty) <= 1e-7


@pytest.mark.parametrize("penalty", ["lasso", "ridge", "elastic_net"])
@settings(max_examples=15)
@given(seeds, shapes)
def test_convex_paths_ignore_units_and_column_order(penalty, seed, shape):
    X, y = draw(seed, *shape)
    rng = np.random.default_rng(seed)
    order, units = rng.permutation(X.shape[1]), rng.choice([-1e5, 1e-5, 1], X.shape[1])
    first, second = wb.path(X, y, penalty), wb.path((X * units)[:, order], 1e3 * y - 7, penalty)
    np.testing.assert_allclose(second.lambdas, 1e3 * first.lambdas, rtol=1e-9)
    difference = second.coefs / 1e3 * units[order] - first.coefs[:, order]
    assert np.abs(difference * X.std(axis=0)[order] / y.std()).max() < 1e-6


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("penalty", ["lasso", "elastic_net", "scad", "mcp", "hard_penalty"])
def test_the_grid_starts_at_the_smallest_lambda_that_empties_the_model(penalty, family):
    X, y = draw(1, 40, 10, family=family)
    top = wb.path(X, y, penalty, family=family).lambdas[0]
    assert wb.path(X, y, penalty, lambdas=[top, 0.9999 * top], family=family).sizes.tolist()[0] == 0
    assert wb.path(X, y, penalty, lambdas=[0.9999 * top], family=family).sizes[0] > 0


@pytest.mark.parametrize(("n", "p"), [(100, 10), (30, 600)])
def test_the_ridge_grid_runs_from_nearly_null_to_nearly_unpenalised(n, p):
    X, y = draw(2, n, p)
    path, free = wb.path(X, y, "ridge"), wb.path(X, y, "ridge", lambdas=[0])
    fitted = path.linear_predictor(X)
    assert fitted[:, 0].std() < 0.01 * y.std()
    assert (fitted[:, -1] - free.linear_predictor(X)[:, 0]).std() < 0.01 * y.std()


@pytest.mark.parametrize("penalty", ["scad", "mcp", "hard_penalty"])
def test_a_nonconvex_fit_at_one_lambda_follows_the_path_there(penalty):
    X, y = draw(3, 30, 60, rho=0.8)
    path = wb.path(X, y, penalty)
    steps = path.lambdas[60] / 0.93 ** np.arange(80, -1, -1)
    alone, followed = wb.path(X, y, penalty, lambdas=steps[-1:]), wb.path(X, y, penalty, lambdas=steps)
    np.testing.assert_allclose(alone.coefs[0], followed.coefs[-1], rtol=1e-7)


@pytest.mark.parametrize("penalty", FORMULAS)
def test_lambda_zero_interpolates_wide_data(penalty):
    X, y = draw(4, 20, 300)
    path = wb.path(X, y, penalty, lambdas=[0])
    assert path.converged.all()
    np.testing.assert_allclose(path.linear_predictor(X)[:, 0], y, atol=1e-6)


def test_without_standardising_the_formula_is_literal():
    rng = np.random.default_rng(5)
    X, y = rng.normal(size=(30, 4)) * [1, 5, 0.2, 2], rng.normal(size=30) * 4
    centred = X - X.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred / 30 + 0.7 * np.eye(4), centred.T @ y / 30)
    np.testing.assert_allclose(wb.fit(X, y, "ridge(lam=0.7, standardize=False)").coef, expected)


def test_the_rescaled_elastic_net_is_the_naive_one_times_one_plus_lambda2():
    X, y = draw(6, 40, 10)
    naive, rescaled = (wb.path(X, y, f"elastic_net(l1_ratio=0.3, rescale={flag})") for flag in (False, True))
    np.testing.assert_allclose(rescaled.coefs, naive.coefs * (1 + 0.7 * naive.lambdas / y.std())[:, None])
    np.testing.assert_allclose(rescaled.linear_predictor(X).mean(axis=0), y.mean())


@pytest.mark.parametrize(("n", "p"), [(40, 8), (15, 50)])
@pytest.mark.parametrize(("penalty", "share"), [("ridge", 1.0), ("elastic_net", 0.5)])
def test_degrees_of_freedom_are_the_trace_of_the_smoother(penalty, share, n, p):
    X, y = draw(7, n, p)
    weights = np.r_[0, np.linspace(0.5, 2, p - 1)]
    path = wb.path(X, y, penalty, penalty_weights=weights)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    for row in (0, 30, 60, 99):
        active = path.coefs[row] != 0
        gram = Z[:, active].T @ Z[:, active] / n
        ridge = np.diag(share * path.lambdas[row] / y.std() * weights[active])
        assert path.df[row] == pytest.approx(1 + np.trace(np.linalg.solve(gram + ridge, gram)), rel=1e-6)


@dataclass(frozen=True)
class Capped(wb.PiecewisePenalty):
    name = "capped"

    def pieces(self, lam):
        return [wb.Piece(0, lam), wb.Piece(0.1, 0)]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("penalty", [Bridge(0.5), Bridge(1.1), Bridge(1.5), Capped()], ids=repr)
@pytest.mark.parametrize("p", [6, 140])
def test_other_peoples_penalties_are_solved_too(penalty, family, p):
    X, y = draw(8, 30, p, family=family)
    method = specs.one("method", wb.Penalized(penalty, n_lambdas=12, lambda_ratio=0.1 if p > 30 else None))
    path = wb.path(X, y, method, family=family)
    assert path.converged.all()
    assert path.sizes[-1] > 0
    convex = getattr(penalty, "q", 0) > 1
    assert largest_violation(X, y, path, penalty.derivative, family, by_curvature=not convex) <= 1e-7


@pytest.mark.parametrize("penalty", [Bridge(0.5), Capped()], ids=repr)
@pytest.mark.parametrize("p", [12, 150])
def test_a_discontinuous_threshold_is_reached_on_an_orthonormal_design(penalty, p):
    rng = np.random.default_rng(9)
    X = np.linalg.qr(np.c_[np.ones(160), rng.normal(size=(160, p))])[0][:, 1:] * np.sqrt(160)
    y = X[:, :4] @ [3, -2, 1, 0.5] + rng.normal(size=160)
    path = wb.path(X, y, wb.Penalized(penalty, n_lambdas=15, lambda_ratio=0.02))
    z, t = X.T @ y / 160 / y.std(), np.linspace(0, 1, 20_001)[:, None]
    assert path.sizes[0] == 0
    for lam, coef in zip(path.lambdas / y.std(), path.coefs / y.std(), strict=True):
        best = t[np.argmin((t - np.abs(z)) ** 2 / 2 + penalty.value(t, lam), axis=0), 0]
        np.testing.assert_allclose(coef, np.sign(z) * best, atol=1e-4)


def test_lqa_finishes_the_fits_that_its_iteration_leaves_unsettled():
    X, y = draw(10, 40, 8)
    assert largest_violation(X, y, wb.path(X, y, "lasso(solver=lqa(max_iter=40))"), "lasso") <= 1e-7


def test_lqa_reports_the_fits_that_it_leaves_short():
    X, y = draw(10, 40, 8)
    exact, rough = (wb.path(X, y, f"lasso(solver={solver})") for solver in ("active_set", "lqa(cutoff=0.01)"))
    error = np.abs((rough.coefs - exact.coefs) * X.std(axis=0) / y.std()).max(axis=1)
    assert 0 < rough.converged.sum() < len(rough)
    assert error[rough.converged].max() < 1e-5
    assert not rough.converged[error > 1e-5].any()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("weighted", [False, True])
def test_an_elastic_net_with_far_more_active_columns_than_rows(family, weighted):
    X, y = draw(11, 30, 900, family=family)
    rng = np.random.default_rng(11)
    weights = {
        "sample_weights": np.r_[0, rng.uniform(1, 3, 29)],
        "penalty_weights": np.r_[0, rng.uniform(1, 2, 899)],
    }
    weights = weights if weighted else {}
    path = wb.path(X, y, "elastic_net(l1_ratio=0.02)", family=family, **weights)
    assert path.sizes.max() > 200
    assert (
        largest_violation(
            X, y, path, lambda t, lam: lam * (0.02 + 0.98 * t), family, by_curvature=False, **weights
        )
        <= 1e-7
    )
