import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from workbench import specs

FOLDS = np.arange(50) % 5


@pytest.mark.parametrize(
    ("template", "column", "values"),
    [
        ("elastic_net(l1_ratio={})", "l1_ratio", [0, 0.2, 0.9]),
        ("sis(then=scad(a={}), keep=4)", "a", [3, 4]),
        ("sis(then=scad, keep={})", "keep", [2, 4]),
        ("adaptive_lasso(init=ols, gamma={})", "gamma", [0.5, 2]),
    ],
)
def test_a_list_is_tuned_as_its_values_are_one_by_one(xy, template, column, values):
    together = wb.fit(*xy, template.format(values), folds=FOLDS)
    apart = [wb.fit(*xy, template.format(value), folds=FOLDS) for value in values]
    for value, fit in zip(values, apart, strict=True):
        rows = together.path.params[column] == value
        assert_allclose(together.path.coefs[rows], fit.path.coefs, atol=1e-9)
        assert_allclose(together.choice.score[rows], fit.choice.score, rtol=1e-8)
    # Two values may tie, as SCAD's do where it shrinks nothing.
    best = min(fit.choice.score.min() for fit in apart)
    assert together.choice.score[together.choice.index] == pytest.approx(best, rel=1e-8)
    assert_allclose(together.coef, apart[values.index(together.params[column])].coef, atol=1e-9)
    assert together.tuning.columns == ["lam", column, "score", "se"]


@pytest.mark.parametrize(
    "spec", ["sis(keep=[2, 4], then=ols)", "scad(lam=0.3, a=[3, 4])", "sis(ols, [None, 1])"]
)
def test_variants_that_make_a_single_fit(xy, spec):
    fit = wb.fit(*xy, spec)
    assert len(fit.path) == len(fit.choice.score) == 2
    assert fit.choice.index == fit.choice.score.argmin()


def test_a_grid_of_lambdas_alone_serves_every_variant(xy):
    path = wb.path(*xy, "sis(keep=[2, 4], then=scad(a=[3, 4]))", lambdas=[0.1, 0.5])
    assert list(zip(*path.params.values(), strict=True)) == [
        (lam, a, keep) for keep in (2, 4) for a in (3, 4) for lam in (0.1, 0.5)
    ]
    assert_allclose(path.coefs[4:6], wb.path(*xy, "sis(keep=4, then=scad(a=3))", lambdas=[0.1, 0.5]).coefs)


def test_any_part_of_a_grid_comes_back_in_its_own_order(xy):
    method = specs.one("method", "sis(keep=[2, 4], then=elastic_net(l1_ratio=[0.3, 1], n_lambdas=5))")
    data, rng = wb.Data(*xy), np.random.default_rng(0)
    whole = method.path(data, rng)
    rows = rng.permutation(len(whole))[:11]
    grid = {name: column[rows] for name, column in whole.params.items()}
    for part in (method.checked_path(data, rng, grid), *method.paths([data], rng, grid)):
        assert_allclose(part.coefs, whole.coefs[rows], atol=1e-6)
        assert_array_equal(part.params["keep"], grid["keep"])
    assert_allclose(method.path(data, rng, grid).df, whole.df[rows])
    with pytest.raises(wb.UsageError, match="does not list"):
        method.path(data, rng, {**grid, "keep": grid["keep"] + 1})


def test_nested_lists_for_parameters_of_one_name(xy):
    fit = wb.fit(*xy, "sis(keep=[4, 5], then=sis(keep=[1, 3], then=ols))")
    assert fit.tuning.select("keep", "sis_keep").rows() == [(1, 4), (3, 4), (1, 5), (3, 5)]
    assert fit.path.sizes.tolist() == [1, 3, 1, 3]
