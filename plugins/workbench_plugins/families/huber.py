from dataclasses import dataclass
from typing import Annotated

import workbench as wb
from workbench_plugins.families.clipped import Clipped


@dataclass(frozen=True)
class Huber(Clipped):
    """For a method's ``loss=``: squared error up to k times the noise, and absolute error beyond.

    The default k is 95% as efficient as least squares under normal noise.
    """

    name = "huber"
    k: Annotated[float, wb.Range(ge=0.01, le=1e6)] = 1.345

    @property
    def zone(self) -> tuple[float, float]:
        return -self.k, self.k

    def noise(self, data: wb.Data) -> wb.Noise:
        # The pilot needs the solvers, which need these losses.
        from workbench_plugins.families.pilot import pilot_noise

        return pilot_noise(data)
