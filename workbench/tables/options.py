"""The options for reading a table."""

from __future__ import annotations

import os
import pathlib
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, ClassVar, Literal

from workbench.contracts.component import Range
from workbench.contracts.errors import UsageError, suggest
from workbench.contracts.family import Family


@dataclass(frozen=True, repr=False)
class Frame:
    """A data frame given in place of a file. Two are equal if their contents are."""

    shape: tuple[int, int]
    digest: str
    cells: Any = field(compare=False)

    def __repr__(self) -> str:
        return f'frame("{self.shape[0]} x {self.shape[1]}", "{self.digest}")'


Source = str | pathlib.Path | Frame


def as_source(given: object) -> Source:
    """A path as it is, or a polars or pandas frame as a ``Frame``."""
    if isinstance(given, str | pathlib.Path | Frame):
        return given
    if isinstance(given, os.PathLike):
        return pathlib.Path(given)
    from workbench.tables.io.frames import wrap

    return wrap(given)


def source_name(source: Source) -> str:
    return "the data frame" if isinstance(source, Frame) else pathlib.Path(source).name or str(source)


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read a table. A generator that reads one inherits these as its parameters."""

    stream_parameters: ClassVar[frozenset[str] | None] = frozenset({
        "target", "family", "event", "drop", "keep", "missing", "groups", "time", "weights", "test", "sheet",
        "transpose", "join", "on", "categorical", "numeric", "na", "header", "separator",
        "decimal", "encoding", "time_format",
    })  # fmt: skip

    target: str | None = None
    family: Family | None = None
    event: str | int | float | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    missing: Literal["fill", "drop", "error"] = "fill"
    groups: str | None = None
    time: str | None = None
    weights: str | None = None
    test: Source | None = None
    sheet: str | int | None = None
    transpose: bool = False
    join: Source | None = None
    on: str | None = None
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    na: tuple[str | int | float, ...] = ()
    header: Annotated[int, Range(ge=1)] | None = None
    separator: str | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    time_format: str | None = None

    def __post_init__(self) -> None:
        for name in ("drop", "keep", "categorical", "numeric", "na"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str | int | float) else tuple(value))
        # A frame's columns may be numbered.
        for name in ("drop", "keep", "categorical", "numeric"):
            object.__setattr__(self, name, tuple(map(str, getattr(self, name))))
        for name in ("target", "groups", "time", "weights", "on"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value))
        for name in ("path", "test", "join"):
            if (value := getattr(self, name, None)) is not None:
                object.__setattr__(self, name, as_source(value))
        if self.missing not in ("fill", "drop", "error"):
            raise UsageError(f"--missing must be fill, drop or error, not {self.missing!r}")
        if self.decimal not in (None, "point", "comma"):
            raise UsageError(f"--decimal must be point or comma, not {self.decimal!r}")
        if (self.join is None) != (self.on is None):
            raise UsageError("--join FILE and --on COLUMN go together: --on names the identifier to match by")
        if self.time_format is not None and self.time is None:
            raise UsageError("--time-format describes the column given as --time")

    def file_options(self) -> dict[str, Any]:
        """These options by name, without the fields that a subclass adds."""
        return {option.name: getattr(self, option.name) for option in fields(TableOptions)}


def check_option_names(given: dict[str, Any], *others: str) -> None:
    known = [*(option.name for option in fields(TableOptions)), *others]
    for name in given:
        if name not in known:
            raise UsageError(f"there is no file option {name!r}. {suggest(name, known)}")
