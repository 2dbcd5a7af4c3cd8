"""Refusing claims and published values that could not be tested, before any work is done."""

import math
from collections.abc import Iterable, Sequence

from workbench.analysis.design import Design, Settings
from workbench.analysis.records import Claim, Published, ScenarioInfo, StudyInfo, Where
from workbench.analysis.scenarios import filterable, matching
from workbench.errors import UsageError, suggest


def check_claims(study: StudyInfo) -> None:
    """Raise ``UsageError`` for the first claim or published block that cannot be tested."""
    known = filterable(study.scenarios) if study.published else []
    for claim in study.claims:
        try:
            _check_claim(study, claim)
        except UsageError as error:
            raise UsageError(f"claim {claim.text!r}: {error}") from None
    for place, published in enumerate(study.published, 1):
        try:
            _check_published(study, published, known)
        except UsageError as error:
            raise UsageError(f"published block {place} ({published.source!r}): {error}") from None


def require(kind: str, given: Iterable[str], known: Iterable[str]) -> None:
    choices = list(known)
    for name in given:
        if name not in choices:
            raise UsageError(f"the study has no {kind} {name!r}. {suggest(name, choices)}")


def scenarios_where(study: StudyInfo, where: Where, known: Sequence[Settings] = ()) -> list[ScenarioInfo]:
    """The scenarios that match. A key or value that matches nothing is refused, as a likely misspelling."""
    known = known or filterable(study.scenarios)
    require("scenario parameter", where, dict.fromkeys(key for own in known for key in own))
    for key, wanted in where.items():
        for value in wanted if isinstance(wanted, list) else [wanted]:
            if not any(key in own and own[key] == value for own in known):
                values = ", ".join(dict.fromkeys(repr(own[key]) for own in known if key in own))
                raise UsageError(f"no scenario has {key} = {value!r}. The study has {values}.")
    if not (matched := matching(study.scenarios, where, known)):
        raise UsageError(f"no scenario matches all of {where}")
    return matched


def _check_claim(study: StudyInfo, claim: Claim) -> None:
    comparison = claim.better is not None or bool(claim.than)
    trend = claim.trend is not None or claim.over is not None
    if comparison + trend + len(claim.targets) != 1:
        raise UsageError(
            "give exactly one of: `better` with `than`, `trend` with `over`, `equals`, `at_most`, `at_least`"
        )
    require("metric", [claim.metric], (metric.label for metric in study.metrics))
    named = [*claim.methods, *claim.than, *([] if claim.better is None else [claim.better])]
    require("method", named, (method.label for method in study.methods))
    matched = scenarios_where(study, claim.where)
    if comparison:
        if claim.better is None or not claim.than:
            raise UsageError("`better` and `than` go together")
        if claim.methods:
            raise UsageError("`methods` goes with the other forms; `better` and `than` name their own")
        if next(metric for metric in study.metrics if metric.label == claim.metric).better is None:
            raise UsageError(f"neither lower nor higher {claim.metric} is better, so no method can be")
    if len(set(named)) < len(named):
        raise UsageError("it names a method twice")
    if trend:
        if claim.trend is None or claim.over is None:
            raise UsageError("`trend` and `over` go together")
        design, labels = Design.of_scenarios(study.scenarios), [scenario.label for scenario in matched]
        require("scenario parameter", [claim.over], {key: 0 for s in labels for key in design.settings[s]})
        if not design.sweeps(claim.over, labels):
            raise UsageError(f"no two of its scenarios differ only in the number {claim.over}")
    if not all(map(math.isfinite, claim.targets)):
        raise UsageError("its value must be finite")


def _check_published(study: StudyInfo, published: Published, known: Sequence[Settings]) -> None:
    require("metric", [published.metric], (metric.label for metric in study.metrics))
    require("method", published.values, (method.label for method in study.methods))
    if len(matched := scenarios_where(study, published.where, known)) > 1:
        raise UsageError(f"`where` must match one scenario, and it matches {len(matched)}")
    if not published.values or not all(map(math.isfinite, published.values.values())):
        raise UsageError("`values` needs a finite number for at least one method")
    for method, se in published.se.items():
        if method not in published.values:
            raise UsageError(f"`se` names {method!r}, which is not in `values`")
        if not 0 <= se < math.inf:
            raise UsageError(f"the standard error of {method!r} must be finite and not negative")
    if published.reps is not None and published.reps < 1:
        raise UsageError("`reps` must be at least 1")
    if published.decimals is not None and abs(published.decimals) > 15:
        raise UsageError("`decimals` must be between -15 and 15")
