"""Compile these methods' kernels, for least squares and for the other losses.

Kernels share subroutines, which a process compiles only once. So those that are alike go in one call.
"""

import sys
from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.blocks.methods import Group


@dataclass(frozen=True)
class Bridge(wb.Penalty):
    name = "bridge"
    q: float = 0.5

    def value(self, t, lam):
        return lam * t**self.q

    def derivative(self, t, lam):
        return lam * self.q * t ** (self.q - 1)


X = np.random.default_rng(0).normal(size=(40, 4))
y = 1.0 * (X[:, 0] > X[:, 1] ** 2)
for name in sys.argv[1:]:
    method = {"bridge": Bridge(), "convex_bridge": Bridge(1.2), "group_bridge": Group(Bridge())}.get(
        name, name
    )
    for options in ({}, {"family": "binomial"}):
        wb.path(X, y, method, lambdas=[0.1], **options)
