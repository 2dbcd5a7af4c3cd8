"""Rules, regrets, effects and averages, on scores whose truth is known."""

import numpy as np
import polars as pl
import pytest
from factorial_study import (
    CORNER,
    DESIGN,
    IN_CORNER,
    LEVELS,
    crossed,
    false_rules,
    noise,
    planted,
    recovery,
    regret_errors,
    results_of,
    smooth,
)

import workbench as wb


def noisy(means, reps=20, spread=0.05, seed=0):
    return means * noise(np.random.default_rng(seed), (*means.shape[:2], reps), spread)


def rules_of(results, metric="rpe", **options):
    return results.winners(metric, **options)["where", "method"].rows()


@pytest.mark.parametrize(("case", "reps"), [("skewed", 4), ("shared", 10)])
def test_equal_methods_give_no_rule(case, reps):
    # At the nominal 5%, three or more of ten would happen once in a hundred seeds.
    assert false_rules(case, reps, 10) < 0.3


def test_luck_that_all_scenarios_share_confirms_no_rule():
    """In each replicate, one method is lucky in all scenarios of small n, and the other in the rest."""
    luck = 0.3 * np.array([1, 1, 1, 1, -1, -1])
    side = np.array([1 if own["n"] == 50 else -1 for own in DESIGN])[:, None, None]
    values = noisy(np.ones((len(DESIGN), 2, 1)), 6) * np.exp(side * [[1], [-1]] * luck)
    assert results_of(DESIGN, values).winners("rpe").height == 2
    assert results_of(DESIGN, values, common_random_numbers=True).winners("rpe").height == 1


def test_two_equal_methods_do_not_share_the_rules():
    """Each of b and c is far ahead of a in a region, and luck on the odd replicates gives each its own."""
    means = np.where(IN_CORNER[:, None], [1, 3, 3], [3, 1, 1])[..., None]
    values = noisy(means)
    many = np.array([own["true"] > 10 for own in DESIGN])
    values[many, 1, 1::2] *= 0.7
    values[~many, 2, 1::2] *= 0.7
    winners = results_of(DESIGN, values).winners("rpe")
    assert winners.height == 2
    assert winners["where", "method"].row(0) == (CORNER, "a")


def test_a_planted_corner_is_recovered():
    assert recovery(50, 5)[0] >= 0.8


def test_regret_is_not_that_against_the_least_noisy_mean():
    truth, estimate, naive, coverage = regret_errors(planted(1.0), 10, 6)
    assert truth == 0
    assert estimate < 0.03
    assert naive > 0.12
    assert coverage > 0.6
    truth, estimate, _, coverage = regret_errors(smooth(), 50, 3)
    assert estimate == pytest.approx(truth, abs=0.02)
    assert coverage > 0.6


def test_rules_say_what_they_cost_and_gain():
    results = results_of(DESIGN, noisy(planted()))
    winners = results.winners("rpe")
    assert winners["where", "method", "scenarios"].rows() == [(CORNER, "a", 24), ("otherwise", "b", 72)]
    assert winners["regret"].max() < 0.01
    assert winners["gain"].to_list() == pytest.approx([0.2, 0], abs=0.02)
    best = results.regrets("rpe").row(0, named=True)
    assert best["method"] == "b"
    assert best["regret"] == pytest.approx(1.2**0.25 - 1, abs=0.01)
    assert best["worst"] == pytest.approx(0.2, abs=0.08)
    assert results.verdict()[0] == f"On rpe, use a with {CORNER}; otherwise b."


@pytest.mark.parametrize("seed", range(4))
def test_noise_does_not_hide_the_region_where_a_method_does_worst(seed):
    # One scenario's lag has a standard error of 0.25, and the corner's mean one of 0.05.
    results = results_of(DESIGN, noisy(planted(1.3, methods=2), reps=16, spread=0.5, seed=seed))
    assert results.regrets("rpe").filter(method="b")["worst"].item() > 0.15


def test_rules_use_text_nested_settings_and_arithmetic():
    design = crossed(
        n=[50, 100, 200, 400], p=[100, 200, 400], beta=["ones", "spaced(count=2)", "spaced(count=8)"]
    )

    def winning(test, **options):
        wins = np.array([test(own) for own in design])
        return rules_of(
            results_of(design, noisy(np.where(wins[:, None], [1, 1.5], [1.1, 1])[..., None])), **options
        )

    assert winning(lambda own: own["beta"] == "ones")[0][0] in ("beta = ones", "beta = spaced")
    assert winning(lambda own: own["n"] >= own["p"]) == [("n/p at most 0.5", "b"), ("otherwise", "a")]
    assert winning(lambda own: own["n"] * own["p"] < 4e4, settings=["n*p"])[0] == ("n*p at least 40000", "b")


def test_higher_is_better_and_zero_errors_give_differences():
    gaps = np.where(IN_CORNER[:, None], [0, 0.1], [0.1, 0])[..., None]
    share = results_of(DESIGN, 0.8 - noisy(gaps + 0.1), "f1")
    error = results_of(DESIGN, noisy(gaps))
    for results, metric in ((share, "f1"), (error, "rpe")):
        assert rules_of(results, metric) == [(CORNER, "a"), ("otherwise", "b")]
        assert results.regrets(metric)["regret"].to_list() == pytest.approx([0.025, 0.075], abs=0.01)


def test_references_do_not_compete_and_one_side_has_no_winner():
    values = noisy(np.ones((len(DESIGN), 3, 1)) * [[1], [1.3], [0.5]])
    results = results_of(DESIGN, values, methods=["a", "b", "oracle"])
    assert results.winners("rpe")["where", "method", "regret"].rows() == [("everywhere", "a", 0)]
    with pytest.raises(wb.UsageError, match="does not compete"):
        results.winners("rpe", methods=["a", "oracle"])
    with pytest.raises(wb.UsageError, match="one side of a trade-off"):
        results_of(DESIGN, values / 10, "sensitivity").winners("sensitivity")


def test_a_method_gains_nothing_by_missing_fits():
    values = noisy(np.ones((len(DESIGN), 2, 1)) * [[1], [1.3]])
    values[[own["n"] == 50 for own in DESIGN], 0] = np.nan
    results = results_of(DESIGN, values)
    assert rules_of(results) in (
        [("n at least 100", "a"), ("otherwise", "b")],
        [("n = 50", "b"), ("otherwise", "a")],
    )
    assert "The safest single method is b" in " ".join(results.verdict())
    assert results.table("rpe", average=True).frame["mean"].is_null().to_list() == [True, False]

    # The same scores, but a fails on the hard replicates.
    values = np.repeat(noisy(np.ones((len(DESIGN), 1, 1))), 2, axis=1) * [[1.1], [1]]
    values[:, 0][values[:, 0] > 1.3] = np.nan
    assert rules_of(results_of(DESIGN, values)) == [("everywhere", "b")]


def test_scenarios_count_once_whatever_their_replications():
    values = noisy(planted(), reps=130)
    values[~IN_CORNER, :, 6:] = np.inf
    results = results_of(DESIGN, values)
    assert rules_of(results) == [(CORNER, "a"), ("otherwise", "b")]
    cells = results.summary().group_by("method", maintain_order=True).agg(pl.mean("mean"))
    assert results.table("rpe", average=True).frame["mean"].to_list() == pytest.approx(
        cells["mean"].to_list()
    )


@pytest.mark.parametrize("shared", [False, True])
def test_errors_of_averages_match_their_spread(shared):
    rng, design, found = np.random.default_rng(0), crossed(n=range(12)), []
    for _ in range(4):
        # Each of 50 methods is a repetition of the experiment.
        values = rng.normal(size=(12, 50, 20)) + shared * rng.normal(size=(50, 20))
        values[:4, :, 10:] = np.inf
        results = results_of(design, values, "model_size", list(map(str, range(50))))
        found.append(results.table("model_size", average=True).frame)
    frame = pl.concat(found)
    # The spread of 200 values is good to 5%.
    assert (frame["se"] ** 2).mean() ** 0.5 == pytest.approx(frame["mean"].std(), rel=0.15)


def shares(results):
    return dict(results.effects("rpe")["setting", "share"].rows())


def test_effects_are_free_of_noise_and_of_what_all_methods_share():
    gap = np.array([0.2 * (own["snr"] > 1) + 0.1 * (own["rho"] > 0) for own in DESIGN])
    effects = results_of(DESIGN, noisy(np.exp(gap[:, None] * [0, 1])[..., None] * LEVELS, 24, 0.2)).effects(
        "rpe"
    )
    found = dict(effects["setting", "share"].rows())
    total = 0.1**2 + 0.05**2 + 2 * 0.2**2 / 24
    for name, variance in {"snr": 0.1**2, "rho": 0.05**2, "n": 0, "true": 0}.items():
        row = effects.row(by_predicate=pl.col("setting") == name, named=True)
        assert abs(row["share"] - variance / total) < 3 * row["se"] + 0.005
        assert row["clear"] == bool(variance)
    assert found["Monte Carlo error"] == pytest.approx(2 * 0.2**2 / 24 / total, abs=0.05)


@pytest.mark.parametrize("stand_in", [{}, {"size": [1]}])
def test_effects_in_a_nested_design_with_settings_that_move_together(stand_in):
    design = crossed(n=[50, 100, 200], **stand_in, rho=[0]) + crossed(
        n=[50, 100, 200], rho=[0.5, 0.9], size=[10, 100]
    )
    design = [own | {"p": 2 * own["n"]} for own in design]
    gap = np.array([0.4 * (own["rho"] > 0) + 0.04 * (own.get("size") == 10) for own in design])
    found = shares(results_of(design, noisy(np.exp(gap[:, None] * [0, 1])[..., None])))
    assert found["rho"] > 0.95
    assert found["size"] < 0.02
    assert found["n (with p)"] < 0.02
