"""The dispersion under which the penalised fits of some training rows are made, and all fits are scored.

Deviances under different values cannot be compared, so one value serves every lambda, fold and method. With
few columns it is that of the full model. With many, that model fits the noise, and leaves too little. It is
then the value that best suits the leave-one-out predictions of a rough lasso.
"""

from typing import cast

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.dispersion import DispersedFamily, ProfileLikelihood
from workbench.contracts.host import host
from workbench.fitting.problem import prepare
from workbench.fitting.refit import refit

ROWS_PER_COLUMN, MOST_COLUMNS = 10, 200
"""For the full model."""
STEP, MOST_STEPS, AT_ONCE = 0.7, 24, 3
"""Of lambda."""
FULL = 0.8
"""Selected columns per row."""
SETTLED, MOST_ROUNDS = 2.0, 4
"""The estimate has settled if a round changes it by less than this factor."""


def pilot_family(data: Data) -> DispersedFamily:
    given = data.penalty_weights
    # Kept and removed columns stay so. Other weights belong to one method, and this fit serves all.
    weights = None if given is None else np.where((given > 0) & (given < np.inf), 1.0, given)
    key, free = ("dispersion", None if weights is None else weights.tobytes()), data.with_constraints(())
    return free.shared(key, lambda: _estimated(free.with_penalty_weights(weights)))


def _estimated(data: Data) -> DispersedFamily:
    problem = prepare(data)
    likelihood = cast(ProfileLikelihood, problem.bound_loss)
    columns = np.isfinite(problem.usable_weights(data.penalty_weights)).nonzero()[0]
    if len(columns) <= min(likelihood.sample_size / ROWS_PER_COLUMN, MOST_COLUMNS):
        return likelihood.most_likely(refit(problem, columns).linear_predictor(problem)[0])
    family = likelihood.most_likely(problem.null_eta)
    for _ in range(MOST_ROUNDS):
        last, family = family, likelihood.most_likely(_best_left_out(data.with_loss(family), likelihood))
        if family.has_free_scale or 1 / SETTLED < family.setting / last.setting < SETTLED:
            break
    return family


def _best_left_out(data: Data, likelihood: ProfileLikelihood) -> FloatArray:
    """The leave-one-out linear predictor of the lasso's candidate under which it is most likely."""
    problem, n = prepare(data), likelihood.sample_size
    best, least = problem.null_eta, np.inf
    usable = np.isfinite(problem.usable_weights(data.penalty_weights))
    top = np.abs(problem.correlations[usable]).max(initial=0)
    paths = host.default_method().stretches([data], np.random.default_rng(0))
    for steps in np.arange(MOST_STEPS if top else 0).reshape(-1, AT_ONCE):
        (path,) = paths({"lam": top * STEP ** steps.astype(float)})
        if not (spare := path.df <= FULL * n).any():
            break
        eta = path.linear_predictor(data.matrix).T[spare]
        weights = n * problem.weights
        eta -= _own_pulls(
            weights * problem.neg_gradient(eta), weights * problem.curvature(eta), path.df[spare]
        )
        scores = likelihood.deviance(eta)
        if scores.min() < least:
            least, best = scores.min(), eta[scores.argmin()]
        # Among many columns the score can rise a little before the true ones have all come in.
        if n * (scores[-1] - least) > np.sqrt(n) or path.sizes[-1] == usable.sum():
            break
    return best


def _own_pulls(residuals: FloatArray, curvature: FloatArray, df: FloatArray) -> FloatArray:
    """How far each row has drawn its own eta, in each fit, if the rows lie equally far out in X.

    A row's leverage is then c q / (1 + c q) for its curvature c, and q makes these add up to the df.
    """
    q = df / curvature.sum(axis=1)
    for _ in range(20):
        q = df / (curvature / (1 + curvature * q[:, None])).sum(axis=1)
    return residuals * q[:, None]
