"""A method as a rule from the least-squares value z to its solution, and the penalty behind that rule."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from workbench import specs
from workbench.arrays import FloatArray
from workbench.contracts.method import Method
from workbench.errors import ContractError
from workbench.fitting.lambda_method import LambdaMethod
from workbench.fitting.penalized import Penalized

FINE = np.linspace(0, 12, 2401)
SMALLEST_JUMP = 1e-4
SHAPE_STEPS = 5


class Properties(NamedTuple):
    """What Fan and Li ask of a solution. Each is "yes" or "no"; unbiased may be "in the limit"."""

    unbiased: str
    sparse: str
    continuous: str


def has_rule(method: Method) -> bool:
    return type(method).threshold is not Method.threshold


def solution(method: Method, z: FloatArray, lam: float) -> FloatArray:
    with np.errstate(all="ignore"):
        found = np.asarray(method.threshold(z, lam), dtype=float)
    if found.shape != z.shape or not np.isfinite(found).all():
        raise ContractError(f"its threshold is not a finite number for each z at lam={lam:g}")
    return found


def penalty_curves(method: Method, t: FloatArray, lam: float) -> tuple[FloatArray, FloatArray]:
    """The penalty and its derivative. That of a thresholding rule is z - t, at the z that gives t."""
    if isinstance(method, Penalized):
        with np.errstate(all="ignore"):
            value = method.penalty.value(t, lam) - method.penalty.value(np.zeros(1), lam)
            return value, method.penalty.derivative(t, lam)
    reached = np.maximum.accumulate(solution(method, FINE, lam))
    slopes = np.interp(FINE + 1e-9, reached, FINE) - FINE
    values = np.concatenate([[0], np.cumsum((slopes[1:] + slopes[:-1]) / 2) * FINE[1]])
    return np.interp(t, FINE, values), np.interp(t, FINE, slopes)


def properties(method: Method, lam: float) -> Properties:
    sparse = not solution(method, np.array([1e-6 * lam]), lam)[0]
    return Properties(
        _unbiased(method, lam), "yes" if sparse else "no", "no" if _jumps(method, lam) else "yes"
    )


def _unbiased(method: Method, lam: float) -> str:
    z = max(lam, 1) * np.array([1e2, 1e4, 1e6])
    if isinstance(method, Penalized) and method.penalty.inflation(z) is None:
        # The bias equals the derivative at the solution, which avoids the rounding error of z - solution.
        bias = np.abs(method.penalty.derivative(np.abs(solution(method, z, lam)), lam))
    else:
        bias = np.abs(z - solution(method, z, lam))
    if not bias.any():
        return "yes"
    return "in the limit" if bias[2] <= 0.95 * bias[1] and bias[1] <= 0.95 * bias[0] else "no"


def _jumps(method: Method, lam: float) -> bool:
    """Refine the grid where the solution is steepest: steps shrink on a slope, but not at a jump."""
    z = np.concatenate([[0], np.geomspace(1e-3, 1e3, 600) * lam])
    steepest = np.argsort(np.abs(np.diff(solution(method, z, lam))) / np.diff(z))[-3:]
    low, high, rows = z[steepest], z[steepest + 1], np.arange(3)
    for _ in range(7):
        z = np.linspace(low, high, 33, axis=1)
        rises = np.abs(np.diff(solution(method, z.ravel(), lam).reshape(z.shape), axis=1))
        low, high = z[rows, rises.argmax(axis=1)], z[rows, rises.argmax(axis=1) + 1]
    return bool(rises.max() > SMALLEST_JUMP)


class Shapes(NamedTuple):
    """Evenly spaced values of a method's shape parameter, with the method at each."""

    name: str | None
    given: float
    step: float
    methods: dict[float, Method]


def shapes(method: Method) -> Shapes:
    """The shape parameter is the first real-valued one. Its slider stops where values stop being valid."""
    owner = method.penalty if isinstance(method, Penalized) else method
    common = {field.name for field in dataclasses.fields(LambdaMethod)}
    real = (field.name for field in dataclasses.fields(owner) if type(getattr(owner, field.name)) is float)
    name = next((name for name in real if name not in common), None)
    if name is None:
        return Shapes(None, 0.0, 1.0, {0.0: method})
    given: float = getattr(owner, name)
    unit = 10.0 ** math.floor(math.log10(abs(given) / 5 or 0.1))
    step = max(size * unit for size in (1, 2, 5) if size == 1 or size * unit <= abs(given) / 5)
    methods = {given: method}
    for direction in (-1, 1):
        for count in range(1, SHAPE_STEPS + 1):
            value = round(given + direction * count * step, 12)
            try:
                changed = dataclasses.replace(owner, **{name: value})  # type: ignore[arg-type]
                varied = dataclasses.replace(method, penalty=changed) if owner is not method else changed  # type: ignore[call-arg]
                varied = specs.one("method", varied)
                if not (penalty_curves(varied, FINE[1::100], 1.0)[0] > 0).all():
                    break
            except (ValueError, ArithmeticError, ContractError):
                break
            methods[value] = varied
    return Shapes(name, given, step, dict(sorted(methods.items())))
