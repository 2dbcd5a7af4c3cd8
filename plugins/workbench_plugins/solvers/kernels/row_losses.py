"""Compiled losses that are sums over the observations, in the terms of ``loss.py``."""

import math
from typing import Any

import workbench as wb
from workbench_plugins.families.exponential import exponentiate
from workbench_plugins.families.poisson import LARGEST_ETA
from workbench_plugins.solvers.kernels.loss import (
    CURVATURES,
    ETA,
    FIRST_OWN,
    FIRST_OWN_COUNT,
    GRADIENT,
    HEADER,
    RESIDUALS,
    WEIGHTS,
    table_at,
)

SMALLEST_SHARE = math.exp(-LARGEST_ETA)
Y, OFFSET, MEAN, HEIGHT = range(FIRST_OWN, FIRST_OWN + 4)
LOW, HIGH, FACTOR = range(FIRST_OWN_COUNT, FIRST_OWN_COUNT + 3)
THETA = FIRST_OWN_COUNT
"""In the header."""


@wb.subroutine
def _fill_exponentials(table: wb.FloatArray, n: int) -> None:
    mean, eta, offset = table[MEAN, :n], table[ETA], table[OFFSET]
    for i in range(n):
        mean[i] = min(eta[i] + offset[i], LARGEST_ETA)
    exponentiate(mean)


@wb.kernel
def squares(address: Any) -> bool:
    table, request, n = table_at(address)
    weights, y, eta = table[WEIGHTS], table[Y], table[ETA]
    if request == GRADIENT:
        for i in range(n):
            table[RESIDUALS, i] = weights[i] * (y[i] - eta[i])
    else:
        for i in range(n):
            table[CURVATURES, i] = weights[i]
    return True


@wb.kernel
def clipped(address: Any) -> bool:
    table, request, n = table_at(address)
    weights, y, eta = table[WEIGHTS], table[Y], table[ETA]
    low, high, factor = table[HEADER, LOW], table[HEADER, HIGH], table[HEADER, FACTOR]
    if request == GRADIENT:
        for i in range(n):
            table[RESIDUALS, i] = factor * weights[i] * min(max(y[i] - eta[i], low), high)
    else:
        for i in range(n):
            table[CURVATURES, i] = factor * weights[i] * (low <= y[i] - eta[i] <= high)
    return True


@wb.kernel
def logistic(address: Any) -> bool:
    table, request, n = table_at(address)
    weights, y, mean = table[WEIGHTS], table[Y], table[MEAN]
    if request == GRADIENT:
        _fill_exponentials(table, n)
        for i in range(n):
            mean[i] /= 1 + mean[i]
            table[RESIDUALS, i] = weights[i] * (y[i] - mean[i])
    else:
        for i in range(n):
            table[CURVATURES, i] = weights[i] * mean[i] * (1 - mean[i])
    return True


@wb.kernel
def negative_binomial(address: Any) -> bool:
    table, request, n = table_at(address)
    weights, y, mean, theta = table[WEIGHTS], table[Y], table[MEAN], table[HEADER, THETA]
    if request == GRADIENT:
        _fill_exponentials(table, n)
        for i in range(n):
            table[RESIDUALS, i] = weights[i] * theta * (y[i] - mean[i]) / (theta + mean[i])
    else:
        for i in range(n):
            table[CURVATURES, i] = weights[i] * theta * mean[i] * (theta + y[i]) / (theta + mean[i]) ** 2
    return True


@wb.kernel
def gamma(address: Any) -> bool:
    table, request, n = table_at(address)
    weights, y, mean = table[WEIGHTS], table[Y], table[MEAN]
    if request == GRADIENT:
        _fill_exponentials(table, n)
        for i in range(n):
            mean[i] = max(mean[i], SMALLEST_SHARE * y[i])
            table[RESIDUALS, i] = weights[i] * (y[i] / mean[i] - 1)
    else:
        for i in range(n):
            table[CURVATURES, i] = weights[i] * y[i] / mean[i]
    return True


@wb.kernel
def poisson(address: Any) -> bool:
    table, request, n = table_at(address)
    weights, y, mean = table[WEIGHTS], table[Y], table[MEAN]
    if request == GRADIENT:
        _fill_exponentials(table, n)
        for i in range(n):
            table[RESIDUALS, i] = weights[i] * (y[i] - mean[i])
    else:
        for i in range(n):
            table[CURVATURES, i] = weights[i] * mean[i]
    return True
