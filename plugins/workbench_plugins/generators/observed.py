from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.cells import with_cells


@dataclass(frozen=True)
class Observed(wb.Generator):
    """A simulated design as an analyst sees it: each cell of X is ``missing`` with this probability.

    The outcome is drawn from the whole rows, and held-out rows lose cells too. ``columns``, counted from 1,
    confines the loss to those.
    """

    name = "observed"
    stream_parameters = frozenset({"design"})
    design: wb.Generator = field(default=wb.named("linear"))
    _: KW_ONLY
    missing: Annotated[float, wb.Range(ge=0, lt=1)] = 0.0
    columns: tuple[Annotated[int, wb.Range(ge=1)], ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.design, wb.Generator) and self.design.files:
            raise ValueError(f"it takes a simulated design, and {self.design.name} reads a file")

    def replicate(self, streams: wb.Streams) -> wb.Replicate:
        whole = self.design.replicate(streams)
        if not self.missing:
            return whole

        def later(draw: Callable[[], wb.Data] | None, part: str) -> Callable[[], wb.Data] | None:
            return None if draw is None else lambda: self._seen(draw(), streams.rng(f"observed {part}"))

        return wb.Replicate(
            self._seen(whole.train, streams.rng("observed train")),
            # Predictions are made from filled cells, so no formula gives their error.
            whole.truth and replace(whole.truth, is_exact=False, predictor=None),
            later(whole.draw_validation, "validation"),
            later(whole.draw_test, "test"),
        )

    def _seen(self, data: wb.Data, rng: np.random.Generator) -> wb.Data:
        if max(self.columns, default=0) > data.p:
            raise wb.UsageError(f"columns has {max(self.columns)}, but there are {data.p}")
        exposed = np.isin(1 + np.arange(data.p), self.columns) if self.columns else True
        # The columns of a block, such as a factor's, are lost together.
        lost = rng.random((data.n, data.variables.max() + 1))[:, data.variables] < self.missing
        return with_cells(data, np.where(lost & exposed, np.nan, data.rows.cells()))

    def describe(self, first: wb.Replicate) -> wb.Description:
        return self.design.describe(first)

    def replications(self, asked: int | None) -> int:
        return self.design.replications(asked)
