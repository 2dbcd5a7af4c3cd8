"""What can be computed about a simulated scenario from its truth."""

import numpy as np

import workbench as wb

# An index of exactly 1, as where a column is the average of others, must not pass by rounding.
MARGIN = 1e-8
NOTE = "To select exactly the true variables as n grows, the lasso needs the irrepresentable condition."


def describe_truth(
    first: wb.Replicate, scales: wb.FloatArray | float = 1.0, *, random: bool
) -> wb.Description:
    """``scales`` are the columns' standard deviations. ``random`` says that other replicates differ."""
    truth = first.truth
    assert truth is not None
    assert truth.covariance is not None
    signal = float(truth.covariance.quadratic(truth.beta))
    facts: dict[str, float | str] = {"True variables": len(np.unique(first.train.variables[truth.support]))}
    if truth.sigma is None:
        facts["Variance of the linear predictor"] = signal
    elif not truth.finite_variance:
        facts["Noise scale"] = truth.sigma
    else:
        facts["Noise standard deviation"] = truth.sigma
        if truth.sigma:
            facts["Signal-to-noise ratio"] = signal / truth.sigma**2
    if (index := irrepresentable_index(truth, scales)) is not None:
        facts["Irrepresentable index"] = index
        facts["Irrepresentable condition"] = "holds" if index < 1 - MARGIN else "fails"
    drawn = "The coefficients are drawn afresh in each replicate; these figures describe the first."
    return wb.Description(facts, (drawn,) if random else (), note="" if index is None else NOTE)


def irrepresentable_index(truth: wb.Truth, scales: wb.FloatArray | float = 1.0) -> float | None:
    """max |C[j, S] C[S, S]^-1 sign(beta[S])| over noise variables j, for the correlation matrix C.

    The lasso can select consistently only if it is below 1. None where it is not defined.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    covariance, support, p = truth.covariance, truth.support, len(truth.beta)
    if covariance is None or not 0 < len(support) < p:
        return None
    spread = np.where(np.greater(scales, 0), scales, np.inf)

    def correlation_times(on_support: wb.FloatArray) -> wb.FloatArray:
        vector = np.zeros(p)
        vector[support] = on_support
        return covariance.times(vector / spread) / spread

    # Conjugate gradients need only products, so a dense truth with a huge p is no harder.
    shape = (len(support), len(support))
    system = LinearOperator(shape, matvec=lambda v: correlation_times(v)[support], dtype=np.float64)
    with np.errstate(all="ignore"):
        solution, failed = cg(system, np.sign(truth.beta[support]), rtol=1e-11, maxiter=5000)
    return None if failed else float(np.abs(np.delete(correlation_times(solution), support)).max())
