"""A study's statistics, each computed when first asked for."""

from functools import cached_property
from itertools import combinations

import polars as pl

from workbench.analysis import claims, fits, paired, published, scores, standings
from workbench.analysis.records import Records, Stat
from workbench.analysis.uncertainty import with_interval

RANKED = {"scenario": pl.String(), "method": pl.String(), "rank": pl.Int64(), "standing": pl.String()}


class Analysis:
    def __init__(self, records: Records) -> None:
        self.records = records
        self.study = records.study
        self.roles = {method.label: method.role for method in self.study.methods}
        self.contestants = [label for label, role in self.roles.items() if role == "contestant"]
        self.baselines = [label for label, role in self.roles.items() if role == "baseline"]
        self.signs = {m.label: {"higher": 1, "lower": -1, None: 0}[m.better] for m in self.study.metrics}
        """By metric: 1 where higher is better, -1 where lower is, and 0 where it does not rank."""
        if len({method.problem for method in self.study.methods if method.role == "contestant"}) > 1:
            # The objectives of different problems cannot be compared.
            self.signs |= {m.label: 0 for m in self.study.metrics if m.measures == "objective"}
        self._ranked: dict[tuple[str, Stat], pl.DataFrame] = {}
        self._against_best: dict[tuple[str, str, Stat], pl.DataFrame] = {}

    @cached_property
    def matrices(self) -> scores.ScoreMatrices:
        return scores.score_matrices(self.study, self.records.scores)

    @cached_property
    def counts(self) -> pl.DataFrame:
        return scores.fit_counts(self.records)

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

    def estimates(self, metric: str, stat: Stat = "mean") -> pl.DataFrame:
        """A row per scenario and method: value, se, low, high, reps, failed, skipped, unconverged."""
        rows = self.summary.filter(metric=metric).rename({stat: "value", f"{stat}_se": "se"})
        counts = ("reps", "failed", "skipped", "unconverged")
        least, most = next(info.bounds for info in self.study.metrics if info.label == metric)
        found = with_interval(rows.select("scenario", "method", "value", "se", *counts))
        return found.with_columns(pl.col("low", "high").clip(least, most))

    def ranked(self, metric: str, stat: Stat = "mean") -> pl.DataFrame:
        """``estimates``, with each contestant's ``rank`` and ``standing``: best, tied, erratic or behind.

        An estimate from one replication has no standard error, so it gets no rank or standing.
        """
        if (metric, stat) not in self._ranked:
            estimates = self.estimates(metric, stat)
            compared = estimates.filter(pl.col("method").is_in(self.contestants), pl.col("reps") > 1)
            rows = []
            for (scenario,), cells in compared.partition_by("scenario", as_dict=True).items():
                if self.signs[metric] and cells.height > 1:
                    rows += self._rank(str(scenario), metric, stat, cells)
            ranked = pl.DataFrame(rows, RANKED, orient="row")
            joined = estimates.join(ranked, ["scenario", "method"], "left", maintain_order="left")
            self._ranked[metric, stat] = joined
        return self._ranked[metric, stat]

    def against_best(self, scenario: str, metric: str, stat: Stat = "mean") -> pl.DataFrame | None:
        """Each other contestant minus the best. None if no method is ranked."""
        self.ranked(metric, stat)
        return self._against_best.get((scenario, metric, stat))

    def against(self, other: str, scenario: str, metric: str, stat: Stat = "mean") -> pl.DataFrame:
        """Each contestant minus a method that was named in advance, such as a baseline."""
        pairs = [(method, other) for method in self.contestants if method != other]
        return paired.differences(self.matrices[scenario, metric], pairs, stat)

    def _rank(
        self, scenario: str, metric: str, stat: Stat, cells: pl.DataFrame
    ) -> list[tuple[str, str, int | None, str | None]]:
        sign = self.signs[metric]
        values = dict(cells["method", "value"].rows())
        incomplete = set(cells.filter(pl.col("failed") + pl.col("skipped") > 0)["method"])
        if not (rank := standings.ranks(values, sign, incomplete)):
            return []
        # The data choose the best, so the family to adjust over is every pair, not just the pairs with it.
        pairs = paired.differences(self.matrices[scenario, metric], list(combinations(values, 2)), stat)
        behind = paired.against(pairs, min(rank, key=rank.__getitem__))
        self._against_best[scenario, metric, stat] = behind
        standing = standings.standings(rank, dict(cells["method", "se"].rows()), behind, sign)
        return [(scenario, method, rank.get(method), standing.get(method)) for method in values]
