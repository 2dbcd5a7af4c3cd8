"""What a method knows of each variable, apart from its coefficient or in place of one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.arrays import FloatArray, IntArray
from workbench.errors import UsageError, shorten
from workbench.inputs import checks, labels

Labels = Sequence[Hashable] | None

OUTSIDE = {"scores": -np.inf, "p_values": np.nan, "intervals": np.nan, "coef": 0.0}
"""Each array over the variables, and what it holds for one that the method did not see."""
REFITTED = "The method gives no coefficients, so its selected columns were refitted without a penalty."
SHRUNK = "The method gives no coefficients, and an unpenalised fit of its selected columns is saturated, so "
"""Reports look for these notices."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection:
    """What a method returns if it has something other than a path of slopes. Give any of the first five.

    The first of these that is given decides what is selected: ``support``; ``p_values`` of at most 0.05;
    ``intervals`` that exclude 0; ``coef`` that are not 0; the highest ``scores``, whose number a tuner
    chooses. Without ``coef``, the selected columns are refitted without a penalty.

    Args:
        support: the selected columns: a boolean mask, or a collection of indices or names.
        scores: a number for each column, higher for more important. NaN ranks last.
        p_values: one for each column, adjusted for multiplicity if the method does so. NaN for none.
        intervals: p x 2, the lower and upper limit for each coefficient. NaN for none.
        coef: a coefficient for each column, in the units of X and y. It may be non-zero outside ``support``.
        intercept: goes with ``coef``. By default, the one that fits the training rows best.
        bound: the most that the expected number of falsely selected columns can be, if the method knows.
        notices: what a user should be told, such as what the method assumes.
        naive_intervals: a function that gives intervals which ignore the selection, for metrics to judge.
            ``Fit.intervals`` calls it if there are no ``intervals``. They are neither stored nor printed.

    Example:
        >>> def screen(X, y):
        ...     scores = np.abs(np.corrcoef(X.T, y)[-1, :-1])
        ...     return wb.Selection(support=scores > 0.3, scores=scores)
        >>> fit = wb.fit(X, y, screen)
        >>> fit.support, fit.scores
    """

    support: Any = None
    scores: Any = None
    p_values: Any = None
    intervals: Any = None
    coef: Any = None
    intercept: float | None = None
    bound: float | None = None
    notices: Sequence[str] = ()
    naive_intervals: Callable[[], FloatArray] | None = None

    @staticmethod
    def of(result: object) -> Selection | None:
        """A selection, a boolean mask or a set as a selection; None for anything else."""
        if isinstance(result, Selection):
            return result
        return Selection(support=result) if isinstance(result, Set) or is_mask(result) else None

    def checked(self, p: int, names: Labels) -> Selection:
        """With ``support`` as sorted indices and the rest as float arrays, in the order of the columns."""
        arrays = {
            name: _per_column(labels.of_result(value, names, p, name, others=True), name, p)
            for name in OUTSIDE
            if (value := getattr(self, name)) is not None
        }
        if self.support is None and not arrays and self.naive_intervals is None:
            raise UsageError("it holds nothing; give support, scores, p_values, intervals or coef")
        if "scores" in arrays:
            arrays["scores"] = np.where(np.isnan(arrays["scores"]), -np.inf, arrays["scores"])
        if "p_values" in arrays and ((arrays["p_values"] < 0) | (arrays["p_values"] > 1)).any():
            raise UsageError("p_values must lie between 0 and 1")
        if "intervals" in arrays and (arrays["intervals"][:, 0] > arrays["intervals"][:, 1]).any():
            raise UsageError("intervals must have the lower limit first")
        if not np.isfinite(arrays.get("coef", 0.0)).all():
            raise UsageError("coef must be finite")
        if self.intercept is not None and "coef" not in arrays:
            raise UsageError("an intercept needs coef")
        single = {
            name: float(checks.finite_vector(np.ravel(value), 1, name)[0])
            for name in ("intercept", "bound")
            if (value := getattr(self, name)) is not None
        }
        notices = (self.notices,) if isinstance(self.notices, str) else tuple(self.notices)
        support = None if self.support is None else _indices(self.support, p, names)
        return replace(self, **arrays, **single, support=support, notices=notices)  # type: ignore[arg-type]

    def widened(self, columns: IntArray, p: int) -> Selection:
        """A checked selection on ``columns``, as one on all ``p``."""

        def widen(name: str, values: FloatArray) -> FloatArray:
            wide = np.full((p, *values.shape[1:]), OUTSIDE[name])
            wide[columns] = values
            return wide

        changes: dict[str, Any] = {
            name: widen(name, values) for name in OUTSIDE if (values := getattr(self, name)) is not None
        }
        if naive := self.naive_intervals:
            changes["naive_intervals"] = lambda: widen("intervals", naive())
        support = None if self.support is None else np.sort(columns[self.support])
        return replace(self, support=support, **changes)

    def __getstate__(self) -> dict[str, Any]:
        # The function would drag the data along.
        return {**self.__dict__, "naive_intervals": None}


def is_mask(values: object) -> bool:
    return kind_of(values) == "b"


def kind_of(values: object) -> str:
    """NumPy's letter for the type of their entries; "O" if they have none in common."""
    try:
        return np.asarray(values).dtype.kind
    except (TypeError, ValueError):
        return "O"


def _per_column(values: Any, what: str, p: int) -> FloatArray:
    array, shape = checks.numbers(values, what), (p, 2) if what == "intervals" else (p,)
    if array.shape != shape and not (len(shape) == 1 and array.size == p and p in (1, *array.shape)):
        raise UsageError(f"{what} must have shape {shape}, not {array.shape}")
    return np.array(array).reshape(shape)


def _indices(support: Any, p: int, names: Labels) -> IntArray:
    if is_mask(support):
        mask = labels.of_result(support, names, p, "support", others=True)
        return _per_column(mask, "support", p).nonzero()[0]
    given = (
        list(support) if isinstance(support, Set) else np.ravel(np.asarray(support, dtype=object)).tolist()
    )
    if given and all(isinstance(item, str) for item in given):
        if names is None:
            raise UsageError("support holds names, but the columns have none")
        given = labels.column_order(given, list(map(str, names)), "X") or list(range(p))
    if len(set(given)) < len(given):
        raise UsageError("support repeats an index; give a mask as booleans, not as 0 and 1")
    for item in given:
        if kind_of(item) not in "iu" or not 0 <= item < p:
            raise UsageError(f"support must hold indices from 0 to {p - 1}, not {shorten(repr(item))}")
    return np.array(sorted(given), dtype=np.intp)
