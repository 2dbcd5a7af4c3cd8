"""A penalty as the kernels read it: its pieces, or else a table of its formula."""

from itertools import pairwise

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.penalty import Form
from workbench_plugins.solvers.kernels.pieces import Pieces
from workbench_plugins.solvers.tabulation import tabulate


def form_of(penalty: wb.Penalty) -> Form | str:
    """Or the reason why it has none."""
    return penalty.derived(_form)


def rates_of(form: Form | str) -> wb.Piece | None:
    """If the penalty is lambda times one piece, that piece. Its slope is then a ridge term."""
    return form.rates if isinstance(form, Pieces) else None


def _form(penalty: wb.Penalty) -> Form | str:
    if not isinstance(penalty, wb.PiecewisePenalty) or (affine := penalty.affine_pieces) is None:
        return tabulate(penalty)
    if affine[0, :, 1:].any() and penalty.value(np.geomspace(1e-6, 1e6, 13), 0.0).any():
        return "it must vanish at lambda 0"
    continuous, shape = True, penalty.shape
    for lam in (1e-3, 1.0):
        for below, above in pairwise(wb.Piece(*piece) for piece in penalty.pieces(lam)):
            rise = above.intercept - below.intercept + (above.slope - below.slope) * above.start
            if rise > 1e-9 * lam:
                return "its derivative must not jump upward"
            continuous &= rise >= -1e-9 * lam
    return Pieces(affine, shape.convex, shape.sparse, shape.jumps, bool(continuous))
