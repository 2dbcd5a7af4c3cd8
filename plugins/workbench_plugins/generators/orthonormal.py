from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.generators.covariances import Design, Independent
from workbench_plugins.generators.simulation import Simulation


@dataclass(frozen=True)
class Orthonormal(Simulation):
    """Centred columns with X'X / n exactly the identity, where each penalty acts as its thresholding rule."""

    name = "orthonormal"
    stream_parameters = frozenset()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width >= self.n:
            raise ValueError(f"{self.p} centred orthonormal columns need n of at least {self.width + 1}")
        if self.terms:
            raise ValueError("its rows are not independent draws, so it takes no terms; use linear")

    def build_design(self) -> Design:
        return Independent()

    def predictors(self, n: int, rng: np.random.Generator) -> wb.FloatArray:
        z = rng.standard_normal((n, self.width))
        q, r = np.linalg.qr(z - z.mean(axis=0))
        # Without the signs, the first rows would not be distributed like the others.
        return np.asarray(q * (np.sign(r.diagonal()) * np.sqrt(n)))
