from dataclasses import dataclass

import workbench as wb


@dataclass(frozen=True)
class Ridge(wb.PiecewisePenalty):
    """Ridge regression: lam * t^2 / 2. It shrinks every coefficient and drops none."""

    name = "ridge"
    default_order = 40

    def pieces(self, lam: float) -> list[wb.Piece]:
        return [wb.Piece(start=0, intercept=0, slope=lam)]
