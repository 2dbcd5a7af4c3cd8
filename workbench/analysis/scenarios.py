"""How a study's scenarios relate: which match a filter, which form a sweep, what to call them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from workbench.analysis.records import SCORES, Scalar, ScenarioInfo, Where

LONGEST_SHOWN_VALUE = 14


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def settings(scenario: ScenarioInfo) -> dict[str, Scalar]:
    """What ``where`` and ``over`` can name."""
    return {"n": scenario.n, "p": scenario.p, **scenario.parameters, "scenario": scenario.label}


def matching(scenarios: Sequence[ScenarioInfo], where: Where) -> list[ScenarioInfo]:
    def matches(own: dict[str, Scalar]) -> bool:
        return all(
            key in own and own[key] in (wanted if isinstance(wanted, list) else [wanted])
            for key, wanted in where.items()
        )

    return [scenario for scenario in scenarios if matches(settings(scenario))]


@dataclass(frozen=True)
class Sweep:
    """Scenarios that differ only in one parameter, in its rising order."""

    scenarios: list[ScenarioInfo]
    positions: list[float]


def sweeps(scenarios: Sequence[ScenarioInfo], parameter: str) -> list[Sweep]:
    groups: dict[object, dict[float, ScenarioInfo]] = defaultdict(dict)
    for scenario in scenarios:
        if is_number(position := scenario.parameters.get(parameter)):
            others = frozenset(item for item in scenario.parameters.items() if item[0] != parameter)
            groups[scenario.generator, others].setdefault(float(position or 0), scenario)
    return [Sweep([on[x] for x in sorted(on)], sorted(on)) for on in groups.values() if len(on) > 1]


def swept(scenarios: Sequence[ScenarioInfo]) -> list[str]:
    return list(dict.fromkeys(name for scenario in scenarios for name in scenario.swept))


def parameter_frame(scenarios: Sequence[ScenarioInfo]) -> pl.DataFrame:
    """``scenario`` and a column per swept parameter, with "data_" before a name that the scores have too."""
    columns = [pl.Series("scenario", [scenario.label for scenario in scenarios])]
    for name in swept(scenarios):
        values = [scenario.parameters.get(name) for scenario in scenarios]
        values = [None if value == "None" else value for value in values]
        columns.append(pl.Series(f"data_{name}" if name in SCORES else name, values, strict=False))
    return pl.DataFrame(columns)


def short_names(scenarios: Sequence[ScenarioInfo], without: str | None = None) -> list[str]:
    """Names for an axis: the user's own label, or else the parameters that tell these scenarios apart."""
    several_generators = len({scenario.generator for scenario in scenarios}) > 1
    names = []
    for scenario in scenarios:
        if without is None and (len(scenarios) == 1 or not _is_spec(scenario)):
            names.append(scenario.label)
            continue
        siblings = [other for other in scenarios if other.generator == scenario.generator]
        shown = [
            name
            for name in _distinguishing(siblings, without)
            if scenario.parameters.get(name, "None") != "None"
        ]
        parts = [f"{name}={_short(scenario.parameters[name])}" for name in shown]
        names.append(", ".join([scenario.generator, *parts] if several_generators else parts))
    distinct = len(set(names)) == len(names) and (without is not None or all(names))
    return names if distinct else [scenario.label for scenario in scenarios]


def _is_spec(scenario: ScenarioInfo) -> bool:
    return scenario.label == scenario.generator or scenario.label.startswith(f"{scenario.generator}(")


def _distinguishing(siblings: Sequence[ScenarioInfo], without: str | None) -> list[str]:
    """The parameters that differ, without long ones (such as coefficients) if the rest are enough."""

    def count_distinct(names: Sequence[str]) -> int:
        return len({tuple(scenario.parameters.get(name) for name in names) for scenario in siblings})

    differing = [name for name in swept(siblings) if name != without and count_distinct([name]) > 1]
    for name in list(differing):
        long = any(len(_short(s.parameters.get(name, ""))) > LONGEST_SHOWN_VALUE for s in siblings)
        if long and count_distinct([other for other in differing if other != name]) == count_distinct(
            differing
        ):
            differing.remove(name)
    return differing


def _short(value: Scalar) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
