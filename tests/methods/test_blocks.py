"""Penalties on blocks of columns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from blocks import draw, indicators, largest_violation
from bridge import Bridge
from numpy.testing import assert_allclose, assert_array_equal
from optimality import FORMULAS

import workbench as wb
from workbench import specs
from workbench.sklearn import Selector
from workbench_plugins.blocks.methods import Group

FAMILIES = ["gaussian", "binomial", "poisson", "cox"]
SHORT = {"n_lambdas": 12, "lambda_ratio": 0.05}


def group(penalty, **settings):
    return Group(specs.one("penalty", penalty), **SHORT | settings)


def fitted(X, y, method, blocks, family="gaussian", **options):
    """The path, and the keywords for ``largest_violation``."""
    if family == "cox":
        options["status"] = 1.0 * (np.arange(len(y)) % 4 > 0)
    path = wb.path(X, y, method, blocks=blocks, family=family.replace("cox", "cox(breslow)"), **options)
    assert path.converged.all()
    return path, options


@pytest.mark.parametrize("shape", [(80, 14, 0.5), (300, 12, 0.9), (40, 140, 0.3)], ids=str)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("penalty", FORMULAS)
def test_paths_are_stationary_with_weights_offsets_and_kept_and_removed_columns(penalty, family, shape):
    n, p, rho = shape
    rng = np.random.default_rng([n, len(penalty), len(family)])
    X, y, blocks = draw(rng, n, p, family, rho)
    factors = rng.uniform(0.5, 2, p)[blocks]
    factors[:3] = 0, np.inf, 0
    path, options = fitted(
        X,
        y,
        group(penalty, lambda_ratio=0.15 if p > n else 0.05),
        blocks,
        family,
        penalty_weights=factors,
        sample_weights=rng.integers(0, 8, n) / 2,
        offset=rng.normal(0, 0.2, n),
    )
    assert largest_violation(X, y, path, penalty, blocks, family, **options) <= 1e-7
    if penalty != "ridge":
        assert_array_equal(path.coefs[0].nonzero()[0], [0, 2])
    assert path.sizes[-1] > 2


@pytest.mark.parametrize("family", FAMILIES[1:])
def test_a_penalty_can_be_applied_as_written(family):
    X, y, blocks = draw(1, 150, 10, family)
    path, options = fitted(X, y, group("mcp", by_curvature=False), blocks, family)
    assert largest_violation(X, y, path, "mcp", blocks, family, by_curvature=False, **options) <= 1e-7
    assert largest_violation(X, y, path, "mcp", blocks, family, **options) > 1e-3


class Log(wb.Penalty):
    name = "log"

    def value(self, t, lam):
        return lam * np.log1p(t)

    def derivative(self, t, lam):
        return lam / (1 + t)


class Capped(wb.PiecewisePenalty):
    name = "capped"

    def pieces(self, lam):
        return [wb.Piece(0, lam), wb.Piece(0.1, 0)]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("penalty", [Log(), Bridge(), Bridge(1.5), Capped()], ids=repr)
def test_a_penalty_needs_only_its_formula(penalty, family):
    X, y, blocks = draw(2, 100, 12, family)
    path, _ = fitted(X, y, group(penalty), blocks, family)
    rescaled = not penalty.shape.convex
    assert largest_violation(X, y, path, penalty, blocks, family, by_curvature=rescaled) <= 1e-7
    assert path.sizes[0] == (0 if penalty.shape.sparse else 12)
    assert path.sizes[-1] > 0


def test_a_loss_needs_only_its_formula():
    @dataclass(frozen=True)
    class Squares(wb.Loss):
        name = "squares"

        def value(self, y, eta, weights):
            return np.square(y - eta) @ weights / 2

        def neg_gradient(self, y, eta, weights):
            return y - eta

        def curvature(self, y, eta, weights):
            return np.ones_like(eta)

    X, y, blocks = draw(3, 60, 10)
    own, usual = (wb.path(X, y, group("lasso"), blocks=blocks, family=f) for f in (Squares(), "gaussian"))
    assert_allclose(own.linear_predictor(X), usual.linear_predictor(X), atol=1e-5)


@pytest.mark.parametrize("n", [40, 400])
def test_nearly_equal_blocks_converge(n):
    X, y, blocks = draw(4, n, 20, rho=0.9999)
    path, _ = fitted(X, y, group("lasso", lambda_ratio=1e-5), blocks)
    assert largest_violation(X, y, path, "lasso", blocks) <= 1e-7


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("penalty", ["lasso", "scad", "elastic_net(rescale=True)", "ridge"])
def test_a_block_of_one_column_is_the_plain_penalty(penalty, family):
    X, y, _ = draw(5, 200, 8, family, rho=0.2)
    X[:, 6], X[:, 7] = 3 - X[:, 0], 1.0
    plain, _ = fitted(X, y, wb.Penalized(specs.one("penalty", penalty), n_lambdas=15), None, family)
    alone, _ = fitted(X, y, group(penalty, n_lambdas=15, lambda_ratio=None), np.arange(8), family)
    assert_allclose(alone.lambdas, plain.lambdas, rtol=1e-9)
    assert_allclose(alone.coefs * X.std(axis=0), plain.coefs * X.std(axis=0), atol=1e-4)
    for measure in ("effective_df", "objective"):
        assert_allclose(alone.measure(measure), plain.measure(measure), rtol=1e-4)
    assert_allclose(alone.df, plain.df, rtol=1e-4)


def factor_table(seed, family, n=90):
    """Three factors and a number. The first factor's level 3 has a single row, so one fold lacks it."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, [3, 3, 2], (n, 3))
    codes[0, 0], x = 3, rng.standard_normal(n)
    signal = np.array([0, 1.5, -1, 1])[codes[:, 0]] + x / 2
    y = signal + rng.logistic(size=n)

    def coded(references):
        parts = [
            indicators(c, levels, r) for c, levels, r in zip(codes.T, (4, 3, 2), references, strict=True)
        ]
        return np.column_stack([*parts, x]), np.arange(4).repeat([*(part.shape[1] for part in parts), 1])

    return coded, {"binomial": 1.0 * (y > 0), "cox": np.exp(-y)}.get(family, y)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
@pytest.mark.parametrize("method", ["group_lasso", "group_mcp"])
def test_no_fit_or_fold_depends_on_the_reference_level(method, family):
    coded, y = factor_table(6, family)
    options = {"status": np.ones(len(y))} if family == "cox" else {"family": family}
    fits = []
    for references in [(0, 0, 0), (3, 2, 1), (None, None, None)]:
        X, blocks = coded(references)
        fit = wb.fit(X, y, f"{method}(n_lambdas=8, lambda_ratio=0.1, tune=cv(3))", blocks=blocks, **options)
        eta = fit.path.linear_predictor(X)
        # With a single row, a level's log odds have no finite best value, but its probability has.
        predicted = eta - eta[0] if family == "cox" else fit.family.mean(eta)
        fits.append((fit.path.lambdas, fit.choice.score, fit.path.df, predicted))
    for other in fits[1:]:
        for found, expected in zip(other, fits[0], strict=True):
            assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("reference", [0, 3, None])
def test_an_unseen_level_is_predicted_as_the_mean_of_its_factor(reference):
    coded, y = factor_table(7, "gaussian")
    X, blocks = coded((reference, 0, 0))
    X = X[:, blocks == 0]
    fit = wb.fit(X[1:], y[1:], "group_lasso(lam=0.05)", blocks=blocks[blocks == 0])
    assert np.ptp(fit.predict(X)) > 1
    assert fit.predict(X[:1]) == pytest.approx(y[1:].mean())


@pytest.mark.parametrize(("n", "p"), [(60, 12), (400, 12), (40, 140)])
def test_a_block_counts_for_its_span_alone(n, p):
    X, y, blocks = draw(8, n, p)
    expected, _ = fitted(X, y, group("lasso"), blocks)
    members = (blocks == blocks[np.abs(expected.coefs[1]).argmax()]).nonzero()[0]
    extra = np.column_stack([X[:, members] @ (1 / X[:, members].std(axis=0)), X[:, members[0]], np.ones(n)])
    singular, labels = np.column_stack([extra, X]), np.append(blocks[members[[0, 0, 0]]], blocks)
    path, _ = fitted(singular, y, group("lasso"), labels)
    assert_allclose(path.linear_predictor(singular), expected.linear_predictor(X), atol=1e-5)
    assert_allclose(path.df, expected.df, atol=1e-4)
    assert not path.coefs[:, 2].any()


@pytest.mark.parametrize("n", [60, 400])
def test_raw_powers_of_a_year_fit_as_centred_ones_do(n):
    rng = np.random.default_rng(9)
    year, other = rng.uniform(-15, 15, (n, 1)), rng.standard_normal((n, 2))
    y = np.sin(year[:, 0] / 6) + other[:, 0] + rng.standard_normal(n) / 3
    raw, centred = (np.hstack([(year + origin) ** [1, 2, 3], other]) for origin in (2000, 0))
    one, two = (fitted(X, y, group("lasso"), list("yyyab"))[0].linear_predictor(X) for X in (raw, centred))
    assert_allclose(one, two, atol=1e-5)


def test_folds_of_wide_data_are_fitted_as_if_alone():
    X, y, blocks = draw(10, 50, 700)
    method, rng = specs.one("method", group("lasso")), np.random.default_rng(0)
    data = wb.Data(X, y, blocks=blocks)
    folds, grid = [fold.train for fold in data.folds(5)], method.path(data, rng).params
    for train, path in zip(folds, method.paths(folds, rng, grid), strict=True):
        assert largest_violation(train.X, train.y, path, "lasso", blocks) <= 1e-7


@pytest.mark.parametrize("p", [12, 40])
def test_degrees_of_freedom_are_the_trace_of_the_derivative_in_y(p):
    X, y, blocks = draw(11, 25, p)
    paths = [wb.path(X, y + step, "group_lasso(lam=0.1)", blocks=blocks) for step in (0, *1e-3 * np.eye(25))]
    eta = np.hstack([path.linear_predictor(X) for path in paths])
    assert paths[0].df[0] == pytest.approx(np.trace(eta[:, 1:] - eta[:, :1]) / 1e-3, abs=0.01)
    assert paths[0].df[0] < paths[0].sizes[0] + 1


@pytest.mark.parametrize("tuner", ["cv(5)", "gcv", "gcv(df=effective)", "aic", "bic", "ebic"])
def test_every_tuner_selects_whole_blocks(tuner):
    X, y, blocks = draw(12, 120, 30)
    fit = wb.fit(X, y, f"group_scad(tune={tuner}, n_lambdas=30)", blocks=blocks)
    assert_array_equal(fit.support, np.isin(blocks, blocks[fit.support]).nonzero()[0])
    assert 0 in blocks[fit.support]
    assert len(fit.support) < 30


def test_the_extended_bic_counts_subsets_of_blocks():
    from scipy.special import comb

    X, y, blocks = draw(13, 120, 30)
    bic, ebic = (wb.fit(X, y, f"group_lasso(tune={t}, n_lambdas=9)", blocks=blocks) for t in ("bic", "ebic"))
    selected = [len(set(blocks[row])) for row in bic.path.supports]
    assert_allclose(
        ebic.choice.score - bic.choice.score, 2 * np.log(comb(len(set(blocks)), selected)), atol=1e-9
    )


@pytest.mark.parametrize("p", [12, 150])
def test_the_default_grid_goes_on_past_one_huge_effect(p):
    rng = np.random.default_rng(14)
    X = rng.standard_normal((100, p))
    y = 5000 * X[:, 0] + X[:, 3] + rng.standard_normal(100) / 2
    fit = wb.fit(X, y, "group_lasso(tune=cv(3), n_lambdas=30)", blocks=np.arange(p) // 3)
    assert fit.coef[3] > 0.7
    assert not fit.at_edge


def test_blocks_are_matched_to_a_frame_by_label_and_follow_a_screen():
    X, y, _ = draw(15, 50, 6)
    frame, blocks = pd.DataFrame(X, columns=list("abcdef")), dict(zip("fedcba", "zzyyxx", strict=True))
    by_label = wb.fit(frame, y, "group_lasso(lam=0.2)", blocks=blocks)
    assert_array_equal(by_label.coef, wb.fit(X, y, "group_lasso(lam=0.2)", blocks=[5, 5, 1, 1, 3, 3]).coef)
    assert_array_equal(wb.Data(frame, y, blocks=blocks).select(np.array([5, 0, 4])).variables, [0, 1, 0])


def test_blocks_reach_a_function_and_a_scikit_learn_selector():
    X, y, _ = draw(15, 50, 6)
    blocks = list("zzyyxz")
    assert_array_equal(
        wb.fit(X, y, lambda X, y, blocks: 1.0 * blocks, blocks=blocks).coef, [0, 0, 1, 1, 2, 0]
    )
    selector = Selector("group_lasso", lam=0.2).fit(X, y, blocks=blocks)
    assert_array_equal(selector.coef_, wb.fit(X, y, "group_lasso(lam=0.2)", blocks=blocks).coef)


def test_other_methods_select_columns_as_they_would_without_blocks():
    X, y, blocks = draw(16, 50, 8)
    assert_array_equal(wb.fit(X, y, "lasso", blocks=blocks).coef, wb.fit(X, y, "lasso").coef)


@pytest.mark.parametrize("weights", [[np.inf] * 6, [0] * 6, [0, 0, np.inf, np.inf, np.inf, np.inf]], ids=str)
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_with_nothing_to_penalise_the_fit_is_that_of_the_lasso(weights, family):
    X, y, blocks = draw(17, 40, 6, family)
    options = {"blocks": blocks, "penalty_weights": weights, "family": family}
    one, two = (wb.fit(X, y, method, **options) for method in ("group_lasso", "lasso"))
    assert_allclose(one.predict(X), two.predict(X), atol=1e-5)
    assert one.path.df[0] == pytest.approx(1 + weights.count(0))


def test_a_constant_outcome_gives_the_intercept():
    X, _, blocks = draw(18, 30, 6)
    fit = wb.fit(X, np.full(30, 2.0), "group_scad", blocks=blocks)
    assert (fit.intercept, len(fit.support)) == (2, 0)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("group_lasso", {"blocks": [1, 2]}, r"blocks must have one value per column of X \(3\)"),
        ("group_lasso", {"blocks": [1, 2, np.nan]}, "blocks has no value in column 2"),
        ("group_lasso(standardize=False)", {}, "always made orthonormal"),
        (
            "group_mcp",
            {"blocks": list("aab"), "penalty_weights": [1, 2, 1]},
            "block 'a' must have one penalty",
        ),
    ],
)
def test_mistakes_are_named(method, options, message):
    with pytest.raises((wb.UsageError, wb.NotApplicable), match=message):
        wb.fit(np.eye(3), [1, 2, 4], method, **options)


@pytest.mark.parametrize("shape", [(80, 9), (60, 300)])
@pytest.mark.parametrize("shift", [1e9, 1e10, 1e11])
def test_the_origin_of_dependent_columns_changes_no_fit(shape, shift):
    rng = np.random.default_rng(0)
    X, blocks = rng.standard_normal(shape), np.arange(shape[1]) // 3
    X[:, 2] = X[:, 0] + X[:, 1]
    y = X[:, 0] + X[:, 4] + rng.standard_normal(len(X))
    near, far = (
        wb.path(X + origin * (blocks == 0), y, "group_lasso", blocks=blocks, lambdas=[0.2, 0.05])
        for origin in (0, shift)
    )
    assert_allclose(far.coefs, near.coefs, atol=10 * np.spacing(shift))
