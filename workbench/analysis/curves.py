"""The fitted effect of each variable that a formula bends, as a curve over its range."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from workbench.analysis.inference import Inference
from workbench.analysis.joint import Joint
from workbench.arrays import FloatArray
from workbench.contracts.fit import Fit
from workbench.tables.coding import Variable
from workbench.tables.formulas.expressions import Columns, Expression, columns_of
from workbench.tables.formulas.terms import Term, by_name, design
from workbench.tables.table import Table

POINTS, MOST_CURVES, RUG = 80, 8, 300


class Curves(NamedTuple):
    variable: str
    terms: list[str]
    frame: pl.DataFrame
    """group, x and effect; with intervals, also their estimate, low and high."""
    median: float
    """The value of x at which each curve is 0."""
    held: list[str]
    """The values of the variables that it interacts with, apart from the one that gives the groups."""
    rug: FloatArray


def curves(table: Table, fit: Fit, inference: Inference | None) -> Iterator[Curves]:
    """Each sums all the selected terms of its variable, such as x and its square."""
    if table.inputs is None:
        return
    joint = inference.joint if inference else None
    columns = by_name(table.inputs.names or (), table.inputs.rows.cells())
    variables = {each.name: each for each in table.variables}
    typical = {name: float(np.nanmedian(x)) if name in variables else 0.0 for name, x in columns.items()}
    selected, estimated = _terms_with(table, fit.support), _terms_with(table, joint.columns if joint else [])
    for name in dict.fromkeys(name for term in selected for name in _bent(term) if name in variables):
        linked = (
            other for term in (*selected, *estimated) if name in term.variables for other in term.variables
        )
        partners = [variables[other] for other in dict.fromkeys(linked) if other != name]
        by = next((each for each in partners if _groups(each, columns)), None)
        x, frames = columns[name], []
        for group, setting in (_groups(by, columns) if by else {"": {}}).items():
            # A group's curve stops where its own rows do.
            seen = x[np.all([~np.isnan(x), *(columns[key] == cell for key, cell in setting.items())], axis=0)]
            if len(seen):
                frames.append(
                    _curve(table, fit, joint, name, seen, typical | setting).with_columns(group=pl.lit(group))
                )
        held = [
            f"{each.name} = {each.levels[0] if each.levels else format(typical[each.name], '.4g')}"
            for each in partners
            if each is not by
        ]
        known = np.unique(x[~np.isnan(x)])
        rug = known[np.unique(np.linspace(0, len(known) - 1, RUG).round().astype(np.intp))]
        if frames and len(frame := pl.concat(frames).filter(pl.col("effect").is_finite())):
            own = [term.name for term in selected if name in term.variables]
            yield Curves(name, own, frame, typical[name], held, rug)


def _terms_with(table: Table, columns: Iterable[int]) -> list[Term]:
    names = {table.data.column_name(column) for column in columns}
    return [term for term in table.terms if names.intersection(term.columns)]


def _bent(term: Term) -> Iterator[str]:
    for basis in term.bases:
        for operand in basis.of:
            sources = columns_of(operand)
            if basis.knots or (isinstance(operand, Expression) and len(set(sources)) == 1):
                yield from sources


def _groups(variable: Variable, columns: Columns) -> dict[str, dict[str, float]]:
    """For each of its few values, the cells of its columns. Empty if it has too many to draw."""
    name, levels = variable.name, variable.levels
    if levels is None:
        values = np.unique(columns[name][~np.isnan(columns[name])])
        return {f"{name} = {each:g}": {name: each} for each in values} if len(values) == 2 else {}
    if len(levels) > MOST_CURVES:
        return {}
    return {
        f"{name} = {level}": {column: float(column == f"{name}={level}") for column in variable.columns}
        for level in levels
    }


def _curve(
    table: Table, fit: Fit, joint: Joint | None, name: str, seen: FloatArray, base: dict[str, float]
) -> pl.DataFrame:
    """The change from the row ``base``, as the one variable runs over the range that is ``seen``."""
    grid = np.union1d(np.linspace(seen.min(), seen.max(), POINTS), np.quantile(seen, np.linspace(0, 1, 21)))
    rows = np.tile(list(base.values()), (len(grid) + 1, 1))
    rows[1:, list(base).index(name)] = grid
    X = design(table.terms, list(base), rows)
    # A term such as log(a - b) may be undefined there. That matters only if it is used, and changes.
    is_defined = np.isfinite(X)
    is_used = np.isin(range(fit.p), np.union1d(fit.support, joint.columns if joint else []))
    is_used &= [name in term.variables for term in table.terms for _ in term.columns]
    X[~is_defined] = 0
    eta = np.where(is_defined[:, is_used].all(axis=1), fit.eta(X), np.nan)
    found = {"x": grid, "effect": eta[1:] - eta[0]}
    if joint is not None:
        found |= zip(("estimate", "low", "high"), joint.intervals(X[1:] - X[0]), strict=True)
    return pl.DataFrame(found)
