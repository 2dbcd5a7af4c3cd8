"""A table that has been read."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field

import numpy as np

from workbench.contracts.data import Data


@dataclass(frozen=True)
class Variable:
    """A column of the source that the model uses."""

    name: str
    levels: tuple[str, ...] | None = None
    """None for numbers. The first level is the reference, and each other has an indicator column."""
    unit: str = ""

    @property
    def columns(self) -> list[str]:
        """Its columns in X."""
        return [self.name] if self.levels is None else [f"{self.name}={level}" for level in self.levels[1:]]


@dataclass(frozen=True, eq=False)
class Table:
    """What ``wb.read_table`` returns: a table as ``Data``, with a record of how it was read.

    Args:
        source: the file's name, for messages.
        data: the training rows.
        variables: the source's columns that became predictors, each with its levels and unit.
        target: the column to predict. If it is None, y is all zero.
        classes: the values of a binary target that became 0 and 1. The second is the event.
        test: the rows of the file option ``test``.
        identifier: a column that names the rows.
        facts: a summary for reports, by heading.
        notices: what was skipped, dropped, filled or encoded.

    Example:
        >>> table = wb.read_table("clinic.csv", "pressure")
        >>> wb.fit(table.data.X, table.data.y)
    """

    source: str
    data: Data
    variables: tuple[Variable, ...]
    target: str | None
    classes: tuple[str, str] | None = None
    test: Data | None = None
    identifier: str | None = None
    facts: dict[str, float | str] = field(default_factory=dict)
    notices: tuple[str, ...] = ()

    def fingerprint(self) -> str:
        """A digest of everything that a fit can depend on.

        Example:
            >>> wb.read_table("clinic.csv", "pressure").fingerprint()
        """
        digest = hashlib.sha256(repr((self.data.names, self.data.family, self.classes)).encode())
        for data in filter(None, (self.data, self.test)):
            for array in (
                data.rows.source,
                data.y,
                data.weights,
                data.penalty_weights,
                data.groups,
                data.time,
            ):
                digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def __repr__(self) -> str:
        return "\n".join(
            [
                f"Table from {self.source}",
                *(f"{name}: {fact}" for name, fact in self.facts.items()),
                *self.notices,
            ]
        )
