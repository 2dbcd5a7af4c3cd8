"""Inside a fold, a first stage is cross-validated over the other folds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import draw

import workbench as wb
from workbench import specs
from workbench_plugins.methods.first_stage import first_estimate, first_estimates

RNG = np.random.default_rng(0)
FIVE = "tune=cv(folds=5)"


def arrays_of(kind, n, p):
    rng = np.random.default_rng(n)
    X, y = draw(n, n, p)
    given = {"X": X, "y": y}
    if kind == "awkward":
        X[:, 1] = np.arange(n) == 5
        X[rng.random(n) < 0.2, 2] = np.nan
    if kind in ("awkward", "weighted"):
        given |= {"weights": rng.uniform(0.5, 2, n) * (np.arange(n) != 9), "offset": rng.normal(0, 0.3, n)}
    if kind == "grouped":
        given["groups"] = rng.integers(17, size=n)
    if kind == "binomial":
        given["y"] = 1.0 * (y + rng.normal(0, y.std(), n) > np.median(y))
    if kind == "cox":
        given |= {"y": rng.exponential(np.exp(-y / y.std())), "status": 1.0 * (rng.random(n) < 0.7)}
    family = specs.one("family", kind if kind in ("binomial", "cox") else "gaussian")
    return given, {"family": family, "missing": kind == "awkward"}


def in_folds(init, data, count=5, repeat=0):
    folds = data.folds(count, repeat)
    return folds, first_estimates(init, [fold.train for fold in folds], True, RNG)


@pytest.mark.parametrize(
    ("kind", "n", "p", "spec"),
    [
        ("plain", 43, 7, f"lasso({FIVE})"),
        ("plain", 43, 7, "scad(n_lambdas=30, tune=cv(folds=5, rule=one_se))"),
        ("plain", 40, 200, f"lasso(n_lambdas=20, {FIVE})"),
        ("weighted", 2100, 60, f"lasso(n_lambdas=40, {FIVE})"),
        ("awkward", 43, 7, f"lasso(n_lambdas=40, {FIVE})"),
        ("grouped", 60, 7, f"ridge(n_lambdas=40, {FIVE})"),
        ("binomial", 83, 7, f"lasso(n_lambdas=40, {FIVE})"),
        ("cox", 63, 7, f"lasso(n_lambdas=40, {FIVE})"),
    ],
)
@pytest.mark.parametrize("repeat", [0, 1])
def test_it_is_the_cross_validation_of_the_folds_rows_alone(kind, n, p, spec, repeat):
    arrays, options = arrays_of(kind, n, p)
    data, init = wb.Data(**arrays, **options), specs.one("method", spec)
    lambdas = init.checked_path(data, RNG).lambdas
    if len(lambdas) >= 100:
        lambdas = np.unique([*lambdas[::2], lambdas[-1]])[::-1]
    in_folds(init, data)
    folds, found = in_folds(init, data, repeat=repeat)
    numbers = np.empty(n)
    for number, fold in enumerate(folds):
        numbers[fold.test] = number
    nested = wb.NestedFolds.of([fold.train for fold in folds])
    deviances, _ = nested.deviances(lambda sets: init.paths(sets, RNG, {"lam": lambdas}))
    for number, estimate in enumerate(found):
        rows = numbers != number
        alone = wb.Data(**{name: each[rows] for name, each in arrays.items()}, **options, folds=numbers[rows])
        fit, problem = init.fit(alone, RNG, {"lam": lambdas}), wb.prepare(alone)
        score = deviances[number].sum(axis=0) / np.delete(nested.sizes, number).sum()
        assert_allclose(score, fit.choice.score, rtol=1e-5)
        assert_allclose(estimate.z, fit.coef * problem.x_scale / problem.y_scale, atol=1e-6)
        assert estimate.converged
        assert estimate.z.any()


@pytest.mark.parametrize(
    "method", ["adaptive_lasso(init={})", "garrote(init={})", "hard_threshold(wide_init={})"]
)
def test_given_the_grids_held_out_rows_change_no_bit_of_their_folds_path(method):
    X, y = draw(4, 41, 25)
    lambdas = y.std() * np.geomspace(0.5, 0.01, 20)
    method = specs.one("method", method.format(f"lasso(lam={lambdas.tolist()}, {FIVE})"))
    numbers, found = np.arange(41) % 5, []
    for factor in (1, -3, 1e30):
        scale = np.where(numbers == 3, factor, 1)
        data = wb.Data(X * np.abs(scale[:, None]), y * scale, folds=numbers)
        grid = {"lam": lambdas / 10, "first": np.full(20, "wide_init")}
        found.append([path.coefs for path in method.paths([fold.train for fold in data.folds(5)], RNG, grid)])
    assert found[0][3].any()
    for other in found[1:]:
        assert_array_equal(other[3], found[0][3])
        assert not np.array_equal(other[2], found[0][2])


@pytest.mark.parametrize(
    ("spec", "count", "options"),
    [
        ("lasso", 5, {}),
        ("lasso(tune=cv(folds=3))", 3, {}),
        ("lasso(tune=bic)", 5, {}),
        ("lasso(tune=cv(folds=5, repeats=2))", 5, {}),
        (f"relaxed_lasso({FIVE})", 5, {}),
        (f"lasso({FIVE})", 5, {"time": np.arange(50)}),
    ],
)
def test_other_first_stages_are_fitted_to_each_fold_by_itself(spec, count, options):
    data, init = wb.Data(*draw(1, 50, 6), **options), specs.one("method", spec)
    folds, found = in_folds(init, data, count)
    for fold, estimate in zip(folds, found, strict=True):
        assert_array_equal(estimate.z, first_estimate(init, fold.train, True, RNG).z)


def test_only_all_the_folds_of_the_whole_are_nested():
    data = wb.Data(*draw(2, 50, 6))
    sets = [fold.train for fold in data.folds(5)]
    assert wb.NestedFolds.of(sets) is not None
    inner = [fold.train for fold in sets[0].folds(5)]
    for other in (sets[:4], sets[::-1], inner, [sets[0].with_penalty_weights(np.ones(6)), *sets[1:]]):
        assert wb.NestedFolds.of(other) is None


def test_each_pair_of_folds_is_left_out_once_for_all_methods(monkeypatch):
    sizes, paths = [], wb.Penalized.paths

    def counted(self, datasets, rng, grid):
        sizes.extend(data.n for data in datasets)
        return paths(self, datasets, rng, grid)

    monkeypatch.setattr(wb.Penalized, "paths", counted)
    data = wb.Data(*draw(3, 40, 25))
    for spec in ("adaptive_lasso", "hard_threshold", "garrote(init=lasso)"):
        specs.one("method", spec).fit(data, RNG)
    assert sizes.count(32) == 45
    assert set(sizes) == {32, 36}
