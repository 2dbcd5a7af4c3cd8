"""What a kernel asks of a penalty p on a variable's size t. Only the form that a study uses is compiled."""

import math

import workbench as wb
from workbench_plugins.solvers.kernels import pieces, table
from workbench_plugins.solvers.kernels.pieces import Pieces
from workbench_plugins.solvers.kernels.table import Table

Form = Pieces | Table

STEEPEST = 1e100
"""Stands for an infinite slope, which would turn into NaN beside a zero."""

derivatives = wb.by_type({Pieces: pieces.derivatives, Table: table.derivatives})
"""``(form, lam, t)``: the first and the second."""

value_between = wb.by_type({Pieces: pieces.value_between, Table: table.value_between})
"""``(form, lam, old, new)``: p(new) - p(old)."""

best_size = wb.by_type({Pieces: pieces.best_size, Table: table.best_size})
"""``(form, lam, curvature, neg_gradient, now)``: the t >= 0 at which this is least:

``curvature t^2 / 2 - neg_gradient t + p(t)``. It is ``now`` unless that is clearly worse.
"""

threshold = wb.by_type({Pieces: pieces.threshold, Table: table.threshold})
"""``(form, lam, curvature, neg_gradient, now, margin)``: the same minimum, to its last digits.

Rounding alone must not select a variable, so it takes ``margin`` more than the least gradient that would.
"""


@wb.subroutine
def slope_at(form: Form, lam: float, t: float) -> float:
    """The derivative. An infinite lambda holds its variable at zero."""
    return STEEPEST if lam == math.inf else float(min(derivatives(form, lam, t)[0], STEEPEST))
