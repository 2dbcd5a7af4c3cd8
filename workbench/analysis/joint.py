"""Intervals for combinations of coefficients, such as the points of a spline."""

from typing import NamedTuple

import numpy as np

from workbench.arrays import FloatArray, IntArray


class Joint(NamedTuple):
    columns: IntArray
    estimates: FloatArray
    """NaN for a column that is not estimable."""
    covariances: FloatArray
    """By the jackknife and as if all rows varied alike, each times the square of the level's t quantile."""

    def intervals(self, weights: FloatArray) -> FloatArray:
        """Rows of estimates, lower and upper limits. ``weights`` has a row for each, over all columns of X.

        As for a single coefficient, the wider interval holds.
        """
        own, unknown = weights[:, self.columns], np.isnan(self.estimates)
        estimates = np.where(own[:, unknown].any(axis=1), np.nan, own @ np.nan_to_num(self.estimates))
        margins = np.sqrt(np.vecdot(own @ np.nan_to_num(self.covariances), own).max(axis=0).clip(0))
        return np.array([estimates, estimates - margins, estimates + margins])
