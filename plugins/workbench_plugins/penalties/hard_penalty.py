from dataclasses import dataclass

import workbench as wb


@dataclass(frozen=True)
class HardPenalty(wb.PiecewisePenalty):
    """The penalty whose solution is hard thresholding: (lam^2 - (lam - t)+^2) / 2."""

    name = "hard_penalty"

    def pieces(self, lam: float) -> list[wb.Piece]:
        return [wb.Piece(start=0, intercept=lam, slope=-1), wb.Piece(start=lam, intercept=0)]
