from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Annotated, Self

import numpy as np

import workbench as wb
from workbench_plugins.cells import with_cells
from workbench_plugins.generators.categorical import Categorical
from workbench_plugins.generators.planted import Planted
from workbench_plugins.generators.table import TableSplits

UNSEEN = (
    "The outcome comes from the predictors as they were before any error or loss. The model error and the "
    "signal-to-noise ratio refer to those, so they judge coefficients alone; test rows judge predictions."
)


@dataclass(frozen=True)
class Observed(wb.Generator):
    """A simulated design as an analyst sees it, after its outcome was drawn.

    Each cell of X has a normal measurement ``error`` of this standard deviation, and is ``missing`` with this
    probability. A share ``outliers`` of the rows have gross errors, of standard deviation ``outlier_scale``;
    test rows have none of those. ``columns``, counted from 1, confines all three to some columns.
    """

    name = "observed"
    stream_parameters = frozenset({"design"})
    design: wb.Generator = field(default=wb.named("linear"))
    _: KW_ONLY
    missing: Annotated[float, wb.Range(ge=0, lt=1)] = 0.0
    columns: tuple[Annotated[int, wb.Range(ge=1)], ...] = ()
    error: Annotated[float, wb.Range(ge=0, le=1e6)] = 0.0
    outliers: Annotated[float, wb.Range(ge=0, lt=1)] = 0.0
    outlier_scale: Annotated[float, wb.Range(gt=0, le=1e6)] = 5.0

    def __post_init__(self) -> None:
        if isinstance(self.design, TableSplits):
            raise ValueError(f"it takes a simulated design, and {self.design.name} reads a file")
        if isinstance(self.design, Categorical) and (self.error or self.outliers):
            raise ValueError("error and outliers are added to numbers, and a factor has only levels")
        if isinstance(self.design, wb.Generator) and self.design.files:
            object.__setattr__(self, "files", frozenset({"design"}))

    def load(self) -> Self:
        return replace(self, design=self.design.load())

    def fingerprint(self) -> str:
        return self.design.fingerprint()

    @property
    def _alters_test_rows(self) -> bool:
        return bool(self.missing or self.error)

    def replicate(self, streams: wb.Streams) -> wb.Replicate:
        whole = self.design.replicate(streams)
        if not (self._alters_test_rows or self.outliers):
            return whole

        def later(draw: Callable[[], wb.Data] | None, part: str) -> Callable[[], wb.Data] | None:
            return None if draw is None else lambda: self._seen(draw(), streams, part)

        truth = whole.truth
        if truth is not None and (self.error or self.outliers):
            truth = replace(truth, is_mismeasured=True)
        if truth is not None and self._alters_test_rows:
            # Predictions are made from other cells than the outcome was, so no formula gives their error.
            truth = replace(truth, is_exact=False, predictor=None)
        return wb.Replicate(
            self._seen(whole.train, streams, "train"),
            truth,
            later(whole.draw_validation, "validation"),
            later(whole.draw_test, "test"),
        )

    def _seen(self, data: wb.Data, streams: wb.Streams, part: str) -> wb.Data:
        """Each flaw has its own stream, so that with common random numbers one changes no other."""
        if max(self.columns, default=0) > data.p:
            raise wb.UsageError(f"columns has {max(self.columns)}, but there are {data.p}")
        exposed = np.isin(1 + np.arange(data.p), self.columns or 1 + np.arange(data.p))
        # As its coefficients are, the errors of real predictors are per standard deviation.
        units = exposed * (self.design.design.spread if isinstance(self.design, Planted) else 1.0)
        cells = np.array(data.rows.cells())
        if self.error:
            cells += self.error * units * streams.rng(f"error {part}").standard_normal(cells.shape)
        if self.outliers and part != "test":
            rng = streams.rng(f"outliers {part}")
            chance = rng.random(data.n)
            # In this order, a larger share keeps the outliers of a smaller one.
            rows = chance.argsort()[: np.count_nonzero(chance < self.outliers)]
            cells[rows] += self.outlier_scale * units * rng.standard_normal((len(rows), data.p))
        if self.missing:
            # The columns of a block, such as a factor's, are lost together.
            chance = streams.rng(f"observed {part}").random((data.n, data.variables.max() + 1))
            cells[(chance < self.missing)[:, data.variables] & exposed] = np.nan
        return with_cells(data, cells)

    def describe(self, first: wb.Replicate) -> wb.Description:
        described = self.design.describe(first)
        return (
            replace(described, notices=(*described.notices, UNSEEN)) if self._alters_test_rows else described
        )

    def replications(self, asked: int | None) -> int:
        return self.design.replications(asked)
