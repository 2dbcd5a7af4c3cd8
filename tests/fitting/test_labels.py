"""pandas objects are matched by label, through every entry point."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from optimality import draw
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import workbench as wb
from workbench import specs
from workbench.errors import ContractError
from workbench.sklearn import Selector

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

N = 30
X, y = draw(0, N, 4)
PER_ROW = {
    "sample_weights": np.linspace(0.2, 3, N),
    "folds": np.arange(N) % 4,
    "groups": np.arange(N) // 2,
    "time": np.arange(N),
}
ROW_LABELS = [
    pd.Index(np.arange(N) * 3 + 7),
    pd.Index([f"patient {i}" for i in range(N)]),
    pd.Index([None, *range(1, N)], dtype="Int64"),
    pd.date_range("2020-01-01", periods=N, tz="UTC"),
    pd.MultiIndex.from_product([range(10), list("abc")]),
]
COLUMN_LABELS = [
    list("abcd"),
    [0, 1, 2, 3],
    [2, 0, 3, 1],
    [10, 20, 30, 40],
    [0.5, 1.5, 2.5, 3.5],
    [("a", 1), ("a", 2), ("b", 1), ("b", 2)],
    ["age", 1, 0, ("a", 2)],
]
PENALTY_WEIGHTS = [0, 1, 2, np.inf]
SHUFFLE = np.random.default_rng(0).permutation(N)
row_orders, column_orders = st.permutations(range(N)), st.permutations(range(4))


def shuffled(values, index=ROW_LABELS[0], order=SHUFFLE, container=pd.Series):
    return container(values, index=index).iloc[order]


def framed(columns):
    return pd.DataFrame(X, columns=pd.Index(columns))


@settings(max_examples=30)
@given(
    st.sampled_from(ROW_LABELS),
    row_orders,
    row_orders,
    st.sampled_from([pd.Series, pd.DataFrame]),
    st.sampled_from(list(PER_ROW)),
)
def test_rows_are_matched_by_label(index, y_order, other_order, container, option):
    expected = wb.fit(X, y, **{option: PER_ROW[option]})
    other = {option: shuffled(PER_ROW[option], index, other_order, container)}
    with_frame = wb.fit(pd.DataFrame(X, index), shuffled(y, index, y_order, container), **other)
    with_array = wb.fit(X, container(y, index), **other)
    assert_array_equal(with_frame.choice.score, expected.choice.score)
    assert_array_equal(with_array.choice.score, expected.choice.score)


def test_every_entry_point_matches_rows():
    frame, outcome = pd.DataFrame(X, ROW_LABELS[0]), shuffled(y)
    weights, groups = PER_ROW["sample_weights"], PER_ROW["groups"]
    assert_array_equal(wb.Data(frame, outcome).y, y)
    assert_array_equal(wb.path(frame, outcome).coefs, wb.path(X, y).coefs)
    assert wb.infer(frame, outcome).frame.equals(wb.infer(X, y).frame)
    model = Selector().fit(frame, outcome, sample_weight=shuffled(weights), groups=shuffled(groups))
    expected = Selector().fit(X, y, sample_weight=weights, groups=groups)
    assert_array_equal(model.fit_.choice.score, expected.fit_.choice.score)
    assert model.score(frame, outcome, shuffled(weights)) == pytest.approx(expected.score(X, y, weights))


@pytest.mark.parametrize(
    ("x_index", "y_index", "cause"),
    [
        (np.arange(N) + 1, np.arange(N) + 2, "no row labelled 1"),
        (np.arange(N) + 1, np.arange(N) // 2 + 1, "no row labelled 16"),
        (np.arange(N) // 2, np.arange(N) % 15, "label 0 is repeated"),
    ],
)
def test_rows_that_cannot_be_matched_are_refused(x_index, y_index, cause):
    with pytest.raises(wb.UsageError, match=rf"{cause}.*y\.to_numpy\(\)"):
        wb.Data(pd.DataFrame(X, x_index), pd.Series(y, y_index))


def test_labels_that_disagree_need_x_or_y_to_settle_the_order():
    with pytest.raises(wb.UsageError, match="sample_weights and groups have different row labels"):
        wb.Data(X, y, weights=pd.Series(1.0, ROW_LABELS[0]), groups=shuffled(PER_ROW["groups"]))


def test_repeated_labels_in_the_same_order_are_fine():
    index = np.arange(N) // 2
    assert_array_equal(wb.Data(pd.DataFrame(X, index), pd.Series(y, index)).y, y)


def test_rows_that_were_renumbered_on_one_side_still_fit_but_not_in_silence():
    for x_index, y_index in [(ROW_LABELS[0], None), (None, ROW_LABELS[0]), (np.arange(N) // 2, None)]:
        with pytest.warns(UserWarning, match="paired by position"):
            assert_array_equal(wb.Data(pd.DataFrame(X, x_index), pd.Series(y, y_index)).y, y)
    with pytest.warns(UserWarning, match=r"matched by label.*y\.loc\[X\.index\]"):
        assert_array_equal(wb.Data(pd.DataFrame(X), shuffled(y, None)).y, y)


@settings(max_examples=40)
@given(st.sampled_from(COLUMN_LABELS), column_orders, st.sampled_from([dict, pd.Series, pd.DataFrame]))
def test_columns_are_matched_by_label(columns, order, container):
    frame = framed(columns)
    weights = pd.Series(PENALTY_WEIGHTS, frame.columns).iloc[order]
    weights = weights.to_dict() if container is dict else container(weights)
    fit = wb.fit(frame, y, "lasso(lam=0.01)", penalty_weights=weights)
    expected = wb.fit(X, y, "lasso(lam=0.01)", penalty_weights=PENALTY_WEIGHTS)
    assert_array_equal(fit.coef, expected.coef)
    assert_allclose(fit.predict(frame.iloc[:, order]), expected.predict(X))
    assert_allclose(fit.predict(X), expected.predict(X))
    assert fit.selected == [columns[j] for j in expected.support]
    assert fit.names == (None if columns == [0, 1, 2, 3] else tuple(map(str, columns)))


@pytest.mark.parametrize("columns", COLUMN_LABELS[1:6])
def test_selector_matches_columns_that_scikit_learn_does_not(columns):
    frame = framed(columns)
    backwards = frame.iloc[:, ::-1]
    model = Selector().fit(frame, y, penalty_weights=pd.Series(PENALTY_WEIGHTS, frame.columns).iloc[::-1])
    expected = Selector().fit(X, y, penalty_weights=PENALTY_WEIGHTS)
    assert_allclose(model.predict(backwards), expected.predict(X))
    assert_array_equal(model.transform(backwards), expected.transform(X))
    assert_array_equal(model.set_output(transform="pandas").transform(backwards), expected.transform(X))


def test_selector_in_a_pipeline_matches_rows_and_named_weights():
    pipeline = make_pipeline(StandardScaler(), Selector()).set_output(transform="pandas")
    frame = pd.DataFrame(X, ROW_LABELS[0], list("abcd"))
    weights = pd.Series(PENALTY_WEIGHTS, frame.columns).iloc[::-1]
    pipeline.fit(frame, shuffled(y), selector__penalty_weights=weights)
    assert_allclose(pipeline.predict(frame), wb.fit(X, y, penalty_weights=PENALTY_WEIGHTS).predict(X))


def test_intervals_name_variables_by_their_labels():
    positions = wb.infer(X, y).frame["variable"].to_list()
    assert positions
    assert wb.infer(framed([10, 20, 30, 40]), y).frame["variable"].to_list() == [
        10 * j + 10 for j in positions
    ]


@pytest.mark.parametrize(
    ("trained", "offered"), [(list("abcd"), range(4)), (range(4), list("abcd")), ([0, 1, 0, 1], [0, 1, 0, 1])]
)
def test_columns_with_no_labels_to_match_go_by_position(trained, offered):
    fit = wb.fit(framed(trained), y, "ols", penalty_weights=pd.Series(PENALTY_WEIGHTS, offered))
    assert_allclose(fit.predict(framed(offered)), wb.fit(X[:, :3], y, "ols").predict(X[:, :3]))


@pytest.mark.parametrize(
    ("trained", "offered", "message"),
    [
        (framed([10, 20, 30, 40]), [10, 20, 30, 50], "no column 40"),
        (framed(range(4)), [1, 2, 3, 4], "no column 0"),
        (framed([0, 1, 0, 1]), [1, 0, 1, 0], "two columns labelled 0"),
        (X, [3, 2, 1, 0], "no labels to match"),
    ],
)
def test_columns_that_cannot_be_matched_are_refused(trained, offered, message):
    with pytest.raises(wb.UsageError, match=message):
        wb.fit(trained, y, "ols").predict(framed(offered))
    with pytest.raises(wb.UsageError, match="penalty_weights"):
        wb.Data(trained, y, penalty_weights=pd.Series(1.0, offered))


@pytest.mark.parametrize("columns", COLUMN_LABELS)
def test_slopes_from_a_function_are_matched_by_label(columns):
    def by_name(X, y, names):
        return 0.5, pd.Series([4.0, 3, 2, 1], names).sort_values()

    def by_position(X, y):
        return pd.Series([4.0, 3, 2, 1]).sort_values()

    def by_its_own_labels(X, y):
        return pd.Series([4.0, 3, 2, 1], ["x1", "x2", "x3", "x4"])

    def counting_from_one(X, y):
        return pd.Series([4.0, 3, 2, 1], [1, 2, 3, 4])

    for function in (by_name, by_position, by_its_own_labels, counting_from_one):
        assert wb.fit(framed(columns), y, function).coef.tolist() == [4, 3, 2, 1]


def test_slopes_with_a_wrong_name_are_refused():
    with pytest.raises(ContractError, match="names 'const'"):
        wb.fit(framed(list("abcd")), y, lambda X, y, names: pd.Series(1.0, ["const", *names[1:]]))


@pytest.mark.parametrize("columns", COLUMN_LABELS)
def test_all_that_a_generator_returns_is_matched_by_label(columns):
    beta, covariance = np.array([3.0, 0, -2, 1]), np.diag([1.0, 2, 3, 4]) + np.outer(range(4), range(4))

    def generator(rng):
        frame = pd.DataFrame(X, ROW_LABELS[0], pd.Index(columns))
        one, two, three, four = (rng.permutation(4) for _ in range(4))
        labelled = pd.DataFrame(covariance, frame.columns, frame.columns).iloc[three, four]
        return frame.iloc[:, one], shuffled(y), pd.Series(beta, frame.columns).iloc[two], 1.0, labelled

    for rep in range(3):
        replicate = specs.one("generator", generator).replicate(wb.Streams(1, rep))
        order = [columns.index(label) for label in replicate.train.column_labels]
        for data in (replicate.train, replicate.test):
            assert_array_equal(data.X, X[:, order])
            assert_array_equal(data.y, y)
        assert_array_equal(replicate.truth.beta, beta[order])
        assert_array_equal(replicate.truth.covariance.times(np.eye(4)), covariance[np.ix_(order, order)])


def test_a_fit_does_not_import_pandas():
    code = "import sys, workbench as wb; wb.Data([[1], [2]], [1, 2]); assert 'pandas' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("columns", COLUMN_LABELS)
def test_scores_are_matched_by_label_as_slopes_are(columns):
    def by_name(X, y, names):
        return wb.Selection(support={0}, scores=pd.Series([4.0, 3, 2, 1], names).sort_values())

    def by_position(X, y):
        return wb.Selection(support={0}, scores=pd.Series([4.0, 3, 2, 1]).sort_values())

    for function in (by_name, by_position):
        assert wb.fit(framed(columns), y, function).scores.tolist() == [4, 3, 2, 1]
