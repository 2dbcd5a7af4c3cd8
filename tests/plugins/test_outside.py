"""``estimator(...)`` and ``python(...)``: outside code, tuned on the same terms as ours."""

import sys

import numpy as np
import polars as pl
import pytest
import sklearn
from commands import cli as cli
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as lm
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import BaggingRegressor, RandomForestRegressor
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import workbench as wb
from workbench import specs
from workbench.errors import ContractError

LASSO = "'sklearn.linear_model.Lasso'"
SCENARIO = "linear(n=40, p=5, beta=[2, 0, 1], rho=0.5)"
OWN = """
import numpy as np
from sklearn.linear_model import Ridge

def fit(X, y, k=1):
    return set(np.argsort(-np.abs(np.corrcoef(X.T, y)[-1, :-1]))[:k].tolist())

def draw(rng, n, beta=(2.0, 0.0, 0.0)):
    X = rng.standard_normal((n, len(beta)))
    return X, X @ beta + rng.standard_normal(n), np.array(beta)

def score(coef, power=1):
    return np.sum(np.abs(coef) ** power)

class Mine(Ridge):
    pass
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text(OWN)
    return tmp_path / "mine.py"


def in_odd_units(n=40, p=5, sigma=1):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X * np.geomspace(0.01, 100, p) + 7, 2 * X[:, 0] + X[:, 2] + sigma * rng.standard_normal(n)


@pytest.mark.parametrize(
    "tuner",
    ["cv(folds=2)", "cv(folds=2, rule=one_se)", "validation", "aic", "bic", "ebic", "gcv", "oracle_tuned"],
)
def test_scikit_learns_lasso_on_our_grid_ties_with_ours(tuner):
    replicate = specs.one("generator", SCENARIO).replicate(wb.Streams(1, 0))
    ours, theirs = (
        (method := specs.one("method", spec)).fit(replicate.data_for(method), np.random.default_rng(0))
        for spec in (f"lasso(tune={tuner})", f"estimator({LASSO}, alpha=lambdas, tol=1e-12, tune={tuner})")
    )
    assert (theirs.lam, theirs.at_edge) == (ours.lam, ours.at_edge)
    assert_allclose([theirs.intercept, *theirs.coef], [ours.intercept, *ours.coef], atol=1e-6)


def test_it_ties_in_any_units_with_weights_and_ends_as_early():
    X, y = in_odd_units(n=120, p=90, sigma=3)
    options = {"sample_weights": 1.0 + np.arange(120) % 2, "folds": np.arange(120) % 3}
    ours = wb.fit(X, y, "lasso", **options)
    theirs = wb.fit(X, y, wb.estimator(lm.Lasso, alpha="lambdas", tol=1e-9, max_iter=10**5), **options)
    assert np.isnan(ours.choice.score).any()
    assert_allclose(theirs.choice.score, ours.choice.score, rtol=1e-4)
    assert_allclose(theirs.predict(X), ours.predict(X), atol=1e-5)


def test_lists_are_tuned_as_a_search_on_the_same_folds_would():
    (X, y), folds = in_odd_units(), np.arange(40) % 4
    grid = {"alpha": [3, 0.1, 0.003], "l1_ratio": [0.2, 1.0]}
    pipeline = make_pipeline(StandardScaler(), lm.ElasticNet())
    nested = {f"elasticnet__{name}": values for name, values in grid.items()}
    search = GridSearchCV(pipeline, nested, cv=PredefinedSplit(folds), scoring="neg_mean_squared_error")
    search.fit(X, y)
    for method in (
        wb.estimator(lm.ElasticNet(), **grid),
        wb.estimator(pipeline, standardize=False, **nested),
    ):
        fit = wb.fit(X, y, method, folds=folds)
        assert_allclose(np.sort(fit.choice.score), np.sort(-search.cv_results_["mean_test_score"]))
        assert_allclose(fit.predict(X), search.predict(X))
        assert list(fit.params.values()) == list(search.best_params_.values())


def test_an_unset_cv_gets_the_tuners_folds():
    X, y = in_odd_units()
    splits = [tuple(split) for split in wb.Data(X, y, seed=1).splits(3)]
    fit = wb.fit(X, y, "estimator('sklearn.linear_model.LassoCV', standardize=False, tune=cv(folds=3))")
    assert_allclose(fit.coef, lm.LassoCV(cv=splits).fit(X, y).coef_)


def test_a_model_without_an_intercept_is_given_none():
    assert wb.fit(*in_odd_units(), f"estimator({LASSO}, alpha=0.1, fit_intercept=False)").intercept == 0


def test_classes_and_functions_nest_in_a_spec():
    X, y = in_odd_units()
    for spec in (
        "estimator('sklearn.feature_selection.RFE', estimator=estimator('sklearn.linear_model.Ridge'), "
        "n_features_to_select=2)",
        "estimator('sklearn.feature_selection.SelectKBest', k=2, "
        "score_func=python('sklearn.feature_selection.f_regression'))",
        f"sis(keep=2, then=estimator({LASSO}, alpha=[0.1, 0.2]))",
    ):
        assert wb.fit(X, y, spec).selected == [0, 2]


@pytest.mark.parametrize(
    "spec",
    [
        f"estimator({LASSO}, alpha=[1, 0.1], selection=random, positive=true)",
        f"estimator({LASSO}, alpha=lambdas, refit=True, tune=bic)",
        "estimator('sklearn.ensemble.RandomForestRegressor', max_features=1.0, max_depth=[None, 2])",
        "estimator('sklearn.neural_network.MLPRegressor', hidden_layer_sizes=[[3, 2]])",
        "python('mine.py', k=[1, 2])",
        "estimator('mine.py:Mine')",
    ],
)
def test_an_identity_reads_back_as_the_same_method(own, spec):
    identity = specs.identity(specs.one("method", spec))
    assert specs.identity(specs.one("method", identity)) == identity


def test_values_reach_the_estimator_as_they_were_written():
    forest = "estimator('sklearn.ensemble.RandomForestRegressor', max_features={})"
    one, every = (specs.one("method", forest.format(value)) for value in ("1", "1.0"))
    assert [type(each.estimator.max_features) for each in (one, every)] == [int, float]
    assert specs.identity(one) != specs.identity(every)
    assert wb.estimator(MLPRegressor(), hidden_layer_sizes=(3, 2)).estimator.hidden_layer_sizes == (3, 2)


def test_labels_say_what_is_tuned_and_refitted():
    methods = [
        wb.estimator(lm.Lasso(tol=0.01), alpha=[1, 0.1]),
        wb.estimator(lm.Lasso, alpha=np.geomspace(1, 0.01, 20)),
        wb.estimator(RandomForestRegressor(), refit=True),
    ]
    assert [specs.resolve("method", method)[0].label for method in methods] == [
        "Lasso(tol=0.01, alpha=[0.1, 1])",
        "Lasso(alpha=...)",
        "RandomForestRegressor + refit",
    ]


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("method", "estimator('no_such_package.Lasso')", "package 'no_such_package' is not installed"),
        ("method", "estimator('sklearn.linear_model.Laso')", "Did you mean 'Lasso'"),
        ("method", f"estimator({LASSO}, alfa=[1, 2])", "no parameter 'alfa'. Did you mean 'alpha'"),
        ("method", f"estimator({LASSO}, alpha=[])", "needs 1 to 1,000 values"),
        ("method", f"estimator({LASSO}, alpha=cv(3))", "no value for outside code"),
        ("method", "estimator('Lasso')", "a name with its module"),
        ("method", "estimator(Lasso)", "one name in quotes"),
        ("method", "estimator('numpy.mean')", "no estimator"),
        ("method", "estimator('mine.py')", "which of its classes"),
        ("method", "python('mine.py', function='fot')", "Did you mean 'fit'"),
        ("method", "python('mine.py', kk=2)", "no parameter 'kk'"),
        ("method", "python('other.py')", "cannot read"),
        ("generator", "python('mine.py')", "argument 'n' with no default"),
        ("generator", f"estimator({LASSO})", "cannot be a generator"),
        ("family", "python('mine.py')", "cannot be a family"),
    ],
)
def test_a_mistake_is_named_before_any_work(own, kind, spec, message):
    with pytest.raises(wb.UsageError, match=message):
        specs.one(kind, spec)


def test_a_function_takes_our_grid_whole_or_one_lambda_at_a_time(own):
    own.write_text(
        "import workbench as wb\n"
        "def whole(X, y, lambdas): return wb.path(X, y, lambdas=lambdas)\n"
        "def single(X, y, lam): return wb.fit(X, y, lambdas=lam).coef\n"
        "def ranks(X, y, lam): return wb.Selection(scores=abs(y @ X))\n"
    )
    X, y = in_odd_units()
    ours = wb.fit(X, y, "lasso(tune=cv(2))")
    for spec in ("'mine.py:whole', lambdas=lambdas", "'mine.py:single', lam=lambdas"):
        assert_allclose(wb.fit(X, y, f"python({spec}, tune=cv(2))").coef, ours.coef, rtol=1e-5)
    with pytest.raises(ContractError, match="one fit for each lambda"):
        wb.fit(X, y, "python('mine.py:ranks', lam=lambdas)")


def test_a_study_file_runs_a_files_functions_and_notices_an_edit(own, cli, monkeypatch):
    own.with_name("study.toml").write_text(
        """methods = ["python('mine.py', k=[1, 2, 3], label='top')", "estimator('mine.py:Mine', alpha=9)"]
        data = ["python('mine.py', n=each(20, 40), beta=[3, 2, 0])"]
        metrics = ["sensitivity", "python('mine.py', power=0, label='size')"]
        reps = 2"""
    )
    monkeypatch.chdir(own.parent.parent)
    first = wb.run(own.with_name("study.toml"), out=own.with_name("run"), workers=1)
    assert [(each.n, each.swept) for each in first.records.study.scenarios] == [(20, ["n"]), (40, ["n"])]
    assert first.frame["value"].unique().sort().to_list() == [1, 3]
    own.write_text(OWN.replace("** power)", "** power) + 1"))
    second = wb.run(own.with_name("study.toml"), out=own.with_name("run"), workers=0)
    assert second.frame["value"].unique().sort().to_list() == [1, 4]


def test_opening_results_or_a_model_runs_nothing_that_they_name(own, cli):
    X, y = in_odd_units()
    pl.DataFrame(X).with_columns(y=y).write_csv("table.csv")
    wb.compare("python('mine.py')", "python('mine.py', n=20)", reps=2, workers=0, out="run")
    wb.fit_table("table.csv", "y", "estimator('mine.py:Mine')").save("model.json")
    own.write_text("open('ran', 'w').close()")
    results = wb.load("run")
    assert "mine.py" in str(results)
    results.report("again.html")
    assert len(wb.load_model("model.json").predict("table.csv")) == 40
    model = own.with_name("model.json")
    model.write_text(model.read_text().replace('"gaussian"', "\"python('mine.py')\""))
    with pytest.raises(wb.UsageError, match="cannot be a family"):
        wb.load_model(model)
    assert not own.with_name("ran").exists()


def shifted(rng, purpose, n, spread=1):
    scale = spread if purpose == "test" else 1
    X = scale * rng.standard_normal((n, 2))
    return (
        X,
        X[:, 0] + rng.standard_normal(n),
        wb.Truth(np.array([1.0, 0]), Scaled(scale), 1.0, is_exact=True),
    )


class Scaled(wb.Covariance):
    def __init__(self, scale):
        self.__dict__["scale"] = scale

    def times(self, vectors):
        return self.scale**2 * vectors


def test_a_sweep_makes_scenarios_whose_test_rows_may_shift():
    data = [wb.sweep(shifted, n=range(20, 41, 20), spread=[1, 3]), SCENARIO]
    results = wb.compare("ols", data, "rpe", reps=2, workers=0, common_random_numbers=True)
    scenarios = results.records.study.scenarios[:4]
    assert [each.label for each in scenarios[:2]] == ["shifted(n=20, spread=1)", "shifted(n=20, spread=3)"]
    assert scenarios[0].swept == ["n", "spread"]
    near, far = (results.frame.filter(scenario=each.label)["value"] for each in scenarios[:2])
    assert_allclose(far, 9 * near)


def test_nested_searches_get_the_groups_folds_or_are_skipped():
    (X, y), groups = in_odd_units(), np.arange(40) // 4
    for inner in (RFE(lm.LassoCV(), n_features_to_select=2), SelectFromModel(lm.LassoCV(), max_features=2)):
        assert wb.fit(X, y, make_pipeline(StandardScaler(), inner), groups=groups).selected == [0, 2]
    for outer in (RFECV(lm.LassoCV()), GridSearchCV(lm.LassoCV(), {}), BaggingRegressor(lm.LassoCV())):
        with pytest.raises(wb.NotApplicable, match=f"estimator__cv is inside {type(outer).__name__}"):
            wb.fit(X, y, outer, groups=groups)


def test_weights_reach_a_pipeline_under_metadata_routing():
    (X, y), weights = in_odd_units(), np.arange(40.0)
    pipeline = make_pipeline(StandardScaler(), lm.Lasso(0.3))
    expected = wb.fit(X, y, pipeline, sample_weights=weights).coef
    with sklearn.config_context(enable_metadata_routing=True):
        assert_array_equal(wb.fit(X, y, pipeline, sample_weights=weights).coef, expected)


class AnyFamily(BaseEstimator, RegressorMixin):
    """As adelie's: a regressor with predict_proba whatever its family, whose coef_ is a whole path."""

    def fit(self, X, y):
        path = wb.path(X, y, lambdas=[1, 0.1, 0.001])
        self.coef_, self.intercept_ = path.coefs, path.intercepts

    def predict(self, X):
        return self.coef_ @ X.T + self.intercept_[:, None]

    def predict_proba(self, X):
        raise ValueError("only for yes/no outcomes")


def test_a_regressor_with_predict_proba_is_no_classifier_and_its_path_is_tuned():
    X, y = in_odd_units()
    assert_allclose(wb.fit(X, y, AnyFamily()).coef, wb.fit(X, y, lambdas=[1, 0.1, 0.001]).coef)


@pytest.mark.parametrize("p", [12, 60])
def test_an_outside_ridge_spends_the_degrees_of_freedom_of_ours(p):
    X, y = in_odd_units(p=p, sigma=3)
    Z, alphas = (X - X.mean(axis=0)) / X.std(axis=0), [4000, 400, 40, 4]
    for standardize, seen in ((True, Z), (False, X - X.mean(axis=0))):
        squares = np.linalg.svd(seen, compute_uv=False) ** 2
        path = wb.path(X, y, wb.estimator(lm.Ridge, alpha=alphas, standardize=standardize))
        assert_allclose(path.df, [1 + np.sum(squares / (squares + alpha)) for alpha in alphas], rtol=1e-6)
    assert wb.fit(X, y, wb.estimator(lm.Ridge, alpha=alphas, tune="gcv")).params["alpha"] > 4


def test_so_does_a_poisson_ridge_that_stops_roughly():
    X, y = in_odd_units(n=80)
    counts, alphas = np.floor(np.exp(y / 3)), [5, 0.5]
    path = wb.path(X, counts, wb.estimator(lm.PoissonRegressor, alpha=alphas), family="poisson")
    assert_allclose(path.df, wb.path(X, counts, "ridge", lambdas=alphas, family="poisson").df, rtol=0.01)


def test_a_lasso_that_drops_no_column_is_no_ridge():
    X = np.random.default_rng(0).standard_normal((200, 3))
    assert wb.path(X, X.sum(axis=1), wb.estimator(lm.Lasso, alpha=[0.1, 0.01])).df.tolist() == [4, 4]


def test_a_criterion_declines_wide_fits_that_it_cannot_tell_apart():
    method = "estimator('sklearn.cross_decomposition.PLSRegression', n_components=[2, 20], tune=bic)"
    with pytest.raises(wb.NotApplicable, match="cannot tell its fits apart"):
        wb.fit(*in_odd_units(p=60), method)


def test_nothing_takes_a_forest_to_have_selected_every_column():
    (X, y), forest = in_odd_units(), "estimator('sklearn.ensemble.RandomForestRegressor', n_estimators=2)"
    assert wb.fit(X, y, forest).evidence["selected"].null_count() == 5
    for spec in (f"stability(then={forest}, size=tuned)", f"isis(select={forest}, keep=3)"):
        with pytest.raises(wb.NotApplicable, match="needs a method that selects"):
            wb.fit(X, y, spec)
    with pytest.raises(wb.NotApplicable, match="intervals are for coefficients"):
        wb.infer(X, y, forest)


class Threaded(RegressorMixin, BaseEstimator):
    """It predicts its number of threads."""

    def __init__(self, n_jobs=None):
        self.n_jobs = n_jobs

    def fit(self, X, y):
        self.threads_ = self.n_jobs or 64
        return self

    def predict(self, X):
        return np.full(len(X), self.threads_)


def test_an_estimator_gets_one_thread_unless_it_asks_for_more():
    X, y = in_odd_units()
    given = (Threaded(), make_pipeline(StandardScaler(), Threaded()), Threaded(3))
    assert [wb.fit(X, y, each).predict(X)[0] for each in given] == [1, 1, 3]
