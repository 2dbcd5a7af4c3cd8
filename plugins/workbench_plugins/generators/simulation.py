"""What the simulated designs have in common."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

import workbench as wb
from workbench_plugins.generators.coefficients import Clustered, Random, columns_needed
from workbench_plugins.generators.covariances import Design
from workbench_plugins.generators.facts import describe_truth
from workbench_plugins.generators.outcome import KnownOutcome

Rows = Annotated[int, wb.Range(ge=2)]
Columns = Annotated[int, wb.Range(ge=1)]

MOST_CELLS = 2**31
"""16 GB of float64."""


@dataclass(frozen=True)
class Simulation(KnownOutcome):
    """``n`` independent rows of ``p`` predictors. Implement ``build_design``."""

    stream_parameters = frozenset({"n", "p"})
    n: Rows = 100
    p: Columns | None = None
    columns_per_block: Columns = field(default=1, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.p is None:
            if not isinstance(self.beta, tuple) or not self.beta:
                raise ValueError("give p, the number of columns")
            object.__setattr__(self, "p", len(self.beta))
        if (needed := columns_needed(self.beta)) > self.width:
            raise ValueError(f"beta needs {needed} columns, but p is {self.p}")
        if self.n * self.width > MOST_CELLS:
            raise ValueError(f"n times p must be at most {MOST_CELLS:,}, not {self.n * self.width:,}")
        if isinstance(self.beta, Clustered):
            self.beta.columns(self.cluster_size(), self.width)
        if isinstance(self.beta, tuple):
            # Padding is implied, so writing it out names the same scenario.
            object.__setattr__(self, "beta", self.beta[:needed] or (0.0,))

    @property
    def width(self) -> int:
        """``p``, which is always known once the parameters have been checked."""
        assert self.p is not None
        return self.p

    def cluster_size(self) -> int | None:
        return self.columns_per_block if self.columns_per_block > 1 else None

    def build_design(self) -> Design:
        raise NotImplementedError

    @cached_property
    def design(self) -> Design:
        return self.build_design()

    def predictors(self, n: int, rng: np.random.Generator) -> wb.FloatArray:
        return self.design.correlate(rng.standard_normal((n, self.width)))

    def blocks(self) -> ArrayLike | None:
        return 1 + np.arange(self.width) // self.columns_per_block if self.columns_per_block > 1 else None

    def truth(self, rng: np.random.Generator) -> wb.Truth:
        return self.model(self.draw_beta(self.width, rng), self.design)

    def sample(self, truth: wb.Truth, n: int, rng: np.random.Generator) -> wb.Data:
        return self.with_outcome(self.predictors(n, rng), truth, rng, blocks=self.blocks())

    def describe(self, first: wb.Replicate) -> wb.Description:
        return describe_truth(first, self.design.scales(), random=isinstance(self.beta, Random))
