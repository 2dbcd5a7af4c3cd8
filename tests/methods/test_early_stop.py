"""Cross-validation that ends early, against the whole curve."""

import json
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from workbench import specs
from workbench.study.workers.traces import trace
from workbench_plugins.methods.adaptive_lasso import AdaptiveLasso
from workbench_plugins.penalties.scad import Scad
from workbench_plugins.solvers.active_set import ActiveSet
from workbench_plugins.tuners.cv import CV
from workbench_plugins.tuners.stopping import RISE, Stopping, is_worth_trying


def key(penalty, task):
    return penalty, id(task.problem), task.weights.tobytes()


@dataclass(frozen=True)
class Replaying(ActiveSet):
    """Resumes by solving all its lambdas again, and checks that each start is where it left off."""

    solved: dict = field(default_factory=dict, compare=False)

    def solve_all(self, penalty, tasks):
        for task in tasks:
            solution = next(super().solve_all(penalty, [task]))
            self.solved[key(penalty, task)] = task.lambdas, solution, task.problem
            yield solution

    def resume(self, penalty, tasks, starts):
        for task, start in zip(tasks, starts, strict=True):
            lambdas, earlier, _ = self.solved[key(penalty, task)]
            count = len(start.values)
            assert_array_equal(task.lambdas[:count], lambdas[-count:])
            assert_array_equal(start.values, earlier.values[-count:])
            again = self.solve(penalty, task.at(np.append(lambdas, task.lambdas[count:])))
            yield again.rows(slice(len(lambdas), None))


@dataclass(frozen=True)
class Noisy(wb.LambdaMethod):
    """Thresholds the correlations after adding noise to them."""

    name, resumes = "noisy", True

    def path(self, data, rng, grid=None):
        problem = wb.prepare(data)
        z = problem.correlations + 0.05 * rng.standard_normal(data.p)
        lambdas = self.lambdas(grid, np.abs(z).max() * problem.y_scale, data)
        values = z * (np.abs(z) * problem.y_scale > lambdas[:, None])
        return problem.to_path(np.arange(data.p), values, {"lam": lambdas})


def draw(n=120, p=100):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X, X[:, :3].sum(axis=1) + rng.standard_normal(n)


def resuming(method):
    method = specs.one("method", method)
    if hasattr(method, "variants"):
        return replace(method, variants=tuple(replace(resuming(v), tune=None) for v in method.variants))
    if hasattr(method, "then"):
        return replace(method, then=replace(resuming(method.then), tune=None))
    return replace(method, solver=Replaying()) if hasattr(method, "solver") else method


def early_and_whole(X, y, method, tuner=None, **options):
    tuners = (replace(tuner or CV(folds=5), early_stop=early) for early in (True, False))
    return [wb.fit(X, y, replace(resuming(method), tune=each), **options) for each in tuners]


@pytest.mark.parametrize(
    ("method", "tuner"),
    [
        ("lasso", None),
        ("mcp(n_lambdas=70)", None),
        ("lasso", CV(folds=5, rule="one_se")),
        ("scad", CV(folds=5, repeats=3)),
        ("relaxed_lasso(gamma=[0, 1])", None),
        ("elastic_net(l1_ratio=[0.8, 0.9])", None),
        ("adaptive_lasso(init=ols, gamma=0.3)", CV()),
        ("sis(then=lasso, keep=90)", None),
        (Noisy(), CV(folds=5, repeats=2)),
    ],
)
def test_it_scores_the_start_of_the_whole_curve_and_makes_the_same_choice(method, tuner):
    early, whole = early_and_whole(*draw(), method, tuner)
    scored = ~np.isnan(early.choice.score)
    assert 30 < scored.sum() < len(early.path)
    assert_allclose(early.choice.score[scored], whole.choice.score[scored], rtol=1e-6)
    assert_allclose(early.choice.se[scored], whole.choice.se[scored], rtol=1e-5)
    assert early.params == whole.params
    assert_array_equal(early.path.coefs, whole.path.coefs)
    assert early.converged
    assert not early.cautions


def test_the_inner_folds_of_a_first_stage_end_where_it_did_on_all_the_rows():
    fits, longest = [], []
    for early in (True, False):
        init = replace(resuming("lasso"), tune=CV(folds=5, early_stop=early))
        fits.append(wb.fit(*draw(), AdaptiveLasso(init=init, tune=CV(folds=5))))
        inner = [found for _, found, problem in init.solver.solved.values() if problem.n == 72]
        longest.append(max(len(found.values) for found in inner))
    assert longest[0] < longest[1]
    assert_allclose(fits[0].choice.score, fits[1].choice.score, rtol=1e-6)


def test_candidates_that_were_not_scored_are_null():
    X, y = draw()
    fit = wb.fit(X, y, resuming("lasso"))
    unscored = np.isnan(fit.choice.score).tolist()
    assert unscored[-1]
    assert fit.tuning["score"].is_null().to_list() == fit.tuning["se"].is_null().to_list() == unscored
    stored = json.loads(trace(fit, wb.Replicate(wb.Data(X, y))))
    assert [each["score"] is None for each in stored] == unscored


@dataclass(frozen=True)
class OwnPaths(wb.Penalized):
    name = "own_paths"

    def paths(self, datasets, rng, grid):
        return super().paths(datasets, rng, grid)


class OwnSolve(Replaying):
    def solve(self, penalty, task):
        return super().solve(penalty, task)


def test_stated_grids_other_scores_and_code_that_cannot_resume_are_scored_whole():
    X, y = draw()
    lambdas = wb.path(X, y).lambdas
    fits = [
        wb.fit(X, y, resuming("lasso"), lambdas=lambdas),
        wb.fit(X, y, resuming(f"sis(keep=90, then=lasso(lam={lambdas.tolist()}))")),
        wb.fit(X, y, resuming("lasso(lambda_ratio=0.001)")),
        wb.fit(X, y, resuming("lasso(tune=cv(folds=3, score=test_mse))")),
        wb.fit(X, y, OwnPaths(Scad(), solver=Replaying())),
        wb.fit(X, y, wb.Penalized(Scad(), solver=OwnSolve())),
    ]
    assert [np.isnan(fit.choice.score).any() for fit in fits] == [False] * len(fits)


def test_it_waits_for_columns_that_predict_only_by_their_difference():
    X, y = draw(150, 100)
    X[:, 1] = X[:, 0] + 0.02 * X[:, 1]
    y = 150 * (X[:, 1] - X[:, 0]) + y - y.mean() - X[:, [0, 2]].sum(axis=1)
    early, whole = early_and_whole(X, y, "lasso")
    score = whole.choice.score
    # By the curve alone it would have ended.
    assert any(score[k] > 1.25 * score[: k - 30].min() == 1.25 * score[:k].min() for k in range(31, 70))
    assert score.min() < score[:50].min() / 2
    assert early.lam == whole.lam


def test_an_outlier_is_still_named():
    X, y = draw()
    X[7, 0] = 1e4
    early, whole = early_and_whole(X, y, "lasso", CV())
    assert np.isnan(early.choice.score[-1])
    assert "Row 7" in early.notices[0]
    assert early.notices == whole.notices


def ends_at_50(deviance, **data):
    """From folds x 100 candidates."""
    path = wb.Path(np.zeros((100, 1)), np.zeros(100), {"lam": np.geomspace(1, 0.01, 100)})
    rows = np.arange(1.0, 9)
    stopping = Stopping(wb.Data(rows[:, None], rows, **data), path)
    return stopping.next_depth(50, deviance.mean(axis=0), deviance, RISE) == 50


def folds_of(best, level, rise):
    places = np.arange(100)
    return np.tile(level + rise * np.abs(places - best) / (49 - best), (5, 1))


def test_the_rule():
    assert ends_at_50(folds_of(best=19, level=1, rise=0.26))
    assert not ends_at_50(folds_of(best=19, level=1, rise=0.24))
    assert not ends_at_50(folds_of(best=20, level=1, rise=5))
    one_wild_fold = folds_of(best=10, level=1, rise=-0.1)
    one_wild_fold[0] = folds_of(best=10, level=1, rise=50)[0]
    assert not ends_at_50(one_wild_fold)


@pytest.mark.parametrize("constant", [0.2, 10])
def test_a_partial_likelihood_rises_by_the_event(constant):
    half_censored = {"family": wb.family("cox"), "status": np.arange(8) % 2}
    assert ends_at_50(folds_of(best=10, level=constant, rise=0.13), **half_censored)
    assert not ends_at_50(folds_of(best=10, level=constant, rise=0.12), **half_censored)


@pytest.mark.parametrize("p", [30, 600])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
@pytest.mark.parametrize("method", ["lasso", "elastic_net", "ridge", "group_lasso", "lasso(solver=lla)"])
def test_the_built_in_solvers_resume_where_a_whole_path_goes(method, family, p):
    X, y = draw(50, p)
    y, status = {"binomial": 1.0 * (y > 0), "cox": np.exp(y)}.get(family, y), np.arange(50) % 4 > 0
    options = {"blocks": np.arange(p) // 3, "penalty_weights": np.r_[0, np.ones(p - 1)]}
    data = wb.Data(X, y, family=family, status=status if family == "cox" else None, **options)
    method = specs.one("method", method)
    penalized = getattr(method, "_penalized", method)
    solver, penalty, blank = penalized.solver, penalized.penalty, penalized.task(data)
    task = blank.at(np.geomspace(0.3, 0.03, 14))
    whole = solver.solve(penalty, task)
    [rest] = solver.resume(penalty, [task.at(task.lambdas[5:])], [whole.rows(slice(5, 8))])
    assert solver.resumes
    assert rest.converged.all()
    assert_allclose(rest.linear_predictor(task.problem), whole.linear_predictor(task.problem)[8:], atol=1e-4)


def test_ridge_under_least_squares_is_scored_in_one_go():
    data = wb.Data(*draw())
    for spec, in_stretches in [("lasso", True), ("elastic_net(l1_ratio=0.1)", True), ("ridge", False)]:
        method = specs.one("method", spec)
        assert is_worth_trying(method, data, wb.fit(*draw(), spec).path) == in_stretches
