from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.blocks.levels import may_lack_levels, with_unseen_levels
from workbench_plugins.blocks.penalized import BlockPenalized
from workbench_plugins.blocks.solver import BlockDescent
from workbench_plugins.penalties.lasso import Lasso
from workbench_plugins.penalties.mcp import Mcp
from workbench_plugins.penalties.scad import Scad


@dataclass(frozen=True)
class OnBlocks(wb.LambdaMethod):
    """A penalty on the length of each block's orthonormal coefficients. Implement ``block_penalty``."""

    supports = BlockDescent.supports - {"by_curvature"}
    stream_parameters = frozenset({"by_curvature"})
    by_curvature: bool = field(default=True, kw_only=True)
    positive: bool = field(default=False, kw_only=True)
    fit_intercept: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        if not self.standardize:
            raise ValueError("blocks are always made orthonormal, so standardize=False does not apply")
        if self.positive or not self.fit_intercept:
            raise ValueError(
                "blocks are centred and rotated, so positive=True and fit_intercept=False do not apply"
            )

    def block_penalty(self) -> wb.Penalty:
        raise NotImplementedError

    def refuses(self, data: wb.Data) -> str | None:
        if data.blocks is None or (weights := data.penalty_weights) is None:
            return None
        penalised = ((weights > 0) & (weights < np.inf)).nonzero()[0]
        labels, common = data.variables[penalised], np.zeros(data.p)
        common[labels] = weights[penalised]
        unequal = penalised[common[labels] != weights[penalised]]
        if len(unequal):
            label = str(data.blocks[unequal[0]])
            return f"the columns of block {label!r} must have one penalty weight, apart from 0 and infinity"
        return None

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        return self._penalized.path(data, rng, grid)

    @property
    def resumes(self) -> bool:
        return self._penalized.resumes

    def stretches(self, datasets: Sequence[wb.Data], rng: np.random.Generator) -> wb.Stretches:
        paths = self._penalized.stretches(datasets, rng)
        if any(map(may_lack_levels, datasets)):
            return lambda grid: map(with_unseen_levels, paths(grid), datasets)
        # Left as they are, small paths are scored all at once.
        return paths

    @cached_property
    def _penalized(self) -> BlockPenalized:
        return BlockPenalized(
            self.block_penalty(),
            solver=BlockDescent(),
            by_curvature=self.by_curvature,
            loss=self.loss,
            lam=self.lam,
            n_lambdas=self.n_lambdas,
            lambda_ratio=self.lambda_ratio,
        )


@dataclass(frozen=True)
class Group(OnBlocks):
    """Any penalty on whole blocks of columns: p(t; lam sqrt(K)), for a block of rank K and length t."""

    name = "group"
    penalty: wb.Penalty = field(default=wb.named("lasso"))

    def block_penalty(self) -> wb.Penalty:
        return self.penalty


@dataclass(frozen=True)
class GroupLasso(OnBlocks):
    """The group lasso (Yuan and Lin 2006): selects whole blocks of columns, such as a table's factors."""

    name = "group_lasso"
    default_order = 15

    @classmethod
    def is_default_for(cls, replicate: wb.Replicate) -> bool:
        return bool(np.bincount(replicate.train.variables).max(initial=0) > 1)

    def block_penalty(self) -> wb.Penalty:
        return Lasso()


@dataclass(frozen=True)
class GroupScad(OnBlocks):
    """SCAD on whole blocks of columns (Wang, Chen and Li 2007)."""

    name = "group_scad"
    a: Annotated[float, wb.Range(gt=2)] = Scad.a

    def block_penalty(self) -> wb.Penalty:
        return Scad(self.a)


@dataclass(frozen=True)
class GroupMcp(OnBlocks):
    """The minimax concave penalty on whole blocks of columns (Breheny and Huang 2015)."""

    name = "group_mcp"
    gamma: Annotated[float, wb.Range(gt=1)] = Mcp.gamma

    def block_penalty(self) -> wb.Penalty:
        return Mcp(self.gamma)
