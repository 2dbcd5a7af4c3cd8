"""The outer splits: what they keep apart, and whether their error bars are honest."""

import pickle

import numpy as np
import polars as pl
import pytest
from table_coverage import held_out_coverage, noise_results
from table_files import simulated

import workbench as wb


def replicates(frame, **options):
    table = wb.table(frame, "y", **options)
    return [table.replicate(wb.Streams(7, rep)) for rep in range(table.replications(None))]


def test_each_round_holds_every_row_out_once():
    frame = simulated(53)
    found = replicates(frame)
    assert len(found) == 25
    for start in range(0, 25, 5):
        assert sorted(np.concatenate([each.test.y for each in found[start : start + 5]])) == sorted(
            frame["y"]
        )
    assert all(sorted([*each.train.y, *each.test.y]) == sorted(frame["y"]) for each in found)
    assert len({each.test.y.tobytes() for each in found}) == 25


def test_classes_stay_in_proportion():
    frame = simulated(50).with_columns(y=pl.int_range(50) < 10)
    assert {each.test.y.sum() for each in replicates(frame)} == {2}


def test_no_group_is_on_both_sides_of_any_split():
    frame = simulated(60).with_columns(family=pl.format("F{}", pl.int_range(60) % 17))
    for each in replicates(frame, groups="family"):
        groups = each.train.groups
        assert not set(groups) & set(each.test.groups)
        assert all(not set(groups[train]) & set(groups[test]) for train, test in each.train.splits(10))


def test_time_trains_on_the_past_and_never_repeats_a_block():
    frame = simulated(80).with_columns(day=pl.Series(np.random.default_rng(0).permutation(80) // 2))
    found = replicates(frame, time="day")
    for each in found:
        time = each.train.time
        assert time.max() < each.test.time.min()
        assert all(time[train].max() < time[test].min() for train, test in each.train.splits(10))
    assert sorted(np.concatenate([each.test.time for each in found])) == sorted([*range(20, 40)] * 2)
    assert wb.table(frame, "y", time="day").replications(500) == 10


def test_a_test_file_is_scored_in_halves_that_average_to_the_whole():
    train, test = simulated(30), simulated(20, seed=1)
    found = replicates(train, test=test)
    assert all(each.train.y.tolist() == train["y"].to_list() for each in found)
    assert np.mean([each.test.y.mean() for each in found]) == pytest.approx(test["y"].mean())


def test_cells_are_filled_from_the_training_rows_alone():
    frame = simulated(40).with_columns(x3=pl.when(pl.int_range(40) % 4 > 0).then("x3"))
    for each, by_mean in zip(replicates(frame)[:5], replicates(frame, missing="mean"), strict=False):
        alone = wb.Data(each.train.rows.cells(), np.zeros(each.train.n), missing=True)
        mean = np.nanmean(by_mean.train.rows.cells()[:, 2])
        np.testing.assert_array_equal(each.train.filled(each.test), alone.filled(each.test))
        for part in (by_mean.train, by_mean.test):
            np.testing.assert_allclose(by_mean.train.filled(part)[np.isnan(part.rows.cells()[:, 2]), 2], mean)


def test_too_little_to_split():
    frame = simulated(20).with_columns(g=pl.int_range(20) % 2)
    for options, message in [
        ({"groups": "g"}, "at least 5 training groups"),
        ({"time": "g"}, "two later times"),
    ]:
        with pytest.raises(wb.UsageError, match=message):
            replicates(frame, **options)


def test_a_loaded_table_travels_without_its_file(tmp_path):
    simulated().write_csv(tmp_path / "t.csv")
    sent = pickle.dumps(wb.table(tmp_path / "t.csv", "y").load())
    (tmp_path / "t.csv").unlink()
    assert pickle.loads(sent).replicate(wb.Streams(1, 0)).train.n == 48
    assert len(pickle.dumps(wb.table(simulated(1000), "y").load())) < 1.2 * 8 * 5000


@pytest.mark.parametrize(
    ("dependence", "test"), [(None, False), ("groups", False), ("time", False), (None, True)]
)
def test_intervals_cover_the_true_error(dependence, test):
    # With 100 draws a true 93% falls below 85% about once in 600 times.
    coverage = held_out_coverage(100, dependence, test, "lasso(lam=0.1)")
    assert min(coverage.error, coverage.gain) >= 0.85
    if dependence != "time":
        assert coverage.uncorrected < 0.75


def test_nothing_beats_the_baseline_on_pure_noise():
    results = noise_results(0)
    assert (results.paired("test_mse", "mean_only")["high"] > 0).all()
    assert "mean_only" in results.verdict()[0]
    assert results.verdict()[0].startswith("No")
