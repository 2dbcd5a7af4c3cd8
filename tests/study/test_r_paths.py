"""R functions that return a path, which the study's tuner tunes."""

import numpy as np
import polars as pl
import pytest
from study.helpers import needs_r, run

import workbench as wb
from workbench import specs

pytestmark = needs_r

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 4)) + 3
Y = 5 + X @ [3, 0, -2, 0] + RNG.normal(size=40)

GLMNET = """
if (family == "cox") y <- cbind(time = y, status = status)
coef(glmnet::glmnet(x, y, family, weights, lambda = lambdas, thresh = 1e-14))
"""
TUNERS = [
    "cv(folds=3)",
    "cv(folds=3, rule=one_se)",
    "validation",
    "aic",
    "bic",
    "ebic",
    "gcv",
    "oracle_tuned",
]


@pytest.mark.parametrize(
    "data",
    [
        "linear(n=60, sigma=3, rho=0.5)",
        "linear(n=40, p=60, sigma=2)",
        "linear(n=60, beta=[0], p=8)",
        "linear(n=100, p=6, beta=[1, -1], family=binomial)",
        "linear(n=60, p=6, beta=[1, -1], family=cox)",
    ],
)
def test_glmnet_on_our_grid_ties_with_the_lasso_under_every_tuner(r, data):
    theirs = r(GLMNET, ", lambdas, family, weights = NULL, status")[:-1] + ", lambdas=lambdas"
    methods = [
        (f"{name} {tuner}", f"{spec}tune={tuner})")
        for name, spec in (("ours", "lasso("), ("theirs", f"{theirs}, "))
        for tuner in TUNERS
    ]
    fits = run(methods=methods, data=[data], reps=1).fits.collect()
    assert set(fits["status"]) == {"ok"}
    for tuner in TUNERS:
        ours, theirs = (fits.filter(method=f"{who} {tuner}").row(0, named=True) for who in ("ours", "theirs"))
        assert (theirs["params"], theirs["columns"]) == (ours["params"], ours["columns"]), tuner
        np.testing.assert_allclose(theirs["values"], ours["values"], atol=1e-4)
        np.testing.assert_allclose(theirs["intercept"], ours["intercept"], atol=1e-4)


def test_glmnets_own_path_is_tuned_by_lambda_although_its_folds_end_elsewhere(r):
    """With as many columns as rows, the folds' grids stop a hundred times sooner, so steps would mislead."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40, 40))
    y = X[:, :3].sum(axis=1) + rng.normal(size=40)
    fit = wb.fit(X, y, r("coef(glmnet::glmnet(x, y))"), folds=np.arange(40) % 4)
    ours = wb.fit(X, y, lambdas=fit.path.lambdas, folds=np.arange(40) % 4)
    assert fit.lam == pytest.approx(ours.lam, rel=0.1)
    spec = r("glmnet::glmnet(x, y)$beta")
    with pytest.raises(RuntimeError, match="matched only by lambda"):
        wb.fit(X, y, spec)
    assert list(wb.fit(X, y, spec[:-1] + ", tune=ebic)").params) == ["step"]


STEPS = """b <- cbind(c(9, 0, 0, 0, 0), c(8, 2, 0, 0, 0), c(5, 3, 0, -2, 0))
           rownames(b) <- c('(Intercept)', colnames(x))"""
SLOPES = [[0, 0, 0, 0], [2, 0, 0, 0], [3, 0, -2, 0]]


@pytest.mark.parametrize(
    "body",
    [
        "b",
        "t(b)",
        "unname(b)",
        "t(unname(b))",
        "b[5:1, ]",
        "b[c(4, 1, 2), ]",
        "t(b[c(4, 1, 2), ])",
        "b[, 3:1]",
        "Matrix::Matrix(b[5:1, ], sparse = TRUE)",
        "Matrix::Matrix(b, sparse = FALSE)",
        "list(coef = data.frame(t(b)))",
        "list(coef = b[c(4, 2), ], intercept = b[1, ])",
        "list(coef = t(b[c(4, 2), ]), intercept = b[1, ], lambdas = c(3, 2, 1))",
    ],
)
@pytest.mark.parametrize("names", [["a", "b", "c", "d"], ["4", "if", "a b", "1"]])
def test_a_matrix_is_read_by_its_names_whichever_way_it_lies(r, body, names):
    path = wb.path(pl.DataFrame(X, names), Y, r(f"{STEPS}; {body}"))
    assert (path.coefs.tolist(), path.intercepts.tolist()) == (SLOPES, [9, 8, 5])


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_path_without_intercepts_gets_the_best_ones(r, family):
    y, lambdas = Y if family == "gaussian" else 1.0 * (Y > 9), [0.01, 0.1, 0.05]
    spec = r("glmnet::glmnet(x, y, family, lambda = lambdas, thresh = 1e-14)$beta", ", family, lambdas")
    theirs, ours = (wb.path(X, y, each, family=family, lambdas=lambdas) for each in (spec, "lasso"))
    assert theirs.lambdas.tolist() == lambdas
    np.testing.assert_allclose(theirs.coefs, ours.coefs, atol=1e-4)
    np.testing.assert_allclose(theirs.intercepts, ours.intercepts, atol=1e-3)


@pytest.mark.parametrize("result", ["%s", "list(coef = %s, lambdas = lambdas)"])
@pytest.mark.parametrize("length", [1, 2])
def test_a_fold_that_ends_early_keeps_its_last_fit(r, result, length):
    body = result % f"b[, if (nrow(x) < 40) 1:{length} else 1:3, drop = FALSE]"
    spec = r(f"{STEPS}; {body}", ", lambdas")
    fit = wb.fit(X, Y, spec, lambdas=[3, 2, 1] if length > 1 or "list" in result else None)
    errors = np.square(Y[:, None] - [9, 8, 5] - X @ np.transpose(SLOPES)).mean(axis=0)
    np.testing.assert_allclose(fit.choice.score, errors[np.minimum(range(3), length - 1)])


def test_a_function_that_tunes_itself_on_our_grid_is_one_fit(r):
    body = "coef(glmnet::cv.glmnet(x, y, lambda = lambdas, foldid = folds, thresh = 1e-14), s = 'lambda.min')"
    fit = wb.fit(X, Y, r(body, ", folds, lambdas")[:-1] + ", lambdas=lambdas)")
    assert fit.lam is None
    np.testing.assert_allclose(fit.coef, wb.fit(X, Y).coef, atol=1e-5)


def test_a_wide_sparse_path_keeps_only_the_columns_in_use(r):
    body = "Matrix::sparseMatrix(c(7, 7, 2), c(2, 300, 300), x = c(1, 2, 3), dims = c(ncol(x), 300))"
    path = wb.path(RNG.normal(size=(5, 20_000)), np.arange(5.0), r(body))
    assert (path.columns.tolist(), path.values[-1].tolist(), len(path)) == ([1, 6], [3, 2], 300)


def test_it_is_given_the_validation_rows(r):
    def in_python(X, y, validation):
        return validation.y @ validation.X

    spec = r("colSums(validation$y * validation$x)[5:1]", ", validation")
    ours, theirs = run(methods=[in_python, spec], reps=1).fits.collect()["values"]
    np.testing.assert_allclose(theirs, ours)
    with pytest.raises(wb.NotApplicable, match="validation set"):
        wb.fit(X, Y, spec)
    assert wb.fit(X, Y, r("stopifnot(validation == 'CV'); x[1, ]", ", validation = 'CV'")).coef[0] == X[0, 0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("diag(4)", "not clear which entries of a 4 x 4 matrix"),
        ("unname(b[1:3, ])", "not clear which entries of a 3 x 3 matrix"),
        ("rownames(b)[2] <- 'age'; b", "such as 'age', cannot be matched"),
        ("list(coef = b, lambdas = 1:2)", "a number for each of the 3 fits"),
        ("list(coef = b, intercept = 1)", "a number for each of the 3 fits"),
        ("list(coef = b, scores = 1:4)", "a path cannot have scores"),
        ("list(coef = b, lambda = 1:3)", "Did you mean 'lambdas'"),
        ("list(support = 1, lambdas = 1)", "lambdas need coef"),
        ("b[2, 2] <- NA; b", "NaN"),
    ],
)
def test_an_unusable_path_is_refused_with_the_cause(r, body, message):
    with pytest.raises(RuntimeError, match=message):
        wb.fit(X, Y, r(f"{STEPS}; {body}"))


def test_asking_for_our_grid_needs_the_argument_and_leaving_it_out_changes_no_seed(r):
    spec = r("x[1, ]")
    assert specs.stream_spec(specs.one("method", spec)) == 'r(function="fit")'
    with pytest.raises(wb.UsageError, match="needs an argument 'lambdas'"):
        run(methods=spec[:-1] + ", lambdas=lambdas)")


@pytest.mark.filterwarnings("ignore:there is no package")
@pytest.mark.parametrize(
    ("body", "above"),
    [
        ("coef(absent::fit(x, y))", ""),
        ("library(absent); x[1, ]", ""),
        ("x[1, ]", "require('absent')"),
        ("if (nrow(x) > 9) inner() else 2 * inner()", "inner <- function() absent:::fit()"),
    ],
)
def test_a_missing_package_is_named_before_any_fit(r, body, above):
    with pytest.raises(wb.UsageError, match="needs the R package 'absent'"):
        run(methods=r(body, above=above))


@pytest.mark.parametrize(
    "body",
    [
        "if (nrow(x) < 9) absent::fit() else x[1, ]",
        "tryCatch(absent::fit(), error = function(e) x[1, ])",
        "if (!requireNamespace('absent', quietly = TRUE)) return(x[1, ]); absent::fit()",
        "for (name in 'stats') library(name, character.only = TRUE); x[1, ]",
    ],
)
def test_a_package_that_it_can_do_without_may_be_missing(r, body):
    assert wb.fit(X, Y, r(body, above="other <- function(x, y) absent::fit()")).coef[0] == X[0, 0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        "glmboost(x, y, family = loss)",
        "glmboost(x, y, family = loss, center = FALSE)",
        "glmboost(y ~ x, family = loss)",
        "glmboost(y ~ ., data.frame(x, y), family = loss)",
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        "coef(model, aggregate = 'cumsum')",
        "coef(model, aggregate = 'cumsum', off2int = TRUE)",
        "do.call(rbind, coef(model, aggregate = 'cumsum', which = ''))",
        "list(coef = sapply(stats::coef(model, aggregate = 'cumsum'), c))",
        "coef(model)",
    ],
)
@pytest.mark.parametrize("loss", ["Gaussian()", "Binomial()", "Binomial(type = 'glm')"])
def test_mboosts_coefficients_make_its_own_predictions(r, tmp_path, model, form, loss):
    if not wb.fit(X, Y, r("rep(requireNamespace('mboost', quietly = TRUE), 4)")).support.size:
        pytest.skip("needs mboost")
    family = "gaussian" if loss == "Gaussian()" else "binomial"
    body = f"""loss <- {loss}; if (family == 'binomial') y <- factor(y); model <- {model}
               write(predict(model, aggregate = 'cumsum', type = 'link'), 'link', 1); {form}"""
    y = Y if family == "gaussian" else 1.0 * (Y > 9)
    path = wb.path(X, y, r(body, ", family", "library(mboost)"), family=family)
    expected = np.loadtxt(tmp_path / "link").reshape(100, 40).T * (2 if loss == "Binomial()" else 1)
    assert len(path) == (100 if "cumsum" in form else 1)
    np.testing.assert_allclose(path.linear_predictor(X), expected[:, -len(path) :], rtol=1e-5, atol=1e-6)
