"""``workbench predict``: a saved model on new rows."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli import file_options
from workbench.cli.plugins import PluginFiles
from workbench.system.files import csv_bytes
from workbench.system.terminal import print_file

app = typer.Typer()

At = Annotated[
    list[float] | None,
    typer.Option(metavar="TIME", help="Add the probability of surviving beyond this time. May be repeated."),
]

EXAMPLES = """Examples:

workbench fit clinic.csv --target pressure --save model.json

workbench predict model.json new.csv > predictions.csv

workbench predict cox.json new.csv --at 365 --at 730
"""


@app.command(epilog=EXAMPLES)
@file_options.for_new_rows
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="What workbench fit --save wrote.", readable=False)
    ],
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="The rows to predict, in any format that fit reads.", readable=False
        ),
    ],
    file_settings: dict[str, Any],
    identifier: Annotated[
        str | None,
        typer.Option(
            "--id",
            metavar="COLUMN",
            help="A column to copy beside the predictions. By default, the training table's identifier.",
        ),
    ] = None,
    at: At = None,
    plugin: PluginFiles = None,
) -> None:
    """Print a saved model's prediction for each row of a table, as CSV."""
    from workbench.api.models import load_model, predict_saved
    from workbench.report.text import csv_text
    from workbench.tables.formulas.cautions import scale_notice

    saved = load_model(model)
    frame, notices = predict_saved(saved, file, identifier, file_settings, at or None)
    if saved.coding.scale is not None and saved.classes is None:
        notices += (scale_notice(saved.coding.scale),)
    for notice in notices:
        print(f"note: {notice}", file=sys.stderr)
    print_file(csv_bytes(csv_text(frame)))
