"""A penalty gets a correct path from its formula alone."""

import numpy as np
import pytest
from bridge import Bridge
from numpy.testing import assert_allclose

import workbench as wb
from workbench import specs
from workbench.testing import check
from workbench.testing.samples import WIDE, Sample, require_stationary, scales_of


class L0(wb.Penalty):
    name = "l0"

    def value(self, t, lam):
        return lam * (t != 0)

    def derivative(self, t, lam):
        return np.zeros_like(t)


class Capped(wb.Penalty):
    name = "capped"

    def value(self, t, lam):
        return lam * np.minimum(t, 0.3)

    def derivative(self, t, lam):
        return lam * (t < 0.3)


class CappedInPieces(wb.PiecewisePenalty):
    name = "capped_in_pieces"

    def pieces(self, lam):
        return [wb.Piece(0, lam), wb.Piece(0.3, 0)]


class Log(wb.Penalty):
    name = "log"

    def value(self, t, lam):
        return lam * np.log(t + 0.01)

    def derivative(self, t, lam):
        return lam / (t + 0.01)


class Huber(wb.PiecewisePenalty):
    name = "huber"

    def pieces(self, lam):
        return [wb.Piece(0, 0, lam / 0.2), wb.Piece(0.2, lam)]


class PlainLasso(wb.Penalty):
    name = "plain_lasso"

    def value(self, t, lam):
        return lam * t

    def derivative(self, t, lam):
        return lam


SPARSE = [Bridge(), L0(), Capped(), CappedInPieces(), Log(), PlainLasso()]
DENSE = [Bridge(1.5), Huber()]


@pytest.mark.parametrize("penalty", SPARSE + DENSE, ids=repr)
def test_it_passes_the_checks_and_takes_other_families(penalty):
    check(penalty)
    sample = Sample(family=specs.one("family", "binomial"))
    data = sample.data()
    path = wb.path(data.X, data.y, wb.Penalized(penalty, n_lambdas=8, lambda_ratio=0.1), family="binomial")
    assert path.converged.all()
    assert path.sizes[-1] > 0
    require_stationary(penalty, data, path, sample)


@pytest.mark.parametrize("penalty", SPARSE, ids=repr)
def test_no_single_coefficient_can_do_better_and_the_grid_starts_at_the_empty_model(penalty):
    # For these penalties zero is often stationary whatever the data, so stationarity alone says little.
    data = WIDE.data()
    path = wb.path(data.X, data.y, wb.Penalized(penalty, n_lambdas=25))
    assert path.sizes[0] == 0 < path.sizes[1]
    assert path.sizes[-1] > 8
    Z, x_scale, y_scale = scales_of(data)
    coefs, lam = path.coefs * x_scale / y_scale, path.lambdas[:, None] / y_scale
    z = coefs + (data.y[:, None] - path.linear_predictor(data.X)).T @ Z / data.n / y_scale
    now = (coefs - z) ** 2 / 2 + penalty.value(np.abs(coefs), lam)
    trials = z * np.linspace(0, 1, 201)[:, None, None]
    assert (now <= ((trials - z) ** 2 / 2 + penalty.value(np.abs(trials), lam)).min(axis=0) + 1e-9).all()


@pytest.mark.parametrize("penalty", DENSE, ids=repr)
def test_a_penalty_that_never_selects_runs_from_nearly_null_to_nearly_free(xy, penalty):
    path, ols = wb.path(*xy, wb.Penalized(penalty, n_lambdas=10)), wb.fit(*xy, "ols").coef
    assert (path.sizes == 6).all()
    scales = xy[0].std(axis=0) / xy[1].std()
    assert np.abs(path.coefs[0] * scales).max() < 0.02
    assert np.abs((path.coefs[-1] - ols) * scales).max() < 0.002


def test_the_lasso_by_its_formula_is_the_lasso(xy):
    assert_allclose(wb.path(*xy, PlainLasso()).coefs, wb.path(*xy, "lasso").coefs, atol=1e-4)


def test_a_piecewise_penalty_runs_on_the_kernel_that_scad_uses():
    assert specs.one("method", CappedInPieces()).solver == specs.one("method", "scad").solver


@pytest.mark.parametrize(
    "slope",
    [lambda t, lam: t * np.nan, lambda t, lam: np.where(t > 0.4, np.nan, lam), lambda t, lam: np.zeros(3)],
    ids=["nan", "nan for large t", "wrong shape"],
)
def test_a_faulty_formula_is_refused_before_any_fit(slope):
    class Faulty(PlainLasso):
        name = "faulty"

        def derivative(self, t, lam):
            return slope(t, lam)

    methods = ["lasso", wb.Penalized(Faulty(), n_lambdas=3, tune=wb.named("bic"))]
    with pytest.raises(wb.UsageError, match="'faulty' has a faulty formula: derivative"):
        wb.compare(methods, ["linear"], ["rpe"], reps=1, workers=0, progress=False)
