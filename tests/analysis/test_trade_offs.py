"""One side of a trade-off crowns nobody; power is compared among the methods that keep their level."""

import made_up
import numpy as np
import pytest

import workbench as wb

NOISE = np.tile([0.02, -0.02], 20)
PROMISES = dict.fromkeys(["timid", "sound", "reckless"], wb.Guarantee("fdr", 0.2))
MEANS = {"timid": (0.05, 0.3), "sound": (0.2, 0.6), "reckless": (0.4, 0.8), "greedy": (0.7, 0.9)}


def results(means, metrics=("fdr", "sensitivity"), promises=None, amplitudes=(1,)):
    scores = {
        method: {metric: mean + np.roll(NOISE, i) for metric, mean in zip(metrics, own, strict=False)}
        for i, (method, own) in enumerate(means.items())
    }
    scenarios = [made_up.scenario(beta=f"[repeat({amplitude}, 20)]") for amplitude in amplitudes]
    return wb.Results(made_up.several_metrics([(scenario, scores) for scenario in scenarios], promises))


def test_selecting_everything_or_nothing_wins_nothing():
    means = {"all": (0.98, 0.02), "none": (0.02, 0.98), "good": (0.8, 0.8), "poor": (0.6, 0.7)}
    found = results(means, ("sensitivity", "specificity"))
    assert found.table().frame["standing"].is_null().all()
    (sentence,) = found.verdict()
    assert sentence.startswith("Judged on sensitivity and specificity together, poor (by good) is outdone")
    assert (
        results(means, ("sensitivity",)).verdict()[0].startswith("No method is ranked on sensitivity alone")
    )


def test_power_is_compared_among_those_that_keep_their_level():
    found = results(MEANS, promises=PROMISES)
    assert dict(found.levels()["method", "kept"].rows()) == {"timid": True, "sound": True, "reckless": False}
    standings = found.table().frame.drop_nulls("standing")["metric", "method", "standing"].rows()
    assert standings == [("sensitivity", "timid", "behind"), ("sensitivity", "sound", "best")]
    level, unpromised, power = found.verdict()
    assert "reckless breaks its promise of 0.2, reaching 0.400; timid and sound are not shown to" in level
    assert unpromised.startswith("No level is promised for greedy")
    assert "sound is best, at 0.6000, clearly ahead of timid" in power
    assert [row[1].flag for row in found.table().rows] == ["", "", "!", ""]


def test_methods_that_promise_different_levels_are_not_rivals():
    promises = {"timid": wb.Guarantee("fdr", 0.05), "sound": wb.Guarantee("fdr", 0.2)}
    assert results(MEANS, promises=promises).table().frame["standing"].is_null().all()


def test_the_verdict_draws_both_sides_against_the_sweep_with_the_level():
    found = results(MEANS, promises=PROMISES, amplitudes=(1, 2, 3))
    error, power = (figure for _, figure in found._page().sections[0].tables_and_figures())
    assert [error.title, power.title] == [
        "Mean false discovery rate against beta.value",
        "Mean sensitivity against beta.value",
    ]
    assert error.data["level_label"].drop_nulls().to_list() == ["nominal 0.2"]
    assert error.data.filter(method="sound")["x", "level"].rows() == [(1, 0.2), (2, 0.2), (3, 0.2)]


@pytest.mark.parametrize(("rate", "most"), [(0.05, 0.05), (0.25, None)])
def test_a_promise_about_a_rare_event_is_rarely_called_broken_unless_it_is(rate, most):
    draws = np.random.default_rng(0).random((300, 60)) < rate
    scores = {f"m{i}": {"fdr": 1.0 * row} for i, row in enumerate(draws)}
    promises = dict.fromkeys(scores, wb.Guarantee("fdr", 0.05))
    found = wb.Results(made_up.several_metrics([(made_up.scenario(n=1), scores)], promises))
    broken = 1 - found.levels()["kept"].mean()
    assert broken < most if most else broken > 0.95
