from dataclasses import dataclass

import numpy as np

import workbench as wb


@dataclass(frozen=True)
class SignErrors(wb.Metric):
    """How many coefficients have the wrong sign, zero counting as a sign."""

    name = "sign_errors"
    measures = "selection"
    better = "lower"
    needs = frozenset({"truth"})

    def score(self, fit: wb.Fit, replicate: wb.Replicate) -> float:
        assert replicate.truth is not None
        return float(np.count_nonzero(np.sign(fit.coef) != np.sign(replicate.truth.beta)))
