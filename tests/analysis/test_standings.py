import made_up
import numpy as np
import pytest

from workbench.api.results import Results

RNG = np.random.default_rng(0)
SHARED = 5 + RNG.normal(size=60)
NOISE = np.tile([0.05, -0.05], 30)


def results(**by_method):
    return Results(made_up.one_scenario(**by_method))


def standings(found):
    return dict(found.table().frame["method", "standing"].rows())


def test_pairing_tells_apart_what_the_separate_errors_could_not():
    found = results(a=SHARED, b=SHARED + NOISE + 0.001, c=SHARED - NOISE + 0.05)
    assert found.summary()["mean_se"].min() > 0.1
    assert standings(found) == {"a": "best", "b": "tied", "c": "behind"}
    assert found.verdict()[0] == "a has the lowest mean rpe, but b is not significantly worse."
    assert found.paired("rpe")["method", "other"].rows() == [("b", "a"), ("c", "a")]
    assert found.paired("rpe", against="c")["difference"].to_list() == pytest.approx([-0.05, -0.049])


def test_higher_can_be_better():
    found = results(metric="f1", a=SHARED, b=SHARED + 1 + NOISE)
    assert standings(found) == {"a": "behind", "b": "best"}
    assert found.verdict()[0] == "b has the highest mean f1, clearly ahead of a."
    assert "beats it in 60 of 60 replications" in found.verdict()[2]


def test_the_oracle_does_not_compete():
    found = results(a=SHARED, b=SHARED + 1, oracle=SHARED - 3)
    assert standings(found) == {"a": "best", "b": "behind", "oracle": None}


def test_a_metric_without_a_direction_ranks_nothing():
    found = results(metric="model_size", a=SHARED, b=SHARED + 1)
    assert set(standings(found).values()) == {None}
    assert found.verdict()[0].startswith("No method is ranked")


def test_a_method_with_a_failure_is_never_best():
    found = results(a=np.append(np.nan, SHARED[1:] - 1), b=SHARED, c=SHARED + 1)
    assert standings(found) == {"a": None, "b": "best", "c": "behind"}
    assert found.summary().filter(method="a")["reps", "failed"].row(0) == (59, 1)
    assert found.paired("rpe").filter(method="a")["reps", "difference"].row(0) == pytest.approx((59, -1))
    warning, answer, *_ = found.verdict()
    assert warning.startswith("1 fit of a failed")
    assert "a, which missed some, is clearly better than b on the 59 replications" in answer


def test_one_replication_claims_nothing():
    found = results(a=[1.0], b=[2.0])
    assert found.summary()["mean_se"].null_count() == 2
    assert standings(found) == {"a": None, "b": None}
    assert found.verdict() == ["One replication supports no comparison. The mean rpe runs from 1 to 2."]
    sweep = made_up.records([(made_up.scenario(n=n), {"a": [1.0], "b": [200.0]}) for n in (1, 2)])
    assert "not significantly worse" not in repr(Results(sweep))


def test_a_method_with_one_value_has_no_standing():
    found = results(a=SHARED, b=SHARED + 1, c=[500.0])
    assert standings(found) == {"a": "best", "b": "behind", "c": None}
    assert found.verdict()[0] == "a has the lowest mean rpe, clearly ahead of b."


def test_the_verdict_opens_with_an_unbeaten_baseline():
    ahead = SHARED - 0.03 + 2 * NOISE
    unbeaten = "No method is shown to beat the baseline, mean, on rpe."
    assert results(overlap=0.25, a=ahead, b=SHARED + 1, mean=SHARED).verdict()[0] == unbeaten
    assert results(overlap=0.25, a=SHARED + 1 + NOISE, mean=SHARED).verdict()[0] == unbeaten
    beaten = results(overlap=0.25, a=ahead - 1, b=ahead, mean=SHARED).verdict()
    assert beaten[1] == "Only a is shown to beat the baseline, mean, on rpe."
    most = results(overlap=0.25, a=ahead - 1, b=ahead, c=ahead - 2, mean=SHARED).verdict()
    assert most[1] == "2 of 3 methods beat the baseline, mean, on rpe; b is not shown to."


@pytest.mark.parametrize(
    ("leads", "answer"),
    [
        ((1, 1, 1), "a is clearly best in all 3 scenarios"),
        ((1, 1, 0.001), "a is best in all 3 scenarios, clearly so in 2"),
        ((1, 1, -0.001), "a is the only method that is never clearly beaten"),
        ((1, 1, -1), "no method wins everywhere: a is best or not clearly behind in 2 of 3 scenarios"),
        ((0.001, 0.001, -0.001), "no method is significantly worse than the best in any scenario"),
    ],
)
def test_the_verdict_across_scenarios_says_how_sure_it_is(leads, answer):
    values = [
        (made_up.scenario(n=n), {"a": SHARED, "b": SHARED + NOISE + lead}) for n, lead in enumerate(leads)
    ]
    assert Results(made_up.records(values)).verdict()[0] == f"On rpe, {answer}."


def test_an_exact_tie_is_not_told_as_a_win():
    values = [(made_up.scenario(n=lead), {"a": SHARED, "b": SHARED + lead}) for lead in (0, 1)]
    answer = "On rpe, a is best or equal best in both scenarios, clearly so in 1."
    assert Results(made_up.records(values)).verdict()[0] == answer


def test_the_frame_carries_swept_parameters_of_any_type():
    scenarios = [made_up.scenario(n=50, value=1, rho="None"), made_up.scenario(n=90, value="a", rho=0.5)]
    frame = Results(made_up.records([(info, {"a": [0.25]}) for info in scenarios])).frame
    assert frame["value", "n", "data_value", "rho"].rows() == [(0.25, 50, "1", None), (0.25, 90, "a", 0.5)]


def test_a_wild_method_that_always_loses_is_behind():
    found = results(a=SHARED, b=SHARED + 1, wild=np.append(1e5, SHARED[1:] + 1))
    assert found.paired("rpe").filter(method="wild")["low"][0] < 0
    assert standings(found) == {"a": "best", "b": "behind", "wild": "behind"}


def test_a_method_that_is_too_noisy_to_place_is_never_a_tie():
    wild = np.append(1e5, SHARED[1:] + NOISE[1:])
    found = results(a=SHARED, b=SHARED + 1, wild=wild)
    assert standings(found) == {"a": "best", "b": "behind", "wild": "noisy"}
    assert found.verdict()[0].endswith("; wild is too noisy to place.")
    assert str(found.table().rows[2][1]) == f"{wild.mean():.0f}§ ({wild.std(ddof=1) / 60**0.5:.0f})"
    values = [
        (made_up.scenario(n=n), {"a": SHARED, "b": SHARED + NOISE + lead, "wild": wild})
        for n, lead in enumerate([1, -0.001])
    ]
    answer = "On rpe, a is best or not clearly behind in both scenarios."
    assert Results(made_up.records(values)).verdict()[0] == answer


def test_a_short_run_of_many_methods_still_finds_plain_losers():
    noise = np.random.default_rng(0).normal(scale=0.1, size=(8, 6))
    found = results(**{f"m{i}": SHARED[:6] + i + noise[i] for i in range(8)})
    assert list(standings(found).values()) == ["best"] + ["behind"] * 7


def test_no_tie_is_ranked_below_a_method_that_is_clearly_behind():
    found = results(a=SHARED, second=SHARED + 0.05, third=SHARED + 0.1 + 20 * NOISE)
    assert standings(found) == {"a": "best", "second": "behind", "third": "noisy"}


def test_each_cell_has_the_digits_of_its_own_error():
    small = 0.047 + NOISE / 10
    table = results(a=small, b=30 + 400 * NOISE, c=50 - 400 * NOISE).table()
    assert [str(row[1]) for row in table.rows] == ["0.04700 (0.00065)", "30.0 (2.6)", "50.0 (2.6)"]
    assert r"\textbf{0.04700}" in table.to_latex()


def test_a_yes_no_metric_is_shown_as_its_rate():
    found = results(metric="hit", a=np.tile([1.0, 1, 1, 0], 15), b=np.ones(60))
    table = found.table(stat="median")
    assert (table.title, str(table.rows[0][1])) == ("Mean hit (higher is better)", "0.750 (0.056)")
    assert found.chart("hit", stat="median").data["value"].to_list() == [0.75, 1]
