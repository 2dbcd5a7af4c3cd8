"""A table of counts, or of successes out of trials, gives what the table with a row for each person gives."""

import numpy as np
import polars as pl
import pytest
from table_files import INPUTS, says, written

import workbench as wb

TALLY = INPUTS / "other" / "counts.csv"
DOSES = "dose,dead,total\n1,1,20\n2,4,21\n3,9,19\n4,13,20\n5,18,22\n6,20,20\n"
INTERCEPT, SLOPE = -3.78907995, 1.14311915


def tallied(family, seed=0, n=40):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 5))
    eta = X[:, 0] - 0.5 * X[:, 1]
    if family == "cox":
        y, others = rng.exponential(np.exp(-eta)), {"status": rng.random(n) < 0.7}
    else:
        y, others = wb.family(family).sample(eta, rng), {"offset": rng.normal(0, 0.2, n)}
    return X, y, rng.integers(0, 7, n), others | {"sample_weights": rng.integers(0, 4, n)}


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma", "cox"])
@pytest.mark.parametrize(
    "method",
    [
        *("lasso", "scad(tune=bic)", "ridge(tune=cv(rule=one_se))", "adaptive_lasso", "relaxed_lasso"),
        *("ols", "stepwise", "backward(alpha=0.01)", "forward(tune=cv(folds=3))"),
    ],
)
def test_fits_and_tuning_are_those_of_the_long_table(family, method):
    X, y, counts, others = tallied(family)
    short = wb.fit(X, y, method, family=family, counts=counts, **others)
    repeated = {name: values.repeat(counts) for name, values in others.items()}
    long = wb.fit(X.repeat(counts, axis=0), y.repeat(counts), method, family=family, **repeated)
    assert short.params == pytest.approx(long.params)
    assert short.coef == pytest.approx(long.coef, abs=1e-5)
    if long.choice.score is not None:
        assert short.choice.score == pytest.approx(long.choice.score, rel=1e-5, nan_ok=True)


def test_with_fewer_rows_than_columns_the_grid_is_still_that_of_the_people():
    rng = np.random.default_rng(1)
    X, trials = rng.standard_normal((6, 8)), np.full(6, 50)
    successes = rng.binomial(trials, 1 / (1 + np.exp(-2 * X[:, 0])))
    y = np.concatenate([np.arange(50) < each for each in successes])
    long = wb.path(X.repeat(50, axis=0), y, family="binomial")
    assert wb.path(X, successes, trials=trials).lambdas == pytest.approx(long.lambdas)


def test_a_tally_agrees_with_glm():
    """R 4.2: glm(cured == "yes" ~ arm + site, binomial, weights = count), and confint.default."""
    fitted = wb.fit_table(TALLY, "cured", "ols", counts="count", reference={"site": "x"})
    assert fitted.fit.coef == pytest.approx([-2.1444417975, -0.1975847267, 0.1064713240], abs=1e-7)
    arm = fitted.intervals().frame.row(0, named=True)
    assert (arm["low"], arm["high"]) == pytest.approx((-2.3283, -1.9606), abs=0.005)
    assert fitted.table.facts["Rows used"] == "12 of 12"
    assert says(fitted.notices, "12 rows stand for 2,405")


def test_a_tally_is_read_and_compared_as_its_long_table():
    tally = pl.read_csv(TALLY)
    long = tally[np.arange(len(tally)).repeat(tally["count"].to_numpy())].drop("count")
    short, full = wb.read_table(tally, "cured", counts="count").data, wb.read_table(long, "cured").data
    # Site z is the reference only if people are counted.
    assert short.names == full.names == ("arm=B", "site=x", "site=y")
    streams = wb.Streams(entropy=1, rep=3)
    splits = [wb.OuterSplits(data).replicate(streams) for data in (short, full)]
    assert np.array_equal(splits[0].test.X, splits[1].test.X)
    assert np.array_equal(splits[0].test.y, splits[1].test.y)


def test_trials_are_fitted_saved_and_tested(tmp_path):
    """R 4.2: glm(cbind(dead, total - dead) ~ dose, binomial)."""
    file, other = written(tmp_path, DOSES), written(tmp_path, "dose,dead,total\n2.5,3,10\n", "test.csv")
    fitted = wb.fit_table(file, "dead", "ols", trials="total", test=other)
    assert (fitted.fit.intercept, *fitted.fit.coef) == pytest.approx((INTERCEPT, SLOPE), abs=1e-6)
    model = wb.load_model(fitted.save(tmp_path / "model.json"))
    (chance,) = model.predict(pl.DataFrame({"dose": [2.5]}))["probability of dead"]
    assert chance == pytest.approx(1 / (1 + np.exp(-(INTERCEPT + 2.5 * SLOPE))), abs=1e-6)
    assert fitted.test_scores()["brier"] == pytest.approx(0.3 * (1 - chance) ** 2 + 0.7 * chance**2)


def test_two_rows_of_trials_give_their_odds_ratio(tmp_path):
    file = written(tmp_path, "arm,cured,treated\nplacebo,10,50\nzinc,30,60\n")
    fitted = wb.fit_table(file, "cured", "ols", trials="treated", reference={"arm": "placebo"})
    assert np.exp(fitted.fit.coef) == pytest.approx([(30 / 30) / (10 / 40)])


def test_counts_of_start_stop_rows_are_separate_people():
    entry, stop = np.tile([0.0, 1.0], 30) * np.arange(60), np.arange(60) + np.tile([1.0, 0.5], 30)
    X, status = np.arange(60.0) // 2, np.tile([0, 1], 30)
    data = wb.Data(X, stop, family="cox", status=status, entry=entry, counts=np.full(60, 3))
    assert np.unique(data.groups, return_counts=True)[1].tolist() == [2] * 90


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (DOSES, {}, "'total' looks like the number of trials.*--trials"),
        (DOSES.replace("4,21", "24,21"), {"trials": "total"}, "line 3.*more than its 21 trials"),
        (DOSES.replace("4,21", "0.19,21"), {"trials": "total"}, "line 3.*not their share"),
        (DOSES.replace("4,21", "4,"), {"trials": "total"}, "line 3.*--missing drop"),
        (DOSES.replace("4,21", "4,2.5"), {"counts": "total"}, "line 3.*whole numbers.*--weights"),
        (DOSES.replace("4,21", "4,3e9"), {"trials": "total"}, "3,000,000,101 rows, and the limit"),
        (DOSES, {"trials": "total", "family": "poisson"}, "--exposure"),
    ],
)
def test_what_cannot_be_counted_stops(tmp_path, text, options, message):
    with pytest.raises(wb.UsageError, match=message):
        wb.read_table(written(tmp_path, text), "dead", **options)


def test_columns_that_count_rows_or_restate_the_outcome_do_not_predict(tmp_path):
    with pytest.raises(wb.UsageError, match=r"'count' looks like the number of people.*--counts"):
        wb.read_table(TALLY, "cured")
    assert "count" in wb.read_table(TALLY, "cured", numeric="count").data.names
    doses = pl.read_csv(written(tmp_path, DOSES))
    for restated in (pl.col("total") - pl.col("dead"), (100 * pl.col("dead") / pl.col("total")).round()):
        with pytest.raises(wb.UsageError, match=r"'other' seems to be computed from 'dead'.*--drop"):
            wb.read_table(doses.with_columns(other=restated), "dead", trials="total")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"counts": [1, -1, 2]}, "counts must hold whole numbers"),
        ({"counts": [0, 0, 0]}, "stand for nobody"),
        ({"trials": [1, 1, 1]}, "row 2 has 2 successes in 1 trials"),
        ({"trials": [3, 3, 3], "family": "poisson"}, "needs a family of yes/no"),
        ({"family": "multinomial"}, r"Multi-class outcomes are not supported(?!.*binomial)"),
    ],
)
def test_bad_keywords_are_refused(options, message):
    with pytest.raises(wb.UsageError, match=message):
        wb.fit(np.eye(3), [0, 1, 2], **options)
