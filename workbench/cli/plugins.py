"""Commands for plugins, and the ``--plugin`` option that other commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from workbench.errors import UsageError

app = typer.Typer()


def _examples(*commands: str) -> str:
    return "\n\n".join(["Examples:", *commands])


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


@app.command(epilog=_examples("workbench plugins", "workbench plugins scad", "workbench plugins --json"))
def plugins(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="A component or a plugin's package, to show in full."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    plugin: PluginFiles = None,
) -> None:
    """List every method, generator, metric and other component, and any plugin that is broken."""
    from workbench.specs.listing import listing

    found = listing(name)
    if as_json:
        import json

        print(json.dumps(found, indent=2))
        return
    from workbench.cli import plugin_views

    plugin_views.show_all(found) if name is None else plugin_views.show_in_full(found)


@app.command(epilog=_examples("workbench new-plugin atan", "workbench new-plugin sign_rate --kind metric"))
def new_plugin(
    name: Annotated[
        Path, typer.Argument(metavar="NAME", help="The component's name, and the folder to write.")
    ],
    kind: Annotated[
        Literal[
            "penalty",
            "method",
            "selector",
            "solver",
            "tuner",
            "generator",
            "metric",
            "family",
            "section",
            "study",
        ],
        typer.Option(
            metavar="KIND",
            help="penalty, method, selector (a method that returns a set, scores or tests), solver, tuner, "
            "generator, metric, family, section or study.",
        ),
    ] = "penalty",
) -> None:
    """Write a complete plugin package, with a working example and tests."""
    from workbench.scaffold import write_plugin

    print(write_plugin(name, kind))


@app.command(
    epilog=_examples("workbench check scad", 'workbench check "scad(a=3)"', "workbench check --plugin my.py")
)
def check(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME...", help="Specs, or packages. By default, all that --plugin offers."),
    ] = None,
    plugin: PluginFiles = None,
) -> None:
    """Test a component's mathematics. Exits with status 1 if a check fails."""
    from itertools import chain

    from workbench.cli import plugin_views
    from workbench.registry.catalog import catalog
    from workbench.testing.running import check_plugin, run_checks

    runs = [run_checks(name) for name in names or ()]
    runs = runs or [check_plugin(each) for each in catalog().plugins if each.file]
    if not runs:
        raise UsageError("name what to check, as in: workbench check scad")
    if not plugin_views.show_outcomes(chain.from_iterable(runs)):
        raise typer.Exit(1)
