"""Losses that the kernels do not know are fitted from their own formulas, or refused."""

from dataclasses import dataclass

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, xlogy

import workbench as wb
from workbench.testing import check
from workbench_plugins.families.binomial import Binomial
from workbench_plugins.families.poisson import Poisson
from workbench_plugins.generators.linear import Linear
from workbench_plugins.methods.adaptive_lasso import AdaptiveLasso
from workbench_plugins.solvers import losses, on_formula


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """It inherits the log link, which is not its canonical one."""

    name = "negative_binomial"
    theta: float = 1.5

    def deviance(self, y, eta):
        mean, theta = self.mean(eta), self.theta
        return 2 * (xlogy(y, y / mean) - (y + theta) * np.log((y + theta) / (mean + theta)))

    def sample(self, eta, rng):
        return rng.negative_binomial(self.theta, self.theta / (self.theta + self.mean(eta))).astype(float)


@dataclass(frozen=True)
class LogCosh(wb.Gaussian):
    """A robust loss with the identity link."""

    name = "log_cosh"

    def deviance(self, y, eta):
        return 2 * (np.logaddexp(y - eta, eta - y) - np.log(2))


@dataclass(frozen=True)
class Ranks(wb.Loss):
    """Cox's partial likelihood with no censoring and no ties: no sum over rows, and no intercept."""

    name = "ranks"
    has_intercept = False

    def _shares(self, y, eta, weights):
        """For each row, the share that every other has in its risk set."""
        risk = (y >= y[:, None]) * (weights * np.exp(eta - eta.max(axis=-1, keepdims=True)))[..., None, :]
        return risk / risk.sum(axis=-1, keepdims=True)

    def value(self, y, eta, weights):
        return -np.log(np.diagonal(self._shares(y, eta, weights), axis1=-2, axis2=-1)) @ weights

    def neg_gradient(self, y, eta, weights):
        return 1 - weights @ self._shares(y, eta, weights) / weights

    def curvature(self, y, eta, weights):
        shares = self._shares(y, eta, weights)
        return weights @ (shares * (1 - shares)) / weights

    def sample(self, eta, rng):
        return rng.exponential(np.exp(-eta))


def drawn(loss, n=80, p=4):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) * np.linspace(1, 2, p) + 1
    return X, loss.sample(X[:, :2] @ [0.8, -0.5] + 1, rng)


@pytest.mark.parametrize("method", ["ols", "lasso(lam=0)", "ridge(lam=0)", "scad(lam=0)"])
def test_a_negative_binomial_is_not_fitted_as_a_poisson(method):
    X, y = drawn(NegativeBinomial())
    fit = wb.fit(X, y, method, family=NegativeBinomial())
    expected = (
        sm.GLM(y, sm.add_constant(X), sm.families.NegativeBinomial(alpha=1 / 1.5)).fit(tol=1e-13).params
    )
    assert fit.converged
    assert_allclose([fit.intercept, *fit.coef], expected, atol=1e-6)
    assert np.abs(fit.coef - wb.fit(X, y, method, family="poisson").coef).max() > 0.01


@pytest.mark.parametrize(("n", "p"), [(80, 4), (30, 150)])
@pytest.mark.parametrize(
    ("loss", "residual"),
    [
        (NegativeBinomial(), lambda y, eta: 1.5 * (y - np.exp(eta)) / (1.5 + np.exp(eta))),
        (LogCosh(), lambda y, eta: np.tanh(y - eta)),
    ],
    ids=["negative binomial", "log cosh"],
)
def test_the_lasso_path_is_stationary_from_the_empty_model_on(loss, residual, n, p):
    X, y = drawn(loss, n, p)
    path = wb.path(X, y, "lasso(n_lambdas=12, lambda_ratio=0.2)", family=loss)
    residuals = residual(y, path.linear_predictor(X).T)
    gradient, lam = residuals @ (X / X.std(axis=0)) / n, path.lambdas[:, None]
    assert_allclose(residuals.mean(axis=1), 0, atol=1e-7)
    assert_allclose(np.abs(gradient).max(axis=1), path.lambdas, atol=1e-6)
    assert_allclose(gradient[path.coefs != 0], (lam * np.sign(path.coefs))[path.coefs != 0], atol=1e-6)
    assert path.sizes[0] == 0 < path.sizes[1]


def test_a_loss_need_not_be_a_sum_over_rows():
    X, y = drawn(Ranks())
    expected = sm.PHReg(y, X).fit().params
    for method in ("ols", "lasso(lam=0)"):
        fit = wb.fit(X, y, method, family=Ranks())
        assert fit.converged
        assert fit.intercept == 0
        assert_allclose(fit.coef, expected, atol=1e-6)


@pytest.mark.parametrize("loss", [NegativeBinomial(), Ranks()], ids=repr)
@pytest.mark.parametrize(
    "method",
    [
        "scad(n_lambdas=6, tune=cv(folds=3))",
        "adaptive_lasso(init=ols, n_lambdas=6, tune=bic)",
        "relaxed_lasso(n_lambdas=6, tune=ebic)",
        "sis(keep=2, then=ols)",
    ],
)
def test_whole_methods_take_it(method, loss):
    fit = wb.fit(*drawn(loss), method, family=loss)
    assert fit.converged
    assert_allclose(fit.coef[:2], [0.8, -0.5], atol=0.3)


def test_code_that_does_not_declare_support_is_skipped_with_the_reason():
    def assumes_canonical(X, y, family):
        return 0.0, np.zeros(X.shape[1])

    scenario = Linear(n=40, beta=(1, 0), family=NegativeBinomial())
    methods = [assumes_canonical, ("two stages", AdaptiveLasso(init=assumes_canonical)), "ols"]
    results = wb.compare(methods, [scenario], ["deviance"], reps=1, workers=0, progress=False)
    fits = results.records.fits.collect()
    assert fits["status"].to_list() == ["skipped", "skipped", "ok"]
    assert all("does not support a loss whose residual" in message for message in fits["message"][:2])
    with pytest.raises(wb.NotApplicable, match="negative_binomial"):
        wb.infer(*drawn(NegativeBinomial()), "ols", family=NegativeBinomial())


@dataclass(frozen=True)
class Unnamed(Binomial):
    name = "unnamed"
    link_name = "other"


def test_kernels_are_chosen_by_the_formulas_and_not_by_a_name():
    assert losses._row_loss(Unnamed())
    assert not any(map(losses._row_loss, [NegativeBinomial(), LogCosh(), Ranks()]))
    X, y = drawn(Binomial())
    assert_array_equal(*(wb.path(X, y, "scad", family=family).coefs for family in (Unnamed(), "binomial")))


@pytest.mark.parametrize("loss", [NegativeBinomial(), LogCosh(), Ranks()], ids=repr)
def test_they_pass_the_checks(loss):
    check(loss)


def test_the_checks_find_a_wrong_gradient_or_a_needed_intercept():
    class Doubled(Ranks):
        def neg_gradient(self, y, eta, weights):
            return 2 * super().neg_gradient(y, eta, weights)

    class NoIntercept(Poisson):
        has_intercept = False

    for loss, message in [(Doubled(), "neg_gradient"), (NoIntercept(), "constant")]:
        with pytest.raises(AssertionError, match=message):
            check(loss)


@dataclass(frozen=True)
class Huber(wb.Loss):
    name = "huber"
    sample = wb.Gaussian.sample

    def value(self, y, eta, weights):
        size = np.abs(y - eta)
        return np.where(size < 1, size**2 / 2, size - 0.5) @ weights

    def neg_gradient(self, y, eta, weights):
        return np.clip(y - eta, -1, 1)

    def curvature(self, y, eta, weights):
        return 1.0 * (np.abs(y - eta) < 1)


@dataclass(frozen=True)
class Quantile(Huber):
    name = "quantile"

    def value(self, y, eta, weights):
        return (y - eta) * self.neg_gradient(y, eta, weights) @ weights

    def neg_gradient(self, y, eta, weights):
        return 0.3 - (y < eta)

    def curvature(self, y, eta, weights):
        return np.zeros(np.shape(eta))


def test_a_loss_with_a_kink_is_not_fitted():
    with pytest.raises(wb.NotApplicable, match="round off its kink"):
        wb.fit(*drawn(wb.Gaussian()), "lasso", family=Quantile())


def test_a_loss_with_a_kink_fails_its_check():
    check(Huber())
    with pytest.raises(AssertionError, match=r"neg_gradient jumps by 1 near .* need a smooth loss"):
        check(Quantile())


@dataclass(frozen=True)
class ScaledHuber(wb.Loss):
    name, link_name = "scaled_huber", "identity"
    delta: float = 1.0

    def value(self, y, eta, weights):
        size = np.abs(y - eta)
        return np.where(size < self.delta, size**2 / 2, self.delta * (size - self.delta / 2)) @ weights

    def neg_gradient(self, y, eta, weights):
        return np.clip(y - eta, -self.delta, self.delta)

    def curvature(self, y, eta, weights):
        return 1.0 * (np.abs(y - eta) < self.delta)


@pytest.fixture
def kernels_only(monkeypatch):
    monkeypatch.setattr(on_formula, "descend", lambda *_: pytest.fail("the kernels did not finish the fit"))


@pytest.mark.usefixtures("kernels_only")
@pytest.mark.parametrize("unit", [1e-5, 1, 1e6])
@pytest.mark.parametrize("delta", [0.05, 1.3])
@pytest.mark.parametrize(("n", "p"), [(120, 15), (40, 600)])
def test_the_kernels_solve_a_loss_that_is_mostly_straight_in_any_unit(n, p, delta, unit):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, p))
    y, loss = unit * (X[:, :3] @ [3, -2, 1] + rng.standard_cauchy(n) + 50), ScaledHuber(delta * unit)
    path = wb.path(X, y, "lasso(n_lambdas=30, lambda_ratio=0.02)", family=loss)
    residuals = loss.neg_gradient(y, path.linear_predictor(X).T, None)
    gradient, lam = residuals @ ((X - X.mean(axis=0)) / X.std(axis=0)) / n, path.lambdas[:, None]
    unbalanced = np.abs(gradient - lam * np.sign(path.coefs)) - lam * (path.coefs == 0)
    assert max(unbalanced.max(), np.abs(residuals.mean(axis=1)).max()) < 1e-7 * path.lambdas[0]


class OwnLogistic(wb.Loss):
    name = "own_logistic"

    def value(self, y, eta, weights):
        return (np.logaddexp(0, eta) - y * eta) @ weights

    def neg_gradient(self, y, eta, weights):
        return y - expit(eta)

    def curvature(self, y, eta, weights):
        return expit(eta) * expit(-eta)


@pytest.mark.usefixtures("kernels_only")
@pytest.mark.parametrize("method", ["lasso", "elastic_net", "ridge", "scad", "group_lasso", "group_mcp"])
@pytest.mark.parametrize(
    ("own", "built_in"), [(OwnLogistic(), "binomial"), (Ranks(), "cox")], ids=["rows", "ranks"]
)
def test_a_loss_in_python_has_the_path_of_the_same_loss_compiled(own, built_in, method):
    X, y = drawn(Binomial() if built_in == "binomial" else own, 90, 8)
    options = {"blocks": np.arange(8) // 2, "offset": np.sin(np.arange(90.0))}
    status = np.ones(90) if built_in == "cox" else None
    expected = wb.path(X, y, f"{method}(n_lambdas=15)", family=built_in, status=status, **options)
    found = wb.path(X, y, method, family=own, lambdas=expected.lambdas, **options)
    assert_allclose(found.coefs, expected.coefs, atol=1e-5)


@pytest.mark.parametrize("error", [ZeroDivisionError("of its own"), KeyboardInterrupt()], ids=repr)
def test_what_a_loss_raises_inside_a_kernel_reaches_the_caller(error):
    class Failing(OwnLogistic):
        def neg_gradient(self, y, eta, weights):
            if np.ptp(eta) > 2:
                raise error
            return super().neg_gradient(y, eta, weights)

    with pytest.raises(type(error)) as raised:
        wb.path(*drawn(Binomial()), "lasso", family=Failing())
    assert raised.value is error
