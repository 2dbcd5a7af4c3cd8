from dataclasses import dataclass

import numpy as np

import workbench as wb

# A training split with one class still needs a finite intercept.
EDGE = 1e-9
FEW_ROWS = 8


@dataclass(frozen=True)
class Binomial(wb.Family):
    """A yes/no outcome coded 0 and 1, fitted by logistic regression."""

    name = "binomial"
    stream_parameters = frozenset()
    link_name = "logit"
    ratio_name = "odds ratio"
    stratify = is_binary = True
    default_order = 20

    def default_metrics(self, truth: wb.Truth | None) -> tuple[str, ...]:
        if truth is None:
            # Among a table's few test rows, one confident mistake would dominate the deviance.
            return ("brier", "misclassification", "auc", "deviance")
        return ("deviance", "misclassification", "auc", "brier")

    def mean(self, eta: wb.FloatArray) -> wb.FloatArray:
        from scipy.special import expit

        return np.asarray(expit(eta))

    def link(self, mean: wb.FloatArray) -> wb.FloatArray:
        from scipy.special import logit

        return np.asarray(logit(np.clip(mean, EDGE, 1 - EDGE)))

    def variance(self, mean: wb.FloatArray) -> wb.FloatArray:
        return mean * (1 - mean)

    def deviance(self, y: wb.FloatArray, eta: wb.FloatArray) -> wb.FloatArray:
        against = (1 - 2 * y) * eta
        return np.asarray(2 * (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))))

    def sample(self, eta: wb.FloatArray, rng: np.random.Generator) -> wb.FloatArray:
        return (rng.random(eta.shape) < self.mean(eta)).astype(float)

    def refuses(self, y: wb.FloatArray) -> str | None:
        other = (y != 0) & (y != 1)
        if other.any():
            return f"a binomial outcome is 0 or 1, but row {other.argmax()} has {y[other.argmax()]:g}"
        return None

    def notices(self, y: wb.FloatArray, eta: wb.FloatArray) -> list[str]:
        notices = []
        rarer = int(min(y.sum(), len(y) - y.sum()))
        if 0 < rarer < FEW_ROWS:
            notices.append(
                f"One class has fewer than {FEW_ROWS} rows, so tuning and selection are unreliable."
            )
        if rarer and eta[y == 1].min() > eta[y == 0].max():
            notices.append(
                "The selected columns separate the two classes in the training rows, so only the penalty or "
                "the stopping rule bounds the coefficients."
            )
        elif rarer and np.abs(eta).max() > 15:
            notices.append("Some fitted probabilities are 0 or 1: the classes are nearly separable.")
        return notices
