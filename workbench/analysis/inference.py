"""Intervals and p-values for the selected variables, and coefficients as ratios."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from workbench.analysis.joint import Joint
from workbench.arrays import FloatArray, IntArray
from workbench.contracts.fit import Fit
from workbench.tables.wording import counted

if TYPE_CHECKING:
    import polars as pl

LARGEST_EXPONENT = 700


def ratios(coefficients: FloatArray) -> FloatArray:
    """exp of each, or NaN where that is too large or too small to be a number."""
    return np.exp(np.where(np.abs(coefficients) < LARGEST_EXPONENT, coefficients, np.nan))


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """What the second half of the rows says about the variables that the first half selected.

    Each figure is for a coefficient of the model with just these variables. A method that selects
    nothing needs no split, so all the rows estimate.

    Args:
        frame: variable, estimate, se, low, high, p, and p_holm (adjusted for the number of variables).
            The limits agree with p, and allow for more than the jackknife's se does. For odds or rate
            ratios, also ratio, ratio_low and ratio_high. A block, such as a factor, has a row for its joint
            test, with p and p_holm alone; its columns follow, without p_holm.
        level: the confidence level of the intervals.
        selection: the fit to the first half; with no split, to all the rows that have no missing cell.
        selecting_rows: the indices of the first half; with no split, none.
        estimating_rows: the indices of the rows of the second half that were used.
        notices: which rows or variables were left out, and why.
        joint: the estimates with their covariance, from which a page draws the band of a curve.

    Example:
        >>> wb.infer(X, y).frame.filter(pl.col("p_holm") < 0.05)
    """

    frame: pl.DataFrame
    level: float
    selection: Fit
    selecting_rows: IntArray
    estimating_rows: IntArray
    notices: tuple[str, ...]
    joint: Joint | None = None

    @property
    def is_split(self) -> bool:
        return len(self.selecting_rows) > 0

    @property
    def procedure(self) -> str:
        """How the rows were used, as a sentence for a report."""
        if not self.is_split:
            return (
                "The method does not select, so the rows are not split. Estimated without a penalty on "
                f"{counted(len(self.estimating_rows), 'row')}, with robust (jackknife) standard errors."
            )
        return (
            f"Selected on {counted(len(self.selecting_rows), 'row')} and estimated without a penalty on "
            f"{len(self.estimating_rows):,} others, with robust (jackknife) standard errors. The variables "
            "may differ from those of a fit to all rows."
        )

    def __repr__(self) -> str:
        return "\n".join([self.procedure, repr(self.frame), *self.notices])
