from dataclasses import dataclass, field
from functools import cached_property

import workbench as wb
from workbench_plugins.penalties.lasso import Lasso

LASSO = Lasso()


@dataclass(frozen=True)
class LassoBased(wb.LambdaMethod):
    """A method with a lasso inside, which gets its grid settings, constraints and solver."""

    stream_parameters = frozenset({"solver"})
    solver: wb.Solver = field(default=wb.named("active_set"), kw_only=True)
    positive: bool = field(default=False, kw_only=True)
    fit_intercept: bool = field(default=True, kw_only=True)

    @cached_property
    def own_constraints(self) -> frozenset[str]:
        return super().own_constraints | self.lasso().own_constraints

    def lasso(self, ratio: float | None = None) -> wb.Penalized:
        """``ratio`` is the depth of the grid where ``lambda_ratio`` does not give it."""
        return wb.Penalized(
            LASSO,
            solver=self.solver,
            lam=self.lam,
            n_lambdas=self.n_lambdas,
            lambda_ratio=self.lambda_ratio or ratio,
            standardize=self.standardize,
            loss=self.loss,
            positive=self.positive,
            fit_intercept=self.fit_intercept,
        )

    def refuses(self, data: wb.Data) -> str | None:
        return self.lasso().refuses(data)
