"""Where a path should be at its next lambda."""

import workbench as wb
from workbench_plugins.solvers.kernels.linear_algebra import subtract_row


@wb.subroutine
def extrapolate(
    lambdas: wb.FloatArray, row: int, known: int, past: wb.FloatArray, out: wb.FloatArray
) -> None:
    """Each row of a point at this row's lambda, by a polynomial through the last ``known``."""
    for side in range(len(out)):
        for j in range(out.shape[1]):
            out[side, j] = 0.0
    for one in range(row - known, row):
        factor = 1.0
        for other in range(row - known, row):
            if other != one:
                factor *= (lambdas[row] - lambdas[other]) / (lambdas[one] - lambdas[other])
        for side in range(len(out)):
            subtract_row(out[side], -factor, past[one % len(past), side])
