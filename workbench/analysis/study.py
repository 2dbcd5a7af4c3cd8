"""A study's statistics, each computed when first asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl
from msgspec import structs

from workbench.analysis import claims, fits, paired, published, scores, standings, trade_offs
from workbench.analysis.records import CELL, Records, Stat
from workbench.analysis.uncertainty import (
    against_best_adjusted,
    holm,
    is_yes_no,
    share_interval,
    with_interval,
)

RANKED = CELL | {"rank": pl.Int64(), "standing": pl.String(), "left_out": pl.Boolean()}


class Analysis:
    def __init__(self, records: Records) -> None:
        self.records = records
        self.study = records.study
        self.roles = {method.label: method.role for method in self.study.methods}
        self.contestants = [label for label, role in self.roles.items() if role == "contestant"]
        self.baselines = [label for label, role in self.roles.items() if role == "baseline"]
        self.signs = {m.label: {"higher": 1, "lower": -1, None: 0}[m.better] for m in self.study.metrics}
        """By metric: 1 where higher is better, -1 where lower is, and 0 where neither is."""
        if len({method.problem for method in self.study.methods if method.role == "contestant"}) > 1:
            # The objectives of different problems cannot be compared.
            self.signs |= {m.label: 0 for m in self.study.metrics if m.measures == "objective"}
        self.levels = trade_offs.promised_levels(self.study)
        self.metrics = {metric.label: metric for metric in self.study.metrics}
        self._estimates: dict[tuple[str, Stat], pl.DataFrame] = {}
        self._pairs: dict[tuple[str, str, Stat], pl.DataFrame] = {}
        self._ranked: dict[tuple[str, Stat], pl.DataFrame] = {}
        self._against_best: dict[tuple[str, str, Stat], pl.DataFrame] = {}

    @cached_property
    def matrices(self) -> scores.ScoreMatrices:
        return scores.score_matrices(self.study, self.records.scores)

    @cached_property
    def counts(self) -> pl.DataFrame:
        return scores.fit_counts(self.records)

    @cached_property
    def missed(self) -> pl.DataFrame:
        """Where a method has figures that lack some replications: ``missed`` of ``tried``."""
        missed = pl.col("failed") + pl.col("skipped")
        partly = self.counts.filter(missed > 0, pl.col("finished") > 0)
        return partly.select(*CELL, missed=missed, tried=missed + pl.col("finished"))

    @cached_property
    def done(self) -> dict[str, int]:
        """For a partial run, by scenario: how many replications every method that has begun has had."""
        tried = self.counts.select("scenario", tried=pl.sum_horizontal("finished", "failed", "skipped"))
        begun = tried.filter(pl.col("tried") > 0, self.study.partial)
        return dict(begun.group_by("scenario").min().rows())

    @cached_property
    def summary(self) -> pl.DataFrame:
        return scores.summarise(self.study, self.matrices, self.counts)

    @cached_property
    def failures(self) -> pl.DataFrame:
        return fits.failures(self.records)

    @cached_property
    def claim_checks(self) -> pl.DataFrame:
        return claims.claim_checks(self.study, self.matrices)

    @cached_property
    def claims(self) -> pl.DataFrame:
        return claims.claim_verdicts(self.study, self.claim_checks)

    @cached_property
    def published(self) -> pl.DataFrame:
        return published.against_published(self.study, self.matrices)

    @cached_property
    def level_checks(self) -> pl.DataFrame:
        return trade_offs.level_checks(self.study, self.matrices)

    @cached_property
    def yes_no(self) -> set[str]:
        """The metrics whose every value is 0 or 1."""
        return set(self.metrics) - {
            m for (_, m), matrix in self.matrices.items() if not is_yes_no(matrix.values)
        }

    def usable_stat(self, metric: str, stat: Stat) -> Stat:
        """The median of a yes/no metric says only whether its rate is above a half, so it gives way."""
        return "mean" if metric in self.yes_no else stat

    def of(self, scenarios: Sequence[str]) -> "Analysis":
        """Of these scenarios alone. A promise is still judged with all the others."""
        inside, records = pl.col("scenario").is_in(scenarios), self.records
        kept = [info for info in self.study.scenarios if info.label in scenarios]
        frames = (getattr(records, field.name).filter(inside) for field in fields(records)[1:])
        part = Analysis(Records(structs.replace(self.study, scenarios=kept), *frames))
        part.level_checks, part.yes_no = self.level_checks.filter(inside), self.yes_no
        return part

    def estimates(self, metric: str, stat: Stat = "mean") -> pl.DataFrame:
        """A row per scenario and method: value, se, low, high, counts of fits, and any promised ``level``."""
        if (metric, stat) not in self._estimates:
            rows = self.summary.filter(metric=metric).rename({stat: "value", f"{stat}_se": "se"})
            counts = ("reps", "failed", "skipped", "unconverged")
            found = with_interval(rows.select("scenario", "method", "value", "se", *counts))
            if stat == "mean" and metric in self.yes_no and self.metrics[metric].bounds == (0, 1):
                found = self._with_rate_interval(found)
            levels = self.levels[metric] if stat == "mean" else {}
            self._estimates[metric, stat] = found.with_columns(
                pl.col("low", "high").clip(*self.metrics[metric].bounds),
                level=pl.Series([levels.get(method) for method in found["method"]], dtype=pl.Float64),
            )
        return self._estimates[metric, stat]

    def _with_rate_interval(self, estimates: pl.DataFrame) -> pl.DataFrame:
        overlaps = {scenario.label: scenario.overlap for scenario in self.study.scenarios}
        reps = estimates["reps"].to_numpy()
        ends = share_interval(
            estimates["value"].to_numpy(),
            np.where(reps > 1, reps, np.nan),
            np.array([overlaps[scenario] for scenario in estimates["scenario"]]),
        )
        return estimates.with_columns(
            pl.Series(name, end, nan_to_null=True) for name, end in zip(("low", "high"), ends, strict=True)
        )

    def ranked(self, metric: str, stat: Stat = "mean") -> pl.DataFrame:
        """``estimates``, with each contestant's ``rank`` and ``standing``: best, tied, noisy or behind.

        An estimate from one replication has no standard error, so it gets no rank or standing. Nor does a
        method that is ``left_out`` for the replications that it missed.
        """
        if (metric, stat) not in self._ranked:
            estimates = self.estimates(metric, stat)
            compared = estimates.filter(pl.col("method").is_in(self.contestants), pl.col("reps") > 1)
            rows = []
            for (scenario,), cells in compared.partition_by("scenario", as_dict=True).items():
                for rivals in self._rivals(str(scenario), metric, cells):
                    rows += self._rank(str(scenario), metric, stat, rivals) if rivals.height > 1 else []
            ranked = pl.DataFrame(rows, RANKED, orient="row")
            joined = estimates.join(ranked, ["scenario", "method"], "left", maintain_order="left")
            self._ranked[metric, stat] = joined.with_columns(pl.col("left_out").fill_null(False))
        return self._ranked[metric, stat]

    def promises(self, power: str) -> Mapping[tuple[str, float], pl.DataFrame]:
        """The ``level_checks`` on the other side of this metric, by their metric and level."""
        info = self.metrics[power]
        errors = [
            label for label, m in self.metrics.items() if (m.measures, m.side) == (info.measures, "error")
        ]
        checks = self.level_checks.filter(pl.col("metric").is_in(errors if info.side == "power" else []))
        groups = checks.partition_by("metric", "level", as_dict=True)
        return {(metric, level): group for (metric, level), group in groups.items()}

    def against_best(self, scenario: str, metric: str, stat: Stat = "mean") -> pl.DataFrame | None:
        """Each contestant minus the best, or the most complete if all are left out. None without rivals."""
        self.ranked(metric, stat)
        return self._against_best.get((scenario, metric, stat))

    def against(self, other: str, scenario: str, metric: str, stat: Stat = "mean") -> pl.DataFrame:
        """Each contestant minus a method that was named in advance, such as a baseline."""
        pairs = [(method, other) for method in self.contestants if method != other]
        return paired.differences(self.matrices[scenario, metric], pairs, stat)

    def against_each(self, scenario: str, metric: str, stat: Stat = "mean") -> pl.DataFrame:
        """``against``, for every method in turn."""
        rows = paired.both_ways(self._all_pairs(scenario, metric, stat)).filter(
            pl.col("method").is_in(self.contestants)
        )
        others, adjusted = rows["other"].to_numpy(), rows["p"].to_numpy(writable=True)
        for other in self.roles:
            adjusted[others == other] = holm(adjusted[others == other])
        return rows.with_columns(p_adjusted=pl.Series(adjusted, nan_to_null=True))

    def outdone(self, scenario: str, metrics: tuple[str, str]) -> Mapping[str, list[str]] | None:
        """By contestant, those that outdo it on the two means together. None if no two can be compared."""
        methods = self.contestants
        for metric in metrics:
            scored = pl.col("method").is_in(methods) & (pl.col("reps") > 1)
            cells = self.estimates(metric).filter(scored, scenario=scenario)
            left_out = self._left_out(scenario, metric, cells)
            methods = [method for method in cells["method"] if method not in left_out]
        if len(methods) < 2:
            return None
        among = pl.col("method").is_in(methods) & pl.col("other").is_in(methods)
        tests = [(self._all_pairs(scenario, m, "mean").filter(among), self.signs[m]) for m in metrics]
        return trade_offs.outdone(tests, methods)

    def _all_pairs(self, scenario: str, metric: str, stat: Stat) -> pl.DataFrame:
        if (key := (scenario, metric, stat)) not in self._pairs:
            pairs = list(combinations(self.roles, 2))
            self._pairs[key] = paired.differences(self.matrices[scenario, metric], pairs, stat)
        return self._pairs[key]

    def _rivals(self, scenario: str, metric: str, cells: pl.DataFrame) -> list[pl.DataFrame]:
        """The groups to rank. One side of a trade-off ranks only methods that keep one level on the other."""
        if not self.signs[metric]:
            return []
        if self.metrics[metric].side is None:
            return [cells]
        keepers = (checks.filter("kept", scenario=scenario) for checks in self.promises(metric).values())
        return [cells.filter(pl.col("method").is_in(kept["method"].to_list())) for kept in keepers]

    def _rank(
        self, scenario: str, metric: str, stat: Stat, cells: pl.DataFrame
    ) -> list[tuple[str, str, int | None, str | None, bool]]:
        sign = self.signs[metric]
        values, reps = (dict(cells["method", column].rows()) for column in ("value", "reps"))
        left_out = self._left_out(scenario, metric, cells)
        rank = standings.ranks({m: value for m, value in values.items() if m not in left_out}, sign)
        best = min(
            rank or values, key=lambda method: rank.get(method) or (-reps[method], -sign * values[method])
        )
        pairs = [(method, best) for method in values if method != best]
        behind = paired.differences(self.matrices[scenario, metric], pairs, stat)
        adjusted = pl.Series(against_best_adjusted(behind["p"].to_numpy()), nan_to_null=True)
        behind = behind.with_columns(p_adjusted=adjusted)
        earlier = self._against_best.get((scenario, metric, stat))
        self._against_best[scenario, metric, stat] = (
            behind if earlier is None else pl.concat([earlier, behind])
        )
        if len(rank) < 2:
            # With no ranked rival, it is not the best of anything.
            rank = {}
        standing = standings.standings(rank, dict(cells["method", "se"].rows()), behind, sign)
        return [(scenario, m, rank.get(m), standing.get(m), m in left_out) for m in values]

    def _left_out(self, scenario: str, metric: str, cells: pl.DataFrame) -> set[str]:
        """Those that missed replications which a rival completed. These may be just the hard ones."""
        missed = cells.filter(pl.col("failed") + pl.col("skipped") > 0)["method"]
        return self.matrices[scenario, metric].lacking(missed, cells["method"])
