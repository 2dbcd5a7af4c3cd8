"""Steps on the non-zero variables alone: L-BFGS, from the Cholesky factor that the last model step left.

They cost a fraction of a model step, and make up for most of what an old Hessian gets wrong.
"""

import math

import workbench as wb
from workbench_plugins.solvers.kernels.descent import State
from workbench_plugins.solvers.kernels.forms import kkt_violation_at
from workbench_plugins.solvers.kernels.linear_algebra import backward, dot, forward, subtract_row
from workbench_plugins.solvers.kernels.quadratic_model import Model

MEMORY = 8
"""The most steps that are remembered."""
# What is remembered of each: the step, the fall in the unbalanced gradient, and two numbers.
STEP, CHANGE, FACTOR = 0, 1, 2


@wb.inlined
def _same_support(
    b: wb.FloatArray,
    around: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    P: wb.FloatArray,
    model: Model,
    s: State,
) -> bool:
    """Whether the factor has the variables that should move. Their unbalanced gradients go into ``s``."""
    inside, outside = 0.0, 0.0
    for at in range(model.counts[0]):
        j = model.members[at]
        model.b[at] = value = around[0, j]
        if w[j] == math.inf:
            continue
        if s.inside[at] and (w[j] == 0 or value * b[j] > 0):
            violation = kkt_violation_at(P, lam * w[j], value, around[1, j])[1]
            s.kkt_violation[at] = violation * math.copysign(1.0, value if value != 0 else around[1, j])
            inside = max(inside, abs(violation) * model.strictness[j])
        elif s.inside[at] or value != 0 or b[j] != 0:
            return False
        else:
            outside = max(
                outside, kkt_violation_at(P, lam * w[j], 0.0, around[1, j])[1] * model.strictness[j]
            )
    # A violation that is small beside those of the active variables may vanish with them.
    return outside <= inside / 4


@wb.subroutine
def quasi_newton_step(
    b: wb.FloatArray,
    around: wb.FloatArray,
    w: wb.FloatArray,
    lam: float,
    P: wb.FloatArray,
    model: Model,
    s: State,
    memory: wb.FloatArray,
    taken: int,
) -> bool:
    """Step from ``around`` into model.b, unless a variable should enter or leave.

    ``memory`` has the ``taken`` steps that led here. All its vectors are multiplied by the factor, or by its
    inverse, so that the old Hessian is the identity.
    """
    if not _same_support(b, around, w, lam, P, model, s):
        return False
    size, scale = s.size[0], 1.0
    direction = memory[taken, STEP, :size]
    for at in range(size):
        direction[at] = s.kkt_violation[s.order[at]]
    forward(s.R, size, direction)
    for at in range(size):
        memory[taken, CHANGE, at] = direction[at]
    if taken:
        step, change = memory[taken - 1, STEP, :size], memory[taken - 1, CHANGE, :size]
        subtract_row(change, 1.0, direction)
        memory[taken - 1, FACTOR, 0] = curvature = dot(step, change)
        if not curvature > 0:
            return False
        scale = curvature / dot(change, change)
    for past in range(taken - 1, -1, -1):
        memory[past, FACTOR, 1] = share = dot(direction, memory[past, STEP]) / memory[past, FACTOR, 0]
        subtract_row(direction, share, memory[past, CHANGE])
    for at in range(size):
        direction[at] *= scale
    for past in range(taken):
        share = dot(direction, memory[past, CHANGE]) / memory[past, FACTOR, 0]
        subtract_row(direction, share - memory[past, FACTOR, 1], memory[past, STEP])
    backward(s.R, size, direction, s.step)
    for position in range(size):
        at = s.order[position]
        j = model.members[at]
        model.b[at] += s.step[position]
        if w[j] > 0 and not model.b[at] * b[j] > 0:
            return False
    return True
