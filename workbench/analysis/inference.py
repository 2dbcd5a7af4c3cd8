"""What sample splitting says about the selected variables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from workbench.contracts.arrays import IntArray
from workbench.contracts.fit import Fit
from workbench.tables.wording import counted

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """What the second half of the rows says about the variables that the first half selected.

    Each figure is for a coefficient of the model with just these variables.

    Args:
        frame: variable, estimate, se, low, high, p, and p_holm (adjusted for the number of variables).
        level: the confidence level of the intervals.
        selection: the fit to the first half.
        selecting_rows: the indices of the first half.
        estimating_rows: the indices of the rows of the second half that were used.
        notices: which rows or variables were left out, and why.

    Example:
        >>> wb.infer(X, y).frame.filter(pl.col("p_holm") < 0.05)
    """

    frame: pl.DataFrame
    level: float
    selection: Fit
    selecting_rows: IntArray
    estimating_rows: IntArray
    notices: tuple[str, ...]

    @property
    def procedure(self) -> str:
        """How the rows were split, as a sentence for a report."""
        return (
            f"Selected on {counted(len(self.selecting_rows), 'row')} and estimated without a penalty on "
            f"{len(self.estimating_rows):,} others, so the variables may differ from those of a fit to all "
            "rows."
        )

    def __repr__(self) -> str:
        return "\n".join([self.procedure, repr(self.frame), *self.notices])
