from dataclasses import dataclass
from typing import Annotated

import workbench as wb


@dataclass(frozen=True)
class Scad(wb.PiecewisePenalty):
    """SCAD (Fan and Li 2001): the lasso up to lam, fading to no shrinkage beyond a * lam."""

    name = "scad"
    default_order = 50
    a: Annotated[float, wb.Range(gt=2)] = 3.7

    def pieces(self, lam: float) -> list[wb.Piece]:
        a = self.a
        return [
            wb.Piece(start=0, intercept=lam),
            wb.Piece(start=lam, intercept=a * lam / (a - 1), slope=-1 / (a - 1)),
            wb.Piece(start=a * lam, intercept=0),
        ]
