"""Every built-in passes, and each deliberately wrong component fails for its own reason."""

import re
from dataclasses import dataclass

import numpy as np
import pytest

import workbench as wb
from workbench import registry, specs
from workbench.registry.kinds import KINDS
from workbench.testing import check, run_checks

BUILT_IN = [
    (kind, name)
    for kind in KINDS
    for name, cls in registry.available(kind).items()
    if cls.kind == kind and not issubclass(cls, wb.RMethod)
]


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_built_ins_pass(kind, name):
    outcomes = list(run_checks(name, kind))
    assert [outcome for outcome in outcomes if outcome.status == "failed"] == []
    # A plain loss has no link or variance, which the first checks of a family are about.
    first = next(outcome for outcome in outcomes if "plain loss" not in (outcome.message or ""))
    assert first.status == "passed"


def component(base, **members):
    return dataclass(frozen=True)(type("Wrong", (base,), {"name": "wrong", **members}))


def penalty(value=lambda t, lam: lam * t, derivative=lambda t, lam: lam + 0 * t, **members):
    return component(
        wb.Penalty,
        value=lambda self, t, lam: value(t, lam),
        derivative=lambda self, t, lam: derivative(t, lam),
        **{name: staticmethod(function) for name, function in members.items()},
    )


def soft(z, cut):
    return np.sign(z) * np.maximum(np.abs(z) - cut, 0)


def solver(change):
    def solve(self, penalty, task):
        return change(task, lambda task: specs.one("solver", "active_set").solve(penalty, task))

    return component(wb.Solver, solve=solve)


def off_by(amount):
    return solver(lambda task, solve: (found := solve(task))._replace(values=found.values * (1 + amount)))


def overwriting(task, solve):
    solution = solve(task)
    task.weights[0] *= 2
    return solution


def method(change, **members):
    def path(self, data, rng, grid=None):
        lasso = specs.one("method", "lasso(n_lambdas=5)")
        return change(data, grid, lambda data, grid: lasso.path(data, rng, grid))

    return component(wb.Method, path=path, **members)


def writing(data, grid, lasso):
    data.X[0, 0] = 0


def forcing(data, grid, lasso):
    data.X.base[3, 0] = 0
    return lasso(data, grid)


def jittered(data, grid, lasso):
    path = lasso(data, grid)
    return path.replace(coefs=path.values * np.random.default_rng().uniform(0.99, 1))


def standardised(data, grid, lasso):
    path = lasso(data, grid)
    return path.replace(coefs=path.values * data.X.std(axis=0)[path.columns])


def ignoring(name):
    def fit(data, grid, lasso):
        known = {key: getattr(data, key) for key in ("family", "weights", "penalty_weights") if key != name}
        return lasso(wb.Data(data.X, data.y, **known), grid)

    return method(fit)


def generator(scale=1.0, shared=0.0, sigma=1.0, slope=1.0, source=lambda rng: rng):
    def draw(rng):
        rng = source(rng)
        X = scale * rng.standard_normal((500, 3))
        X[:, 2] = shared * X[:, 1] + np.sqrt(1 - shared**2) * X[:, 2]
        return X, slope * X[:, 0] + sigma * rng.standard_normal(500), [1, 0, 0], 1.0, np.eye(3)

    return specs.one("generator", draw)


def metric(score, needs=("truth",)):
    return component(wb.Metric, score=staticmethod(score), needs=frozenset(needs))


def zeroing(fit, replicate):
    fit.coef[:] = 0


def tuner(choose):
    return component(wb.Tuner, choose=lambda self, method, data, path, rng: choose(len(path)))


WRONG = {
    "factor lost": (
        penalty(lambda t, lam: lam * t**2, lambda t, lam: lam * t),
        "at t=1, lam=1: derivative gives",
    ),
    "slightly off": (penalty(derivative=lambda t, lam: 1.001 * lam + 0 * t), "differences of value give 1$"),
    "pieces apart": (
        penalty(lambda t, lam: lam * t + 0.1 * (t > 2)),
        r"at t=(2|1\.999|2\.001), lam=1: value jumps by 0.1",
    ),
    "falling": (penalty(lambda t, lam: -lam * t, lambda t, lam: 0 * t - lam), "the penalty falls"),
    "scalars only": (
        penalty(lambda t, lam: lam * min(t, 1)),
        r"value\(array of shape \(7,\), 1\): it raised",
    ),
    "summed": (penalty(lambda t, lam: np.sum(lam * t)), "depending on what else"),
    "log of zero": (penalty(lambda t, lam: lam * np.log(t)), "value is -inf at t=0"),
    "step ignored": (penalty(threshold=lambda z, lam, step=1: soft(z, lam)), "step=0.4: threshold gives"),
    "sign lost": (
        penalty(threshold=lambda z, lam, step=1: abs(soft(z, lam * step))),
        "at z=-.*threshold gives",
    ),
    "inexact solver": (off_by(0.01), "but the default solver gives"),
    "boastful solver": (off_by(1e-5), "marked as converged"),
    "unweighted solver": (
        solver(lambda task, solve: solve(task._replace(weights=np.ones(task.problem.p)))),
        "penalty weights",
    ),
    "overwriting solver": (solver(overwriting), "changed task.weights"),
    "short": (method(lambda data, grid, lasso: wb.Path(np.zeros(2), 0)), r"shape \(1, 2\) for 8 columns"),
    "writing": (method(writing), "writes to its input"),
    "forcing": (method(forcing), r"changed X\[3, 0\]"),
    "unseeded method": (method(jittered), "two runs differ"),
    "own grid": (method(lambda data, grid, lasso: lasso(data, None)), "did not use the values of 'lam'"),
    "standardised": (method(standardised), "undo any centring"),
    "no penalty weights": (ignoring("penalty_weights"), "infinite weight but was selected"),
    "no weights": (ignoring("weights"), "rows of weight 0"),
    "no family": (ignoring("family"), "binomial outcome: it predicts"),
    "unseeded rows": (generator(source=lambda rng: np.random.default_rng()), "other train rows"),
    "fixed seed": (generator(source=lambda rng: np.random.default_rng(0)), "0 and 1 have the same rows"),
    "variance": (generator(scale=1.1), r"variance of column \d is 1.2"),
    "correlation": (generator(shared=0.2), "covariance of columns 1 and 2"),
    "noise": (generator(sigma=1.1), "variance of the noise is 1.2"),
    "slope": (generator(slope=1.1), "noise with column 0"),
    "nan": (
        metric(lambda fit, replicate: fit.coef[fit.support].sum() / np.float64(len(fit.support))),
        "empty model.*returned nan",
    ),
    "division": (metric(lambda fit, replicate: 1 / (8 - len(fit.support))), "full model.*ZeroDivisionError"),
    "zeroing": (metric(zeroing), "changed the fit"),
    "undeclared": (metric(lambda fit, replicate: replicate.truth.beta[0], ()), "given no 'truth'"),
    "beyond the path": (tuner(wb.Choice), "did not choose one"),
    "short curve": (tuner(lambda count: wb.Choice(0, np.zeros(2))), r"score has shape \(2,\)"),
    "variance function": (
        component(wb.Gaussian, variance=lambda self, mean: mean),
        "but the slope of mean is 1",
    ),
    "half deviance": (
        component(wb.Gaussian, deviance=lambda self, y, eta: (y - eta) ** 2 / 2),
        "slope of deviance",
    ),
}


@pytest.mark.parametrize(("wrong", "reason"), WRONG.values(), ids=WRONG)
def test_wrong_components_fail_for_the_right_reason(wrong, reason):
    first = next(outcome for outcome in run_checks(wrong) if outcome.status == "failed")
    assert re.search(reason, first.message), first


def test_the_same_components_pass_once_mended():
    check(penalty(threshold=lambda z, lam, step=1: soft(z, lam * step)))
    for mended in (off_by(0), ignoring(None), generator()):
        check(mended)
    with pytest.raises(AssertionError, match="FAILED at t=1"):
        check(WRONG["factor lost"][0])


def test_the_command(cli, site):
    assert cli("check", "scad(a=each(3, 4), tune=bic)", "bic").out.endswith("12 passed\n")
    assert cli("check", "scda").status == cli("check").status == 2
    study = site.folder / "typo.toml"
    study.write_text('data = ["linear"]\nmethods = ["laso"]')
    with pytest.raises(AssertionError, match="Did you mean 'lasso'"):
        check(study)
