"""The ``gallery`` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.plugins import PluginFiles

app = typer.Typer()


@app.command(epilog='Examples:\n\nworkbench gallery\n\nworkbench gallery -m lasso -m "scad(a=each(2.5, 5))"')
def gallery(
    methods: Annotated[
        list[str] | None,
        typer.Option("--method", "-m", metavar="SPEC", help="Draw only this one. May be repeated."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path(
        "reports/gallery.html"
    ),
    plugin: PluginFiles = None,
) -> None:
    """Draw every penalty and thresholding rule, and compute which are unbiased, sparse and continuous."""
    from workbench.gallery.page import gallery_page

    page, properties = gallery_page(methods or ())
    page.write(out)
    print(properties)
    print(f"Gallery: {out}", file=sys.stderr)
