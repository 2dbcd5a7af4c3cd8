"""Metrics that are one side of a trade-off: promised levels, and methods that are outdone on both sides."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from workbench.analysis.records import MetricInfo, StudyInfo
from workbench.analysis.scores import KEYS, ScoreMatrices
from workbench.analysis.uncertainty import ALPHA, holm, level_p

LEVELS = KEYS | dict.fromkeys(("level", "mean", "p_adjusted"), pl.Float64()) | {"kept": pl.Boolean()}


def promised_levels(study: StudyInfo) -> dict[str, dict[str, float]]:
    """By metric's label: the level that each method promises, for those that promise one."""
    promises = {method.label: method.guarantee for method in study.methods if method.guarantee}
    levels: dict[str, dict[str, float]] = {metric.label: {} for metric in study.metrics}
    for label, promise in promises.items():
        named = [metric for metric in study.metrics if metric.name == promise.metric and metric.better]
        # With other parameters it may be another quantity, so the plain one is preferred.
        if plain := sorted(named, key=lambda metric: "(" in metric.label):
            levels[plain[0].label][label] = promise.level
    return levels


def level_checks(study: StudyInfo, matrices: ScoreMatrices) -> pl.DataFrame:
    """A row per promise and scenario. It is ``kept`` unless the mean is significantly on the wrong side.

    Holm's adjustment is over one method's scenarios.
    """
    rows, promised = [], promised_levels(study)
    for metric in study.metrics:
        sign = 1 if metric.better == "higher" else -1
        for method, level in promised[metric.label].items():
            scored = [(s, matrices[s.label, metric.label].defined(method)) for s in study.scenarios]
            scored = [(scenario, values) for scenario, values in scored if len(values) > 1]
            adjusted = holm([level_p(values, level, "mean", s.overlap) for s, values in scored])
            for (scenario, values), p in zip(scored, adjusted, strict=True):
                broken = p < ALPHA and sign * (values.mean() - level) < 0
                rows.append((scenario.label, method, metric.label, level, np.mean(values), p, not broken))
    return pl.DataFrame(rows, LEVELS, orient="row")


def opposed(metrics: Sequence[MetricInfo]) -> list[tuple[str, str]]:
    """For each kind of thing that is measured from both sides, its first "power" and "error" metrics."""
    sides: dict[str | None, dict[str, str]] = defaultdict(dict)
    for metric in metrics:
        if metric.side and metric.better:
            sides[metric.measures].setdefault(metric.side, metric.label)
    return [(own["power"], own["error"]) for own in sides.values() if len(own) == 2]


def outdone(tests: Iterable[tuple[pl.DataFrame, int]], order: Sequence[str]) -> Mapping[str, list[str]]:
    """By method, those that are significantly better on one metric, and on average no worse on any.

    ``tests`` holds for each metric the differences of the same pairs, and 1 if higher is better or else -1.
    """
    gains, clear = [], []
    for pairs, sign in tests:
        gains.append(sign * pairs["difference"].to_numpy())
        clear.append(holm(pairs["p"].to_numpy()) < ALPHA)
    by: dict[str, list[str]] = defaultdict(list)
    for (first, second), gain, significant in zip(
        pairs["method", "other"].rows(), np.transpose(gains), np.any(clear, axis=0), strict=True
    ):
        if significant and (gain >= 0).all():
            by[second].append(first)
        elif significant and (gain <= 0).all():
            by[first].append(second)
    return {method: sorted(by[method], key=order.index) for method in order if method in by}
