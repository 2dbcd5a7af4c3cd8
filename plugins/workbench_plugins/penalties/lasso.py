from dataclasses import dataclass

import workbench as wb


@dataclass(frozen=True)
class Lasso(wb.PiecewisePenalty):
    """The lasso (Tibshirani 1996): lam * t."""

    name = "lasso"
    default_order = 10

    def pieces(self, lam: float) -> list[wb.Piece]:
        return [wb.Piece(start=0, intercept=lam)]
