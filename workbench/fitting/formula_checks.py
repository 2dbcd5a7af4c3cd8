"""Quick checks that a penalty's value, derivative and threshold agree. Nothing is fitted."""

from typing import Any

import numpy as np

from workbench.arrays import FloatArray, read_only
from workbench.contracts.penalty import Penalty
from workbench.errors import UsageError
from workbench.fitting.failure import Failure, attempt

LAMBDAS = (1.0, 0.3, 0.02, 2.5)
STEPS = (1.0, 0.4, 4.5)


def evaluate(penalty: Penalty, name: str, first: FloatArray, *others: Any) -> FloatArray:
    arguments = [read_only(each) if isinstance(each, np.ndarray) else each for each in (first, *others)]
    shown = ", ".join(
        f"array of shape {np.shape(each)}" if np.ndim(each) else f"{each:g}" for each in arguments
    )
    where = f"{name}({shown})"
    result = attempt(where, lambda: np.asarray(getattr(penalty, name)(*arguments), dtype=float))
    shape = np.broadcast_shapes(*map(np.shape, arguments))
    try:
        return np.broadcast_to(result, shape)
    except ValueError:
        raise Failure(f"{where} has shape {result.shape}, not {shape}") from None


def elementwise(penalty: Penalty) -> None:
    """value and derivative are finite, and work elementwise"""
    t, lambdas = np.array([0.0, 1e-8, 0.01, 0.5, 1.7, 4.0, 50.0]), np.array(LAMBDAS)[:, None]
    for name in ("value", "derivative"):
        singly = np.array([evaluate(penalty, name, t, lam) for lam in LAMBDAS])
        # Only the slope at zero may be infinite, or left undefined.
        bad = ~np.isfinite(singly) & ((t > 0) | (name == "value"))
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise Failure(f"{name} is {singly[row, column]} at t={t[column]:g}, lam={LAMBDAS[row]:g}")
        together = evaluate(penalty, name, t * np.ones_like(lambdas), lambdas)
        alone = np.array(
            [[evaluate(penalty, name, np.array([size]), lam)[0] for size in t] for lam in LAMBDAS]
        )
        for other in (together, alone):
            differs = ~np.isclose(other, singly, rtol=1e-9, atol=1e-12, equal_nan=True)
            if differs.any():
                row, column = np.argwhere(differs)[0]
                raise Failure(
                    f"{name} at t={t[column]:g}, lam={LAMBDAS[row]:g} is {other[row, column]:.6g} or "
                    f"{singly[row, column]:.6g}, depending on what else is in the arrays"
                )


def slope(penalty: Penalty) -> None:
    """the derivative is the slope of the value, and is never negative"""
    t = np.geomspace(1e-4, 100, 20_001)
    widths, middles = np.diff(t), (t[1:] + t[:-1]) / 2
    for lam in LAMBDAS:
        value = evaluate(penalty, "value", t, lam)
        ends, stated = (
            evaluate(penalty, "derivative", t, lam),
            evaluate(penalty, "derivative", middles, lam),
        )
        # Compare over intervals: a wrong constant in one piece shows only as a jump between two pieces.
        rate, slopes = np.diff(value) / widths, np.array([ends[:-1], stated, ends[1:]])
        tolerance = np.ptp(slopes, axis=0) + 1e-6 * np.abs(stated) + 1e-14 * (np.abs(value[1:]) + 10) / widths
        wrong = (~(np.abs(rate - stated) <= tolerance)).nonzero()[0]
        if 0 < len(wrong) <= 4:
            at = wrong[0]
            jump = value[at + 1] - value[at] - stated[at] * widths[at]
            raise Failure(
                f"at t={middles[at]:.4g}, lam={lam:g}: value jumps by {jump:.4g}, so its pieces do not meet"
            )
        if len(wrong):
            # Among the largest errors, report the one with t nearest to 1.
            error = np.nan_to_num(np.abs(rate - stated) / (np.abs(rate) + np.abs(stated)), nan=1)[wrong]
            worst = wrong[error >= error.max() / 2]
            at = worst[np.abs(np.log(middles[worst])).argmin()]
            raise Failure(
                f"at t={middles[at]:.4g}, lam={lam:g}: derivative gives {stated[at]:.6g}, "
                f"but differences of value give {rate[at]:.6g}"
            )
        if stated.min() < -1e-12:
            at = stated.argmin()
            raise Failure(
                f"at t={middles[at]:.4g}, lam={lam:g}: the penalty falls, with slope {stated[at]:.6g}"
            )


def minimiser(penalty: Penalty) -> None:
    """the threshold is the global minimiser"""
    for lam in LAMBDAS:
        for step in STEPS:
            sizes = np.concatenate([np.linspace(0, 6, 30) * lam, np.geomspace(0.01, 9, 30)])
            z = sizes * (-1) ** np.arange(len(sizes))
            _compare_with_search(penalty, z, lam, step, evaluate(penalty, "threshold", z, lam, step))
    # Solvers pass one lambda and one step for each coefficient.
    z, lambdas = np.linspace(-4, 4, 12), np.resize(LAMBDAS, 12)
    steps = np.resize(STEPS, 12)
    for index, given in enumerate(evaluate(penalty, "threshold", z, lambdas, steps)):
        _compare_with_search(penalty, z[[index]], lambdas[index], steps[index], np.array([given]))


def _compare_with_search(penalty: Penalty, z: FloatArray, lam: float, step: float, given: FloatArray) -> None:
    def objective(b: FloatArray) -> FloatArray:
        return np.asarray((b - z[:, None]) ** 2 / 2 + step * evaluate(penalty, "value", np.abs(b), lam))

    rows = np.arange(len(z))
    best = z / 2
    for radius in (0.5, 1e-3):
        trials = best[:, None] + z[:, None] * np.linspace(-radius, radius, 1001)
        trials = np.column_stack([np.zeros(len(z)), trials])
        best = trials[rows, objective(trials).argmin(axis=1)]
    ours, theirs = objective(best[:, None])[:, 0], objective(given[:, None])[:, 0]
    excess = np.nan_to_num(theirs - ours, nan=np.inf) - 1e-9 * z**2 - 1e-13 * (1 + np.abs(ours))
    if excess.max() > 0:
        at = excess.argmax()
        raise Failure(
            f"at z={z[at]:.6g}, lam={lam:g}, step={step:g}: threshold gives {given[at]:.6g} with objective "
            f"{theirs[at]:.8g}, but b={best[at]:.6g} reaches {ours[at]:.8g}"
        )


def require_consistent(penalty: Penalty) -> None:
    """A solver would not converge on a formula that fails these, and would take minutes to give up."""
    checks = [elementwise, slope]
    if type(penalty).threshold is not Penalty.threshold:
        checks.append(minimiser)
    try:
        with np.errstate(all="ignore"):
            for check in checks:
                check(penalty)
    except Failure as failure:
        raise UsageError(f"penalty {penalty.name!r} has a faulty formula: {failure}") from failure
