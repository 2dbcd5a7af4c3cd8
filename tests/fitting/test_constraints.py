"""positive=True and fit_intercept=False, against glmnet, SciPy and the first-order conditions."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from bridge import Bridge
from optimality import CONVEX, FORMULAS, MEANS, VARIANCES, draw
from scipy.optimize import nnls

import workbench as wb
from workbench import specs
from workbench.errors import ContractError

REFERENCE = Path(__file__).parents[1] / "data" / "reference"
GLMNET = json.loads((REFERENCE / "constraints.json").read_text())
POSITIVE, ORIGIN = "positive=True", "fit_intercept=False"
BOTH = f"{POSITIVE}, {ORIGIN}"
RNG = np.random.default_rng(0)


def shifted(seed, n, p, family="gaussian"):
    """Effects of both signs, and columns whose means are of the size of their spread."""
    X, y = draw(seed, n, p, family=family)
    return X - X.mean(axis=0) + X.std(axis=0) * np.cos(np.arange(p)), y + 2 * (family == "gaussian")


def violation(X, y, path, derivative, options, family="gaussian", rescaled=False, factors=1.0, clip=np.inf):
    """The largest along the path, relative to the largest gradient at the empty model."""
    positive, centred = POSITIVE in options, ORIGIN not in options
    assert path.converged.all()
    assert not (positive and (path.coefs < 0).any())
    assert centred or not path.intercepts.any()
    Z, start = (X - centred * X.mean(axis=0)) / X.std(axis=0), y - (y.mean() if centred else MEANS[family](0))
    unit = np.mean(start**2) ** 0.5 if family == "gaussian" else 1.0
    mean = MEANS[family](path.coefs @ X.T + path.intercepts[:, None])
    residuals = np.clip(y - mean, -clip, clip) / unit
    g, b = residuals @ Z / len(y), path.coefs * X.std(axis=0) / unit
    v = VARIANCES[family](mean) @ Z**2 / np.square(Z).sum(axis=0) if rescaled else 1.0
    slope = derivative(np.maximum(v * np.abs(b), 1e-300), path.lambdas[:, None] / unit * factors)
    left = np.where(b == 0, (g if positive else np.abs(g)) - slope, np.abs(g - np.sign(b) * slope))
    return (
        max(left.max(), centred * np.abs(residuals.mean(axis=1)).max())
        / np.abs(start @ Z / unit).max()
        * len(y)
    )


@pytest.mark.parametrize("case", GLMNET, ids=[case["id"] for case in GLMNET])
def test_paths_are_those_of_glmnet(case):
    table = np.genfromtxt(REFERENCE / case["data"], delimiter=",", names=True)
    X = np.column_stack([table[name] for name in table.dtype.names if name.startswith("x")])
    X += np.ptp(X, axis=0) / 4
    path = wb.path(
        X,
        table["y"],
        case["method"],
        lambdas=case["lambdas"],
        family="cox(ties=breslow)" if case["family"] == "cox" else case["family"],
        sample_weights=1 + np.arange(len(X)) % 3,
        penalty_weights=np.r_[0, 2, np.ones(X.shape[1] - 2)],
        **{name: table[name] for name in ("status", "offset") if name in table.dtype.names},
    )
    within = 1e-5 * (table["y"].std() if case["family"] == "gaussian" else 1.0)
    assert np.abs((path.coefs - case["coefs"]) * X.std(axis=0)).max() < within
    assert np.abs(path.intercepts - case["intercepts"]).max() < 10 * within
    assert path.converged.all()


@pytest.mark.parametrize("options", [POSITIVE, ORIGIN, BOTH])
@pytest.mark.parametrize(
    ("penalty", "solver", "family", "n", "p"),
    [
        *((name, "None", "gaussian", 60, 12) for name in FORMULAS),
        *((name, "None", "gaussian", 30, 300) for name in (*CONVEX, "mcp")),
        *((name, "None", "binomial", 150, 10) for name in ("lasso", "ridge", "scad")),
        ("ridge", "None", "poisson", 25, 250),
        ("lasso", "None", "binomial", 40, 600),
        ("scad", "lla", "gaussian", 60, 8),
        ("ridge", "coordinate_descent", "gaussian", 60, 8),
        ("mcp", "coordinate_descent", "poisson", 60, 8),
    ],
)
def test_paths_are_stationary(penalty, solver, family, n, p, options):
    X, y = shifted(3, n, p, family)
    factors = np.r_[0, 0, 2, np.ones(p - 3)] if p < 100 else np.ones(p)
    method = f"{penalty}({options}, solver={solver}, n_lambdas=15, lambda_ratio=0.02)"
    path = wb.path(X, y, method, family=family, penalty_weights=factors)
    rescaled = penalty not in CONVEX
    assert violation(X, y, path, FORMULAS[penalty][1], options, family, rescaled, factors) <= 1e-7


@pytest.mark.parametrize(("q", "family"), [(0.5, "gaussian"), (1.5, "gaussian"), (1.5, "binomial")])
def test_a_penalty_that_is_only_a_formula(q, family):
    X, y = shifted(4, 80, 10, family)
    path = wb.path(X, y, wb.Penalized(Bridge(q), positive=True, fit_intercept=False), family=family)
    assert path.sizes.max() > 1
    assert violation(X, y, path, Bridge(q).derivative, BOTH, family) <= 1e-7


def test_lambda_zero_is_the_constrained_least_squares_fit():
    X, y = shifted(5, 50, 8)
    centred = nnls(X - X.mean(axis=0), y - y.mean())[0]
    assert 0 < np.count_nonzero(centred) < 8
    for options, slopes in {POSITIVE: centred, ORIGIN: np.linalg.lstsq(X, y)[0], BOTH: nnls(X, y)[0]}.items():
        for name in ("lasso", "ridge", "scad"):
            assert wb.fit(X, y, f"{name}(lam=0, {options})").coef == pytest.approx(slopes, rel=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("options", [POSITIVE, ORIGIN, BOTH])
def test_a_refit_keeps_to_the_constraints(options, family):
    X, y = shifted(6, 60, 15, family)
    method = specs.one("method", f"lasso(lam=0, {options})")
    data = method.under_own_loss(wb.Data(X, y, family=family))
    problem = wb.prepare(data)
    solution = wb.refit(problem, np.arange(15))
    task = method.task(data).at(np.zeros(1))
    assert wb.stationarity(method.penalty, task, solution) <= wb.TOLERANCE
    free = wb.refit(wb.prepare(data.with_constraints(())), np.arange(15))
    assert wb.stationarity(method.penalty, task, free) > 1e-3
    path = problem.to_path(solution.columns, solution.values, {"lam": [0.0]}, intercepts=solution.intercepts)
    assert violation(X, y, path, FORMULAS["lasso"][1], options, family) <= 1e-7


@pytest.mark.parametrize("options", [POSITIVE, ORIGIN, BOTH])
def test_a_loss_of_the_methods_own(options):
    X, y = shifted(7, 80, 8)
    fit = wb.fit(X, y, f"lasso(loss=huber, {options})")
    path = fit.path.replace(params={"lam": fit.path.lambdas * fit.loss.mean_curvature})
    assert violation(X, y, path, FORMULAS["lasso"][1], options, clip=1.345 * fit.loss.scale) <= 1e-7
    assert wb.fit(X, y, f"lasso(loss=quantile(0.8), {ORIGIN}, lam=0.1)").intercept == 0


def test_the_grid_starts_where_a_variable_may_enter():
    X = RNG.standard_normal((50, 4))
    y = X @ [-5.0, 1, 0.5, 0] + RNG.standard_normal(50)
    path = wb.path(X, y, f"lasso({POSITIVE})")
    assert path.lambdas[0] == pytest.approx(((y - y.mean()) @ X / X.std(axis=0)).max() / 50)
    assert (path.sizes[0], path.sizes[1]) == (0, 1)
    for name in ("lasso", "ridge", "scad", "adaptive_lasso"):
        nothing = wb.fit(X[:, :1], y, f"{name}({POSITIVE})")
        assert (nothing.selected, nothing.cautions) == ([], [])


@pytest.mark.parametrize("name", ["lasso", "ridge"])
def test_the_grid_goes_past_the_means_of_the_columns(name):
    X = 100 + RNG.standard_normal((100, 5))
    y = X @ [3.0, -2, 0, 0, 1] + RNG.standard_normal(100) / 10
    fit = wb.fit(X, y, f"{name}({ORIGIN})")
    assert fit.coef == pytest.approx(np.linalg.lstsq(X, y)[0], abs=0.03)
    assert not fit.cautions


def test_a_mirrored_or_shifted_column_is_no_twin_where_that_matters():
    x, noise = RNG.standard_normal((2, 40))
    X, y = np.column_stack([x, -x, -2 * x]), noise / 10 - x
    assert wb.fit(X, y, f"lasso({POSITIVE})").selected == [1]
    assert wb.fit(X, y, f"lasso({ORIGIN})").selected == [0]
    X = np.column_stack([x, x + 1])
    assert wb.fit(X, y + 2, f"lasso(lam=0, {ORIGIN})").coef == pytest.approx(np.linalg.lstsq(X, y + 2)[0])


def test_a_constant_column_can_take_the_intercepts_place():
    X, y = shifted(8, 50, 4)
    wider = np.column_stack([X, np.full(50, 2.0), np.zeros(50)])
    fit = wb.fit(wider, y, f"lasso(lam=0.1, {ORIGIN})", penalty_weights=[1, 1, 1, 1, 0, 1])
    usual = wb.fit(X, y, "lasso(lam=0.1)")
    assert fit.coef == pytest.approx([*usual.coef, usual.intercept / 2, 0])
    assert "penalised intercept: column 4." in wb.fit(wider, y, f"lasso({ORIGIN})").notices[1]
    assert wb.fit(X + 50, np.full(50, 3.0), f"lasso({ORIGIN})").selected


@pytest.mark.parametrize(("n", "p"), [(60, 6), (40, 800)])
def test_each_fold_is_fitted_under_the_constraints(n, p):
    X, y = shifted(9, n, p)
    method, folds, lambdas = f"lasso({BOTH})", np.arange(n) % 4, [1.0, 0.5, 0.2]
    errors = np.zeros(3)
    for fold in range(4):
        path = wb.path(X[folds != fold], y[folds != fold], method, lambdas=lambdas)
        errors += np.square(y[folds == fold, None] - path.linear_predictor(X[folds == fold])).sum(axis=0)
    data = wb.Data(X, y, folds=folds)
    # What the unconstrained fits leave on the same rows must not be taken for these.
    for spec in (f"lasso(lam={lambdas})", f"lasso(lam={lambdas}, {BOTH})"):
        fit = specs.one("method", spec).fit(data, RNG)
    assert fit.choice.score == pytest.approx(errors / n)


def test_no_degree_of_freedom_goes_to_the_intercept():
    X, y = shifted(10, 40, 5)
    fit = wb.fit(X, y, f"lasso({ORIGIN}, tune=gcv)")
    losses = np.square(y[:, None] - fit.path.linear_predictor(X)).mean(axis=0)
    assert fit.choice.score == pytest.approx(losses / (1 - fit.path.sizes / 40) ** 2)
    Z = X / X.std(axis=0)
    hat = Z @ np.linalg.solve(Z.T @ Z + 40 * 0.5 / np.mean(y**2) ** 0.5 * np.eye(5), Z.T)
    assert wb.path(X, y, f"ridge({ORIGIN}, lam=0.5)").df == pytest.approx([np.trace(hat)])


@pytest.mark.parametrize(
    "spec",
    [
        "adaptive_lasso({}, init=ols)",
        "adaptive_lasso(init=lasso({}))",
        "relaxed_lasso({}, gamma=0)",
        "isis(then=mcp({}), keep=4)",
        "stability(then=lasso({}), pairs=3, rounds=1)",
    ],
)
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_options_hold_for_the_whole_of_a_method(spec, family):
    X, y = shifted(3, 100, 8, family)
    assert (wb.fit(X, y, spec.format("positive=False"), family=family).coef < 0).any()
    fit = wb.fit(X, y, spec.format(BOTH), family=family)
    assert fit.coef.any()
    assert fit.path.coefs.min() == 0
    assert not fit.path.intercepts.any()


def test_screening_spends_no_place_on_a_negative_effect():
    X = RNG.standard_normal((200, 30)) + 5
    y = X[:, :3] @ [-3.0, -3, 2] + RNG.standard_normal(200)
    assert wb.fit(X, y, f"sis(then=lasso({POSITIVE}), keep=1)").selected == [2]


def test_an_option_can_be_tuned():
    X, y = shifted(3, 60, 6)
    folds = np.arange(60) % 3
    fit = wb.fit(X, y, "relaxed_lasso(positive=[True, False], gamma=0, lam=0.01)", folds=folds)
    alone = wb.fit(X, y, f"relaxed_lasso({POSITIVE}, gamma=[1, 0], lam=0.01)", folds=folds)
    assert fit.choice.score[fit.path.params["positive"]] == pytest.approx(alone.choice.score[1:])
    assert fit.coef.min() < 0


@dataclass(frozen=True)
class EarlierSolver(wb.Solver):
    name = "earlier"

    def solve(self, penalty, task):
        raise AssertionError


@dataclass(frozen=True)
class Wrapper(wb.LambdaMethod):
    name = "wrapper"
    then: wb.Method = wb.named("lasso")  # noqa: RUF009
    positive: bool = False

    def path(self, data, rng, grid=None):
        return wb.Path(np.full(data.p, -1.0), 1.0)


class Careless(Wrapper):
    supports = frozenset({"positive"})


@dataclass(frozen=True)
class OwnField(wb.PiecewisePenalty):
    name = "own_field"
    positive: bool = True

    def pieces(self, lam):
        return [wb.Piece(0, lam)]


def test_code_that_knows_nothing_of_the_options_works_or_is_refused():
    X, y = shifted(3, 40, 6)
    assert wb.fit(X, y, Wrapper(positive=True)).coef.min() < 0
    assert wb.fit(X, y, OwnField()).coef == pytest.approx(wb.fit(X, y, "lasso").coef)
    assert specs.identity(specs.one("method", OwnField())).count("positive") == 1
    with pytest.raises(wb.NotApplicable, match="solver 'earlier' does not support fit_intercept=False"):
        wb.fit(X, y, wb.Penalized(OwnField(), solver=EarlierSolver(), fit_intercept=False))
    with pytest.raises(wb.NotApplicable, match="method 'wrapper' does not support positive=True"):
        wb.fit(X, y, Wrapper(then=f"lasso({POSITIVE})"))
    with pytest.raises(ContractError, match="negative coefficient"):
        wb.fit(X, y, Careless(then=f"lasso({POSITIVE})"))


def test_what_cannot_honour_an_option_says_why():
    X, y = shifted(3, 40, 6)
    with pytest.raises(wb.UsageError, match="blocks are centred and rotated"):
        wb.fit(X, y, f"group_lasso({POSITIVE})")
    with pytest.raises(wb.NotApplicable, match="what fit_intercept=False estimates"):
        wb.infer(X, y, f"sis(then=lasso({ORIGIN}))")
    with pytest.raises(wb.NotApplicable, match="'forward' does not support positive=True"):
        wb.fit(X, y, f"stability(then=lasso({POSITIVE}), refit=forward)")
