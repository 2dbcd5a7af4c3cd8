"""From the columns of a table's variables to those of a formula's terms. Saved models hold these."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.arrays import FloatArray
from workbench.tables.formulas.bases import Basis
from workbench.tables.formulas.expressions import Columns


@dataclass(frozen=True)
class Term:
    """One block of X."""

    name: str
    variables: tuple[str, ...]
    """Those that it is computed from."""
    bases: tuple[Basis, ...]
    columns: tuple[str, ...]
    products: tuple[tuple[int, ...], ...]
    """For each of its columns, the column of each basis that is multiplied into it."""

    def __post_init__(self) -> None:
        if len(self.columns) != len(self.products) or {*map(len, self.products)} != {len(self.bases)}:
            raise ValueError("the parts of a term differ in length")

    @property
    def is_plain(self) -> bool:
        """Whether it is a variable as it stands."""
        return (self.name,) == self.variables

    @property
    def is_block(self) -> bool:
        """Whether it has several columns that mean little one by one, unlike the levels of a factor."""
        return len(self.columns) > 1 and not self.is_plain

    def matrix(self, columns: Columns) -> FloatArray:
        picks = np.array(self.products).T
        factors = [basis.matrix(columns)[:, own] for basis, own in zip(self.bases, picks, strict=True)]
        with np.errstate(all="ignore"):
            return np.asarray(np.prod(factors, axis=0))


def margins(terms: Sequence[Term]) -> dict[int, list[int]]:
    """By their places: for each interaction, the terms before it that have only some of its factors."""
    highest = max((len(term.bases) for term in terms), default=0)
    starting_with: dict[Basis, list[int]] = defaultdict(list)
    found = {}
    for at, term in enumerate(terms):
        own = set(term.bases)
        if lower := [
            other for basis in own for other in starting_with[basis] if own > set(terms[other].bases)
        ]:
            found[at] = sorted(lower)
        if len(term.bases) < highest:
            starting_with[term.bases[0]].append(at)
    return found


def by_name(names: Sequence[str], cells: FloatArray) -> Columns:
    return dict(zip(names, cells.T, strict=True))


def design(terms: Sequence[Term], names: Sequence[str], cells: FloatArray) -> FloatArray:
    """The terms' columns, from the variables' columns, which have these names."""
    columns = by_name(names, cells)
    return np.hstack([cells[:, :0], *(term.matrix(columns) for term in terms)])
