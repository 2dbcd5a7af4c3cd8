"""Results as if each block of columns, such as a factor, were a single column."""

from collections import Counter, defaultdict
from dataclasses import replace

import msgspec
import polars as pl

from workbench.analysis.records import SELECTS, SUPPORT, Records, ScenarioInfo


def variable_numbers(scenario: ScenarioInfo) -> list[int]:
    """For each column, the number of its variable."""
    numbers: dict[object, int] = {}
    return [numbers.setdefault(label, len(numbers)) for label in scenario.blocks or range(scenario.p)]


def _collapsed(scenario: ScenarioInfo) -> ScenarioInfo:
    if scenario.blocks is None:
        return scenario
    numbers, sizes = variable_numbers(scenario), Counter(scenario.blocks)
    own_names = scenario.variable_names(range(scenario.p))
    names = {label: label if sizes[label] > 1 else own_names[j] for j, label in enumerate(scenario.blocks)}
    kept = sorted({numbers[column] for column in scenario.kept or ()})
    return msgspec.structs.replace(scenario, p=len(names), names=list(names.values()), kept=kept, blocks=None)


def by_variable(records: Records) -> Records:
    """Records of which variables are selected and which are true: those that have any such column.

    Only the supports of the fits and the truths are converted. Coefficients cannot be read from the result.
    """
    scenarios = records.study.scenarios
    if all(scenario.blocks is None for scenario in scenarios):
        return records
    alike = defaultdict(list)
    for scenario in scenarios:
        alike[() if scenario.blocks is None else tuple(variable_numbers(scenario))].append(scenario.label)

    def converted(frame: pl.LazyFrame, selects: pl.Expr | bool = True) -> pl.LazyFrame:
        parts = []
        for numbers, labels in alike.items():
            support = SUPPORT
            if numbers:
                number = pl.element().replace_strict(range(len(numbers)), numbers, return_dtype=pl.UInt32)
                support = support.list.eval(number).list.unique().list.sort()
            ones = pl.lit(1.0).repeat_by(support.list.len())
            own = frame.filter(pl.col("scenario").is_in(labels))
            parts.append(
                own.with_columns(support=pl.when(selects).then(support), columns=support, values=ones)
            )
        return pl.concat(parts)

    study = msgspec.structs.replace(records.study, scenarios=list(map(_collapsed, scenarios)))
    return replace(
        records, study=study, fits=converted(records.fits, SELECTS), truths=converted(records.truths)
    )
