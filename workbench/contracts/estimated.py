"""Data whose family has a dispersion to estimate, before and after a fit."""

from typing import Any, cast

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.dispersion import ProfileLikelihood

STATIONARY = 1e-5
"""Of a gradient, in standard deviations of one row's share of it."""


def unsettled(data: Data) -> Data:
    """The reverse of ``Data.settled``. The same object if nothing changes."""
    return data if (own := data.with_loss(None)).family.is_settled else own


def with_estimate(data: Data, eta: FloatArray, design: Any) -> Data:
    """Settled as a fit was made: at its own estimate if it is the joint maximum on its columns.

    The gradient shows that, whichever method or nested stage made the fit.
    """
    if (own := unsettled(data)).family.is_settled:
        return data
    loss = cast(ProfileLikelihood, own.loss)
    weights, means = loss.weights, loss.weights @ design
    residuals = weights * loss.neg_gradient(eta)
    squares = weights @ (design * design)
    gradient = residuals @ design
    if "no_intercept" not in data.constraints:
        gradient, squares = (
            gradient - means * residuals.sum(),
            np.maximum(squares - means**2, 1e-15 * squares),
        )
    is_maximum = (
        np.square(gradient) <= STATIONARY**2 * squares * (weights @ loss.expected_curvature(eta))
    ).all()
    return own.with_loss(loss.most_likely(eta)) if is_maximum else data.settled()
