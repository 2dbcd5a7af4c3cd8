"""Compile these methods' kernels, for least squares and for the other losses."""

import sys

import numpy as np

import workbench as wb
from workbench_plugins.blocks.methods import Group


class Bridge(wb.Penalty):
    name = "bridge"

    def value(self, t, lam):
        return lam * t**0.5

    def derivative(self, t, lam):
        return lam * 0.5 * t**-0.5


X = np.random.default_rng(0).normal(size=(40, 4))
y = 1.0 * (X[:, 0] > X[:, 1] ** 2)
for name in sys.argv[1:]:
    method = {"bridge": Bridge(), "group_bridge": Group(Bridge())}.get(name, name)
    for options in ({}, {"family": "binomial"}):
        wb.path(X, y, method, lambdas=[0.1], **options)
