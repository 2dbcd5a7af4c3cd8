"""Data with blocks, and their first-order conditions, written with none of the product's code."""

import numpy as np
from optimality import CONVEX, FORMULAS, MEANS, VARIANCES


def indicators(codes, levels, reference=0):
    """A column for every level but the reference; with None, for every level."""
    return 1.0 * (codes[:, None] == [level for level in range(levels) if level != reference])


def draw(seed, n, p, family="gaussian", rho=0.5):
    """Correlated blocks of 1 to 5 columns in assorted units, their columns shuffled."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((n, p))
    for j in range(1, p):
        Z[:, j] = rho * Z[:, j - 1] + np.sqrt(1 - rho**2) * Z[:, j]
    blocks = np.arange(p).repeat(rng.integers(1, 6, p))[:p]
    signal = Z[:, :6] @ rng.normal(0, 1, 6)
    signal /= signal.std()
    y = {
        "gaussian": signal + rng.standard_normal(n) / 2,
        "binomial": 1.0 * (signal > rng.logistic(size=n)),
        "poisson": 1.0 * rng.poisson(np.exp(1 + signal / 2)),
        "cox": rng.exponential(np.exp(-signal)).round(1),
    }[family]
    order = rng.permutation(p)
    return (Z * 10 ** rng.uniform(-2, 2, p) + rng.normal(0, 3, p))[:, order], y, blocks[order]


def breslow(time, status, eta, w):
    """Each row's weighted residual and curvature."""
    at_risk = np.where((time >= time[:, None]) & (w > 0), eta, -1e300)
    shares = w * np.exp(at_risk - at_risk.max(axis=1, keepdims=True))
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    return w * status - (w * status) @ shares, (w * status) @ (shares * (1 - shares))


def largest_violation(X, y, path, penalty, blocks, family="gaussian", **options):
    """Over the whole path, relative to the largest gradient of a column at the empty model."""
    derivative = FORMULAS[penalty][1] if isinstance(penalty, str) else penalty.derivative
    rescaled = options.get("by_curvature", True) and penalty not in CONVEX
    w = options.get("sample_weights", np.ones(len(y)))
    w, offset = w / w.sum(), options.get("offset", np.zeros(len(y)))
    factors = options.get("penalty_weights", np.ones(X.shape[1]))
    y_scale = np.sqrt(w @ (y - offset - w @ (y - offset)) ** 2) if family == "gaussian" else 1.0

    def derivatives(eta):
        if family == "cox":
            return breslow(y, options["status"], eta + offset, w)
        mean = MEANS[family](eta + offset)
        return w * (y - mean) / y_scale, w * VARIANCES[family](mean)

    residuals, curvatures = np.stack([derivatives(eta) for eta in path.linear_predictor(X).T], axis=1)
    spread = np.sqrt(w @ (X - w @ X) ** 2)
    Z = (X - w @ X) / np.where(spread > 1e-12, spread, np.inf)
    assert not path.coefs[:, np.isinf(factors)].any()
    worst = max(np.abs(residuals.sum(axis=1)).max(), np.abs(residuals @ Z[:, factors == 0]).max(initial=0))
    for label in np.unique(blocks):
        own = (blocks == label) & (factors > 0) & (factors < np.inf)
        if not Z[:, own].any():
            continue
        _, singular, directions = np.linalg.svd(Z[:, own] * np.sqrt(w)[:, None], full_matrices=False)
        Q = Z[:, own] @ (directions[singular > 1e-8].T / singular[singular > 1e-8])
        theta = (path.coefs[:, own] * spread[own] / y_scale) @ (Z[:, own].T * w @ Q)
        size, g = np.linalg.norm(theta, axis=1), residuals @ Q
        lam = path.lambdas / y_scale * factors[own][0] * np.sqrt(Q.shape[1])
        v = (curvatures @ Q**2).mean(axis=1) if rescaled else 1.0
        with np.errstate(all="ignore"):
            # At a kink, any slope between those of the two sides is stationary.
            sides = [derivative(np.maximum(v * size, 1e-300) * (1 + side), lam) for side in (-1e-9, 1e-9)]
            outward = np.where(size > 0, (g * theta).sum(axis=1) / size, np.inf)
            slope = np.clip(outward, np.minimum(*sides), np.maximum(*sides))
            moving = np.linalg.norm(g - (slope / size)[:, None] * theta, axis=1)
        worst = max(worst, np.where(size > 0, moving, np.linalg.norm(g, axis=1) - slope).max())

    level = 0.0
    for _ in range(0 if family == "cox" else 50):
        residual, curvature = derivatives(np.full(len(y), level))
        level += np.clip(residual.sum() * y_scale / curvature.sum(), -1 - y_scale, 1 + y_scale)
    return worst / np.abs(derivatives(np.full(len(y), level))[0] @ Z).max()
