import math
from dataclasses import dataclass, replace
from typing import Annotated

import workbench as wb
from workbench_plugins.families.clipped import Clipped, quantiles


@dataclass(frozen=True)
class Quantile(Clipped):
    """For a method's ``loss=``: quantile regression, which leaves a share tau of the residuals below 0.

    The kink is rounded off over ``width`` times the noise: by default 8 sqrt(tau (1 - tau)) / n^(1/3).
    The intercept is not smoothed.
    """

    name = "quantile"
    tau: Annotated[float, wb.Range(ge=0.001, le=0.999)] = 0.5
    width: Annotated[float, wb.Range(ge=0.001, le=1e6)] | None = None

    def for_rows(self, n: int) -> "Quantile":
        # The slopes' bias is of the order of the squared width, so it fades faster than their standard error.
        return replace(self, width=self.width or 8 * math.sqrt(self.tau * (1 - self.tau)) / n ** (1 / 3))

    @property
    def zone(self) -> tuple[float, float]:
        width = self.width or 1.0
        return (self.tau - 1) * width, self.tau * width

    def intercept_shifts(self, residuals: wb.FloatArray, weights: wb.FloatArray) -> wb.FloatArray:
        return quantiles(residuals, weights, self.tau)
