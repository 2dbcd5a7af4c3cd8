"""Cox's partial likelihood, in the terms of ``loss.py``."""

from typing import Any

import numpy as np

import workbench as wb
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

# The table's own rows: then come the fields of the risk sets, the latest sums, and those of the Hessian.
OFFSET, SPARE, SETS = range(FIRST_OWN, FIRST_OWN + 3)
LATEST = SETS + len(RiskSets._fields)
FIXED = LATEST + SUMS
HEIGHT = FIXED + SUMS
AT_RISK, EVENTS = range(FIRST_OWN_COUNT, FIRST_OWN_COUNT + 2)


def store_sets(table: wb.FloatArray, sets: RiskSets) -> None:
    table[HEADER, [AT_RISK, EVENTS]] = len(sets.order), len(sets.shares)
    for row, field in zip(table[SETS:LATEST], map(np.asarray, sets), strict=True):
        row.view(field.dtype)[: len(field)] = field


@wb.inlined
def _stored_sets(table: wb.FloatArray) -> RiskSets:
    at_risk, events, fields = int(table[HEADER, AT_RISK]), int(table[HEADER, EVENTS]), table[SETS:]
    integers = fields.view(np.uint32)
    return RiskSets(
        integers[0, :at_risk],
        integers[1, :at_risk],
        fields[2, :at_risk],
        integers[3, :events],
        integers[4, :events],
        fields[5, :events],
        fields[6, :events],
    )


@wb.kernel
def cox(address: Any) -> bool:
    table, request, n = table_at(address)
    sets, latest, fixed, spare = _stored_sets(table), table[LATEST:FIXED], table[FIXED:], table[SPARE, :n]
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
