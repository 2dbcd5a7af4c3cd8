"""Where a path should be at its next lambda."""

import workbench as wb
from workbench_plugins.solvers.kernels.vectors import clear, subtract_row

LONGEST_STEP = 4.0
"""Relative to the last step in lambda."""


@wb.subroutine
def extrapolate(
    lambdas: wb.FloatArray, row: int, known: int, past: wb.FloatArray, out: wb.FloatArray
) -> None:
    """A point at this row's lambda, by a polynomial through the last ``known``. Old ones are overwritten."""
    clear(out)
    for one in range(row - known, row):
        above = below = 1.0
        for other in range(row - known, row):
            if other != one:
                above, below = (
                    above * (lambdas[row] - lambdas[other]),
                    below * (lambdas[one] - lambdas[other]),
                )
        subtract_row(out, -above / below, past[one % len(past)])


@wb.subroutine
def leads_on(lambdas: wb.FloatArray, row: int) -> bool:
    """Whether the step to this row's lambda is long enough to extrapolate the next from."""
    if not 0 < row < len(lambdas) - 1:
        return False
    return bool(lambdas[row] - lambdas[row + 1] < LONGEST_STEP * (lambdas[row - 1] - lambdas[row]))
