"""On wide data, a block that is left out of the working set is truly not needed."""

import numpy as np
import pytest
from blocks import draw, largest_violation
from numpy.testing import assert_allclose

import workbench as wb
from workbench import specs
from workbench_plugins.blocks.kernels.outside import BOUND, WEIGHT
from workbench_plugins.blocks.rounded import Rounded
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.blocks.working_set import BlockSet
from workbench_plugins.penalties.lasso import Lasso


def awkward(seed, n=70, p=500):
    """With large means, outliers, a nearly singular block, uneven weights, and a wild row of weight 0."""
    rng = np.random.default_rng(seed)
    X, y, blocks = draw(rng, n, p)
    X[:, :20] += 1e4 * X[:, :20].std(axis=0)
    X[rng.integers(n, size=10), np.arange(20, 30)] *= 10 ** rng.uniform(1, 5 if seed % 2 else 1.1, 10)
    X, blocks = (
        np.column_stack([X, X[:, 40] + 1e-4 * X[:, 40].std() * rng.normal(size=n)]),
        np.r_[blocks, blocks[40]],
    )
    weights = 10 ** rng.uniform(-1, 1, n)
    weights[3], X[3, 50:60] = 0, 1e30
    return wb.Data(X, y, blocks=blocks, weights=weights)


def orthonormal_blocks(problem, layout):
    Z = problem.columns(layout.columns) * np.sqrt(problem.weights)[:, None]
    return [np.linalg.qr(part)[0] for part in np.split(Z, layout.starts[1:-1], axis=1)]


@pytest.mark.parametrize("seed", range(4))
def test_each_bound_holds_wherever_the_residuals_go_and_is_tight_when_fresh(seed):
    data, rng = awkward(seed), np.random.default_rng(seed)
    task = BlockTask.of(data.folds(5)[seed].train, Lasso(), rescaled=False)
    problem, bases = task.problem, orthonormal_blocks(task.problem, task.bases.layout)
    blocks = BlockSet(task, problem, 0, len(bases))
    blocks.watch_the_rest(Lasso(), np.array([0.33]), Rounded.of(problem.whole))
    eta = np.zeros(problem.n)
    for step in range(12):
        blocks.admit(eta, 0)
        residuals = np.sqrt(problem.weights) * (problem.y - eta)
        gradients = np.array([np.linalg.norm(Q.T @ residuals) for Q in bases])
        bounds, outside = blocks.outside.by_block[BOUND], blocks.outside.by_block[WEIGHT] < np.inf
        assert outside.sum() > 50
        assert (bounds >= gradients)[outside].all()
        assert step or np.median(bounds - gradients) < 1e-3
        eta = eta + 10 ** rng.uniform(-4, -1) * rng.normal(1, 1, problem.n)


@pytest.mark.parametrize("seed", range(4))
def test_a_fold_has_the_path_that_its_rows_have_alone(seed):
    data, method = awkward(seed), specs.one("method", "group_lasso(n_lambdas=40, lambda_ratio=0.02)")
    rng = np.random.default_rng(0)
    grid, folds = method.path(data, rng).params, [fold.train for fold in data.folds(5)]
    for fold, path in zip(folds, method.paths(folds, rng, grid), strict=True):
        X, weights = np.where(fold.X < 1e29, fold.X, 0), fold.weights
        assert largest_violation(X, fold.y, path, "lasso", data.blocks, sample_weights=weights) <= 1e-7
        alone = wb.path(
            X, fold.y, "group_lasso", blocks=data.blocks, sample_weights=weights, lambdas=grid["lam"]
        )
        assert_allclose(
            path.linear_predictor(X)[weights > 0], alone.linear_predictor(X)[weights > 0], atol=1e-4
        )


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_set_is_made_larger_when_many_more_blocks_than_rows_are_selected(family):
    X, y, blocks = draw(6, 20, 900, family)
    path = wb.path(X, y, "group(penalty=ridge, n_lambdas=5)", blocks=blocks, family=family)
    assert largest_violation(X, y, path, "ridge", blocks, family) <= 1e-7
    assert path.sizes[-1] == 900


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_one_small_lambda_is_solved_from_the_empty_model(family):
    X, y, blocks = draw(7, 50, 900, family)
    path = wb.path(X, y, "group_lasso", blocks=blocks, family=family, lambdas=[0.02])
    assert largest_violation(X, y, path, "lasso", blocks, family) <= 1e-7
    assert path.sizes[0] > 50
