"""The kernels finish fits of blocks by themselves, and what they leave is finished in Python."""

import numpy as np
import pytest
from blocks import draw, largest_violation
from bridge import Bridge
from numpy.testing import assert_allclose

import workbench as wb
from workbench import specs
from workbench_plugins.blocks import row_space
from workbench_plugins.blocks.methods import Group
from workbench_plugins.solvers import forms, on_formula, routes


@pytest.fixture
def kernels_only(monkeypatch):
    monkeypatch.setattr(on_formula, "descend", lambda *_: pytest.fail("the kernels did not finish the fit"))


@pytest.fixture
def in_row_space(monkeypatch):
    """For each call of that kernel, how many lambdas it solved and how many it left."""
    calls, kernel = [], row_space.row_space_path

    def counted(*arguments):
        done = kernel(*arguments)
        calls.append((done - arguments[-1], len(arguments[-2]) - done))
        return done

    monkeypatch.setattr(row_space, "row_space_path", counted)
    return calls


@pytest.mark.usefixtures("kernels_only")
@pytest.mark.parametrize("shape", [(200, 20), (300, 150), (60, 300)], ids=str)
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
@pytest.mark.parametrize("penalty", ["lasso", "elastic_net", "scad", "mcp"])
def test_whole_paths_need_no_step_in_python(penalty, family, shape):
    n, p = shape
    rng = np.random.default_rng([n, len(penalty), len(family)])
    X, y, blocks = draw(rng, n, p, family)
    options = {"sample_weights": rng.integers(0, 8, n) / 2}
    if family == "cox":
        options["status"] = 1.0 * (rng.random(n) < 0.7)
    # Further down, a non-convex fit of so many columns has no finite best value.
    ratio = 0.35 if p > 20 and penalty in ("scad", "mcp") else 0.03
    method = Group(specs.one("penalty", penalty), n_lambdas=30, lambda_ratio=ratio)
    path = wb.path(X, y, method, blocks=blocks, family=family.replace("cox", "cox(breslow)"), **options)
    assert largest_violation(X, y, path, penalty, blocks, family, **options) <= 1e-7
    assert path.sizes[-1] > 0


@pytest.mark.usefixtures("kernels_only")
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("q", [0.5, 1.5])
def test_nor_does_a_formula(q, family):
    X, y, blocks = draw(1, 200, 20, family)
    path = wb.path(X, y, Group(Bridge(q), n_lambdas=30, lambda_ratio=0.01), blocks=blocks, family=family)
    assert largest_violation(X, y, path, Bridge(q), blocks, family, by_curvature=q < 1) <= 1e-7
    assert path.sizes[-1] > 6


@pytest.mark.usefixtures("kernels_only")
@pytest.mark.parametrize("p", [20, 300])
def test_each_block_of_a_penalty_that_jumps_is_at_its_own_best(p):
    X, y, blocks = draw(2, 60, p)
    path = wb.path(X, y, Group(Bridge(), n_lambdas=15, lambda_ratio=0.05), blocks=blocks)
    residuals = (y[:, None] - path.linear_predictor(X)) / y.std()
    for label in np.unique(blocks):
        own = X[:, blocks == label] - X[:, blocks == label].mean(axis=0)
        Q = np.linalg.qr(own)[0] / np.sqrt(len(y))
        coefs = Q.T @ own @ path.coefs[:, blocks == label].T / y.std()
        lams = path.lambdas / y.std() * np.sqrt(Q.shape[1])
        best = Bridge().threshold(np.linalg.norm(coefs + Q.T @ residuals, axis=0), lams)
        # At the first lambda, a block is equally well off in and out.
        assert_allclose(np.linalg.norm(coefs, axis=0)[1:], best[1:], atol=1e-5)
    assert path.sizes[-1] > 0


def test_a_fit_is_finished_on_the_formula_where_its_table_is_wrong(monkeypatch):
    X, y, blocks = draw(3, 80, 12)
    form = forms.form_of(Bridge(1.5))
    monkeypatch.setattr(routes, "form_of", lambda _: form)
    path = wb.path(X, y, Group(Bridge(1.45), n_lambdas=6, lambda_ratio=0.1), blocks=blocks)
    assert largest_violation(X, y, path, Bridge(1.45), blocks, by_curvature=False) <= 1e-7


@pytest.mark.parametrize("seed", range(4))
def test_a_crowded_lasso_is_solved_in_the_space_of_the_rows(seed, in_row_space):
    rng = np.random.default_rng(seed)
    X, y, blocks = draw(rng, 60, 400, rho=0.3 * seed)
    # One block is singular.
    X, blocks = np.column_stack([X, X[:, 0]]), np.append(blocks, blocks[0])
    options = {
        "sample_weights": rng.integers(0, 8, 60) / 2,
        "penalty_weights": rng.uniform(0.5, 2, 400)[blocks],
    }
    path = wb.path(X, y, "group_lasso(lambda_ratio=0.002)", blocks=blocks, **options)
    assert largest_violation(X, y, path, "lasso", blocks, **options) <= 1e-7
    assert sum(solved for solved, _ in in_row_space) > 30


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_sweeps_go_on_where_blocks_repeat_each_other(noise, in_row_space):
    X, y, blocks = draw(4, 60, 200)
    X, blocks = np.hstack([X, X[:, :150]]), np.append(blocks, blocks[:150] + 200)
    X[:, 200:] += noise * X[:, :150].std(axis=0) * np.random.default_rng(0).standard_normal((60, 150))
    path = wb.path(X, y, "group_lasso(lambda_ratio=0.01)", blocks=blocks)
    assert largest_violation(X, y, path, "lasso", blocks) <= 1e-7
    assert sum(solved for solved, _ in in_row_space) < np.count_nonzero(path.sizes[:-1] > 64)


@pytest.mark.usefixtures("kernels_only")
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("p", [15, 300])
def test_a_grid_may_have_tiny_and_huge_steps(p, family):
    X, y, blocks = draw(5, 50, p, family)
    lambdas = [
        9,
        0.3,
        0.3 - 1e-12,
        0.3 - 2e-12,
        0.05,
        0.049,
        0.048,
        0.0479999,
        0.02,
        *np.geomspace(0.01, 0.009, 12),
    ]
    lambdas += [0.009 - 1e-13, 0.009 - 2e-13, 0.008, 0.003]
    path = wb.path(X, y, "group_lasso", blocks=blocks, family=family, lambdas=lambdas)
    assert largest_violation(X, y, path, "lasso", blocks, family) <= 1e-7


@pytest.mark.parametrize("penalty", ["scad", "mcp"])
def test_a_fit_that_interpolates_keeps_moderate_coefficients(penalty):
    for seed in range(40):
        X, y, blocks = draw(seed, 25, 40)
        path = wb.path(X, y, f"group_{penalty}(n_lambdas=30, lambda_ratio=0.01)", blocks=blocks)
        assert np.abs(path.coefs * X.std(axis=0)).max() < 30 * y.std()
        assert largest_violation(X, y, path, penalty, blocks) <= 1e-7


@pytest.mark.parametrize("penalty", ["scad", "mcp"])
def test_nearly_singular_least_squares_fits_do_not_diverge(penalty):
    # Rows of unequal size make the columns of mean 3 nearly proportional, and a flat penalty holds none back.
    for seed in range(20):
        X, y, blocks = draw(seed, 28, 67, rho=0.9)
        X *= np.exp(np.random.default_rng(seed).normal(0, 0.7, (len(X), 1)))
        path = wb.path(X, y, f"group_{penalty}", blocks=blocks)
        assert path.converged.all()
        assert largest_violation(X, y, path, penalty, blocks) <= 1e-7
