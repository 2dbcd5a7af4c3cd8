import numpy as np
import polars as pl
import pytest
from table_files import CLEAN, TARGET

import workbench as wb
from workbench import registry, specs


def planted(arguments="", path=CLEAN):
    return specs.one("generator", f"planted({str(path)!r}, target={TARGET!r}, {arguments})")


def test_planted_keeps_x_and_meets_its_signal_to_noise_ratio():
    X = wb.read_table(CLEAN, TARGET).data.X
    draws = [planted("snr=2").replicate(wb.Streams(1, rep)) for rep in range(100)]
    residuals = []
    for each in draws:
        np.testing.assert_array_equal(each.train.X, X)
        signal = X @ each.truth.beta + each.truth.intercept
        assert (signal.mean(), signal.var() / each.truth.sigma**2) == pytest.approx((0, 2))
        residuals.append((each.train.y - signal) / each.truth.sigma)
    assert np.var(residuals) == pytest.approx(1, abs=0.08)
    assert len({tuple(each.truth.support) for each in draws}) == 10


def test_planted_coefficients_are_per_standard_deviation_and_go_by_name():
    replicate = planted('variables=["score", "age"], beta=[2, -1]').replicate(wb.Streams(1, 0))
    np.testing.assert_allclose(replicate.truth.beta * replicate.train.X.std(axis=0), [-1, 0, 0, 0, 2])
    for arguments, message in [
        ('variables="scor", beta=[1]', "mean 'score'"),
        ('variables="age"', "3 different names"),
        ("beta=repeat(1, 6)", "needs 6"),
    ]:
        with pytest.raises(wb.UsageError, match=message):
            planted(arguments).replicate(wb.Streams(1, 0))


def test_nothing_is_planted_on_constants_or_copies(tmp_path):
    pl.read_csv(CLEAN).with_columns(one=1, months=12 * pl.col("age")).write_csv(tmp_path / "t.csv")
    generator = planted("family=binomial", tmp_path / "t.csv")
    draws = [generator.replicate(wb.Streams(1, rep)) for rep in range(30)]
    assert {column for each in draws for column in each.truth.support} == {0, 1, 2, 3, 4}
    assert set(draws[0].train.y) == {0, 1}


def test_planted_measures_selection():
    results = wb.compare(
        ["lasso", "oracle"],
        [planted("snr=30")],
        ["sensitivity", "specificity"],
        reps=5,
        workers=0,
        progress=False,
    )
    means = {
        (method, metric): mean
        for method, metric, mean in results.summary()["method", "metric", "mean"].rows()
    }
    assert means["lasso", "sensitivity"] == means["oracle", "specificity"] == 1


def wide(seed, effect):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((80, 100))
    return X, effect * X[:, :3].sum(axis=1) + rng.standard_normal(80)


def test_stability_finds_effects_and_keeps_its_bound_on_false_selections():
    false = []
    for seed in range(10):
        selected = set(wb.fit(*wide(seed, 1.0), "stability(size=6, cutoff=0.75, pairs=10)").selected)
        assert selected >= {0, 1, 2}
        false.append(len(selected) - 3)
    assert np.mean(false) <= 6**2 / (0.5 * 100)


@pytest.mark.parametrize(
    "arguments", ["then=ridge, size=4", "then=scad(tune=ebic), size=tuned", "then=sis, refit=ols"]
)
def test_stability_wraps_any_method_and_honours_penalty_weights(arguments):
    weights = np.ones(100)
    weights[[1, 50]] = np.inf, 0
    selected = set(
        wb.fit(*wide(0, 2.0), f"stability({arguments}, pairs=5)", penalty_weights=weights).selected
    )
    assert {0, 2, 50} <= selected
    assert 1 not in selected
    assert len(selected) < 8


def test_stability_halves_by_group():
    halves = []

    def spy(X, y):
        halves.append(X[:, 0])
        return np.zeros(X.shape[1])

    groups = np.arange(40) // 4
    method = registry.available("method")["stability"](specs.one("method", spy), pairs=3, rounds=1)
    assert (
        wb.fit(np.column_stack([groups, np.arange(40) % 3]), np.arange(40), method, groups=groups).selected
        == []
    )
    assert [np.unique(half, return_counts=True)[1].tolist() for half in halves] == [[4] * 5] * 6
