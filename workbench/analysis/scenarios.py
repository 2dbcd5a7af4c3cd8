"""Which of a study's scenarios match a filter, and what to call them."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import polars as pl

from workbench.analysis.design import KIND, Design, Settings
from workbench.analysis.records import SCORES, Scalar, ScenarioInfo, Where

LONGEST_SHOWN_VALUE = 16


def filterable(scenarios: Sequence[ScenarioInfo]) -> list[Settings]:
    """For each scenario, what ``where`` can name."""
    nested = Design.of_scenarios(scenarios).settings
    return [{"n": s.n, "p": s.p, **nested[s.label], **s.parameters, "scenario": s.label} for s in scenarios]


def matching(
    scenarios: Sequence[ScenarioInfo], where: Where, known: Sequence[Settings] = ()
) -> list[ScenarioInfo]:
    """``known`` is ``filterable(scenarios)``, if that is at hand."""

    def matches(own: Settings) -> bool:
        return all(
            key in own and own[key] in (wanted if isinstance(wanted, list) else [wanted])
            for key, wanted in where.items()
        )

    return [
        scenario
        for scenario, own in zip(scenarios, known or filterable(scenarios), strict=True)
        if matches(own)
    ]


def parameter_frame(scenarios: Sequence[ScenarioInfo]) -> pl.DataFrame:
    """``scenario`` and a column per swept parameter, with "data_" before a name that the scores have too."""
    stated = {KIND}.union(*(scenario.parameters for scenario in scenarios))
    nested = [name for name in Design.of_scenarios(scenarios).varying() if name not in stated]
    settings = filterable(scenarios)
    columns = [pl.Series("scenario", [scenario.label for scenario in scenarios])]
    for name in dict.fromkeys([*(name for scenario in scenarios for name in scenario.swept), *nested]):
        values = [None if own.get(name) == "None" else own.get(name) for own in settings]
        columns.append(pl.Series(f"data_{name}" if name in SCORES else name, values, strict=False))
    return pl.DataFrame(columns)


def has_own_label(scenario: ScenarioInfo) -> bool:
    return scenario.label != scenario.generator and not scenario.label.startswith(f"{scenario.generator}(")


def short_names(scenarios: Sequence[ScenarioInfo]) -> list[str]:
    """Names for an axis: the user's own label, or else every setting in which the scenarios differ."""
    unnamed = [scenario for scenario in scenarios if not has_own_label(scenario)]
    # Two generators may mean different things by one word, or share none, so their specs stand as written.
    is_alike = len({scenario.generator for scenario in unnamed}) == 1
    labels = [scenario.label for scenario in unnamed if is_alike]
    described = descriptions(Design.of_scenarios(scenarios), labels)
    names = [described.get(scenario.label) or scenario.label for scenario in scenarios]
    return names if len(set(names)) == len(names) else [scenario.label for scenario in scenarios]


def descriptions(
    design: Design,
    labels: Sequence[str],
    without: Collection[str] = (),
    words: Mapping[str, str] | None = None,
    equals: str = "=",
) -> dict[str, str]:
    """By label, the settings in which these differ, as "n=50, sigma=3". ``words`` renames settings."""
    parts: dict[str, list[str]] = {label: [] for label in labels}
    for name in design.varying(labels):
        if name not in without:
            start = "" if name == KIND else f"{(words or {}).get(name, name)}{equals}"
            for label, shown in shown_values(design, labels, name).items():
                parts[label] += [start + shown] if shown else []
    return {label: ", ".join(own) for label, own in parts.items()}


def shown_values(design: Design, labels: Iterable[str], name: str) -> dict[str, str]:
    """By label, a setting as text that is short but tells the values apart. Empty where it is not set."""
    values = {label: design.settings[label].get(name, "None") for label in labels}
    distinct = set(values.values())
    for detail in range(12):
        shown = {value: _short(value, detail) for value in distinct}
        if len(set(shown.values())) == len(distinct):
            break
    else:
        shown = {value: str(value) for value in distinct}
    return {label: "" if value == "None" else shown[value] for label, value in values.items()}


def _short(value: Scalar, detail: int) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e9 else f"{value:.{4 + detail}g}"
    text = str(value)
    items = text.split(", ")
    if text.startswith("[") and len(text) > LONGEST_SHOWN_VALUE and len(items) > 4 + detail:
        return ", ".join([*items[: 3 + detail], "…]"])
    return text
