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
    """

    frame: pl.DataFrame
    """variable, estimate, se, low, high, p, and p_holm (adjusted for the number of variables)."""
    level: float
    selection: Fit
    selecting_rows: IntArray
    estimating_rows: IntArray
    notices: tuple[str, ...]

    @property
    def procedure(self) -> str:
        return (
            f"Selected on {counted(len(self.selecting_rows), 'row')} and estimated without a penalty on "
            f"{len(self.estimating_rows):,} others, so the variables may differ from those of a fit to all "
            "rows."
        )

    def __repr__(self) -> str:
        return "\n".join([self.procedure, repr(self.frame), *self.notices])
