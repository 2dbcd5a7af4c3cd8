"""Which values count as swept, and what scenarios are called."""

import made_up
import pytest
from msgspec.structs import replace

import workbench as wb
from workbench.analysis.design import Design
from workbench.analysis.records import MethodInfo
from workbench.analysis.scenarios import matching, short_names


def design(*parameters):
    return Design.of_scenarios([made_up.scenario(f"s{i}", **own) for i, own in enumerate(parameters)])


def test_lines_join_only_scenarios_that_differ_in_one_parameter():
    grid = [made_up.scenario(n=n, rho=rho) for n, rho in [(100, 0.5), (50, 0.5), (50, 0.9), (70, 0.1)]]
    (line,) = Design.of_scenarios(
        [*grid, replace(made_up.scenario("o", n=20, rho=0.5), generator="other")]
    ).sweeps("n")
    assert (line.labels, line.positions) == ([grid[1].label, grid[0].label], [50, 100])


@pytest.mark.parametrize(
    ("betas", "name", "positions"),
    [
        (["[1, 1]", "[repeat(1, 5)]", "[repeat(1, 10)]"], "beta.count", [2, 5, 10]),
        (["[repeat(2.5, 20)]", "[repeat(3.5, 20)]"], "beta.value", [2.5, 3.5]),
        (["[3, 3, 0]", "[3, 1, 0]", "[3, 0, 0]"], "beta.2", [0, 1, 3]),
        (["[3, 1, 1]", "[3, repeat(1, 6)]"], "beta.count2", [2, 6]),
        (["random(count=10, floor=0.5)", "random(count=10, floor=1)", "[1]"], "beta.floor", [0.5, 1]),
    ],
)
def test_a_number_inside_a_parameter_is_an_axis(betas, name, positions):
    found = design(*({"n": 50, "beta": beta} for beta in betas))
    assert [line.positions for line in found.sweeps(name)] == [positions]
    assert found.find(name.partition(".")[2]) == name
    scenarios = [made_up.scenario(beta=beta) for beta in betas]
    assert len(matching(scenarios, {name: positions[0]})) == 1


def test_p_may_grow_with_n_but_a_model_may_not_change():
    growing = design(*({"n": n, "p": n * n, "rho": rho} for rho in (0, 0.5) for n in (10, 20, 40)))
    assert [(line.positions, line.tied) for line in growing.sweeps("n")] == [([10, 20, 40], ["p"])] * 2
    models = design({"n": 20, "beta": "[3, 1.5, 0, 2]"}, {"n": 40, "beta": "[1, 1, 1, 1]"})
    assert models.sweeps("n") == []


def test_a_methods_parameter_is_an_axis():
    specs = [f"{name}(q={q}, tune=cv(folds=5))" for name in ("a", "b") for q in (0.1, 0.2)] + ["c", "<odd"]
    lines = Design.of_methods([MethodInfo(label=spec, spec=spec) for spec in specs]).sweeps("q")
    assert [line.labels for line in lines] == [specs[:2], specs[2:4]]


def test_an_ambiguous_name_is_refused():
    both = design(*({"a": f"f(k={k})", "b": f"g(k={k})"} for k in (1, 2)))
    with pytest.raises(wb.UsageError, match=r"a\.k or b\.k"):
        both.find("k")


def test_short_names_show_every_difference_and_stay_distinct():
    models = [
        made_up.scenario(n=20, beta="[3, 1.5, 0, 0, 2, 0, 0, 0]"),
        made_up.scenario(n=40, beta="[repeat(0.85, 8)]"),
    ]
    assert short_names([*models, made_up.scenario("mine", n=70)]) == [
        "n=20, beta=[3, 1.5, 0, …]",
        "n=40, beta=repeat(0.85, 8)",
        "mine",
    ]
    late = ["[3, 1.5, 0, 0, 2, 0, 7, 1]", "[3, 1.5, 0, 0, 4, 5, 6, 1, 9]"]
    assert short_names([made_up.scenario(beta=beta) for beta in late])[1] == "beta=[3, 1.5, 0, 0, 4, …]"
    assert len(set(short_names([made_up.scenario(snr=1.00001), made_up.scenario(snr=1.00002)]))) == 2


def test_scenarios_of_different_generators_go_by_their_specs():
    data = ["linear(n=30)", "observed(linear(n=30), error=0.3)"]
    results = wb.compare("ols", data, "test_mse", reps=2, workers=0)
    assert short_names(results.records.study.scenarios) == data
