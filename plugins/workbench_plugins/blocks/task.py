from typing import Any, Self

import numpy as np

import workbench as wb
from workbench_plugins.blocks.bases import Bases
from workbench_plugins.blocks.layout import shared_layout


class BlockTask(wb.Task):
    """The penalty falls on the length of each block's orthonormal coefficients.

    Every column has its block's weight: the penalty weight times the square root of the block's rank.
    """

    bases: Bases
    rescaled: bool

    @classmethod
    def of(cls, data: wb.Data, penalty: wb.Penalty, rescaled: bool) -> Self:
        """With no lambdas yet."""
        problem, labels = wb.prepare(data), data.variables
        weights = given = np.ones(data.p) if data.penalty_weights is None else data.penalty_weights
        if problem.usable_weights(None).max(initial=0) == np.inf:
            # A column that repeats another is set aside only where both stand alone.
            alone = np.bincount(labels)[labels] == 1
            distinct = problem.usable_weights(np.where(alone, given, np.inf), penalty.shape.strictly_convex)
            weights = np.where(alone | ~problem.varies, distinct, given)
        bases = Bases(problem, shared_layout(labels, problem.after_kept(weights)))
        task = cls(problem, np.zeros(0), bases.layout.by_column(bases.weights, np.inf))
        task.bases, task.rescaled = bases, rescaled
        return task

    @property
    def by_curvature(self) -> bool:
        return self.rescaled

    def gradient_sizes(self, neg_gradient: wb.FloatArray) -> wb.FloatArray:
        return self.bases.layout.by_column(self.bases.gradient_lengths(neg_gradient), 0.0)

    def _replace(self, **changes: Any) -> Self:
        changed = super()._replace(**changes)
        vars(changed).update(vars(self))
        return changed
