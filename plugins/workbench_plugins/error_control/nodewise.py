"""The lasso of each column on others, which is how a sparse precision matrix is estimated."""

import math
from typing import TYPE_CHECKING

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.descent import (
    State,
    descend,
    enough_sweeps,
    new_state,
    refresh_gradient,
)
from workbench_plugins.solvers.kernels.pieces import LASSO, Pieces
from workbench_plugins.solvers.kernels.vectors import dot, subtract_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_COLUMNS = 10_000
"""Their Gram matrix takes 800 MB."""
ROUNDS = 3
TOLERANCE = 1e-9
MOST_JOINING = 16


def too_wide(data: wb.Data) -> str | None:
    if data.p > MOST_COLUMNS:
        return f"it takes at most {MOST_COLUMNS:,} columns, not {data.p:,}; try multi_split"
    return None


def nodewise(gram: wb.FloatArray, n: int, *, earlier_only: bool = False) -> "csr_array":
    """A row of coefficients for each column of a correlation matrix, on all others or on those before it."""
    from scipy.sparse import csr_array

    p = len(gram)
    level = math.sqrt(math.log(max(p, 2)) / n)
    # A lasso selects no more columns than there are rows.
    room = p * min(n, p) + 1
    values, columns, ends = np.empty(room), np.empty(room, np.intp), np.zeros(p + 1, np.intp)
    _scaled_lassos(gram, level, earlier_only, LASSO, new_state(p), values, columns, ends)
    return csr_array((values[: ends[-1]], columns[: ends[-1]], ends), shape=gram.shape)


@wb.kernel
def _scaled_lassos(
    gram: wb.FloatArray,
    level: float,
    earlier_only: bool,
    lasso: Pieces,
    state: State,
    values: wb.FloatArray,
    columns: wb.IntArray,
    ends: wb.IntArray,
) -> None:
    """Lambda is ``level`` times the size of the column's own residual (Sun and Zhang's scaled lasso).

    Each is solved on a working set, which grows until no other column's gradient is above lambda.
    """
    p = len(gram)
    members, inside, everywhere, outside = np.empty(p, np.intp), np.empty((p, p)), np.empty(p), np.empty(p)
    b, c, g, ones = np.empty(p), np.empty(p), np.empty(p), np.empty(p)
    for k in range(p):
        ones[k] = 1.0
    for j in range(p):
        size, left, state.size[0] = 0, 1.0, 0
        candidates = j if earlier_only else p
        for k in range(candidates):
            outside[k] = gram[j, k]
        outside[j] = 0.0
        for _ in range(ROUNDS):
            lam, solved = level * left, False
            while True:
                known, size = size, _join(outside[:candidates], lam, members, size)
                if solved and size == known:
                    break
                for at in range(known, size):
                    b[at], c[at], state.inside[at] = 0.0, gram[j, members[at]], 0
                    for other in range(at + 1):
                        inside[at, other] = inside[other, at] = gram[members[at], members[other]]
                own = b[:size]
                refresh_gradient(inside, c[:size], own, g[:size], state)
                descend(
                    lasso,
                    inside,
                    c[:size],
                    own,
                    g[:size],
                    ones[:size],
                    lam,
                    TOLERANCE,
                    enough_sweeps(own),
                    state,
                )
                solved, count = True, 0
                for at in range(size):
                    everywhere[members[at]], state.queue[count] = b[at], members[at]
                    count += b[at] != 0
                for k in range(candidates):
                    outside[k] = gram[j, k]
                subtract_rows(outside[:candidates], everywhere, gram, state.queue[:count])
                for k in members[:size]:
                    outside[k] = 0.0
                outside[j] = 0.0
            left = math.sqrt(max(gram[j, j] - dot(b[:size], c) - dot(b[:size], g), 1e-4))
        end = ends[j]
        for at in range(size):
            values[end], columns[end] = b[at], members[at]
            end += b[at] != 0 and end + 1 < len(values)
        ends[j + 1] = end


@wb.inlined
def _join(gradient: wb.FloatArray, lam: float, members: wb.IntArray, size: int) -> int:
    """Add the columns whose gradient is furthest above lambda to the ``size`` members, and count them all."""
    end, least = size, lam + TOLERANCE
    for k in range(len(gradient)):
        if abs(gradient[k]) > least:
            # Kept in falling order, so that the weakest gives way.
            at = end = min(end, size + MOST_JOINING - 1)
            while at > size and abs(gradient[members[at - 1]]) < abs(gradient[k]):
                members[at], at = members[at - 1], at - 1
            members[at], end = k, end + 1
            if end == size + MOST_JOINING:
                least = abs(gradient[members[end - 1]])
    return end
