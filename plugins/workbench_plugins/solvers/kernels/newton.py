"""The general solver: a path by proximal Newton steps, for any design, smooth loss and penalty.

Each step minimises the penalty plus a quadratic model of the loss. The first at each lambda starts from an
extrapolation of the last few fits. The model's Hessian serves until the steps lost to its age have cost as
much as a new one. Its gradient is always exact, so the answer is too.
"""

import math
from functools import partial
from typing import NamedTuple

import workbench as wb
from workbench_plugins.solvers.kernels import block_sweeps, column_model, sparse_model
from workbench_plugins.solvers.kernels.block_model import BlockModel
from workbench_plugins.solvers.kernels.column_model import ColumnModel
from workbench_plugins.solvers.kernels.design import predict
from workbench_plugins.solvers.kernels.extrapolation import extrapolate, leads_on
from workbench_plugins.solvers.kernels.fit import (
    COEFS,
    SLOPES,
    Objective,
    V,
    largest_violation,
    offer_jump,
    set_slopes,
)
from workbench_plugins.solvers.kernels.loss import ETA, RESIDUALS, Loss, fix_hessian
from workbench_plugins.solvers.kernels.members import (
    COEFFICIENTS,
    COVERED,
    VARIABLES,
    Members,
    add_members,
    drop_members,
)
from workbench_plugins.solvers.kernels.sparse_model import SparseModel
from workbench_plugins.solvers.kernels.steps import (
    MOST_TRIALS,
    Work,
    accelerated_step,
    accept,
    complete_gradient,
    evaluate,
    hessian_error,
    search,
    set_out,
)
from workbench_plugins.solvers.kernels.vectors import ZERO, assign, pasted

MOST_PATIENCE, LEAST_PATIENCE = 1000.0, 100.0
"""A fit is given up after so many steps that do not halve its violation: fewer, after another failure."""
UNSETTLED_STEPS = 8
"""What a step counts for if its model could not be minimised."""
SMOOTH_STEPS = 16
"""A fit that took more may lie on another branch of the path, so nothing is extrapolated across it."""
HARD_STEPS = 30
"""After a fit that took more, screening has its turn."""
FREE_STEPS, COEFFICIENTS_PER_STEP = 2, 8
"""Even a new Hessian takes so many steps, and it costs one more for so many coefficients."""
DRIFT = 0.6
"""The ``hessian_error`` at which a Hessian is renewed before the next lambda."""
SHORT_SHARE, LEAST_DAMPING, MOST_DAMPING = 0.01, 1e-6, 1e3
"""A step of which less could be taken calls for damping, in these multiples of the usual curvature."""
COMPLETE_EVERY = 8
"""In steps: how often the variables that are not members are looked at, before the members have settled."""

LOST, DAMPING, PATIENCE = range(3)
"""The cells of ``age``: steps lost since the Hessian was taken; damping for the next; the patience."""
NO_HESSIAN = (math.inf, 0.0, MOST_PATIENCE)

Model = ColumnModel | BlockModel | SparseModel

minimise = wb.by_type(
    {
        ColumnModel: column_model.minimise,
        BlockModel: block_sweeps.minimise,
        SparseModel: sparse_model.minimise,
    }
)
"""``(model, objective, loss, members, lams, origin, target)``: move ``target`` to the minimum of the model
that has the origin's gradient. False if it could not get near."""


class Memory(NamedTuple):
    """What lasts from one call to the next."""

    model: Model
    members: Members
    age: wb.FloatArray


class Path(NamedTuple):
    """Its arrays have a row for each fit."""

    lams: wb.FloatArray  # by variable
    abscissae: wb.FloatArray  # the path is extrapolated by a polynomial in these
    values: wb.FloatArray
    given: int  # how many of the values are earlier fits, or a start
    converged: wb.BoolArray
    residuals: wb.FloatArray  # no rows, unless the fits are to be screened


@partial(wb.kernel, makes_arrays=False)
def newton_path(objective: Objective, loss: Loss, memory: Memory, work: Work, path: Path) -> int:
    """Returns how many rows are done. If they are to be screened, it stops after a hard fit.

    That may be hard only because the set lacks some variable, and the later ones would then be wasted too.
    """
    known, history = ZERO, work.past.shape[1]
    for row in range(len(path.values)):
        lams, steps = path.lams[row], 1
        if row < path.given:
            _start_from(objective, loss, memory.members, work, lams, path.values[row])
        else:
            for side in range(V):
                extrapolate(path.abscissae, row, known, work.past[side], work.guess[side])
            steps, path.converged[row] = _solve(objective, loss, memory, work, lams, known > 1)
            assign(path.values[row], work.fit[COEFS])
        if len(path.residuals):
            assign(path.residuals[row], loss.table[RESIDUALS])
        for side in range(V):
            assign(work.past[side, row % history], work.fit[side])
        if steps > HARD_STEPS and len(path.residuals):
            return row + 1
        is_smooth = 0 < steps <= SMOOTH_STEPS and leads_on(path.abscissae, row)
        known = min(known + 1, history) if is_smooth else 1
    return len(path.values)


@wb.inlined
def _start_from(
    objective: Objective, loss: Loss, members: Members, work: Work, lams: wb.FloatArray, coefs: wb.FloatArray
) -> None:
    assign(work.trial[COEFS], coefs)
    add_members(members, objective.design, len(lams), work.trial)
    chosen = members.coefficients[: members.counts[COEFFICIENTS]]
    predict(objective.design, chosen, work.trial[COEFS], work.spare, loss.table[ETA, : len(loss.fixed)])
    evaluate(objective, loss, members, lams, work.trial)
    accept(loss, work)
    complete_gradient(objective.design, loss, members, work)


@wb.inlined
def _solve(
    objective: Objective, loss: Loss, memory: Memory, work: Work, lams: wb.FloatArray, guessing: bool
) -> tuple[int, bool]:
    """Move the fit to this lambda. Returns the number of steps, and whether they converged."""
    design, tolerance, fit, (_, members, age) = objective.design, objective.tolerance, work.fit, memory
    everyone = members.variables[: len(lams)]
    set_slopes(objective, lams, everyone, fit)
    worst = best = largest_violation(design, everyone, fit)
    # ``complete`` says whether the gradient is up to date beyond the members too.
    steps, steps_left, remembered, stretch, complete = 0, age[PATIENCE], ZERO, 1.0, True
    while steps_left > 0:
        if worst <= tolerance:
            if not offer_jump(objective, lams, fit, work.offered):
                break
            guessing, remembered, best = False, ZERO, math.inf
        if _is_due(loss, memory, work, steps):
            if not complete:
                complete_gradient(design, loss, members, work)
            _renew(loss, members, age)
            remembered, complete = ZERO, True
        settled = _find_target(objective, loss, memory, work, lams, guessing, complete)
        variables, is_plain = everyone[: members.counts[VARIABLES]], guessing or loss.is_quadratic
        remembered = accelerated_step(objective, variables, work, remembered, stretch, is_plain)
        share, left = search(objective, loss, members, lams, work, 1 if guessing else MOST_TRIALS)
        steps, steps_left = steps + 1, steps_left - (1 if settled else UNSETTLED_STEPS)

        # A whole step that leaves most of its gain was too short, as near an unstable fit.
        stretch = 2 * stretch if share == 1 and left > 0.5 and not is_plain else 1.0
        if not is_plain:
            _count_step(objective, loss, age, work, steps, share)
        if age[DAMPING] > MOST_DAMPING or (loss.is_quadratic and not (guessing or (settled and share))):
            steps_left = 0
        worst = largest_violation(design, variables, fit)
        is_first = steps == 1 and not guessing
        complete = worst <= tolerance or is_first or steps % COMPLETE_EVERY == 0 or steps_left <= 0
        if complete:
            complete_gradient(design, loss, members, work)
            worst = max(worst, largest_violation(design, everyone[len(variables) :], fit))
        if worst < best / 2 and steps_left > 0:
            best, steps_left = worst, age[PATIENCE]
        guessing = False
    age[DAMPING] = min(age[DAMPING], 1.0)
    age[PATIENCE] = MOST_PATIENCE if worst <= tolerance else max(age[PATIENCE] / 3, LEAST_PATIENCE)
    return steps, worst <= tolerance


@wb.inlined
def _find_target(
    objective: Objective,
    loss: Loss,
    memory: Memory,
    work: Work,
    lams: wb.FloatArray,
    guessing: bool,
    complete: bool,
) -> bool:
    """The minimum of the model around the guess, or else around the fit. False if it was not reached."""
    members, origin = memory.members, work.guess if guessing else work.fit
    set_out(objective, members.variables[: len(lams)], work, guessing)
    if complete:
        add_members(members, objective.design, len(lams), origin)
    weights = origin[SLOPES] if objective.by_tangents else lams
    settled: bool = minimise(memory.model, objective, loss, members, weights, origin, work.target)
    members.counts[COVERED] = members.counts[VARIABLES]
    return settled


@wb.inlined
def _is_due(loss: Loss, memory: Memory, work: Work, steps: int) -> bool:
    """Whether a new Hessian would pay. Amid a lambda's steps, it also wastes what they have learnt."""
    count, lost = memory.members.counts[COEFFICIENTS], memory.age[LOST]
    if loss.is_quadratic and steps == 0 and count > len(memory.model.gram):
        # Its Hessian is right, but the members that have returned to zero slow every sweep.
        return True
    price = 1 + count / COEFFICIENTS_PER_STEP if count <= len(memory.model.gram) else 1
    return bool(lost > price and (steps == 0 or lost == math.inf or hessian_error(loss, work) > DRIFT))


@pasted
def _renew(loss: Loss, members: Members, age: wb.FloatArray) -> None:
    """Variables at zero drop out until their gradient calls for them."""
    fix_hessian(loss, age[DAMPING])
    drop_members(members)
    age[LOST], age[DAMPING] = 0.0, age[DAMPING] / 10


@pasted
def _count_step(
    objective: Objective, loss: Loss, age: wb.FloatArray, work: Work, steps: int, share: float
) -> None:
    """Where a new Hessian fails too, the loss is nearly straight here and bends further on."""
    # Moving slopes shorten steps too, and no Hessian is to blame for that.
    is_short = share < SHORT_SHARE and not objective.rescaled
    if share == 0 or (is_short and hessian_error(loss, work) > DRIFT):
        if age[LOST] < 1:
            age[DAMPING] = max(1000 * age[DAMPING], LEAST_DAMPING)
        age[LOST] = math.inf
    else:
        age[LOST] += steps > FREE_STEPS
