from dataclasses import dataclass
from typing import Annotated

import workbench as wb


@dataclass(frozen=True)
class ElasticNet(wb.PiecewisePenalty):
    """The elastic net (Zou and Hastie 2005): lam * (r t + (1 - r) t^2 / 2), with r = l1_ratio.

    rescale=True multiplies the coefficients by 1 + lam * (1 - r), to undo the second shrinkage.
    """

    name = "elastic_net"
    default_order = 30
    l1_ratio: Annotated[float, wb.Range(ge=0, le=1)] = 0.5
    rescale: bool = False

    def pieces(self, lam: float) -> list[wb.Piece]:
        return [wb.Piece(start=0, intercept=lam * self.l1_ratio, slope=lam * (1 - self.l1_ratio))]

    def inflation(self, lam: wb.FloatArray) -> wb.FloatArray | None:
        return 1 + lam * (1 - self.l1_ratio) if self.rescale else None
