"""The fitted effect of each variable that a formula bends, as a curve over its range."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from workbench.analysis.inference import Inference
from workbench.arrays import FloatArray
from workbench.contracts.fit import Fit
from workbench.tables.coding import Variable
from workbench.tables.formulas.expressions import Expression, columns_of
from workbench.tables.formulas.terms import Term, by_name, design
from workbench.tables.table import Table

POINTS, MOST_CURVES, RUG = 80, 6, 300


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
    if (inputs := table.inputs) is None:
        return
    names, cells = inputs.names or (), inputs.X
    columns, variables = by_name(names, cells), {each.name: each for each in table.variables}
    typical = {name: np.median(columns[name]) if name in variables else 0.0 for name in names}
    chosen = {(table.data.names or ())[column] for column in fit.support}
    selected = [term for term in table.terms if chosen.intersection(term.columns)]
    for name in dict.fromkeys(name for term in selected for name in _bent(term) if name in variables):
        own = [term for term in selected if name in term.variables]
        partners = [
            variables[each] for each in dict.fromkeys(n for term in own for n in term.variables if n != name)
        ]
        x, by = (
            columns[name],
            next((each for each in partners if _groups(each, columns[each.columns[0]])), None),
        )
        frames = []
        for group, setting in (_groups(by, columns[by.columns[0]]) if by else {"": {}}).items():
            # A group's curve stops where its own rows do.
            seen = x[np.all([x == x, *(columns[key] == cell for key, cell in setting.items())], axis=0)]
            if not len(seen):
                continue
            grid = np.union1d(
                np.linspace(seen.min(), seen.max(), POINTS), np.quantile(seen, np.linspace(0, 1, 21))
            )
            rows = np.tile(list((typical | setting).values()), (len(grid) + 1, 1))
            rows[1:, names.index(name)] = grid
            X = design(own, names, rows)
            wide = np.tile(np.nan_to_num(design(table.terms, names, rows[:1])), (len(X), 1))
            wide[:, np.isin(table.data.names or (), [each for term in own for each in term.columns])] = X
            frames.append(_curve(grid, wide, fit, inference).with_columns(group=pl.lit(group)))
        held = [
            f"{each.name} = {each.levels[0] if each.levels else format(typical[each.name], '.4g')}"
            for each in partners
            if each is not by
        ]
        known = np.unique(inputs.rows.cells()[:, names.index(name)])
        known = known[~np.isnan(known)]
        rug = known[np.unique(np.linspace(0, len(known) - 1, RUG).round().astype(np.intp))]
        if frames and len(frame := pl.concat(frames).filter(pl.col("effect").is_finite())):
            yield Curves(name, [term.name for term in own], frame, float(typical[name]), held, rug)


def _bent(term: Term) -> Iterator[str]:
    for basis in term.bases:
        for operand in basis.of:
            sources = columns_of(operand)
            if basis.knots or (isinstance(operand, Expression) and len(set(sources)) == 1):
                yield from sources


def _groups(variable: Variable, cells: FloatArray) -> dict[str, dict[str, float]]:
    """For each of its few values, the cells of its columns. Empty if it has many."""
    if variable.levels is None:
        values = np.unique(cells)
        return (
            {f"{variable.name} = {each:g}": {variable.name: each} for each in values}
            if len(values) == 2
            else {}
        )
    indicators = np.eye(len(variable.levels))[:, 1:].tolist()
    return {
        f"{variable.name} = {level}": dict(zip(variable.columns, row, strict=True))
        for level, row in zip(variable.levels[:MOST_CURVES], indicators, strict=False)
    }


def _curve(grid: FloatArray, X: FloatArray, fit: Fit, inference: Inference | None) -> pl.DataFrame:
    """The first row of X is the one that the others are set against."""
    is_defined = np.isfinite(X).all(axis=1)
    eta = np.where(is_defined, fit.eta(np.nan_to_num(X, posinf=0, neginf=0)), np.nan)
    found = {"x": grid, "effect": eta[1:] - eta[0]}
    if inference is not None and inference.joint is not None:
        found |= zip(("estimate", "low", "high"), inference.joint.intervals(X[1:] - X[0]), strict=True)
    return pl.DataFrame(found)
