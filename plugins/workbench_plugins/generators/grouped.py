from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

import numpy as np

import workbench as wb
from workbench_plugins.generators.coefficients import Clustered, Coefficients
from workbench_plugins.generators.covariances import Blocks, Design
from workbench_plugins.generators.margins import Copula, Margins, check_margins
from workbench_plugins.generators.simulation import Columns, Rows, Simulation


@dataclass(frozen=True)
class Grouped(Simulation):
    """Groups of nearly equal columns, then independent ones. The defaults are Zou and Hastie's Example 4.

    A column in a group is the group's standard normal factor plus noise of variance ``jitter``.
    Other ``margins`` transform the standardised columns.
    """

    name = "grouped"
    stream_parameters = frozenset({"groups", "group_size", "jitter"})
    n: Rows = 50
    p: Columns = 40
    _: KW_ONLY
    beta: Coefficients = (3.0,) * 15
    groups: Annotated[int, wb.Range(ge=1)] = 3
    group_size: Annotated[int, wb.Range(ge=1)] = 5
    jitter: Annotated[float, wb.Range(gt=0)] = 0.01
    margins: Literal["normal"] | Margins = "normal"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.groups * self.group_size > self.p:
            raise ValueError(f"{self.groups} groups of {self.group_size} do not fit in {self.p} columns")
        if isinstance(self.beta, Clustered) and self.beta.count > self.groups * self.beta.per_block:
            raise ValueError(f"beta needs more than the {self.groups} groups")
        check_margins(self.margins, bool(self.terms))

    def usual_sigma(self) -> float:
        return 15.0

    def cluster_size(self) -> int:
        return self.group_size

    def build_design(self) -> Design:
        counts = [self.groups, self.p - self.groups * self.group_size]
        sizes = np.repeat([self.group_size, 1], counts)
        shared, own = np.repeat([1.0, 0.0], counts), np.repeat([self.jitter, 1.0], counts)
        if self.margins == "normal":
            return Blocks(sizes, shared, own)
        return Copula(Blocks(sizes, shared / (shared + own), own / (shared + own)), self.margins, self.p)
