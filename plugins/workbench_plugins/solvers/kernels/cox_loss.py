"""Cox's partial likelihood, in the terms of ``loss.py``."""

from typing import Any

import numpy as np

import workbench as wb
from workbench_plugins.families.range_sums import RangeSums
from workbench_plugins.families.risk_sets import (
    SUMS,
    RiskSets,
    differentiate,
    hessian_diagonal,
    hessian_times,
    sum_risks,
)
from workbench_plugins.solvers.kernels.loss import (
    CURVATURES,
    DIAGONAL,
    ETA,
    FIRST_OWN,
    FIRST_OWN_COUNT,
    FIX_HESSIAN,
    GRADIENT,
    HEADER,
    RESIDUALS,
    VECTOR,
    table_at,
)
from workbench_plugins.solvers.kernels.vectors import ZERO, assign

# The table's own rows: the latest sums, those of the Hessian, and a row for each field of the risk sets.
# The terms and nodes of any ranges are longer, and run on through the rest.
OFFSET, SPARE, LATEST = range(FIRST_OWN, FIRST_OWN + 3)
FIXED = LATEST + SUMS
SETS = FIXED + SUMS
RANGES = SETS + len(RiskSets._fields)
AT_RISK, EVENTS, BOUNDS, LATE, TERMS, NODES = range(FIRST_OWN_COUNT, FIRST_OWN_COUNT + 6)


def height(sets: RiskSets, n: int) -> int:
    return RANGES + (len(sets.ranges.terms) // 2 + len(sets.ranges.nodes)) // n + 1


def store_sets(table: wb.FloatArray, sets: RiskSets) -> None:
    terms, results, nodes = sets.ranges
    counted: Any = sets.order, sets.shares, sets.bounds, results, terms, nodes
    table[HEADER, AT_RISK : NODES + 1] = list(map(len, counted))
    rows = *table[SETS:RANGES], table[RANGES:].ravel()[len(nodes) :]
    fields: Any = *sets[:-1], results, terms
    for row, field in zip(rows, fields, strict=True):
        row.view(field.dtype)[: len(field)] = field


@wb.inlined
def _stored_sets(table: wb.FloatArray) -> RiskSets:
    counts, fields, rest = table[HEADER], table[SETS:], table[RANGES:].ravel()
    at_risk, events, nodes = int(counts[AT_RISK]), int(counts[EVENTS]), int(counts[NODES])
    integers, terms = fields.view(np.uint32), rest[nodes:].view(np.uint32)[: int(counts[TERMS])]
    return RiskSets(
        integers[0, :at_risk],
        integers[1, :at_risk],
        fields[2, :at_risk],
        integers[3, :events],
        integers[4, :events],
        fields[5, :events],
        fields[6, :events],
        fields[7, :events],
        integers[8, : int(counts[BOUNDS])],
        RangeSums(terms, integers[9, : int(counts[LATE])], rest[:nodes]),
    )


@wb.kernel
def cox(address: Any) -> bool:
    table, request, n = table_at(address)
    sets, latest, fixed, spare = _stored_sets(table), table[LATEST:FIXED], table[FIXED:SETS], table[SPARE, :n]
    if request == GRADIENT:
        for i in range(n):
            spare[i] = table[ETA, i] + table[OFFSET, i]
        sum_risks(sets, spare, latest, bool(ZERO))
        differentiate(sets, latest, table[RESIDUALS, :n])
    elif request == DIAGONAL:
        hessian_diagonal(sets, latest, table[CURVATURES, :n])
    elif request == FIX_HESSIAN:
        for row in range(SUMS):
            assign(fixed[row], latest[row])
    else:
        assign(spare, table[VECTOR])
        hessian_times(sets, fixed, spare, table[VECTOR, :n])
    return True
