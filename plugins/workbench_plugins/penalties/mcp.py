from dataclasses import dataclass
from typing import Annotated

import workbench as wb


@dataclass(frozen=True)
class Mcp(wb.PiecewisePenalty):
    """The minimax concave penalty (Zhang 2010): shrinkage fades evenly, to none beyond gamma * lam."""

    name = "mcp"
    default_order = 60
    gamma: Annotated[float, wb.Range(gt=1)] = 3.0

    def pieces(self, lam: float) -> list[wb.Piece]:
        return [
            wb.Piece(start=0, intercept=lam, slope=-1 / self.gamma),
            wb.Piece(start=self.gamma * lam, intercept=0),
        ]
