from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.generators.coefficients import Clustered, Coefficients, Random, Spaced, columns_needed
from workbench_plugins.generators.covariances import Design
from workbench_plugins.generators.simulation import Columns, Simulation


@dataclass(frozen=True)
class CommonFactor(Design):
    """Every column is ``sqrt(rho)`` times the column ``factor``, plus noise of its own."""

    rho: float
    factor: int

    def times(self, vectors: wb.FloatArray) -> wb.FloatArray:
        loadings = np.full(vectors.shape[-1], np.sqrt(self.rho))
        loadings[self.factor] = 1.0
        return np.asarray((1 - loadings**2) * vectors + np.multiply.outer(vectors @ loadings, loadings))

    def correlate(self, z: wb.FloatArray) -> wb.FloatArray:
        factor = z[:, [self.factor]]
        z *= np.sqrt(1 - self.rho)
        z += np.sqrt(self.rho) * factor
        z[:, [self.factor]] = factor
        return z


@dataclass(frozen=True)
class HiddenVariable(Simulation):
    """One true variable is uncorrelated with y, so marginal screening misses it.

    ``beta`` gives the visible effects. The next column is the hidden one: a factor that gives all the others
    correlation ``rho``, with the coefficient ``-sqrt(rho) * sum(beta)`` that cancels its covariance with y.
    """

    name = "hidden_variable"
    stream_parameters = frozenset({"rho"})
    p: Columns = 1000
    _: KW_ONLY
    beta: Coefficients = (5.0, 5.0, 5.0)
    rho: Annotated[float, wb.Range(gt=0, lt=1)] = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden >= self.p:
            raise ValueError(
                f"p must be at least {self.hidden + 1}, to leave a column for the hidden variable"
            )
        if not isinstance(self.beta, tuple):
            anywhere = isinstance(self.beta, Random) and self.beta.at != "first"
            if anywhere or isinstance(self.beta, Spaced | Clustered) or not self.beta.count:
                raise ValueError("the visible effects must be at least one, and in the first columns")
        elif abs(sum(self.beta)) <= 1e-12 * sum(map(abs, self.beta)):
            raise ValueError("beta must not sum to 0, or the hidden variable has no effect")

    @property
    def hidden(self) -> int:
        return columns_needed(self.beta)

    def build_design(self) -> Design:
        return CommonFactor(self.rho, self.hidden)

    def draw_beta(self, p: int, rng: np.random.Generator) -> wb.FloatArray:
        beta = super().draw_beta(p, rng)
        beta[self.hidden] = -np.sqrt(self.rho) * beta.sum()
        return beta
