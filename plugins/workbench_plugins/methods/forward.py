import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import workbench as wb
from workbench_plugins.counts import rows_in_use, screening_size
from workbench_plugins.methods.likelihood import empty_model
from workbench_plugins.methods.models import LeastSquares
from workbench_plugins.methods.search import Rule, Search
from workbench_plugins.methods.subsets import SubsetSearch


@dataclass(frozen=True)
class Forward(SubsetSearch):
    """Forward selection: add, one at a time, the column that lowers the deviance most.

    The number of steps is tuned, up to ``max_size``, unless ``size`` gives it. With ``whole_blocks``, a step
    adds the whole factor or block that has the smallest p-value.
    """

    name = "forward"
    supports = frozenset({"loss", "offset", "status", "entry", "strata"})
    stream_parameters = frozenset()
    estimates_dispersion = True
    whole_blocks: bool = field(default=False, kw_only=True)

    def largest(self, data: wb.Data, kept: int, free: int) -> int:
        most = super().largest(data, kept, free)
        is_wide = kept + free >= rows_in_use(data) - 1
        # A likelihood saturates long before least squares does.
        if is_wide and not data.family.is_least_squares and self.size is self.max_size is None:
            return min(most, screening_size(data))
        return most

    def search(self, data: wb.Data, kept: wb.IntArray, free: wb.IntArray, most: int) -> wb.Solution:
        model = empty_model(data, self.whole_blocks)
        if any(variables.shape[1] > 1 for variables in model.by_width) or (
            self.whole_blocks and data.margins
        ):
            room = model.rows - 2 - model.kept
            if self.size is self.max_size is None and len(free) > room:
                room = min(room, model.rows // 2)
            steps = Search(model, Rule(alpha=1.0), room).steps(adds=True, drops=False)
        else:
            steps = _best_columns(model)
        return model.nested([model.kept, *(len(model.columns) for _ in islice(steps, most))])


def _best_columns(model: LeastSquares) -> Iterator[None]:
    """Single columns need no test to compare them, which would take twice as long as the step."""
    for columns in model.by_width:
        while not model.is_saturated and len((moves := model.additions(columns, lambda df: -math.inf)).gains):
            model.add(moves.variables[moves.gains.argmax()])
            yield
