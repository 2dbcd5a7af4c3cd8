"""First-order conditions, written from the textbook formulas with none of the product's code."""

import numpy as np

# (value, derivative) for t >= 0, at the default shape parameters.
FORMULAS = {
    "lasso": (lambda t, lam: lam * t, lambda t, lam: lam + 0 * t),
    "ridge": (lambda t, lam: lam * t**2 / 2, lambda t, lam: lam * t),
    "elastic_net": (lambda t, lam: lam * (t / 2 + t**2 / 4), lambda t, lam: lam * (1 + t) / 2),
    "scad": (
        lambda t, lam: np.where(
            t <= lam,
            lam * t,
            np.where(t <= 3.7 * lam, (7.4 * lam * t - t**2 - lam**2) / 5.4, 4.7 * lam**2 / 2),
        ),
        lambda t, lam: np.where(t <= lam, lam, np.maximum(3.7 * lam - t, 0) / 2.7),
    ),
    "mcp": (
        lambda t, lam: np.where(t <= 3 * lam, lam * t - t**2 / 6, 1.5 * lam**2),
        lambda t, lam: np.maximum(lam - t / 3, 0),
    ),
    "hard_penalty": (
        lambda t, lam: (lam**2 - np.maximum(lam - t, 0) ** 2) / 2,
        lambda t, lam: np.maximum(lam - t, 0),
    ),
}
MEANS = {"gaussian": lambda eta: eta, "binomial": lambda eta: (1 + np.tanh(eta / 2)) / 2, "poisson": np.exp}
VARIANCES = {
    "gaussian": np.ones_like,
    "binomial": lambda mean: mean * (1 - mean),
    "poisson": lambda mean: mean,
}
CONVEX = ("lasso", "ridge", "elastic_net")


def largest_violation(
    X, y, path, penalty, family="gaussian", sample_weights=None, penalty_weights=None, by_curvature=True
):
    """Over the whole path, relative to the largest gradient at the empty model."""
    derivative = FORMULAS[penalty][1] if isinstance(penalty, str) else penalty
    w = np.full(len(y), 1 / len(y)) if sample_weights is None else sample_weights / sample_weights.sum()
    factors = np.ones(X.shape[1]) if penalty_weights is None else penalty_weights
    x_scale = np.sqrt(w @ (X - w @ X) ** 2)
    y_scale = np.sqrt(w @ (y - w @ y) ** 2) if family == "gaussian" else 1.0
    Z = (X - w @ X) / x_scale
    mean = MEANS[family](path.coefs @ X.T + path.intercepts[:, None])
    residuals = w * (y - mean) / y_scale
    v = (w * VARIANCES[family](mean)) @ Z**2 if by_curvature and penalty not in CONVEX else 1.0
    usable = np.isfinite(factors)
    assert not path.coefs[:, ~usable].any()
    neg_gradient, b = (residuals @ Z)[:, usable], (v * path.coefs * x_scale / y_scale)[:, usable]
    lam = path.lambdas[:, None] / y_scale * factors[usable]
    with np.errstate(all="ignore"):
        # At a kink, any slope between those of the two sides is stationary.
        sides = [derivative(np.abs(b) * (1 + side), lam) for side in (-1e-12, 1e-12)]
        slope = np.clip(np.sign(b) * neg_gradient, np.minimum(*sides), np.maximum(*sides))
        violation = np.where(b == 0, np.abs(neg_gradient) - slope, np.abs(neg_gradient - np.sign(b) * slope))
    worst = max(violation.max(initial=0), np.abs(residuals.sum(axis=1)).max())
    return worst / np.abs((w * y) @ Z / y_scale).max()


def draw(seed, n, p, rho=0.5, family="gaussian"):
    """Correlated columns in assorted units, and an outcome that depends on the first few."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((n, p))
    for j in range(1, p):
        Z[:, j] = rho * Z[:, j - 1] + np.sqrt(1 - rho**2) * Z[:, j]
    signal = Z[:, :5] @ rng.normal(0, 1.5, min(p, 5))
    y = signal + rng.standard_normal(n)
    if family == "binomial":
        y = 1.0 * (y > np.median(y))
    elif family == "poisson":
        y = rng.poisson(np.exp(1 + signal / signal.std())).astype(float)
    return Z * 10 ** rng.uniform(-2, 2, p) + rng.normal(0, 3, p), y
