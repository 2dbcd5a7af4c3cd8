"""What a table or chart is of, in words, for a reader who sees it alone."""

from collections.abc import Collection, Iterable, Mapping

from workbench.analysis.design import KIND
from workbench.analysis.scenarios import has_own_label, shown_values
from workbench.report.context import Context
from workbench.report.place import Place
from workbench.report.text import capitalised

MOST_VALUES = 4


def study_place(context: Context) -> Place:
    """The study, with the sizes that all its simulated scenarios share."""
    study, facts = context.study, context.facts
    for size in ("p", "n") if all(scenario.has_truth for scenario in study.scenarios) else ():
        if len(study.scenarios) > 1 and len(values := {getattr(s, size) for s in study.scenarios}) == 1:
            facts = [f"{size}={values.pop()}", *facts]
    alone = {"Scenario": study.scenarios[0].label} if len(study.scenarios) == 1 else {}
    said = ", ".join(fact for fact in facts if fact not in alone.values())
    origin = said if study.title in alone.values() else f"{study.title} ({said})"
    return Place(alone, {words: label for label, words in context.words.items()}, origin)


def restriction(
    context: Context,
    scenarios: Iterable[str],
    hidden: Collection[str] = (),
    labels: Mapping[str, str] | None = None,
) -> str:
    """For the end of a title, if these are not all the scenarios: ", at rho=0 (3 of 6 scenarios)".

    It names the settings that they hold fixed, and those that are ``hidden`` if they lack some values.
    """
    design, every, shown = context.design, list(context.scenarios), set(scenarios)
    if len(shown) in (0, len(every)):
        return ""
    only = [context.scenarios[label] for label in shown if len(shown) == 1]
    parts = [info.label for info in only if has_own_label(info)]
    for name in [] if parts else design.varying():
        texts = shown_values(design, every, name)
        values = list(dict.fromkeys(text for label, text in texts.items() if label in shown))
        is_partial = name in hidden and len(values) < len(set(texts.values()))
        if any(values) and (len(values) == 1 or is_partial):
            few = " or ".join(values) if len(values) <= MOST_VALUES else f"{len(values)} of its values"
            parts.append(few if name == KIND else f"{(labels or {}).get(name, name)}={few}")
    return f"{', at ' * bool(parts)}{', '.join(parts)} ({len(shown):,} of {len(every):,} scenarios)"


def as_sentence(phrase: str) -> str:
    """The end of a title, for under a chart that has none."""
    return phrase and f"{capitalised(phrase.lstrip(', '))}."
