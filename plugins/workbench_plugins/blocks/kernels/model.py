"""A quadratic model of the loss over its "members": the blocks that are selected or about to be.

The model is known by its exact gradient at an origin, and by ``roots``, whose Gram matrix is its Hessian.
Both are in single precision, which halves the work. They only ever multiply the move away from the origin,
so their rounding is relative to the move, and a second step from the result removes it.
"""

from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.blocks.kernels.penalty import entry_size
from workbench_plugins.blocks.kernels.vectors import Single, length, padded, products
from workbench_plugins.solvers.kernels.lanes import dots

NEAR_ENTRY = 0.98
ALWAYS_GRAM, ROWS_PER_COLUMN = 128, 8
"""The Gram matrix is formed for this many columns, or for more if there are this many rows for each."""
SMALLEST_CURVATURE = 1e-14
DEPTH = 4
"""How many sweeps Anderson's extrapolation remembers."""
MEMBERS, FACTORED, STALENESS = range(3)


class Hessian(NamedTuple):
    """Block k has the ``rows`` ``starts[k]:starts[k + 1]``.

    A row's root is the row times ``scale``. If there is an ``order``, it is first put in that order, and
    each cell has a running mean taken off, in which that cell then gets its ``share``.
    """

    rows: wb.FloatArray
    starts: wb.IntArray
    scale: wb.FloatArray
    order: wb.IntArray
    shares: wb.FloatArray
    blocks: wb.IntArray  # the members, then all other blocks


class Model(NamedTuple):
    """Member k has the places ``starts[k]:starts[k + 1]``."""

    roots: Single
    gram: Single  # in use while it has room for all members
    starts: wb.IntArray
    curvatures: wb.FloatArray  # what a sweep takes for that within each member
    lams: wb.FloatArray
    neg_gradient: wb.FloatArray  # at the origin
    coefs: wb.FloatArray
    counts: wb.IntArray  # members; places in the Cholesky factor; sweeps that a fresh factor would have saved


class Work(NamedTuple):
    """Room for ``descend``."""

    by_place: Single
    changes: Single
    R: wb.FloatArray
    factored: wb.IntArray  # the place of each row of R
    spare: wb.FloatArray
    normal: wb.FloatArray  # Anderson's normal equations, and their factor


@wb.kernel
def new_model(rows: wb.FloatArray, starts: wb.IntArray, order: wb.IntArray) -> tuple[Hessian, Model, Work]:
    """With no members yet, and ``scale`` and ``shares`` to be filled."""
    count, n = rows.shape
    room = min(count, max(ALWAYS_GRAM, n // ROWS_PER_COLUMN))
    integers, reals, by_row = (
        np.zeros((4, count + 3), np.intp),
        np.empty((5, count + DEPTH)),
        np.zeros((2, n)),
    )
    for block in range(len(starts) - 1):
        integers[0, block] = block
    roots, gram = np.empty((count, padded(n)), np.float32), np.zeros((room, padded(room)), np.float32)
    by_place = np.zeros((2 * DEPTH + 3, padded(count)), np.float32)
    changes = np.zeros((DEPTH + 3, padded(max(n, room))), np.float32)
    return (
        Hessian(rows, starts, by_row[0], order, by_row[1], integers[0, : len(starts) - 1]),
        Model(roots, gram, integers[1], reals[0], reals[1], reals[2], reals[3], integers[2]),
        Work(by_place, changes, np.empty((room, room)), integers[3], reals[4], np.empty((2 * DEPTH, DEPTH))),
    )


@wb.subroutine
def _largest_curvature(roots: Single, sums: wb.FloatArray) -> tuple[float, float]:
    """Bounds on the largest eigenvalue of their Gram matrix: its largest diagonal entry, and Gershgorin's."""
    lower = upper = SMALLEST_CURVATURE
    for a in range(len(roots) - 1, -1, -1):
        sums[a] = 0.0
        for b in range(a, len(roots)):
            entry = abs(dots((roots[a],), roots[b])[0])
            sums[a] += entry
            sums[b] += entry if b > a else 0.0
            lower = max(lower, entry)
    for a in range(len(roots)):
        upper = max(upper, sums[a])
    return lower, upper


@wb.kernel
def curvature_bounds(roots: Single, starts: wb.IntArray) -> wb.FloatArray:
    bounds, sums = np.empty(len(starts) - 1), np.empty(len(roots))
    for block in range(len(bounds)):
        bounds[block] = _largest_curvature(roots[starts[block] : starts[block + 1]], sums)[1]
    return bounds


@wb.subroutine
def _fill_root(hessian: Hessian, row: wb.FloatArray, root: Single) -> None:
    _, _, scale, order, shares, _ = hessian
    mean = 0.0
    for at in range(len(order)):
        root[at] = scale[at] * (row[order[at]] - mean)
        mean = mean * (1 - shares[at]) + shares[at] * row[order[at]]
    for i in range(0 if len(order) else len(row)):
        root[i] = scale[i] * row[i]
    for i in range(len(order) or len(row), len(root)):
        root[i] = 0.0


@wb.subroutine
def add_members(
    hessian: Hessian,
    model: Model,
    lams: wb.FloatArray,
    P: wb.FloatArray,
    origin: wb.FloatArray,
    coefs: wb.FloatArray,
    tolerance: float,
) -> None:
    """``origin`` has a row of coefficients and one of their negative gradient. All go by block.

    Blocks beyond the ``lams`` are not there yet.
    """
    blocks, roots, gram = hessian.blocks, model.roots, model.gram
    for at in range(model.counts[MEMBERS], len(lams)):
        block, member = blocks[at], model.counts[MEMBERS]
        first, end = hessian.starts[block], hessian.starts[block + 1]
        used = length(origin[0], first, end) > 0 or length(coefs, first, end) > 0
        raised = (length(origin[1], first, end) - tolerance / 4) / NEAR_ENTRY
        if not (used or entry_size(P, lams[block], raised) > 0):
            continue
        blocks[at], blocks[member] = blocks[member], block
        old = model.starts[member]
        new = model.starts[member + 1] = old + end - first
        for place in range(old, new):
            _fill_root(hessian, hessian.rows[first + place - old], roots[place])
            if new <= len(gram):
                products(roots[: place + 1], roots[place], gram[place])
                for other in range(place):
                    gram[other, place] = gram[place, other]
        lower, upper = _largest_curvature(roots[old:new], model.coefs)
        # An update still descends if it takes more than half of the largest curvature.
        model.curvatures[member] = max(lower, 0.6 * upper)
        model.counts[MEMBERS] += 1


@wb.subroutine
def drop_members(model: Model) -> None:
    """So that they take up a new ``scale`` when they are added again."""
    model.counts[MEMBERS] = model.counts[FACTORED] = 0
