"""The ``workbench`` command. Commands import what they need when they run, so that help is quick."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path

import typer

from workbench.cli import export, fit, gallery, plugins, predict, runs
from workbench.errors import UsageError
from workbench.system import garbage
from workbench.system.terminal import guarded_streams, say

app = typer.Typer(
    help="Compare variable-selection methods, by simulation or on your own data.",
    epilog="Start with: workbench run tour",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (runs, export, fit, predict, gallery, plugins):
    for command in commands.app.registered_commands:
        # Around the commands alone, as the colours of the help are escape sequences too.
        command.callback = command.callback and guarded_streams()(command.callback)
    app.add_typer(commands.app)


def main() -> None:
    for name in ("stdout", "stderr"):
        # After 2>&-, say. The new file takes the free descriptor, and workers inherit it.
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
            os.set_inheritable(getattr(sys, name).fileno(), True)
    # A pipe on Windows cannot encode every column name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing makes many objects and no garbage, so the usual threshold would collect in vain.
    gc.set_threshold(50_000)
    garbage.skip_imports()
    # Nor is a last collection of any use.
    atexit.register(gc.freeze)
    try:
        app()
    except UsageError as error:
        say(f"error: {error}")
        sys.exit(2)
