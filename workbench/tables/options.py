"""The options for reading a table."""

from __future__ import annotations

import os
import pathlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, ClassVar, Literal, cast

from workbench.contracts.component import Range
from workbench.contracts.loss import Loss
from workbench.errors import UsageError, suggest

ROLES = (
    "target",
    "groups",
    "time",
    "weights",
    "counts",
    "trials",
    "status",
    "offset",
    "exposure",
    "entry",
    "strata",
)
"""The options that name columns which are no predictors."""


@dataclass(frozen=True, repr=False)
class Frame:
    """A data frame given in place of a file. Two are equal if their contents are."""

    shape: tuple[int, int]
    digest: str
    cells: Any = field(compare=False)

    def __repr__(self) -> str:
        return f'frame("{self.shape[0]} x {self.shape[1]}", "{self.digest}")'


Source = str | pathlib.Path | Frame
"""The annotation of a generator's parameter that takes a table: a path, or a data frame."""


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


def sides(formula: str) -> tuple[str, str]:
    """What is before and after its ~."""
    if not (found := re.fullmatch(r"((?:`[^`]*`|[^`~])*)~((?:`[^`]*`|[^`~])*)", formula)):
        raise UsageError(
            f'--formula needs one ~, and `backticks` in pairs, as in "y ~ a + b", not {formula!r}'
        )
    return found[1].strip(), found[2].strip()


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """The file options: how to read a table. A generator that reads one inherits them as its parameters.

    They are the keywords of ``wb.read_table``, ``wb.table`` and ``wb.fit_table``; docs/files.md has details.

    Args:
        target: the column to predict.
        formula: the model's terms, as in ``"log(price) ~ . + cr(age, df=4) + dose:sex"``. Anything before
            the ~ is the target. ``keep`` and ``drop`` may then name terms.
        family: by default binomial if the target has two values, or else gaussian. Those three functions
            also take its name.
        event: which of the target's two values is the event; or which value of ``status``.
        status: a column that says whether the target is the time of an event, or censored. It implies cox.
        entry: with ``status``, a column of the times at which the rows come under observation.
        strata: with ``status``, columns whose values, together, each have a baseline hazard of their own.
        offset: a column that is added to the linear predictor as it is.
        exposure: a column whose logarithm is an offset. It implies poisson.
        drop: columns not to use.
        keep: columns that are never penalised or screened out.
        missing: "fill" missing cells by regression or with the "mean", "drop" their rows, or give an "error".
        groups: a column of group labels. No group is on both sides of any split.
        time: a column of times. Every split trains on the past.
        weights: a column with a weight for each row.
        counts: a column that says how many people each row stands for.
        trials: a column with the number of trials in which the target counts the successes.
        test: a file or frame of rows to score on; all the first table's rows are then used for training.
        sheet: a workbook's sheet, by name or by number from 1.
        transpose: whether the variables are the file's rows.
        join: a file or frame whose columns are added. It needs ``on``.
        on: the identifier column by which the rows of ``join`` are matched.
        categorical: columns to turn into indicators, even if they hold numbers.
        reference: the level that a column's other levels are set against, as ``{"site": "north"}`` or
            ``["site=north"]``. It makes the column categorical.
        numeric: columns to use as numbers, even if they look like identifiers or hold a code such as 999.
        na: further marks of a missing cell, such as -999, or "age=99" for one column.
        header: the line with the column names, counting from 1; detected by default.
        separator: a character, "tab" or "space"; detected by default.
        decimal: the decimal mark, "point" or "comma"; detected by default.
        encoding: the text encoding, such as "cp1252"; detected by default.
        time_format: how ``time`` is written, such as "%d/%m/%Y"; detected by default.
        summaries: "skip" rows that only may be summaries, or "keep" every row. By default certain summaries
            are skipped, and reading stops at a doubtful one.

    Example:
        >>> options = wb.TableOptions(target="pressure", drop=["ward"], na=[-999])
    """

    stream_parameters: ClassVar[frozenset[str] | None] = frozenset({
        "target", "family", "event", "drop", "keep", "missing", "groups", "time", "weights", "test", "sheet",
        "transpose", "join", "on", "categorical", "numeric", "na", "header", "separator",
        "decimal", "encoding", "time_format",
    })  # fmt: skip

    target: str | None = None
    family: Loss | None = None
    event: str | int | float | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    missing: Literal["fill", "mean", "drop", "error"] = "fill"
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
    reference: tuple[str, ...] = ()
    summaries: Literal["skip", "keep"] | None = None
    status: str | None = None
    offset: str | None = None
    exposure: str | None = None
    entry: str | None = None
    strata: tuple[str, ...] = ()
    counts: str | None = None
    trials: str | None = None
    formula: str | None = None

    def __post_init__(self) -> None:
        if isinstance(pairs := cast(object, self.reference), Mapping):
            object.__setattr__(self, "reference", [f"{name}={level}" for name, level in pairs.items()])
        for name in ("drop", "keep", "categorical", "numeric", "na", "reference", "strata"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str | int | float) else tuple(value))
        # A frame's columns may be numbered.
        for name in ("drop", "keep", "categorical", "numeric", "reference", "strata"):
            object.__setattr__(self, name, tuple(map(str, getattr(self, name))))
        for name in (*ROLES, "on"):
            if (value := getattr(self, name)) is not None and name != "strata":
                object.__setattr__(self, name, str(value))
        for name in ("path", "test", "join"):
            if (value := getattr(self, name, None)) is not None:
                object.__setattr__(self, name, as_source(value))
        if self.formula is not None and (left := re.sub("^`([^`]+)`$", r"\1", sides(str(self.formula))[0])):
            if self.target not in (None, left):
                raise UsageError(f"--formula predicts {left!r}, so leave out --target {self.target!r}")
            object.__setattr__(self, "target", left)
        if self.status is not None and self.target is None:
            raise UsageError("--status needs --target, the column of times")
        if self.trials is not None and (self.target is None or self.status or self.event or self.exposure):
            raise UsageError(
                "--trials needs a --target that counts the successes, and no --status, --event or --exposure"
            )
        if self.status is None and (self.entry is not None or self.strata):
            raise UsageError("--entry and --strata are for survival times, and need --status")
        if self.missing not in ("fill", "mean", "drop", "error"):
            raise UsageError(f"--missing must be fill, mean, drop or error, not {self.missing!r}")
        if self.decimal not in (None, "point", "comma"):
            raise UsageError(f"--decimal must be point or comma, not {self.decimal!r}")
        if self.summaries not in (None, "skip", "keep"):
            raise UsageError(f"--summaries must be skip or keep, not {self.summaries!r}")
        for setting in self.reference:
            if "=" not in setting:
                raise UsageError(f"--reference takes COLUMN=LEVEL, not {setting!r}")
        if (self.join is None) != (self.on is None):
            raise UsageError("--join FILE and --on COLUMN go together: --on names the identifier to match by")
        if self.time_format is not None and self.time is None:
            raise UsageError("--time-format describes the column given as --time")

    def file_options(self) -> dict[str, Any]:
        """These options by name, without the fields that a subclass adds.

        Example:
            >>> wb.read_table("clinic.csv", **wb.TableOptions(target="pressure").file_options())
        """
        return {option.name: getattr(self, option.name) for option in fields(TableOptions)}


def check_option_names(given: dict[str, Any], *others: str) -> None:
    known = [*(option.name for option in fields(TableOptions)), *others]
    for name in given:
        if name not in known:
            raise UsageError(f"there is no file option {name!r}. {suggest(name, known)}")
