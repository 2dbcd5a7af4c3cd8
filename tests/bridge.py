"""A third-party penalty with an infinite slope at zero (q < 1) or no sparsity (q > 1)."""

from dataclasses import dataclass

import workbench as wb


@dataclass(frozen=True)
class Bridge(wb.Penalty):
    name = "bridge"
    q: float = 0.5

    def value(self, t, lam):
        return lam * t**self.q

    def derivative(self, t, lam):
        return lam * self.q * t ** (self.q - 1)
