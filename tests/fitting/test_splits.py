import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb

labels = st.lists(st.integers(0, 12), min_size=12, max_size=60).filter(lambda found: len(set(found)) >= 4)
counts = st.integers(2, 10)


def data_with(values, *roles):
    n = len(values)
    return wb.Data(np.arange(n), np.arange(n), **dict.fromkeys(roles, values))


@given(labels, counts)
def test_each_row_is_held_out_once_and_no_group_is_on_both_sides(groups, count):
    groups = np.array(groups)
    splits = data_with(groups, "groups").splits(count)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(groups)))
    for train, test in splits:
        assert len(train) + len(test) == len(groups)
        assert not set(groups[train]) & set(groups[test])


@given(labels, counts)
def test_training_rows_come_strictly_before_test_rows(time, count):
    time = np.array(time)
    for train, test in data_with(time, "time").splits(count):
        assert time[train].max() < time[test].min()


def test_missing_cells_are_filled_from_the_training_rows_alone():
    X = np.array([[1.0], [np.nan], [100], [np.nan], [3], [200]])
    first, second = wb.Data(X, np.arange(6), folds=[0, 0, 1, 1, 0, 1], missing=True).folds(2)
    assert (first.train.X.ravel().tolist(), first.X.ravel().tolist()) == ([100, 150, 200], [1, 150, 3])
    assert (second.train.X.ravel().tolist(), second.X.ravel().tolist()) == ([1, 2, 3], [100, 2, 200])
