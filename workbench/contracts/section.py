"""Parts of a study's report."""

from dataclasses import dataclass
from typing import Any, ClassVar

from workbench.contracts.component import Component


@dataclass(frozen=True)
class Section(Component):
    """A part of a study's report. Every installed section is asked for its blocks, with default parameters.

    Import Altair and polars inside ``blocks``: workers import every plugin, and need neither.

    Example:
        >>> class Sizes(wb.Section):
        ...     name, title = "sizes", "Model sizes"
        ...     def blocks(self, results):
        ...         sizes = results.summary().filter(metric="model_size")
        ...         return ["How many variables each method selects.", sizes] if len(sizes) else []
    """

    kind = "section"
    title: ClassVar[str]
    """Its heading, and its entry in the contents."""
    position: ClassVar[int] = 50
    """Sections appear in rising order of this, then of name. The verdict is at 0 and the design at 90."""

    def blocks(self, results: Any) -> list[Any]:
        """Text, polars frames and Altair charts, from a ``wb.Results``. An empty list leaves it out."""
        raise NotImplementedError
