"""``workbench fit``: one method on one file."""

from __future__ import annotations

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workbench.cli import file_options
from workbench.cli.plugins import PluginFiles
from workbench.cli.predict import At
from workbench.errors import UsageError
from workbench.system.files import csv_bytes
from workbench.system.terminal import print_file

if TYPE_CHECKING:
    from workbench.api.table_fits import TableFit

app = typer.Typer()

# A list, so that a second -m is refused and does not replace the first in silence.
Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        "-m",
        metavar="SPEC",
        help="The method. By default lasso, or group_lasso if a formula has a spline or the like.",
    ),
]

EXAMPLES = """Examples:

workbench fit clinic.csv --target pressure

workbench fit clinic.xlsx --target pressure -m "scad(tune=bic)" --keep age --intervals --out fit.html

workbench fit clinic.csv --target pressure --predict new.csv > predictions.csv

workbench fit clinic.csv --formula "log(pressure) ~ . + cr(age, df=4)" --save model.json

workbench fit genes.tsv --transpose --join outcomes.csv --on sample --target class
"""


@app.command(epilog=EXAMPLES)
@file_options.accepted
def fit(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A CSV, TSV, Excel or Parquet file.", readable=False)
    ],
    file_settings: dict[str, Any],
    methods: Methods = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PAGE", help="Write an HTML page with the path and the tuning curve."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Write the model as JSON, for workbench predict.")
    ] = None,
    predict: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Print predictions for these rows, as CSV.")
    ] = None,
    at: At = None,
    intervals: Annotated[
        bool,
        typer.Option(
            "--intervals",
            help="Add 95% intervals and p-values, by selecting on half of the rows and estimating on the "
            "rest. With -m ols, all the rows estimate.",
        ),
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Draws the folds.")] = 1,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the file is read, and fit nothing.")
    ] = False,
    plugin: PluginFiles = None,
) -> None:
    """Fit one method to your own table, and print the variables that it selects."""
    if not file_settings.keys() & {"target", "formula"}:
        raise UsageError("say which column to predict: --target COLUMN")
    if len(methods or ()) > 1:
        raise UsageError("fit takes one method; workbench compare FILE takes several")
    if at and (predict is None or "status" not in file_settings):
        raise UsageError("--at gives probabilities of survival, so it needs --status and --predict FILE")
    # This also prevents overwriting the data file by mistake.
    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out writes a page, so its name must end in .html, not {str(out)!r}")
    if save is not None and save.suffix.lower() != ".json":
        raise UsageError(f"--save writes JSON, so its name must end in .json, not {str(save)!r}")

    from workbench import specs
    from workbench.api.table_fits import fit_table, read_table
    from workbench.contracts.host import host
    from workbench.fitting import warm_up
    from workbench.report.text import csv_text

    method = methods[0] if methods else None
    resolved = host.default_method() if method is None else specs.one("method", method)
    if dry_run:
        from workbench.report.column_overview import overview_lines

        table = read_table(file, **file_settings)
        print(repr(table), "", *overview_lines(table.columns), sep="\n")
        return
    warm_up([resolved])
    fitted = fit_table(file, method=method, seed=seed, **file_settings)
    notices = list(fitted.notices)
    inference = fitted.intervals() if intervals else None
    prediction = None if predict is None else fitted.prediction(predict, at=at or None)
    notices += [*(inference.notices if inference else ()), *(prediction.notices if prediction else ())]
    # Before anything is printed, since a model may be refused.
    saved = save and fitted.save(save)
    for notice in notices:
        print(f"note: {notice}", file=sys.stderr)

    if as_json:
        shown = fitted.view(inference).shown()
        result = _as_json(replace(fitted, fit=shown.fit, table=shown.table)) | {"notices": notices}
        if inference is not None:
            result["intervals"] = inference.frame.to_dicts()
        if prediction is not None:
            result["predictions"] = prediction.frame.to_dicts()
        print(json.dumps(result, indent=2, ensure_ascii=not sys.stdout.encoding.lower().startswith("utf")))
    else:
        typer.echo(fitted.view(inference).text(), err=prediction is not None)
        if prediction is not None:
            print_file(csv_bytes(csv_text(prediction.frame)))
    if saved:
        print(f"Wrote {saved}", file=sys.stderr)
    if out is not None:
        print(f"Wrote {fitted.report(out, inference)}", file=sys.stderr)


def _as_json(fitted: TableFit) -> dict[str, Any]:
    fit, table = fitted.fit, fitted.table
    ratios = None
    if fit.is_linear and fit.family.ratio_name:
        ratios = dict(fitted.coefficients[int(fit.family.has_intercept) :]["variable", "ratio"].rows())
    evidence = fit.evidence
    return {
        "intercept": fit.intercept if fit.is_linear else None,
        "coef": dict(zip(fit.names or (), fit.coef.tolist(), strict=True)) if fit.is_linear else None,
        "ratio_name": fit.family.ratio_name,
        "ratios": ratios,
        "selected": fit.selected if fit.selects else None,
        # JSON has no infinity.
        "evidence": None if evidence is None else json.loads(evidence.write_json()),
        "bound": fit.bound,
        "lambda": fit.lam,
        "rows": table.data.n,
        "method": fitted.label,
        "params": fit.params,
        "converged": fit.converged,
        "family": fit.family.name,
        "event": table.event,
    } | ({"test": fitted.test_scores()} if table.test else {})
