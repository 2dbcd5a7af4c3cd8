"""Commands for plugins, and the ``--plugin`` option that other commands share."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


def _load_files(files: list[Path] | None) -> list[Path] | None:
    for file in files or ():
        from workbench.registry import load_plugin_file

        load_plugin_file(file)
    return files


PluginFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE",
        callback=_load_files,
        help="A Python file that implements hooks, used without installing it. May be repeated.",
    ),
]
"""Declare ``plugin: PluginFiles = None``; the files are loaded before the command starts."""
