"""Which variables were selected, against which are true."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.counts import by_variable


class Tally(NamedTuple):
    found: int
    """True and selected."""
    missed: int
    false: int
    """Noise, but selected."""
    dropped: int
    """Noise, and left out."""


@dataclass(frozen=True)
class Counting(wb.Metric):
    """A block of columns is one variable, true or selected if any of them is, unless ``count=columns``."""

    count: Literal["variables", "columns"] = field(default="variables", kw_only=True)

    def counted(self, values: NDArray[Any], replicate: wb.Replicate) -> NDArray[Any]:
        """From a value for each column along the last axis, the largest for each thing that is counted."""
        return by_variable(values, replicate.train) if self.count == "variables" else values

    def among(self, columns: wb.IntArray, replicate: wb.Replicate) -> wb.BoolArray:
        """For each thing that is counted, whether it has one of these columns."""
        mask = np.zeros(replicate.train.p, dtype=bool)
        mask[columns] = True
        return self.counted(mask, replicate)


@dataclass(frozen=True)
class SelectionMetric(Counting):
    """Implement ``of``."""

    measures = "selection"
    needs = frozenset({"truth"})

    def of(self, tally: Tally) -> float | None:
        raise NotImplementedError

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        assert replicate.truth is not None
        if not fit.selects:
            return None
        true, chosen, total = replicate.truth.support, fit.support, fit.p
        if replicate.train.blocks is not None:
            is_true = self.among(true, replicate)
            true, chosen, total = (
                is_true.nonzero()[0],
                self.among(chosen, replicate).nonzero()[0],
                len(is_true),
            )
        found, wanted, size = len({*true.tolist()}.intersection(chosen.tolist())), len(true), len(chosen)
        return self.of(Tally(found, wanted - found, size - found, total - wanted - size + found))


def _share(part: int, rest: int) -> float | None:
    return part / (part + rest) if part + rest else None


@dataclass(frozen=True)
class Sensitivity(SelectionMetric):
    """The share of true variables that are selected."""

    name = "sensitivity"
    title = "sensitivity"
    side = "power"
    default_order = 10
    bounds = (0, 1)
    better = "higher"

    def of(self, tally: Tally) -> float | None:
        return _share(tally.found, tally.missed)


@dataclass(frozen=True)
class Specificity(SelectionMetric):
    """The share of noise variables that are left out."""

    name = "specificity"
    title = "specificity"
    side = "error"
    default_order = 20
    bounds = (0, 1)
    better = "higher"

    def of(self, tally: Tally) -> float | None:
        return _share(tally.dropped, tally.false)


@dataclass(frozen=True)
class FDR(SelectionMetric):
    """The share of selected variables that are noise; 0 if none is selected."""

    name = "fdr"
    title = "false discovery rate"
    side = "error"
    default_order = 30
    bounds = (0, 1)
    better = "lower"

    def of(self, tally: Tally) -> float:
        return _share(tally.false, tally.found) or 0.0


@dataclass(frozen=True)
class PPV(SelectionMetric):
    """Positive predictive value: the share of selected variables that are true; undefined if none is."""

    name = "ppv"
    title = "positive predictive value"
    side = "error"
    bounds = (0, 1)
    better = "higher"

    def of(self, tally: Tally) -> float | None:
        return _share(tally.found, tally.false)


@dataclass(frozen=True)
class FWER(SelectionMetric):
    """Whether any noise variable is selected. Its mean is the family-wise error rate."""

    name = "fwer"
    title = "family-wise error rate"
    side = "error"
    bounds = (0, 1)
    better = "lower"

    def of(self, tally: Tally) -> float:
        return float(tally.false > 0)


@dataclass(frozen=True)
class FalseSelections(SelectionMetric):
    """The number of noise variables that are selected."""

    name = "false_selections"
    title = "number of false selections"
    side = "error"
    bounds = (0, None)
    better = "lower"

    def of(self, tally: Tally) -> float:
        return float(tally.false)


@dataclass(frozen=True)
class F1(SelectionMetric):
    """The harmonic mean of sensitivity and the share of selected variables that are true."""

    name = "f1"
    title = "F1 score"
    bounds = (0, 1)
    better = "higher"

    def of(self, tally: Tally) -> float | None:
        return _share(2 * tally.found, tally.missed + tally.false)


@dataclass(frozen=True)
class MCC(SelectionMetric):
    """Matthews' correlation between being selected and being true; 0 if either is the same for all."""

    name = "mcc"
    title = "Matthews correlation"
    bounds = (-1, 1)
    better = "higher"

    def of(self, tally: Tally) -> float:
        found, missed, false, dropped = tally
        margins = (found + missed) * (false + dropped) * (found + false) * (missed + dropped)
        return (found * dropped - missed * false) / math.sqrt(margins) if margins else 0.0


@dataclass(frozen=True)
class ExactSupport(SelectionMetric):
    """Whether exactly the true variables are selected."""

    name = "exact_support"
    title = "exact recovery"
    default_order = 40
    bounds = (0, 1)
    better = "higher"

    def of(self, tally: Tally) -> float:
        return float(tally.missed == tally.false == 0)


@dataclass(frozen=True)
class CoversSupport(SelectionMetric):
    """Whether every true variable is selected, whatever else is."""

    name = "covers_support"
    title = "recovery of all true variables"
    side = "power"
    bounds = (0, 1)
    better = "higher"

    def of(self, tally: Tally) -> float:
        return float(tally.missed == 0)


@dataclass(frozen=True)
class CorrectZeros(SelectionMetric):
    """The number of noise variables that are left out."""

    name = "correct_zeros"
    title = "number of correct zeros"
    side = "error"
    bounds = (0, None)
    better = "higher"

    def of(self, tally: Tally) -> float:
        return float(tally.dropped)


@dataclass(frozen=True)
class IncorrectZeros(SelectionMetric):
    """The number of true variables that are left out."""

    name = "incorrect_zeros"
    title = "number of incorrect zeros"
    side = "power"
    bounds = (0, None)
    better = "lower"

    def of(self, tally: Tally) -> float:
        return float(tally.missed)


@dataclass(frozen=True)
class ModelSize(Counting):
    """The number of selected variables."""

    name = "model_size"
    supports = frozenset({"offset", "status", "entry", "strata"})
    title = "model size"
    default_order = 50
    bounds = (0, None)

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        if not fit.selects:
            return None
        has_blocks = replicate.train.blocks is not None
        return float(self.among(fit.support, replicate).sum() if has_blocks else len(fit.support))


@dataclass(frozen=True)
class PathHasSupport(Counting):
    """Whether some candidate on the path selects exactly the true variables, whichever the tuner chose."""

    name = "path_has_support"
    title = "exact recovery on the path"
    measures = "selection"
    bounds = (0, 1)
    better = "higher"
    needs = frozenset({"truth", "path"})

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float | None:
        assert replicate.truth is not None
        if fit.path is None or not (fit.has_path and fit.selects):
            return None
        true = self.among(replicate.truth.support, replicate)
        return float((self.counted(fit.path.supports, replicate) == true).all(axis=1).any())
