"""The loss of every candidate on some rows, and the choice of the lowest."""

import math

import numpy as np

import workbench as wb

TIE = 1e-9
"""Scores this close differ only by rounding, which must not decide: it changes with the data's units."""


class Scoring(wb.Tuner):
    """A tuner that scores by the data's own deviance, which sees to status and offset."""

    supports = frozenset({"offset", "status", "entry", "strata"})


def mean_deviance(path: wb.Path, data: wb.Data, scored: wb.Data) -> wb.FloatArray:
    """Of candidates that were fitted to ``data``."""
    with np.errstate(over="ignore", invalid="ignore"):
        return data.deviance(path, scored)


def lowest(score: wb.FloatArray, scale: float | None = None) -> int:
    """The simplest candidate that ties for the lowest score. ``scale`` is what a tie is relative to."""
    best = score.item(score.argmin())
    if math.isnan(best):
        best = float(np.fmin.reduce(score))
    return int((score <= best + TIE * (abs(best) if scale is None else scale)).argmax())
