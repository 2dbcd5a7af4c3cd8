"""What the simulated designs have in common."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

import workbench as wb
from workbench_plugins.generators.coefficients import Clustered, Random, columns_needed
from workbench_plugins.generators.covariances import Design
from workbench_plugins.generators.facts import describe_truth
from workbench_plugins.generators.outcome import KnownOutcome
from workbench_plugins.generators.terms import Projection, has_exponential_mean, project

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
        if self.p is None and not self.files:
            if not isinstance(self.beta, tuple) or not self.beta:
                raise ValueError("give p, the number of columns")
            object.__setattr__(self, "p", len(self.beta))
        if self.p is not None:
            self.check_width(self.p)
        if isinstance(self.beta, tuple):
            # Padding is implied, so writing it out names the same scenario.
            object.__setattr__(self, "beta", self.beta[: columns_needed(self.beta)] or (0.0,))

    def check_width(self, p: int) -> None:
        if (needed := columns_needed(self.beta)) > p:
            raise wb.UsageError(f"beta needs {needed} columns, but p is {p}")
        if self.n * p > MOST_CELLS:
            raise wb.UsageError(f"n times p must be at most {MOST_CELLS:,}, not {self.n * p:,}")
        if isinstance(self.beta, Clustered):
            self.beta.columns(self.cluster_size(), p)
        self.check_terms(p)

    @property
    def width(self) -> int:
        """``p``, which is known once the parameters have been checked, unless a file gives it."""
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

    def names(self) -> tuple[str, ...] | None:
        return None

    def x_mean(self) -> wb.FloatArray | None:
        return None

    @cached_property
    def _projection(self) -> Projection | None:
        return None if self.quadratic is None else project(self.quadratic, self.design, self.width)

    @cached_property
    def _has_finite_mean(self) -> bool:
        if not self.has_log_mean or self.design.tails == "bounded":
            return True
        if self.design.tails == "heavy":
            return False
        return self.quadratic is None or has_exponential_mean(self.quadratic, self.design, self.width)

    def truth(self, rng: np.random.Generator) -> wb.Truth:
        truth = self.model(self.draw_beta(self.width, rng), self.design, self.x_mean())
        if self._projection is not None:
            truth = self.with_terms(truth, self._projection)
        return truth if self._has_finite_mean else replace(truth, finite_variance=False)

    def sample(self, truth: wb.Truth, n: int, rng: np.random.Generator) -> wb.Data:
        return self.with_outcome(
            self.predictors(n, rng), truth, rng, blocks=self.blocks(), names=self.names()
        )

    def describe(self, first: wb.Replicate) -> wb.Description:
        random = isinstance(self.beta, Random)
        return describe_truth(first, self.design.scales(), random=random, is_curved=bool(self.quadratic))
