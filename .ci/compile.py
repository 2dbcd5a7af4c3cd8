"""Compile these methods' kernels, in each family that has its own. ``bridge`` stands for any formula."""

import sys

import numpy as np

import workbench as wb


class Bridge(wb.Penalty):
    name = "bridge"

    def value(self, t, lam):
        return lam * t**0.5

    def derivative(self, t, lam):
        return lam * 0.5 * t**-0.5


X = np.random.default_rng(0).normal(size=(40, 4))
y = 1.0 * (X[:, 0] > X[:, 1] ** 2)
for name in sys.argv[1:]:
    for options in ({}, {"family": "binomial"}, {"family": "cox", "status": np.ones(40)}):
        wb.path(X, y, Bridge() if name == "bridge" else name, lambdas=[0.1], **options)
