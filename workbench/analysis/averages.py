"""A study whose scenarios are averages of another's, so that its tables, tests and charts apply to them.

Replicate r of an average is made of replicate r of all its scenarios. Its errors are therefore right whether
or not those share random numbers.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress

import msgspec
import numpy as np
import polars as pl

from workbench.analysis.records import CELL, Stat
from workbench.analysis.scores import ScoreMatrices, ScoreMatrix
from workbench.analysis.study import Analysis
from workbench.analysis.uncertainty import estimates
from workbench.arrays import FloatArray

SELDOM = 0.2
"""A method whose metric is undefined in more of the scenarios has no average, and costs the others none."""


class Averages(Analysis):
    """``kept`` has a row for each of ``scenarios``, and those with equal rows are averaged.

    Each scenario counts once, with its mean or its median as ``stat`` says. Ask this analysis for means.
    """

    def __init__(
        self,
        whole: Analysis,
        scenarios: Sequence[str],
        kept: pl.DataFrame,
        metrics: Sequence[str],
        stat: Stat,
    ) -> None:
        infos, members = {info.label: info for info in whole.study.scenarios}, defaultdict(list)
        for label, values in zip(
            scenarios, kept.rows() if kept.width else [()] * len(scenarios), strict=True
        ):
            members[values].append(infos[label])
        averaged, self.members = [], {}
        self.places = kept.unique().sort(kept.columns) if kept.width else kept
        """A row for each average."""
        for values in self.places.rows() or [()]:
            own = {name: "None" if v is None else v for name, v in zip(kept.columns, values, strict=True)}
            label = f"average({', '.join(f'{name}={value}' for name, value in own.items())})"
            self.members[label] = [info.label for info in members[values]]
            largest = {
                key: max(getattr(info, key) for info in members[values]) for key in ("reps", "overlap")
            }
            names = {"label": label, "spec": label, "generator": "average", "swept": kept.columns}
            averaged.append(msgspec.structs.replace(members[values][0], parameters=own, **names, **largest))
        study = msgspec.structs.replace(whole.study, scenarios=averaged, claims=[], published=[])
        super().__init__(replace(whole.records, study=study))
        self._whole, self._wanted, self._stat = whole, metrics, stat
        self.dropped: Counter[tuple[str, str]] = Counter()
        """By average and metric, the scenarios left out for all methods because it is undefined for one."""
        self._average_of = {label: group for group, labels in self.members.items() for label in labels}

    @cached_property
    def matrices(self) -> ScoreMatrices:
        whole, found = self._whole, {}
        rows = {info.label: row for row, info in enumerate(whole.study.scenarios)}
        fitted = whole.counts["finished"].to_numpy().reshape(len(rows), -1, 1) > 0
        undefined = fitted & (whole.summary["reps"].to_numpy().reshape(*fitted.shape[:2], -1) == 0)
        for info in self.study.scenarios:
            members = self.members[info.label]
            lacking = undefined[[rows[label] for label in members]]
            dropped = (lacking & (lacking.mean(axis=0) <= SELDOM)).any(axis=1)
            for metric, drop in zip(self.metrics, dropped.T, strict=True):
                self.dropped[info.label, metric] = int(drop.sum())
                parts = compress(members, ~drop) if metric in self._wanted else ()
                scores = [whole.matrices[label, metric].values for label in parts]
                values = _pooled(scores, len(self.roles), whole.usable_stat(metric, self._stat))
                found[info.label, metric] = ScoreMatrix(list(self.roles), values, info.overlap)
        return found

    @cached_property
    def counts(self) -> pl.DataFrame:
        return self._regrouped(self._whole.counts).group_by(*CELL, maintain_order=True).sum()

    @cached_property
    def level_checks(self) -> pl.DataFrame:
        """A promise is kept only if it is in every scenario."""
        checks = self._regrouped(self._whole.level_checks).group_by(*CELL, "metric", maintain_order=True)
        return checks.agg(pl.first("level"), pl.mean("mean"), pl.min("p_adjusted"), pl.col("kept").all())

    def _left_out(self, scenario: str, metric: str, cells: pl.DataFrame) -> set[str]:
        rivals = cells["method"].to_list()
        missed = self._whole.missed.filter(
            pl.col("scenario").is_in(self.members[scenario]), pl.col("method").is_in(rivals)
        )
        by_scenario = missed.group_by("scenario").agg("method").rows()
        return {
            m for label, own in by_scenario for m in self._whole.matrices[label, metric].lacking(own, rivals)
        }

    def _regrouped(self, frame: pl.DataFrame) -> pl.DataFrame:
        average = pl.col("scenario").replace_strict(self._average_of, default=None, return_dtype=pl.String)
        return frame.with_columns(average).drop_nulls("scenario")


def _pooled(scores: Sequence[FloatArray], methods: int, stat: Stat) -> FloatArray:
    """Methods x replicates, whose mean is the average over the scenarios and whose spread gives its error.

    A method that has no value in one of the scenarios gets none: its average would be of easier ones.
    """
    by_width = defaultdict(list)
    for values in scores:
        by_width[values.shape[1]].append(values)
    by_width.pop(0, None)
    width, scenarios = max(by_width, default=0), sum(map(len, by_width.values()))
    total, measured, errors = np.zeros((methods, 1)), np.zeros((methods, 1)), np.zeros((methods, width))
    for reps, alike in by_width.items():
        values = np.array(alike)
        centre, se = (figure[..., None] for figure in estimates(values, stat))
        # How each replicate moves the estimate, scaled so that the squares add up to its variance.
        pull = values - centre if stat == "mean" else np.sign(values - centre)
        known = ~np.isnan(pull)
        pull = np.nan_to_num(
            pull - np.nansum(pull, axis=2, keepdims=True) / np.maximum(known.sum(2, keepdims=True), 1)
        )
        length = np.sqrt((pull**2).sum(axis=2, keepdims=True))
        errors[:, :reps] += (np.nan_to_num(se) * pull / np.where(length > 0, length, 1)).sum(axis=0)
        total += centre.sum(axis=0)
        measured += (~np.isnan(se)).sum(axis=0)
    # A scenario with one value is taken to be as noisy as the others.
    errors *= np.sqrt(width * (width - 1) * scenarios / np.maximum(measured, 1))
    pooled = (total + errors) / max(scenarios, 1)
    pooled[measured[:, 0] == 0, 1:] = np.nan
    return pooled
