"""What a search for a variable finds besides its shares: its columns, and their figures in the final fits."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from workbench.analysis.scores import FINISHED
from workbench.analysis.variables import variable_numbers
from workbench.report.coefficient_words import contrast
from workbench.report.context import Context
from workbench.report.figure import DIGITS
from workbench.report.page import Terms


def final_fits(context: Context, scenario: str) -> pl.DataFrame:
    """Of the methods that compete. Only a user's table has any."""
    competes = pl.col("method").is_in(context.analysis.contestants)
    finals = context.analysis.records.finals
    return finals.filter(pl.col("status").is_in(FINISHED), competes, scenario=scenario).collect()


def terms(context: Context, scenario: str, finals: pl.DataFrame, variables: Sequence[int]) -> Terms:
    """The columns of these variables, such as a factor's levels."""
    info = next(own for own in context.analysis.study.scenarios if own.label == scenario)
    if finals.is_empty() and info.blocks is None:
        return Terms()
    places, numbers = {variable: place for place, variable in enumerate(variables)}, variable_numbers(info)
    columns = [column for column, variable in enumerate(numbers) if variable in places]
    promising = {method.label for method in context.study.methods if method.guarantee}
    figures: dict[str, dict[str, list[float | None]]] = {}
    for final in finals.iter_rows(named=True):
        coefficients = np.full(info.p, np.nan)
        coefficients[final["columns"] or []] = final["values"] or []
        given = {
            "final coefficient": None if final["intercept"] is None else coefficients,
            "adjusted p-value" if final["method"] in promising else "p-value": final["p_values"],
            "score": final["variable_scores"] if final["p_values"] is None else None,
        }
        for kind, values in given.items():
            if values is not None:
                own = pl.Series(values, dtype=pl.Float64).gather(columns).round_sig_figs(DIGITS)
                figures.setdefault(kind, {})[final["method"]] = own.fill_nan(None).to_list()
    names = [contrast(name, info.references) for name in info.variable_names(columns).values()]
    return Terms(names, [places[numbers[column]] for column in columns], figures)
