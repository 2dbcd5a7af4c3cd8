"""The ``workbench`` command. Commands import what they need when they run, so that help is quick."""

import io
import sys

import typer

from workbench.cli import export, fit, gallery, plugins, predict, runs
from workbench.contracts.errors import UsageError

app = typer.Typer(
    help="Compare variable-selection methods, by simulation or on your own data.",
    epilog="Start with: workbench run tour",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (runs, export, fit, predict, gallery, plugins):
    app.add_typer(commands.app)


def main() -> None:
    # A pipe on Windows cannot encode every column name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
