"""Columns and outcomes that are harder than normal ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

import workbench as wb

# Each maps standard normal cells to its own.
MARGINS: dict[str, Callable[[wb.FloatArray], wb.FloatArray]] = {
    "normal": lambda z: z,
    "log-normal": np.exp,
    "very skewed": lambda z: np.exp(2 * z),
    "heavy-tailed": lambda z: z * np.exp(z**2 / 3),
    "binary": lambda z: (z > 0).astype(float),
    "rare": lambda z: (z > 1.9).astype(float),
}


def normal_columns(
    rng: np.random.Generator, n: int, p: int, neighbours: float = 0.0, common: float = 0.0
) -> wb.FloatArray:
    """With that correlation between neighbours, and then that share of variance from one common factor."""
    columns = rng.standard_normal((p, n))
    for j in range(1, p):
        columns[j] = neighbours * columns[j - 1] + np.sqrt(1 - neighbours**2) * columns[j]
    return np.ascontiguousarray((np.sqrt(1 - common) * columns + np.sqrt(common) * rng.standard_normal(n)).T)


def signal(X: wb.FloatArray, effects: int) -> wb.FloatArray:
    """The standardised sum of so many evenly spread columns, with alternating signs."""
    chosen = X[:, np.linspace(0, X.shape[1] - 1, effects).astype(int)]
    total = (chosen / np.maximum(chosen.std(axis=0), 1e-9)) @ np.resize([1.0, -1.0], effects)
    return np.asarray((total - total.mean()) / (total.std() or 1.0))


def outcome(
    rng: np.random.Generator, family: str, eta: wb.FloatArray, events: float = 0.5, ties: bool = False
) -> dict[str, Any]:
    """The keywords of ``wb.fit`` that give the outcome. ``events`` is the share of rows that have one."""
    if family == "cox":
        y, status = wb.family("cox").sample_censored(np.clip(eta, -30, 30), 1 - events, rng)
        y = np.ceil(5 * (y.argsort().argsort() + 1) / len(y)) if ties else y
        return {"y": y, "family": family, "status": status}
    if family == "binomial":
        latent = eta + rng.logistic(size=len(eta))
        y = (latent > np.quantile(latent, 1 - events)).astype(float)
    elif family == "poisson":
        y = rng.poisson(2 * events * np.exp(np.minimum(eta / 2, 8))).astype(float)
    else:
        y = eta + rng.standard_normal(len(eta))
    return {"y": y.round() if ties else y, "family": family}
