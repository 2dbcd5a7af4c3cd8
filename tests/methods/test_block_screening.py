"""On wide data, a block that is left out of the working set is truly not needed."""

import numpy as np
import pytest
from blocks import draw, largest_violation
from numpy.testing import assert_allclose

import workbench as wb
from workbench import specs
from workbench_plugins.blocks.task import BlockTask
from workbench_plugins.blocks.variables import Blocks
from workbench_plugins.penalties.lasso import Lasso
from workbench_plugins.solvers.kernels.filter import place_residuals
from workbench_plugins.solvers.screening import rounding_of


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
def test_each_screened_gradient_is_within_its_margin_which_is_small(seed):
    data, rng = awkward(seed), np.random.default_rng(seed)
    task = BlockTask.of(data.folds(5)[seed].train, Lasso(), rescaled=False)
    problem, blocks = task.problem, Blocks(task)
    residuals = problem.y - rng.normal(1, 1, (12, problem.n)) * 10 ** rng.uniform(-4, 0, (12, 1))
    placed, margins = np.zeros((12, data.n), np.float32), np.empty(12)
    place_residuals(
        residuals * problem.weights,
        problem.weights,
        problem.index.copy(),
        problem.is_centred,
        rounding_of(problem),
        placed,
        margins,
    )
    slack = margins[:, None] * blocks.screening_scales()[1]
    with np.errstate(all="ignore"):
        bounds = blocks.screened(placed @ problem.whole.single_precision) + slack
    bases = orthonormal_blocks(problem, task.bases.layout)
    exact = np.transpose([np.linalg.norm(np.sqrt(problem.weights) * residuals @ Q, axis=1) for Q in bases])
    assert (bounds >= exact).all()
    assert np.median(bounds - exact) < 1e-3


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
