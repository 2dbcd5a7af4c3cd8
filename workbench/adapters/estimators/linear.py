"""The coefficients of a fitted estimator, on the columns that it was given."""

from typing import Any

import numpy as np

from workbench.adapters.estimators.parts import is_selector, steps_of
from workbench.arrays import FloatArray

PROBES_AT_ONCE = 256

Coefficients = tuple[FloatArray, FloatArray]
"""Slopes, candidates x columns, and intercepts. There are several if its ``coef_`` is a whole path."""


def coefficients(model: Any, X: FloatArray) -> Coefficients | None:
    """None if it has none, or if a step before them is not linear."""
    if hasattr(model, "best_estimator_"):
        return coefficients(model.best_estimator_, X)
    if hasattr(model, "steps"):
        return _of_pipeline(steps_of(model), X)
    if (slopes := getattr(model, "coef_", None)) is None:
        refits = is_selector(model) and hasattr(model, "predict") and hasattr(model, "estimator_")
        return _of_pipeline([model, model.estimator_], X) if refits else None
    slopes = _dense(slopes)
    if X.shape[1] not in (slopes.size, *slopes.shape[-1:]):
        return None
    slopes = slopes.reshape(-1, X.shape[1])
    return slopes, np.resize(_dense(getattr(model, "intercept_", 0.0)), len(slopes))


def agree(ours: FloatArray, theirs: FloatArray) -> bool:
    """Whether they agree to single precision, in which some estimators compute. Rows come first."""
    allowed = 1e-4 * np.std(theirs, axis=0) + 1e-6 * np.abs(theirs).max(axis=0) + 1e-12
    return bool(np.all(np.abs(ours - theirs) <= allowed))


def _of_pipeline(steps: list[Any], X: FloatArray) -> Coefficients | None:
    first, *rest = steps
    if not rest:
        return coefficients(first, X)
    Z = _dense(first.transform(np.array(X)))
    if (found := _of_pipeline(rest, Z)) is None:
        return None
    inner, intercepts = found
    slopes = _slopes_on_input(first, X, Z, inner)
    ours, theirs = X @ slopes.T, Z @ inner.T
    offsets = np.mean(theirs - ours, axis=0)
    return (slopes, intercepts + offsets) if agree(ours + offsets, theirs) else None


def _slopes_on_input(step: Any, X: FloatArray, Z: FloatArray, inner: FloatArray) -> FloatArray:
    """The slopes on X that amount to ``inner`` on its transform Z, if the step is linear."""
    p = X.shape[1]
    slopes = np.zeros((len(inner), p))
    if is_selector(step):
        slopes[:, step.get_support()] = inner
        return slopes
    centre, scale = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
    at_centre = _dense(step.transform(centre[None].copy()))
    if Z.shape == X.shape:
        # A scaler treats each column alone, so one probe serves for all.
        scales = (_dense(step.transform((centre + scale)[None])) - at_centre)[0] / scale
        if agree((X - centre) * scales + at_centre, Z):
            return np.asarray(inner * scales)
    for start in range(0, p, PROBES_AT_ONCE):
        columns = np.arange(start, min(start + PROBES_AT_ONCE, p))
        probes = np.tile(centre, (len(columns), 1))
        probes[np.arange(len(columns)), columns] += scale[columns]
        slopes[:, columns] = inner @ (_dense(step.transform(probes)) - at_centre).T / scale[columns]
    return slopes


def _dense(values: Any) -> FloatArray:
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values, dtype=float)
