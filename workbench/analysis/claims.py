"""Testing a study's claims."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import polars as pl

from workbench.analysis.design import Design
from workbench.analysis.paired import row_differences
from workbench.analysis.records import Claim, ScenarioInfo, StudyInfo
from workbench.analysis.scenarios import matching
from workbench.analysis.scores import ScoreMatrices
from workbench.analysis.uncertainty import ALPHA, difference_or_tie, estimate, holm, level_p, t_test

TEXTS = ("scenario", "method", "other", "from_scenario")
NUMBERS = ("difference", "low", "high", "p_adjusted")
CHECKS = {
    "claim": pl.Int64(),
    **dict.fromkeys(TEXTS, pl.String()),
    **dict.fromkeys(NUMBERS, pl.Float64()),
    "verdict": pl.String(),
}


class Check(NamedTuple):
    """One difference that a claim makes a statement about."""

    scenario: str
    method: str
    difference: float
    se: float
    df: float
    expected: int
    """The sign that the claim gives it; 0 for equality."""
    other: str | None = None
    from_scenario: str | None = None
    step: bool = False
    """Between neighbours in a longer trend. It counts only if it is significant in the wrong direction."""
    p: float | None = None
    """By default that of the t test."""
    inclusive: bool = False
    """A difference that is always 0 satisfies the claim."""


def claim_checks(study: StudyInfo, matrices: ScoreMatrices) -> pl.DataFrame:
    """A row for each check of each claim, numbered from 1. Holm's adjustment is over one claim's checks."""
    overlaps = {scenario.label: scenario.overlap for scenario in study.scenarios}
    rows = []
    for place, claim in enumerate(study.claims, 1):
        form = _comparisons if claim.better is not None else _trends if claim.trend else _levels
        checks = list(form(study, claim, matrices))
        tests = t_test(
            *np.reshape([(c.difference, c.se, c.df, overlaps[c.scenario]) for c in checks], (-1, 4)).T
        )
        adjusted = np.array([p if c.p is None else c.p for c, p in zip(checks, tests["p"], strict=True)])
        steps = np.array([c.step for c in checks], dtype=bool)
        # Steps can only contradict a claim. Adjusting them separately leaves the main tests their power.
        for family in (steps, ~steps):
            adjusted[family] = holm(adjusted[family])
        for check, low, high, p in zip(checks, tests["low"], tests["high"], adjusted, strict=True):
            verdict = _verdict(check, p)
            if not check.step or verdict == "contradicted":
                names = (check.scenario, check.method, check.other, check.from_scenario)
                figures = (float(check.difference), float(low), float(high), float(p))
                rows.append((place, *names, *figures, verdict))
    return pl.DataFrame(rows, CHECKS, orient="row").fill_nan(None)


def claim_verdicts(study: StudyInfo, checks: pl.DataFrame) -> pl.DataFrame:
    """A row per claim: contradicted if any check is, supported if all are, and otherwise undecided."""
    kinds = ("supported", "contradicted", "undecided")
    counted = checks.group_by("claim", maintain_order=True).agg(
        (pl.col("verdict") == kind).sum().alias(kind) for kind in kinds
    )
    verdict = (
        pl.when(pl.col("contradicted") > 0)
        .then(pl.lit("contradicted"))
        .when(pl.col("undecided") > 0)
        .then(pl.lit("undecided"))
        .otherwise(pl.lit("supported"))
    )
    text = pl.Series("text", [study.claims[place - 1].text for place in counted["claim"]], pl.String)
    return counted.select("claim", text, verdict.alias("verdict"), *kinds)


def _verdict(check: Check, p: float) -> str:
    if check.inclusive and check.difference == 0 and check.se == 0:
        return "supported"
    if not p < ALPHA:
        return "undecided"
    return "supported" if check.difference * check.expected > 0 else "contradicted"


def _methods(study: StudyInfo, claim: Claim) -> list[str]:
    contestants = [method.label for method in study.methods if method.role == "contestant"]
    return claim.methods or contestants or [method.label for method in study.methods]


def _comparisons(study: StudyInfo, claim: Claim, matrices: ScoreMatrices) -> Iterator[Check]:
    better = next(metric.better for metric in study.metrics if metric.label == claim.metric)
    expected, method = 1 if better == "higher" else -1, str(claim.better)
    cells = list(product(matching(study.scenarios, claim.where), claim.than))
    own = [(matrices[scenario.label, claim.metric], other) for scenario, other in cells]
    compared = row_differences([(m.row(method), m.row(other), m.overlap) for m, other in own], claim.stat)
    for (scenario, other), (difference, se, reps, p) in zip(cells, compared.rows(), strict=True):
        yield Check(scenario.label, method, difference, se, reps - 1, expected, other, p=p)


def _trends(study: StudyInfo, claim: Claim, matrices: ScoreMatrices) -> Iterator[Check]:
    expected = 1 if claim.trend == "rises" else -1
    matched = {scenario.label: scenario for scenario in matching(study.scenarios, claim.where)}
    changes = []
    for line in Design.of_scenarios(study.scenarios).sweeps(str(claim.over), matched):
        scenarios = [matched[label] for label in line.labels]
        steps = list(pairwise(scenarios)) if len(scenarios) > 2 else []
        for method in _methods(study, claim):
            changes += [
                (method, scenarios[0], scenarios[-1], False),
                *((method, *step, True) for step in steps),
            ]

    def welch(method: str, start: ScenarioInfo, end: ScenarioInfo) -> tuple[float, float, float, None]:
        (before, se1, df1), (after, se2, df2) = (_estimate(matrices, claim, s, method) for s in (start, end))
        variance = se1**2 + se2**2
        df = variance**2 / (se1**4 / df1 + se2**4 / df2) if variance > 0 else min(df1, df2)
        return float(difference_or_tie(np.array(after), np.array(before))), variance**0.5, df, None

    if study.common_random_numbers and changes:
        # The two scenarios are compared as two methods are.
        rows = [
            (
                matrices[end.label, claim.metric].row(method),
                matrices[start.label, claim.metric].row(method),
                end.overlap,
            )
            for method, start, end, _ in changes
        ]
        tests = row_differences(rows, claim.stat).with_columns(pl.col("reps") - 1).rows()
    else:
        tests = [welch(method, start, end) for method, start, end, _ in changes]
    for (method, start, end, step), (difference, se, df, p) in zip(changes, tests, strict=True):
        yield Check(end.label, method, difference, se, df, expected, None, start.label, step, p)


def _levels(study: StudyInfo, claim: Claim, matrices: ScoreMatrices) -> Iterator[Check]:
    (level,) = claim.targets
    expected = (claim.at_least is not None) - (claim.at_most is not None)
    for scenario in matching(study.scenarios, claim.where):
        for method in _methods(study, claim):
            values = matrices[scenario.label, claim.metric].defined(method)
            difference, se = estimate(
                difference_or_tie(values, np.array(level)), claim.stat, scenario.overlap
            )
            p = level_p(values, level, claim.stat, scenario.overlap)
            yield Check(
                scenario.label, method, difference, se, len(values) - 1, expected, p=p, inclusive=True
            )


def _estimate(
    matrices: ScoreMatrices, claim: Claim, scenario: ScenarioInfo, method: str
) -> tuple[float, float, int]:
    values = matrices[scenario.label, claim.metric].defined(method)
    return *estimate(values, claim.stat, scenario.overlap), len(values) - 1
