"""The quadratic model of a loss on blocks.

The model is known by its exact gradient at an origin, and by ``roots``, whose products make up its Hessian.
Those are mostly in single precision, which halves the work. They only ever multiply the move away from the
origin, so their rounding is relative to the move, and a second step from the result removes it.
"""

import math
from typing import NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.design import Design, span
from workbench_plugins.solvers.kernels.loss import SMALLEST_CURVATURE, Loss, times_hessian
from workbench_plugins.solvers.kernels.members import COVERED, VARIABLES, Members
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.kernels.vectors import Reals, assign, clear, dot, products
from workbench_plugins.solvers.padding import PADDED_TO, padded_length, padded_matrix, padded_zeros

ALWAYS_GRAM, ROWS_PER_COLUMN = 128, 8
"""The Gram matrix is formed for this many columns, or for more if there are this many rows for each."""
NONCONVEX_GRAM = 600
"""A flat penalty leaves the model nearly singular, where sweeps need the Newton steps that this allows."""
DEPTH = 4
"""How many sweeps Anderson's extrapolation remembers."""
MEMBERS, FACTORED, STALENESS = range(3)


class BlockModel(NamedTuple):
    """Member k has the places ``starts[k]:starts[k + 1]``.

    Two columns' entry of the Hessian is the start of one's root times the other's root from ``half`` on.
    Where the Hessian in eta is diagonal, that is all of both. Otherwise a root is a column, and then its
    product with that Hessian.
    """

    form: Form
    roots: Reals
    half: int
    gram: Reals  # in use while it has room for all members
    starts: wb.IntArray
    curvatures: wb.FloatArray  # what a sweep takes for that within each member
    lams: wb.FloatArray
    neg_gradient: wb.FloatArray  # at the origin
    coefs: wb.FloatArray
    counts: wb.IntArray  # members; places in the Cholesky factor; sweeps that a fresh factor would have saved
    by_place: Reals  # Anderson's steps and moves; the last step; the present step; a jump
    changes: Reals  # what each of Anderson's moves changed; the last change; the present one; a jump's
    normal: wb.FloatArray  # Anderson's normal equations, and their factor
    R: wb.FloatArray
    factored: wb.IntArray  # the place of each row of R
    spare: wb.FloatArray


@wb.inlined
def padded(count: int) -> int:
    """As ``padded_length``, in single precision."""
    return -(-4 * count // PADDED_TO) * (PADDED_TO // 4)


def new_block_model(form: Form, capacity: int, n: int, is_diagonal: bool, by_tangents: bool) -> BlockModel:
    # Near separation, moving slopes magnify any rounding.
    dtype = np.float64 if by_tangents else np.float32
    gram_room = ALWAYS_GRAM if form.convex and not by_tangents else NONCONVEX_GRAM
    room, n = min(capacity, max(gram_room, n // ROWS_PER_COLUMN)), padded_length(n, np.float32)
    half, width = 0 if is_diagonal else n, padded_length(room, np.float32)
    roots, gram = padded_matrix(capacity, half + n, dtype), padded_zeros(room, width, dtype)
    by_place = padded_zeros(2 * DEPTH + 3, padded_length(capacity, np.float32), dtype)
    changes = padded_zeros(DEPTH + 3, max(half + n, width), dtype)
    starts, factored = np.zeros((2, capacity + 1), np.intp)
    curvatures, lams, neg_gradient, coefs, spare = np.empty((5, max(capacity, n) + DEPTH))
    return BlockModel(
        form=form,
        roots=roots,
        half=half,
        gram=gram,
        starts=starts,
        curvatures=curvatures,
        lams=lams,
        neg_gradient=neg_gradient,
        coefs=coefs,
        counts=np.zeros(3, np.intp),
        by_place=by_place,
        changes=changes,
        normal=np.empty((2 * DEPTH, DEPTH)),
        R=np.empty((room, room)),
        factored=factored,
        spare=spare,
    )


@wb.subroutine
def _block_curvature(roots: Reals, half: int) -> float:
    """An update still descends if it takes more than half of the block's largest curvature.

    That lies between the Hessian's largest diagonal entry and Gershgorin's bound.
    """
    lower = upper = SMALLEST_CURVATURE
    for a in range(len(roots)):
        total = 0.0
        for b in range(len(roots)):
            entry = abs(dot(roots[a, half:], roots[b]))
            total, lower = total + entry, max(lower, entry)
        upper = max(upper, total)
    return max(lower, 0.6 * upper)


@wb.subroutine
def _fill_root(model: BlockModel, loss: Loss, cells: wb.FloatArray, root: Reals) -> None:
    n = len(cells)
    clear(root)
    if loss.is_diagonal:
        for i in range(n):
            root[i] = math.sqrt(loss.fixed[i]) * cells[i]
    else:
        times_hessian(loss, cells, model.spare)
        assign(root[:n], cells)
        assign(root[model.half : model.half + n], model.spare)


@wb.subroutine
def cover_members(model: BlockModel, design: Design, loss: Loss, members: Members) -> None:
    """Extend the Hessian to the members that it lacks."""
    roots, gram = model.roots, model.gram
    if members.counts[COVERED] == 0:
        model.counts[FACTORED] = 0
    model.counts[MEMBERS] = members.counts[VARIABLES]
    for member in range(members.counts[COVERED], members.counts[VARIABLES]):
        first, end = span(design.starts, members.variables[member])
        old = model.starts[member]
        new = model.starts[member + 1] = old + np.intp(end - first)
        for place in range(old, new):
            _fill_root(model, loss, design.rows[members.coefficients[place]], roots[place])
            if new <= len(gram):
                products(roots[: place + 1], roots[place, model.half :], gram[place])
                for other in range(place):
                    gram[other, place] = gram[place, other]
        model.curvatures[member] = _block_curvature(roots[old:new], model.half)
