"""Passes over the row-major X that all folds share, and a single-precision copy of some of its columns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import workbench as wb
from workbench_plugins.solvers.kernels.lanes import add_multiples, dots, prefetch
from workbench_plugins.solvers.kernels.linear_algebra import subtract_row

RUN = 64


class SharedRows(NamedTuple):
    """The problem's variables in X. The first is the intercept, whose column is one past X's last."""

    X: wb.FloatArray
    observations: wb.IntArray  # their rows of X
    mean: wb.FloatArray  # by column
    scale: wb.FloatArray  # by column: one over the problem's
    columns: wb.IntArray  # by variable
    single: NDArray[np.float32]  # the copy: a row for each variable that it holds
    slots: wb.IntArray  # by variable: its row of the copy, or -1. Then the number of rows in use
    rough: wb.BoolArray  # one flag: whether single precision still serves
    places: wb.IntArray  # 0, 1, 2 and so on, for each variable
    picked: wb.IntArray  # scratch: the slots or columns of some variables
    by_column: wb.FloatArray  # scratch
    spare: NDArray[np.float32]  # scratch: three rows


@wb.kernel
def read_columns(
    X: wb.FloatArray,
    index: wb.IntArray,
    mean: wb.FloatArray,
    scale: wb.FloatArray,
    columns: wb.IntArray,
    out: NDArray[Any],
) -> None:
    """Fill each row of ``out`` with a standardised column."""
    n, p = len(index), X.shape[1]
    # Eight observations fill a cache line of each row. The last eight may overlap those before them.
    for start in range(0, n if n >= 8 else 0, 8):
        i = min(start, n - 8)
        near, far = index[i:], index[min(i + 8, n - 8) :]
        now = near[0], near[1], near[2], near[3], near[4], near[5], near[6], near[7]
        ahead = far[0], far[1], far[2], far[3], far[4], far[5], far[6], far[7]
        for at in range(len(columns)):
            j = np.uintp(min(columns[at], p - 1))
            centre, factor = mean[j], scale[j]
            for k in range(8):
                out[at, np.uintp(i + k)] = (X[np.uintp(now[k]), j] - centre) * factor
                prefetch(X, ahead[k] * p + np.intp(j))
    for at in range(len(columns)):
        j = columns[at]
        for i in range(n if n < 8 or j == p else 0):
            out[at, i] = 1.0 if j == p else (X[index[i], j] - mean[j]) * scale[j]


@wb.subroutine
def pick_slots(rows: SharedRows, chosen: wb.IntArray) -> bool:
    """Whether the copy holds all these variables."""
    held = True
    for at, j in enumerate(chosen):
        rows.picked[at] = rows.slots[j]
        held &= rows.slots[j] >= 0
    return held


@wb.subroutine
def hold(rows: SharedRows, chosen: wb.IntArray) -> None:
    """Copy those of these variables that are missing. If they do not fit, the copy is given up for good."""
    used, count = rows.slots[-1], 0
    for j in chosen:
        rows.picked[count] = rows.columns[j]
        count += rows.slots[j] < 0
    if used + count > len(rows.single):
        for j in range(len(rows.columns)):
            rows.slots[j] = -1
        rows.slots[-1] = len(rows.single)
    elif count:
        read_columns(
            rows.X, rows.observations, rows.mean, rows.scale, rows.picked[:count], rows.single[used:]
        )
        for j in chosen:
            if rows.slots[j] < 0:
                rows.slots[j] = rows.slots[-1]
                rows.slots[-1] += 1


@wb.subroutine
def read_variables(rows: SharedRows, chosen: wb.IntArray, start: int, end: int, out: wb.FloatArray) -> None:
    """Some observations, in a row of ``out`` for each variable. They may be rounded to single precision."""
    if pick_slots(rows, chosen):
        for at in range(len(chosen)):
            source, target = rows.single[rows.picked[at], start:end], out[at]
            for i in range(len(source)):
                target[i] = source[i]
    else:
        for at, j in enumerate(chosen):
            rows.picked[at] = rows.columns[j]
        read_columns(
            rows.X, rows.observations[start:end], rows.mean, rows.scale, rows.picked[: len(chosen)], out
        )


@wb.subroutine
def linear_predictor(rows: SharedRows, b: wb.FloatArray, offset: wb.FloatArray, eta: wb.FloatArray) -> None:
    X, index, coefs, level = rows.X, rows.observations, rows.by_column, b[0]
    for column in range(len(coefs)):
        coefs[column] = 0.0
    for j in range(1, len(b)):
        column = rows.columns[j]
        coefs[column] = b[j] * rows.scale[column]
        level -= coefs[column] * rows.mean[column]
    # Four rows far apart, since the processor reads ahead only along long runs of memory.
    gap = len(eta) // 4
    for i in range(gap):
        found = dots((X[index[i]], X[index[i + gap]], X[index[i + 2 * gap]], X[index[i + 3 * gap]]), coefs)
        for k in range(4):
            eta[i + k * gap] = found[k] + level + offset[i + k * gap]
    for i in range(4 * gap, len(eta)):
        eta[i] = dots((X[index[i]],), coefs)[0] + level + offset[i]


@wb.subroutine
def cross(rows: SharedRows, v: wb.FloatArray, out: wb.FloatArray) -> None:
    """Every variable's product with v."""
    X, index, sums, total = rows.X, rows.observations, rows.by_column, 0.0
    for column in range(len(sums)):
        sums[column] = 0.0
    gap = len(v) // 4
    # The last runs first, which ``linear_predictor`` has just left in the cache.
    for end in range(gap, 0, -RUN):
        for i in range(max(end - RUN, 0), end):
            factors = v[i], v[i + gap], v[i + 2 * gap], v[i + 3 * gap]
            four = X[index[i]], X[index[i + gap]], X[index[i + 2 * gap]], X[index[i + 3 * gap]]
            add_multiples(sums, factors, four)
            total += (factors[0] + factors[1]) + (factors[2] + factors[3])
    for i in range(4 * gap, len(v)):
        subtract_row(sums, -v[i], X[index[i]])
        total += v[i]
    out[0] = total
    for j in range(1, len(out)):
        column = rows.columns[j]
        out[j] = (sums[column] - total * rows.mean[column]) * rows.scale[column]
