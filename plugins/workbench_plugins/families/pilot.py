"""The scale of the noise, from a rough Huber lasso.

The spread of y holds the signal, and the residuals of a wide fit are too small. So the scale is that of
leave-one-out residuals, at the lambda where those are least. Huber's threshold follows it until it settles.
"""

from statistics import NormalDist

import numpy as np

import workbench as wb
from workbench_plugins.families.clipped import quantiles
from workbench_plugins.families.huber import Huber
from workbench_plugins.penalties.lasso import Lasso
from workbench_plugins.solvers.active_set import ActiveSet

HUBER, LASSO = Huber(), wb.Penalized(Lasso(), solver=ActiveSet())
STEP, MOST_STEPS = 0.7, 20
"""Of lambda."""
SETTLED, MOST_ROUNDS = 0.7, 20
"""The scale has settled if a round leaves this share of it."""
SMALLEST_SCALE = 1e-5
"""Relative to the spread of y. With less noise, rounding would keep fits from converging."""
CROWDED, FULL = 0.25, 0.8
"""Selected columns per row."""


def pilot_noise(data: wb.Data) -> wb.Noise:
    given = data.penalty_weights
    # Kept and removed columns stay so. Other weights belong to one method, and this fit serves all.
    weights = None if given is None else np.where((given > 0) & (given < np.inf), 1.0, given)
    key = "pilot", None if weights is None else weights.tobytes()
    return data.shared(key, lambda: _settled(data.with_penalty_weights(weights)))


def _settled(data: wb.Data) -> wb.Noise:
    used = data.loss.weights > 0
    y, weights = (data.y if data.offset is None else data.y - data.offset)[used], data.loss.weights[used]
    centre = float(quantiles(y, weights, 0.5))
    # Tied values can all be fitted exactly, so the scale is read halfway through the others.
    tied = np.bincount(np.unique(y, return_inverse=True)[1], weights).max()
    if tied > 1 - 1e-9:
        return wb.Noise(y - centre, weights, 1.0, centre, 1.0)
    share = (1 + tied) / 2
    spread = _scale(y - centre, weights, share)
    noise = wb.Noise(y - centre, weights, spread, centre, spread)
    for _ in range(MOST_ROUNDS):
        units = {"variance": noise.scale**2, "centre": centre, "spread": spread}
        loss = wb.ScaledLoss(HUBER, data.family, HUBER, noise.scale, **units)
        residuals = _best_residuals(data.with_loss(loss), y, used)
        scale = max(_scale(residuals, weights, share), SMALLEST_SCALE * spread)
        noise = noise._replace(residuals=residuals, scale=scale)
        if scale > SETTLED * loss.scale:
            break
    return noise


def _scale(residuals: wb.FloatArray, weights: wb.FloatArray, share: float) -> float:
    """The standard deviation of normal residuals, from the size that this share of them stay within."""
    return float(quantiles(np.abs(residuals), weights, share)) / NormalDist().inv_cdf((1 + share) / 2)


def _best_residuals(data: wb.Data, y: wb.FloatArray, used: wb.BoolArray) -> wb.FloatArray:
    """The leave-one-out residuals of the lasso's candidate that they score best."""
    loss, problem, weights, n = data.family, wb.prepare(data), data.loss.weights[used], len(y)
    best = y - loss.null_intercept(y, weights)
    zero, paths = np.zeros(n), LASSO.stretches([data], np.random.default_rng(0))
    least = loss.held_out(best, zero, weights)
    usable, X = problem.usable_weights(data.penalty_weights) < np.inf, data.matrix
    top = np.abs(problem.correlations[usable]).max(initial=0) * problem.y_scale
    # Crowded fits are the slowest, so where there can be any, lambda is watched more closely.
    at_once = 2 if data.p > FULL * n else 10
    for steps in np.arange(MOST_STEPS if top else 0).reshape(-1, at_once):
        lambdas = top * STEP ** (steps + 1.0)
        (path,) = paths({"lam": lambdas})
        residuals = y - path.linear_predictor(X).T[:, used]
        pulls, df = loss.neg_gradient(zero, -residuals, weights), path.sizes + 1
        # Leaving a row out takes away its own pull. For least squares, this divides by 1 - df / n.
        spare = loss.curvature(zero, -residuals, weights).sum(axis=1) - df
        residuals += pulls * (df / np.maximum(spare, 1))[:, None]
        scores = np.where((spare >= 1) & (df <= FULL * n), loss.held_out(zero, -residuals, weights), np.inf)
        if scores.min() < least:
            least, best = scores.min(), residuals[scores.argmin()]
        holds_back_noise = lambdas[-1] ** 2 * n < weights @ np.square(pulls[-1]) / 4
        if holds_back_noise or (df[-1] > CROWDED * n and scores[-1] > least):
            break
    return best
