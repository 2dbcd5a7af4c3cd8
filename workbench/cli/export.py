"""``workbench export``: a report's tables and charts as files."""

from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.plugins import PluginFiles

app = typer.Typer()

EXAMPLES = """Examples:

workbench export reports/tour

workbench export reports/tour --format png --match rpe --out figures"""


@app.command(epilog=EXAMPLES)
def export(
    folder: Annotated[Path, typer.Argument(help="A run folder.", metavar="DIR")],
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            "-f",
            help="pdf, png or svg for charts; tex or csv for tables. Repeat it for several.",
            show_default="pdf and tex",
        ),
    ] = None,
    match: Annotated[str, typer.Option(help="Only files whose names contain this.", show_default=False)] = "",
    out: Annotated[Path | None, typer.Option(help="Where to write.", show_default="DIR/export")] = None,
    plugin: PluginFiles = None,
) -> None:
    """Write a run's charts and tables as files for a paper."""
    from workbench.api.studies import load

    for path in load(folder).export(out or folder / "export", formats or ("pdf", "tex"), match):
        print(path)
