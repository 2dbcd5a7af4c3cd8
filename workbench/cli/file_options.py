"""The options that describe a user's file, declared once for every command that reads one."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

MODEL, ROWS, READING = (
    "The file: what to model",
    "The file: how rows belong together",
    "The file: how to read it",
)


def _option(
    name: str, kind: Any, metavar: str | None, panel: str, text: str, *short: str
) -> inspect.Parameter:
    option = typer.Option(
        _flag(name), *short, metavar=metavar, help=text, rich_help_panel=panel, show_default=False
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


OPTIONS = (
    _option("target", str, "COLUMN", MODEL, "The column to predict.", "-t"),
    _option("formula", str, "TEXT", MODEL, 'The terms, as in "log(y) ~ . + cr(age, df=4) + dose:sex".'),
    _option(
        "family",
        str,
        "NAME",
        MODEL,
        "gaussian, binomial, poisson, negative_binomial, gamma or cox. "
        "By default binomial for a target of two values, else gaussian.",
    ),
    _option("event", str, "VALUE", MODEL, "Which value of a yes/no target, or of --status, is the event."),
    _option("status", str, "COLUMN", MODEL, "Says which times are events, not censored. Implies cox."),
    _option(
        "entry", str, "COLUMN", MODEL, "When each row comes under observation: late entry, or its start."
    ),
    _option(
        "strata", list[str], "COLUMN", MODEL, "Each value gets its own baseline hazard. May be repeated."
    ),
    _option("offset", str, "COLUMN", MODEL, "A known term of the linear predictor."),
    _option(
        "exposure", str, "COLUMN", MODEL, "Time or size at risk: its log is the offset. Implies poisson."
    ),
    _option("drop", list[str], "COLUMN", MODEL, "A column not to use. May be repeated."),
    _option(
        "keep",
        list[str],
        "COLUMN",
        MODEL,
        "A column that is never penalised or screened out. May be repeated.",
    ),
    _option(
        "categorical",
        list[str],
        "COLUMN",
        MODEL,
        "A column of codes, to become indicator columns. May be repeated.",
    ),
    _option(
        "reference",
        list[str],
        "COLUMN=LEVEL",
        MODEL,
        "The level that the column's other levels are set against. May be repeated.",
    ),
    _option(
        "numeric",
        list[str],
        "COLUMN",
        MODEL,
        "A column whose numbers are used as they are, whatever they look like. May be repeated.",
    ),
    _option(
        "missing",
        Literal["fill", "mean", "drop", "error"],
        None,
        MODEL,
        "Fill missing cells by regression (the default) or with the mean, drop their rows, or stop.",
    ),
    _option("groups", str, "COLUMN", ROWS, "No group is on both sides of any split."),
    _option("time", str, "COLUMN", ROWS, "Train on the past only."),
    _option("weights", str, "COLUMN", ROWS, "A weight for each row."),
    _option("counts", str, "COLUMN", ROWS, "How many people each row stands for."),
    _option("trials", str, "COLUMN", ROWS, "The target is successes out of these. Implies binomial."),
    _option("test", Path, "FILE", ROWS, "Score on these rows, and train on all the others."),
    _option("sheet", str, "NAME", READING, "A workbook's sheet, by name or by number from 1."),
    _option("transpose", bool, None, READING, "The variables are the file's rows."),
    _option("join", Path, "FILE", READING, "Add this file's columns, such as the target. Needs --on."),
    _option("on", str, "COLUMN", READING, "The identifier that matches the rows of --join."),
    _option(
        "na",
        list[str],
        "TEXT",
        READING,
        "A mark of a missing cell, such as -999, or age=99 for one column. May be repeated.",
    ),
    _option("header", int, "LINE", READING, "The line with the column names, counting from 1."),
    _option("separator", str, "CHAR", READING, "What is between cells: a character, tab or space."),
    _option(
        "decimal", Literal["point", "comma"], None, READING, "The decimal mark, where 1,234 could be either."
    ),
    _option("encoding", str, "NAME", READING, "The text encoding, such as gb18030 or cp1252."),
    _option("time_format", str, "PATTERN", READING, "How --time is written, such as %d/%m/%Y."),
    _option(
        "summaries",
        Literal["skip", "keep"],
        None,
        READING,
        "Also skip rows that only may be summaries, or keep every row.",
    ),
)


def accepted(
    command: Callable[..., None], options: Sequence[inspect.Parameter] = OPTIONS
) -> Callable[..., None]:
    """Give a command every file option. Its parameter ``file_settings`` receives those that were used."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        values = {option.name: arguments.pop(option.name) for option in options}
        command(
            **arguments,
            file_settings={name: value for name, value in values.items() if value not in (None, [])},
        )

    own = inspect.signature(command, eval_str=True).parameters
    parameters = [*(parameter for name, parameter in own.items() if name != "file_settings"), *options]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options


def for_new_rows(command: Callable[..., None]) -> Callable[..., None]:
    """Like ``accepted``, with only the options that say how to read a file."""
    reading = [each for each in OPTIONS if each.annotation.__metadata__[0].rich_help_panel == READING]
    return accepted(command, [each for each in reading if each.name != "time_format"])


def flags(file_settings: dict[str, Any]) -> list[str]:
    return [_flag(name) for name in file_settings]


def spec(path: str | Path, file_settings: dict[str, Any]) -> str:
    """The spec of the generator for a file and its options."""
    from workbench.api.table_fits import table_generator
    from workbench.specs.notation import Call, parse, render

    def node(name: str, value: Any) -> Any:
        if name == "family":
            return parse(value)
        return tuple(value) if isinstance(value, list) else str(value) if isinstance(value, Path) else value

    options = tuple((name, node(name, value)) for name, value in file_settings.items())
    return render(Call(table_generator().name, (str(path),), options))
