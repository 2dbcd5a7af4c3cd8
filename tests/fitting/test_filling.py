"""A missing cell is filled by its regression on the rest of its row, learnt from the training rows."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import workbench as wb
from workbench import specs


def with_proxy(seed, n=400, p=6, others=0.0):
    """Column 0 has the effect, and is missing mostly where its proxy, column 1, is high."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    X[:, 1] = 0.7 * X[:, 0] + 0.51**0.5 * X[:, 1]
    gaps = rng.random((n, p)) < others
    gaps[:, 0] = rng.random(n) < expit(2 * X[:, 1] - 1.4)
    return np.where(gaps, np.nan, X), X[:, 0] + rng.standard_normal(n), X


def fitted(spec, cells, y, missing=True):
    return specs.one("method", spec).fit(wb.Data(cells, y, missing=missing), np.random.default_rng(0))


def test_a_missing_variable_lends_no_effect_to_its_proxy():
    draws = [with_proxy(seed)[:2] for seed in range(40)]
    slopes = {
        how: np.mean([fitted("ols", *draw, how).coef[:2] for draw in draws], 0) for how in (True, "mean")
    }
    np.testing.assert_allclose(slopes[True], [1, 0], atol=0.05)
    assert slopes["mean"][1] > 0.3
    assert np.mean([1 in fitted("scad(tune=bic)", *draw).support for draw in draws]) < 0.1


@pytest.mark.parametrize(("n", "p", "others"), [(400, 6, 0.0), (400, 40, 0.1), (150, 700, 0.1)])
def test_new_rows_are_filled_nearly_as_well_as_by_the_true_regression(n, p, others):
    by_draw = []
    for seed in range(5):
        cells, y, X = with_proxy(seed, n + 1000, p, others)
        filled = wb.Data(cells[:n], y[:n], missing=True).filled(wb.Data(cells[n:], y[n:], missing=True))
        gaps, errors = np.isnan(cells[n:]), np.square(filled - X[n:])
        assert (errors[~gaps] == 0).all()
        # Unrelated columns get their mean, and not noise.
        assert not others or errors[:, 2:][gaps[:, 2:]].mean() < 1.05
        by_draw.append(errors[gaps[:, 0] & ~gaps[:, 1], 0].mean())
    # Among 700 columns, a proxy that happens to correlate weakly in one draw cannot be told from chance.
    assert np.median(by_draw) < 0.51 * 1.25


def test_a_cell_is_the_shrunken_regression_on_what_its_row_has():
    rng = np.random.default_rng(2)
    X, weights = rng.standard_normal((200, 4)) @ rng.standard_normal((4, 4)), rng.uniform(0.5, 2, 200)
    X[:50, 0] = np.nan
    data = wb.Data(X, np.zeros(200), weights=weights, missing=True)
    known, root = X[50:], np.sqrt(weights[50:])
    mean = np.average(known[:, 0], weights=weights[50:])

    def regression(columns):
        design = np.column_stack([np.ones(150), known[:, columns]])
        return np.linalg.lstsq(design * root[:, None], known[:, 0] * root)[:2]

    ratio = (np.sum(np.square((known[:, 0] - mean) * root)) / regression([1, 2, 3])[1][0] - 1) * 146 / 3
    for present in ([1, 2, 3], [1, 3], [2], []):
        row = np.full((1, 4), np.nan)
        row[0, present] = 0.3
        expected = mean + (1 - 1 / ratio) * (regression(present)[0] @ [1, *row[0, present]] - mean)
        assert data.filled(wb.Data(row, [0], missing=True))[0, 0] == pytest.approx(expected, abs=1e-5)


def test_columns_that_go_missing_together_leave_room_for_one_that_helps():
    rng = np.random.default_rng(3)
    factor = rng.standard_normal((500, 1))
    X = np.hstack(
        [factor + 0.2 * rng.standard_normal((500, 15)), factor + 0.7 * rng.standard_normal((500, 1))]
    )
    cells = X.copy()
    cells[:150, :15] = np.nan
    assert np.square(wb.Data(cells, np.zeros(500), missing=True).X - X)[:150, :15].mean() < 0.5


def test_neither_y_nor_held_out_rows_change_a_fold():
    cells, y, _ = with_proxy(4, 100, 30, 0.1)
    folds, changed = np.arange(100) % 5, cells.copy()
    changed[folds == 0] = np.random.default_rng(0).permuted(100 * cells[folds == 0], axis=1)
    first, second = (
        wb.Data(*pair, folds=folds, missing=True).folds(5)[0] for pair in ((cells, y), (changed, -y))
    )
    np.testing.assert_array_equal(first.train.X, second.train.X)
    np.testing.assert_array_equal(first.train.X, wb.Data(cells[folds > 0], y[folds > 0], missing=True).X)


def test_selected_columns_are_still_filled_from_all():
    cells, y, _ = with_proxy(5, 200, 6, 0.1)
    data, other, columns = wb.Data(cells, y, missing=True), wb.Data(cells[:50], y[:50], missing=True), [4, 0]
    narrow = data.select(np.array([0, 2, 4])).select(np.array([2, 0]))
    np.testing.assert_allclose(narrow.X, data.X[:, columns])
    np.testing.assert_allclose(narrow.filled(other.select(np.array(columns))), data.X[:50, columns])
    np.testing.assert_allclose(narrow.subset(range(99)).X, data.subset(range(99)).X[:, columns])
    for own, whole in zip(narrow.folds(3), data.folds(3), strict=True):
        np.testing.assert_allclose(own.X, whole.X[:, columns])
        np.testing.assert_allclose(whole.train.select(np.array(columns)).X, whole.train.X[:, columns])
    fit = fitted(lambda X, y: {0}, cells, y)
    assert (y - fit.predict(cells)).mean() == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("shape", [(60, 5), (3000, 80), (60, 600)])
@pytest.mark.parametrize("family", ["gaussian", "cox"])
def test_cross_validation_scores_each_fold_as_filled_from_its_training_rows(shape, family):
    cells, y, _ = with_proxy(6, *shape, 0.1)
    status = np.ones(len(y)) if family == "cox" else None
    data = wb.Data(cells, np.exp(y), family=family, status=status, missing=True)
    path = wb.Path(np.random.default_rng(0).standard_normal((3, shape[1])) / 20, np.zeros(3))
    folds = data.folds(3)
    for fold, totals in zip(folds, data.fold_deviances([path] * 3, folds)[0], strict=True):
        complete = wb.Data(fold.train.filled(data), data.y, family=family, status=status)
        [twin] = [each for each in complete.folds(3) if np.array_equal(each.test, fold.test)]
        np.testing.assert_allclose(totals, complete.fold_deviance(path, twin))


@settings(max_examples=60)
@given(
    st.integers(0, 10**6), st.integers(1, 80), st.integers(1, 14), st.floats(0.05, 0.95), st.integers(-60, 60)
)
def test_any_table_is_filled_within_its_range_whatever_its_units(seed, n, p, share, power):
    rng = np.random.default_rng(seed)
    X = np.exp(rng.standard_normal((n, 1)) + rng.standard_normal((n, p)))
    X[:, -1], X[:, p // 2] = 7.1, X[:, 0] > 1
    X[:, p // 3] = X[:, 0]
    cells, weights = np.where(rng.random((n, p)) < share, np.nan, X), np.append(1, rng.integers(0, 3, n - 1))
    filled = wb.Data(cells, np.zeros(n), weights=weights, missing=True).X
    for own, given_cells in zip(filled.T, cells.T, strict=True):
        known = given_cells[(weights > 0) & ~np.isnan(given_cells)]
        low, high = (known.min(), known.max()) if len(known) else (0, 0)
        assert ((low <= own) & (own <= high))[np.isnan(given_cells)].all()
    used = weights > 0
    scaled = wb.Data(cells[used] * 2.0**power, np.zeros(used.sum()), weights=weights[used], missing=True).X
    np.testing.assert_allclose(scaled / 2.0**power, filled[used], rtol=1e-6, atol=1e-9)


def test_the_mean_is_the_way_back():
    cells, y, _ = with_proxy(7, others=0.1)
    expected = np.where(np.isnan(cells), np.nanmean(cells, axis=0), cells)
    np.testing.assert_allclose(wb.Data(cells, y, missing="mean").X, expected, atol=1e-12)
    with pytest.raises(wb.UsageError, match="missing must be"):
        wb.Data(cells, y, missing="median")


@pytest.mark.parametrize("n", [400, 6000])
def test_the_order_of_the_rows_does_not_matter(n):
    cells, y, _ = with_proxy(8, n)
    cells[:25, :2] = cells[::2, 0] = np.nan
    forward, backward = (wb.Data(cells[::step], y, missing=True).X[::step] for step in (1, -1))
    np.testing.assert_allclose(forward, backward, atol=1e-9)
    assert forward[26::2, 0].std() > 0.5


def test_a_pickled_fit_predicts_alike_and_holds_no_row():
    cells, y, _ = with_proxy(9)
    fit, new = fitted("lasso(lam=0.01)", cells, y), with_proxy(10, others=0.2)[0]
    pickled = pickle.dumps(fit)
    np.testing.assert_allclose(pickle.loads(pickled).predict(new), fit.predict(new))
    assert len(pickled) < cells.nbytes / 3
