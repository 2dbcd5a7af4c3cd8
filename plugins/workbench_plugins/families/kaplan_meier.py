"""The share that survives, estimated from censored times with no model."""

from typing import NamedTuple

import numpy as np

import workbench as wb


class KaplanMeier(NamedTuple):
    """Of rows that are at risk after their entry and until their time. Weights count rows."""

    time: wb.FloatArray
    event: wb.BoolArray
    entry: wb.FloatArray
    weights: wb.FloatArray

    def at_risk(self, times: wb.FloatArray) -> wb.FloatArray:
        return self._from_on(self.time, times) - self._from_on(self.entry, times)

    def _from_on(self, own: wb.FloatArray, times: wb.FloatArray) -> wb.FloatArray:
        order = np.argsort(-own)
        return np.append(0.0, self.weights[order].cumsum())[(-own[order]).searchsorted(-times, "right")]

    def steps(self) -> tuple[wb.FloatArray, wb.FloatArray, wb.FloatArray]:
        """The times of events. Then from the start, and after each: the share, and its logarithm's variance.

        That is Greenwood's, and infinite once nobody is left.
        """
        times, place = np.unique(self.time[self.event], return_inverse=True)
        events, at_risk = np.bincount(place, self.weights[self.event]), self.at_risk(times)
        left = np.maximum(at_risk - events, 0)
        with np.errstate(divide="ignore"):
            variances = events / (at_risk * left)
        return times, np.append(1.0, left / at_risk).cumprod(), np.append(0.0, variances).cumsum()
