"""All that scoring needs to know of a loss and of a path."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, Protocol

from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.observations.rows import Bind

RowDeviance = Callable[[FloatArray, FloatArray], FloatArray]
"""From y and the linear predictor to the deviance of each row."""


class OnRows(Protocol):
    """A ``wb.BoundLoss``."""

    scores_rows_alone: ClassVar[bool]

    def deviance(self, eta: FloatArray) -> FloatArray: ...


class Scoring(NamedTuple):
    bind: Bind[OnRows]
    row_deviance: RowDeviance | None
    """None unless the total is its weighted sum, so that rows can be scored in any grouping."""


class Candidates(Protocol):
    """A ``wb.Path``."""

    columns: IntArray
    p: int
    converged: BoolArray

    def __len__(self) -> int: ...

    @property
    def is_linear(self) -> bool:
        """Only then may its ``values``, ``intercepts`` and ``coefs`` be read."""

    @property
    def values(self) -> FloatArray: ...

    @property
    def intercepts(self) -> FloatArray: ...

    @property
    def coefs(self) -> FloatArray: ...

    def linear_predictor(self, X: FloatArray) -> FloatArray: ...
