"""Telling a user which columns were set aside."""

import numpy as np

from workbench.arrays import BoolArray, IntArray
from workbench.contracts.data import Data

MOST_NAMED = 10


def column_notices(data: Data, varies: BoolArray, twin: IntArray) -> tuple[str, ...]:
    notices = []
    constant = (~varies).nonzero()[0]
    if len(constant):
        names = [data.column_name(j) for j in constant[:MOST_NAMED]]
        within = "" if data.entry is None and data.strata is None else " within every risk set"
        notices.append(f"Constant{within}, so left out: {_listed(names, len(constant))}.")
    repeats = (twin != np.arange(len(twin))).nonzero()[0]
    if len(repeats):
        pairs = [f"{data.column_name(j)} = {data.column_name(twin[j])}" for j in repeats[:MOST_NAMED]]
        notices.append(
            f"Equal up to scale and sign: {_listed(pairs, len(repeats))}. "
            "Methods with a ridge term share the effect; the others use the first column, "
            "or the one that is penalised least."
        )
    return tuple(notices)


def level_notices(data: Data, is_level: BoolArray) -> tuple[str, ...]:
    """Of the constant columns that a fit without an intercept can use."""
    if data.penalty_weights is not None:
        is_level = is_level & (data.penalty_weights > 0) & (data.penalty_weights < np.inf)
    columns = is_level.nonzero()[0]
    names = [data.column_name(j) for j in columns[:MOST_NAMED]]
    if not names:
        return ()
    return (f"Constant, so it acts as a penalised intercept: {_listed(names, len(columns))}.",)


def _listed(shown: list[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown)} more" if total > len(shown) else "")
