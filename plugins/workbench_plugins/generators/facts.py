"""What can be computed about a simulated scenario from its truth."""

import numpy as np

import workbench as wb
from workbench_plugins.generators.covariances import solve

# An index of exactly 1, as where a column is the average of others, must not pass by rounding.
MARGIN = 1e-8
NOTE = "To select exactly the true variables as n grows, the lasso needs the irrepresentable condition."
DRAWN = "The coefficients are drawn afresh in each replicate; these figures describe the first."
CURVED = (
    "The truth is not linear. A variable in any of its terms counts as true. The true coefficients are those "
    "of its best linear approximation, and the model error includes what that leaves."
)
NO_ESTIMAND = "A linear fit does not aim at those coefficients here, so distances to them are left undefined."
NO_MEAN = "The outcome's mean is infinite with such tails, so it has no test deviance or squared error."


def describe_truth(
    first: wb.Replicate, scales: wb.FloatArray | float = 1.0, *, random: bool, is_curved: bool
) -> wb.Description:
    """``scales`` are the columns' standard deviations. ``random`` says that other replicates differ."""
    truth = first.truth
    assert truth is not None
    assert truth.covariance is not None
    signal = float(truth.covariance.quadratic(truth.beta)) + truth.misfit
    facts: dict[str, float | str] = {"True variables": len(np.unique(first.train.variables[truth.support]))}
    if truth.sigma is None:
        facts["Variance of the linear predictor"] = signal
    elif not truth.finite_variance:
        facts["Noise scale"] = truth.sigma
    else:
        facts["Noise standard deviation"] = truth.sigma
        if truth.sigma:
            facts["Signal-to-noise ratio"] = signal / truth.sigma**2
    if is_curved:
        facts["Share of the signal that is not linear"] = truth.misfit / signal if signal else 0.0
    if (index := None if is_curved else irrepresentable_index(truth, scales)) is not None:
        facts["Irrepresentable index"] = index
        facts["Irrepresentable condition"] = "holds" if index < 1 - MARGIN else "fails"
    applies = {
        DRAWN: random,
        CURVED: is_curved,
        NO_ESTIMAND: not truth.is_estimand,
        NO_MEAN: truth.sigma is None and not truth.finite_variance,
    }
    return wb.Description(facts, tuple(filter(applies.get, applies)), note="" if index is None else NOTE)


def irrepresentable_index(truth: wb.Truth, scales: wb.FloatArray | float = 1.0) -> float | None:
    """max |C[j, S] C[S, S]^-1 sign(beta[S])| over noise variables j, for the correlation matrix C.

    The lasso can select consistently only if it is below 1. None where it is not defined.
    """
    covariance, support, p = truth.covariance, truth.support, len(truth.beta)
    if covariance is None or not 0 < len(support) < p:
        return None
    spread = np.where(np.greater(scales, 0), scales, np.inf)

    def correlation_times(on_support: wb.FloatArray) -> wb.FloatArray:
        vector = np.zeros(p)
        vector[support] = on_support
        return covariance.times(vector / spread) / spread

    solution = solve(lambda v: correlation_times(v)[support], np.sign(truth.beta[support]))
    return None if solution is None else float(np.abs(np.delete(correlation_times(solution), support)).max())
