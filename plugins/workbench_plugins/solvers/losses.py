"""A problem's loss as the kernels call it: compiled if its formulas are known, and otherwise in Python."""

import ctypes
from collections.abc import Callable, Generator
from functools import cache, lru_cache
from typing import Any

import numba
import numpy as np

import workbench as wb
from workbench_plugins.families.clipped import Clipped
from workbench_plugins.families.cox import PartialLikelihood
from workbench_plugins.families.gamma import Gamma
from workbench_plugins.families.negative_binomial import NegativeBinomial
from workbench_plugins.solvers.kernels import cox_loss, row_losses
from workbench_plugins.solvers.kernels import loss as protocol
from workbench_plugins.solvers.kernels.loss import Loss
from workbench_plugins.solvers.padding import padded_length, padded_zeros

Answer = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
PROBE_ETA = np.array([-4.0, -0.7, 0.3, 2.5])
SMALL_MOVE = 1e-5


def kernel_loss(problem: wb.Problem, raised: list[BaseException]) -> Loss:
    """An exception cannot pass through a kernel, so one from the loss is put in ``raised``."""
    bound, n, family = problem.bound_loss, problem.n, problem.family
    unit, usual_curvature = _scales(problem)
    compiles = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
    if compiles and type(bound) is PartialLikelihood:
        table = _table(problem, cox_loss.height(bound.sets, n))
        answer, is_diagonal = _compiled(cox_loss.cox), False
        table[cox_loss.OFFSET, :n] = 0.0 if bound.offset is None else bound.offset
        cox_loss.store_sets(table, bound.sets)
    elif compiles and type(bound) is wb.BoundLoss and (kernel := _row_loss(family)):
        table, answer, is_diagonal = _table(problem, row_losses.HEIGHT), _compiled(kernel), True
        table[row_losses.OFFSET, :n] = 0.0 if bound.offset is None else bound.offset
        table[row_losses.Y, :n] = problem.y
        table[protocol.HEADER, row_losses.LOW : row_losses.FACTOR + 1] = zone_of(family) or 0
        if isinstance(family, NegativeBinomial):
            table[protocol.HEADER, row_losses.THETA] = family.theta
    else:
        _refuse_kinks(problem, unit)
        table, is_diagonal = _table(problem, protocol.FIRST_OWN), _is_diagonal(problem, unit)
        answers = _answers(problem, table, unit, raised)
        next(answers)
        answer = Answer(answers.send)
    return Loss(
        answer, table, is_diagonal, family.is_least_squares, unit, usual_curvature, np.empty(padded_length(n))
    )


def zone_of(family: wb.Loss) -> tuple[float, float, float] | None:
    """Of a scaled loss that clips residuals: the two limits, and its curvature between them."""
    if not (isinstance(family, wb.ScaledLoss) and isinstance(loss := family.loss, Clipped)):
        return None
    # A subclass may have changed the formulas.
    if type(loss).neg_gradient is not Clipped.neg_gradient:
        return None
    low, high = loss.zone
    return low * family.scale, high * family.scale, 1 / family.mean_curvature


def _table(problem: wb.Problem, height: int) -> wb.FloatArray:
    table = padded_zeros(height, problem.n + 1)
    table[protocol.HEADER, protocol.OBSERVATIONS : protocol.WIDTH + 1] = problem.n, *table.shape
    table[protocol.WEIGHTS, : problem.n] = problem.weights
    return table


def _scales(problem: wb.Problem) -> tuple[float, float]:
    """A ``Loss``'s unit and usual curvature. On a scale that is not a logarithm, y has the units of eta."""
    family, weights = problem.family, problem.weights
    if isinstance(family, wb.ScaledLoss):
        return family.scale, 1.0
    if family.is_censored or _row_loss(family) in (row_losses.squares, row_losses.logistic):
        return 1.0, 1.0
    y = np.where(weights > 0, problem.y, 0.0)
    if _row_loss(family) is row_losses.poisson:
        return 1.0, float(weights @ y) or 1.0
    spread = float(weights @ np.square(y - weights @ y)) ** 0.5 or 1.0
    unit = {"identity": spread, "log": 1.0}.get(family.link_name, max(spread, 1.0))
    residuals = np.where(weights > 0, problem.neg_gradient(problem.null_eta), 0.0)
    return unit, float(weights @ np.square(residuals)) ** 0.5 / unit or 1.0


@lru_cache(maxsize=64)
def _row_loss(family: wb.Loss) -> Callable[[Any], int] | None:
    """With a canonical link, the mean says which it is."""
    if family.is_least_squares:
        return row_losses.squares
    if zone_of(family):
        return row_losses.clipped
    if not family.is_canonical:
        # Not for a subclass, which may have changed the formulas.
        own: dict[type, Any] = {NegativeBinomial: row_losses.negative_binomial, Gamma: row_losses.gamma}
        return own.get(type(family))
    with np.errstate(all="ignore"):
        mean = family.mean(PROBE_ETA)
    for kernel, exponential in ((row_losses.poisson, mean), (row_losses.logistic, mean / (1 - mean))):
        if np.allclose(exponential, np.exp(PROBE_ETA), rtol=1e-12, atol=0):
            return kernel
    return None


@cache
def _compiled(kernel: Callable[[Any], int]) -> Any:
    return Answer(wb.kernel_address(kernel, numba.intc(numba.types.CPointer(numba.float64))))


def _answers(
    problem: wb.Problem, table: wb.FloatArray, unit: float, raised: list[BaseException]
) -> Generator[bool, object, None]:
    """A generator, not a function, so that Ctrl-C finds it already inside its ``try``."""
    eta, residuals, curvatures, vector = table[protocol.ETA : protocol.WEIGHTS, : problem.n]
    neg_gradient, weights, fixed = problem.bound_loss.neg_gradient, problem.weights, eta
    try:
        while True:
            yield True
            request = table.item(protocol.HEADER, protocol.REQUEST)
            if request == protocol.GRADIENT:
                np.multiply(neg_gradient(eta.copy()), weights, out=residuals)
            elif request == protocol.DIAGONAL:
                np.multiply(problem.curvature(eta.copy()), weights, out=curvatures)
            elif request == protocol.FIX_HESSIAN:
                fixed = eta.copy()
            else:
                vector[:] = _times_hessian(problem, fixed, vector, unit)
    except GeneratorExit:
        return
    except BaseException as error:
        raised.append(error)
    while True:
        yield False


def _times_hessian(
    problem: wb.Problem, eta: wb.FloatArray, vector: wb.FloatArray, unit: float
) -> wb.FloatArray:
    """As a difference of gradients, which every loss has."""
    share = SMALL_MOVE * unit / (np.abs(vector).max() or 1.0)
    before, after = problem.neg_gradient(np.array([eta - share * vector, eta + share * vector]))
    return np.asarray(problem.weights * (before - after) / (2 * share))


@np.errstate(all="ignore")
def _refuse_kinks(problem: wb.Problem, unit: float) -> None:
    """A loss that is straight wherever it is looked at, even at a perfect fit, can only bend at a kink."""
    loss = problem.bound_loss
    perfect = problem.y if loss.offset is None else problem.y - loss.offset
    if not loss.curvature(np.vstack([problem.null_eta + unit * PROBE_ETA[:, None], perfect])).any():
        raise wb.NotApplicable(
            f"the loss {problem.family.name!r} has no curvature, and the solvers need a smooth one: "
            "round off its kink, as Huber's loss does for the absolute value"
        )


@np.errstate(all="ignore")
def _is_diagonal(problem: wb.Problem, unit: float) -> bool:
    """Whether the observations' own curvatures make up the Hessian, along one irregular direction."""
    vector = 1 + np.cos(np.arange(problem.n) ** 2) / 2
    eta = problem.null_eta + unit * (vector - 1) / 10
    expected = problem.weights * problem.bound_loss.curvature(eta) * vector
    error = np.abs(_times_hessian(problem, eta, vector, unit) - expected).sum()
    return not error > 0.01 * np.abs(expected).sum()
