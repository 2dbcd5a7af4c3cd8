"""The contestants' scores over many scenarios, arranged to compare ways of choosing among them.

A *policy* is an array that names a method, by its number, for each scenario. Whatever is chosen by looking at
the odd replicates is measured on the even ones, so no figure profits from the luck that made the choice.
"""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from workbench.analysis.paired import differences
from workbench.analysis.scores import ScoreMatrix
from workbench.analysis.study import Analysis
from workbench.analysis.uncertainty import ALPHA, against_best_adjusted, difference_or_tie, overlap_factor
from workbench.arrays import BoolArray, FloatArray, IntArray

BATCHES = 120
"""Replicate r is summed into batch r % 120, which bounds the memory. Many numbers divide it."""
CHOOSING, MEASURING, ALL = slice(1, None, 2), slice(0, None, 2), slice(None)
NEGLIGIBLE = 1e-9
QUOTED = re.compile(r"'[^']*'")


class Contest:
    """One metric, in those of the scenarios that have a replicate in each half.

    A fit that is missing or undefined gets the worst score of any contestant on that replicate, since the
    missing ones may be the hard ones.
    """

    def __init__(self, analysis: Analysis, metric: str, scenarios: Sequence[str], methods: Sequence[str]):
        self.sign = analysis.signs[metric] or -1
        rows = [list(analysis.roles).index(method) for method in methods]
        matrices = [
            analysis.matrices[label, metric].values[rows, : analysis.done.get(label)] for label in scenarios
        ]
        width = min(BATCHES, max(2, *(values.shape[1] for values in matrices)))
        sums, scored = np.zeros((2, len(scenarios), len(methods), width))
        counts = np.zeros((len(scenarios), 1, width))
        for s, values in enumerate(matrices):
            known = ~np.isnan(values)
            worst = (np.fmin if self.sign > 0 else np.fmax).reduce(values, axis=0, initial=np.nan)
            sums[s] = _batched(np.nan_to_num(np.where(known, values, worst)), width)
            scored[s], counts[s] = _batched(known, width), _batched(known.any(axis=0, keepdims=True), width)
        used = counts[:, 0, CHOOSING].any(axis=1) & counts[:, 0, MEASURING].any(axis=1)
        entered = scored[used].any(axis=(0, 2))
        self.labels = [label for label, kept in zip(scenarios, used, strict=True) if kept]
        self.methods = [method for method, kept in zip(methods, entered, strict=True) if kept]
        self.sums, self.counts = sums[used][:, entered], counts[used]
        """Scenarios x methods x batches; the counts are those of every method."""
        self.absent: BoolArray = ~scored[used][:, entered].any(axis=2)
        """Scenarios x methods: it has no score there at all."""
        self.missed: FloatArray = (self.counts - scored[used][:, entered]).sum(axis=2)
        self.everywhere = np.ones(len(self.labels), dtype=bool)

        infos = {info.label: info for info in analysis.study.scenarios}
        self.overlap = max((infos[label].overlap for label in self.labels), default=0.0)
        # Specs that differ only in a file's name or a function's code draw the same random numbers too.
        shared = analysis.study.common_random_numbers or self.overlap
        streams = ["" if shared else QUOTED.sub("", infos[label].spec) for label in self.labels]
        self._streams = np.unique(streams, return_inverse=True)[1]

        info = analysis.metrics[metric]
        self.is_error = info.better == "lower" and info.bounds[1] is None and not info.bounds[0]
        means = np.array([self.means(CHOOSING), self.means(MEASURING)])
        self.ratio = self.is_error and means.size > 0 and means.min() > NEGLIGIBLE * abs(np.median(means))
        """Whether regret is relative. An error that reaches 0 has no ratio."""

    def means(self, half: slice) -> FloatArray:
        return np.asarray(self.sums[..., half].sum(axis=2) / self.counts[..., half].sum(axis=2))

    def scaled(self, means: FloatArray, whole: FloatArray | float = 0.0) -> FloatArray:
        """As a loss, in which regret is a difference. A mean of part of a ``whole`` may be 0."""
        return np.log(np.maximum(means, whole / 100)) if self.ratio else -self.sign * means

    def natural(self, regret: float) -> float:
        """From that scale to a share of the best's error, or to the metric's own units."""
        return float(np.expm1(regret) if self.ratio else regret)

    def losses(self, half: slice) -> tuple[FloatArray, FloatArray]:
        """Each method's loss in each scenario, and each batch's contribution to its Monte Carlo error.

        The jackknife gives both, and removes most of the bias of the logarithm of a noisy mean.
        """
        means, sums, counts = self.means(half), self.sums[..., half], self.counts[..., half]
        total, batches = counts.sum(axis=2, keepdims=True), (counts > 0).sum(axis=2, keepdims=True)
        without = (sums.sum(axis=2, keepdims=True) - sums) / np.maximum(total - counts, 1)
        shifts = (self.scaled(means)[..., None] - self.scaled(without, means[..., None])) * (
            1 - counts / total
        )
        bias = -shifts.sum(axis=2, keepdims=True)
        errors = (shifts + bias * counts / total) * np.sqrt(batches / np.maximum(batches - 1, 1))
        return self.scaled(means) - bias[..., 0], errors

    def barred(self, losses: FloatArray) -> FloatArray:
        """With a loss for being absent that no gain in other scenarios can make up for."""
        return losses + self.absent * (1 + np.ptp(losses, axis=1).sum())

    @cached_property
    def overall(self) -> FloatArray:
        return self.losses(ALL)[0]

    def standard_error(self, errors: FloatArray, inside: BoolArray) -> tuple[float, int]:
        """Of a mean over scenarios on the measuring half, with its degrees of freedom."""
        units, reps = self._units(errors[inside], inside, MEASURING), self._units(None, inside, MEASURING)
        df = int(np.count_nonzero(reps) - len(reps))
        se = np.sqrt((units**2).sum()) / inside.sum() * overlap_factor(df + 1, self.overlap)
        return float(se) if df else np.nan, df

    def behind(
        self, policy: IntArray, rivals: Sequence[IntArray], inside: BoolArray, half: slice
    ) -> FloatArray:
        """For each rival, the one-sided p-value that it is worse than ``policy`` in these scenarios."""
        rows, found = np.flatnonzero(inside), []
        for rival in rivals:
            own, other = (rows, policy[rows]), (rows, rival[rows])
            lag = self.sign * difference_or_tie(self.sums[own], self.sums[other])
            lag /= self._scales[own] + self._scales[other]
            lag = lag[:, half] / self.counts[rows, 0, half].sum(axis=1, keepdims=True)
            found.append(self._units(lag, inside, half))
        units = np.array(found)[:, self._units(None, inside, half) > 0]
        names = list(map(str, range(len(rivals) + 1)))
        matrix = ScoreMatrix(names, np.vstack([np.zeros(units.shape[1]), units]), self.overlap)
        tests = differences(matrix, [(name, names[0]) for name in names[1:]])
        p = np.where(tests["difference"].to_numpy() > 0, np.nan_to_num(tests["p"].to_numpy(), nan=2) / 2, 1)
        gaps = np.array([self.absent[rows, rival[rows]].sum() for rival in rivals])
        own_gaps = self.absent[rows, policy[rows]].sum()
        return np.where(gaps == own_gaps, p, gaps < own_gaps)

    def leader(self, inside: BoolArray) -> tuple[int, list[int]]:
        """The method of least mean regret in these scenarios, and those that are not clearly behind it."""
        best, *others = self._overall_barred[inside].sum(axis=0).argsort(kind="stable").tolist()
        p = self.behind(self.always(best), [self.always(other) for other in others], inside, ALL)
        return best, [m for m, p in zip(others, against_best_adjusted(2 * p), strict=True) if p >= ALPHA]

    def always(self, method: int) -> IntArray:
        return np.full(len(self.labels), method)

    @cached_property
    def _overall_barred(self) -> FloatArray:
        return self.barred(self.overall)

    @cached_property
    def _scales(self) -> FloatArray:
        """What makes a difference relative. It is from the other half, so equal means still give mean 0."""
        scales: FloatArray = np.ones_like(self.sums)
        if self.ratio:
            scales[..., MEASURING] = self.means(CHOOSING)[..., None]
            scales[..., CHOOSING] = self.means(MEASURING)[..., None]
        return scales

    def _units(self, values: FloatArray | None, inside: BoolArray, half: slice) -> FloatArray:
        """Independent sums: a batch of all the scenarios that share random numbers. None sums the counts."""
        values = self.counts[inside, 0, half] if values is None else values
        streams, numbers = np.unique(self._streams[inside], return_inverse=True)
        units = np.zeros((len(streams), values.shape[1]))
        np.add.at(units, numbers, values)
        return np.asarray(units)


def _batched(values: FloatArray | BoolArray, width: int) -> FloatArray:
    padded = np.zeros((len(values), values.shape[1] + -values.shape[1] % width))
    padded[:, : values.shape[1]] = values
    return np.asarray(padded.reshape(len(values), -1, width).sum(axis=1))
