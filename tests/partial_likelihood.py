"""Survival data, and Cox's partial likelihood written out in full with none of the product's code."""

import numpy as np
from optimality import CONVEX, FORMULAS


def draw(seed, n=80, p=5, levels=None):
    """Columns in assorted units, times (with ``levels`` distinct values, the first 0), and statuses."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((n, p)) + rng.standard_normal((n, 1)) / 2
    time = rng.exponential(np.exp(Z[:, 1] / 2 - Z[:, 0]))
    if levels:
        time = (time.argsort().argsort() * levels // n).astype(float)
    return Z * 10 ** rng.uniform(-1, 1, p) + rng.normal(0, 3, p), time, 1.0 * (rng.random(n) < 0.7)


def textbook(time, status, eta, weights=None, ties="efron", entry=None, strata=None):
    """The log partial likelihood, its gradient in eta, and minus its Hessian, one event at a time."""
    weights = np.ones(len(time)) if weights is None else weights
    events = status * weights
    value, gradient, hessian = events @ eta, events.copy(), np.zeros((len(time), len(time)))
    entry = np.full(len(time), -np.inf) if entry is None else entry
    strata = np.zeros(len(time)) if strata is None else strata
    for moment, stratum in set(zip(time[events > 0], strata[events > 0], strict=True)):
        at_risk = (entry < moment) & (time >= moment) & (weights > 0) & (strata == stratum)
        dying = at_risk & (time == moment) & (events > 0)
        top = eta[at_risk].max()
        risk = np.where(at_risk, weights * np.exp(np.minimum(eta - top, 0)), 0)
        for k in range(dying.sum()):
            left = risk * (1 - (ties == "efron") * dying * k / dying.sum())
            share, weight = left / left.sum(), weights[dying].mean()
            value -= weight * (np.log(left.sum()) + top)
            gradient -= weight * share
            hessian += weight * (np.diag(share) - np.outer(share, share))
    return value, gradient, hessian


def largest_violation(X, time, status, path, penalty, weights, offset, factors, ties):
    w = weights / weights.sum()
    scale = np.sqrt(w @ (X - w @ X) ** 2)
    Z, worst = (X - w @ X) / scale, 0
    for coef, lam in zip(path.coefs, path.lambdas, strict=True):
        _, gradient, hessian = textbook(time, status, X @ coef + offset, w, ties)
        v = 1 if penalty in CONVEX else hessian.diagonal() @ Z**2
        g, slope = gradient @ Z, FORMULAS[penalty][1](v * np.abs(coef) * scale, lam * factors)
        worst = max(worst, np.where(coef == 0, np.abs(g) - slope, np.abs(g - np.sign(coef) * slope)).max())
    return worst / np.abs(textbook(time, status, offset, w, ties)[1] @ Z).max()
