"""The bias and spread of each coefficient's estimates."""

import math
from collections.abc import Mapping, Sequence

import polars as pl

from workbench.analysis.checks import require
from workbench.analysis.scenarios import parameter_frame
from workbench.errors import UsageError
from workbench.report import text
from workbench.report.cells import TableCell
from workbench.report.context import Context
from workbench.report.pivot import Dimension, Key, method_dimension, pivoted, scenario_dimensions
from workbench.report.table import FormattedTable

MOST_VARIABLES = 8
NOTE = (
    "Bias is the mean estimate minus the truth, and SD the estimates' standard deviation; not selected "
    "counts as zero. Each has the digits that its Monte Carlo error supports."
)
MISSED = f"{text.FAILED} Leaves out fits that failed or were skipped."


def chosen_estimates(context: Context, scenarios: Sequence[str], variables: Sequence[str]) -> pl.DataFrame:
    """``coefficient_estimates`` of the named variables, or else of the notable ones."""
    infos = [context.scenarios[label] for label in scenarios if label not in context.redrawn]
    columns = {}
    for info in (info for info in infos if info.has_truth and info.has_estimand):
        numbers = {name: j for j, name in info.variable_names(range(info.p)).items()}
        require("variable", variables, numbers)
        columns[info.label] = [numbers[name] for name in variables] or context.notable(info, MOST_VARIABLES)
    if (estimates := context.coefficient_estimates(columns)).is_empty():
        raise UsageError(
            "bias needs finished fits, and true coefficients that they aim at, the same in every replicate"
        )
    return estimates


def bias_table(
    context: Context, estimates: pl.DataFrame, methods: Sequence[str], labels: Mapping[str, str]
) -> FormattedTable:
    """From rows of ``coefficient_estimates``."""
    scenarios = [label for label in context.scenarios if label in estimates["scenario"]]
    estimates = estimates.filter(pl.col("method").is_in(methods)).sort(
        pl.col("scenario").cast(pl.Enum(scenarios)), pl.col("method").cast(pl.Enum(methods)), "column"
    )
    names = [context.scenarios[s].variable_names([j])[j] for s, j in estimates["scenario", "column"].rows()]
    bias = pl.col("mean") - pl.col("truth")
    frame = estimates.select(
        "scenario",
        "method",
        pl.Series("variable", names, pl.String),
        "truth",
        bias=bias,
        bias_se="mean_se",
        sd="sd",
        rmse=(bias**2 + pl.col("sd").fill_null(0) ** 2 * (1 - 1 / pl.col("reps"))).sqrt(),
        reps="reps",
    )
    cells: dict[Key, TableCell] = {}
    truths: dict[str, set[float]] = {}
    missed = set(context.analysis.missed["scenario", "method"].rows())
    for scenario, method, name, truth, value, se, sd, _, _ in frame.rows():
        flag = text.FAILED if (scenario, method) in missed else ""
        truths.setdefault(name, set()).add(truth)
        cells[scenario, method, name, "Bias"] = TableCell(text.estimate(value, se), flag=flag)
        # The standard error of a standard deviation is about that of the mean over the root of 2.
        cells[scenario, method, name, "SD"] = TableCell(
            text.estimate(sd, se and se / math.sqrt(2)), flag=flag
        )
    titles = {
        name: labels.get(name, name)
        + (f" = {min(values):.4g}".replace("-", text.MINUS) if len(values) == 1 else "")
        for name, values in truths.items()
    }
    down = [*scenario_dimensions(context, scenarios, labels), method_dimension(context, labels)]
    across = [
        Dimension("variable", "", lambda key: TableCell(titles[key[2]])),
        Dimension("figure", "", lambda key: TableCell(key[3])),
    ]
    if len(scenarios) > 1:
        frame = frame.join(parameter_frame(context.study.scenarios), "scenario", maintain_order="left")
    note = f"{NOTE} {MISSED}" if any(cell.flag for cell in cells.values()) else NOTE
    return pivoted("Bias and spread of the coefficients", cells, down, across, frame, note)
