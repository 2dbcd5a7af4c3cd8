"""The folds of small data are prepared, solved and scored together. That must change no number."""

import numpy as np
import pytest
from optimality import draw

import workbench as wb
from workbench import specs

METHODS = ["lasso", "ridge", "elastic_net(rescale=True)", "scad", "lasso(standardize=False)", "relaxed_lasso"]
FAMILIES = {"gaussian": lambda y: y, "binomial": lambda y: 1.0 * (y > np.median(y))}


def awkward(seed, family, missing):
    """Folds of unequal size, with weights, an offset, and columns that only some folds set aside."""
    rng = np.random.default_rng(seed)
    X, y = draw(seed, 43, 7)
    X[:, 1] = np.arange(43) == 5
    X[1:, 4] = 2 - X[1:, 0]
    if missing:
        X[rng.random(43) < 0.2, 2] = np.nan
    return {
        "X": X,
        "y": FAMILIES[family](y),
        "weights": rng.uniform(0.5, 2, 43) * (np.arange(43) != 9),
        "offset": rng.normal(0, 0.3, 43) if seed % 2 else None,
    }


@pytest.mark.parametrize("spec", METHODS)
@pytest.mark.parametrize(
    ("seed", "family", "missing"),
    [(0, "gaussian", False), (1, "gaussian", False), (2, "gaussian", True), (3, "binomial", False)],
)
def test_folds_score_together_as_they_do_alone(spec, seed, family, missing):
    arrays, loss = awkward(seed, family, missing), specs.one("family", family)
    data, method = wb.Data(**arrays, family=loss, missing=missing), specs.one("method", spec)
    rng = np.random.default_rng(0)
    grid = method.path(data, rng).take(np.arange(0, 30, 3)).params
    # A first stage cross-validates inside a fold.
    for outer in (data, data.folds(4)[1].train):
        folds = outer.folds(5)
        totals, converged = outer.fold_deviances(
            method.paths([fold.train for fold in folds], rng, grid), folds
        )
        assert converged.all()
        for fold, found in zip(folds, totals, strict=True):
            train, test = (
                {name: None if array is None else array[rows] for name, array in arrays.items()}
                for rows in (fold.train.rows.index, fold.test)
            )
            alone = method.path(wb.Data(**train, family=loss, missing=missing), rng, grid)
            eta = alone.linear_predictor(fold.X).T + (0 if test["offset"] is None else test["offset"])
            np.testing.assert_allclose(found, loss.deviance(test["y"], eta) @ test["weights"], rtol=1e-6)


@pytest.mark.parametrize("spec", ["lasso", "ridge", "elastic_net", "mcp"])
def test_held_out_rows_change_no_bit_of_a_folds_path(spec):
    X, y = draw(4, 41, 6)
    numbers, method = np.arange(41) % 4, specs.one("method", spec)
    grid, found = {"lam": y.std() * np.geomspace(0.5, 0.01, 20)}, []
    for factor in (1, 1e30):
        scale = np.where(numbers == 3, factor, 1)
        folds = wb.Data(X * scale[:, None], y * scale, folds=numbers).folds(4)
        found.append(list(method.paths([fold.train for fold in folds], np.random.default_rng(0), grid))[3])
    np.testing.assert_array_equal(found[0].coefs, found[1].coefs)
    np.testing.assert_array_equal(found[0].intercepts, found[1].intercepts)


def test_a_fold_outlives_its_data_and_the_other_folds():
    X, y = draw(5, 30, 4)
    fold = wb.Data(X, y).folds(3)[1]
    np.testing.assert_allclose(wb.prepare(fold.train).x_mean, fold.train.X.mean(axis=0))
    np.testing.assert_allclose(wb.prepare(fold.train.select(np.array([2]))).x_mean, fold.train.X[:, 2].mean())


def test_paths_of_unequal_length_are_refused():
    data = wb.Data(*draw(6, 30, 4))
    paths = [wb.Path(np.zeros((count, 4)), np.zeros(count)) for count in (2, 2, 3)]
    with pytest.raises(ValueError, match="2 candidates in one fold, but 3 in another"):
        data.fold_deviances(paths, data.folds(3))


def test_methods_share_a_first_stage_only_where_it_is_the_same(monkeypatch):
    X, y = draw(7, 30, 25)
    weights = np.r_[0, np.ones(24)]
    jobs = [
        ("adaptive_lasso", None),
        ("soft_threshold", None),
        ("adaptive_lasso(init=lasso(tune=bic))", None),
        ("adaptive_lasso", weights),
    ]
    alone = [wb.fit(X, y, spec, penalty_weights=given, seed=0).coef for spec, given in jobs]
    stages, fit = [], wb.Penalized.fit
    monkeypatch.setattr(wb.Penalized, "fit", lambda *given: stages.append(1) or fit(*given))
    data = wb.Data(X, y)
    for (spec, given), expected in zip(jobs, alone, strict=True):
        together = specs.one("method", spec).fit(data.with_penalty_weights(given), np.random.default_rng(0))
        np.testing.assert_array_equal(together.coef, expected)
    # Only the one that BIC tunes is fitted to each fold by itself.
    assert len(stages) == 1 + 11 + 1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_solver_that_fails_only_in_a_fold_is_named(bad):
    class FailsInFolds(wb.Solver):
        name = "fails_in_folds"

        def solve(self, penalty, task):
            values = np.full((len(task.lambdas), 1), 0.0 if task.problem.n == 30 else bad)
            return wb.Solution(np.array([2]), values, np.ones(len(values), dtype=bool))

    method = wb.Penalized(specs.one("method", "lasso").penalty, solver=FailsInFolds())
    with pytest.raises(Exception, match="'fails_in_folds' returned NaN or infinite"):
        wb.fit(*draw(8, 30, 4), method)


@pytest.mark.parametrize("spec", ["lasso", "ridge", "elastic_net", "scad", "mcp(standardize=False)"])
@pytest.mark.parametrize("n", [40, 43])
def test_plain_folds_are_solved_and_scored_as_they_are_alone(spec, n):
    X, y = draw(9, n, 6)
    data, method, rng = wb.Data(X, y + 5), specs.one("method", spec), np.random.default_rng(0)
    folds = data.folds(5)
    falling = method.path(data, rng).lambdas[5:80:4]
    for grid in ({"lam": falling}, {"lam": rng.permutation(falling)}):
        # A part of the folds must not be mistaken for the whole set that was kept.
        for some in (folds, folds[:3], folds[:1] + folds[:0:-1]):
            totals, _ = data.fold_deviances(method.paths([fold.train for fold in some], rng, grid), some)
            for fold, found in zip(some, totals, strict=True):
                eta = method.path(wb.Data(fold.train.X, fold.train.y), rng, grid).linear_predictor(fold.X)
                np.testing.assert_allclose(found, np.square(fold.y[:, None] - eta).sum(axis=0), rtol=1e-9)


def test_a_solver_that_overwrites_its_task_changes_no_other_method():
    class Overwrites(wb.Solver):
        name = "overwrites"

        def solve(self, penalty, task):
            task.weights[:] = 7
            return wb.Solution([], np.zeros((len(task.lambdas), 0)), np.ones(len(task.lambdas), bool))

    X, y = draw(10, 30, 4)
    data, lasso, rng = wb.Data(X, y), specs.one("method", "lasso"), np.random.default_rng(0)
    wb.Penalized(lasso.penalty, solver=Overwrites(), tune=lasso.tune).fit(data, rng)
    np.testing.assert_array_equal(
        lasso.fit(data, rng).choice.score, lasso.fit(wb.Data(X, y), rng).choice.score
    )


@pytest.mark.parametrize("seed", range(12))
def test_ridge_is_stationary_at_every_lambda(seed):
    rng = np.random.default_rng(seed)
    X, y = draw(seed, 30, 12, rho=1 - 10 ** rng.uniform(-9, 0))
    X *= 10 ** rng.uniform(-seed / 3, seed / 3, 12)
    problem, ridge = wb.prepare(wb.Data(X, y), standardize=bool(seed % 2)), specs.one("method", "ridge")
    task = wb.Task(problem, np.geomspace(1e6, 10 ** rng.uniform(-9, 0), 30), 10 ** rng.uniform(-3, 3, 12))
    solution = ridge.solver.solve(ridge.penalty, task)
    assert solution.converged.all()
    assert wb.stationarity(ridge.penalty, task, solution).max() <= wb.TOLERANCE
