"""What the columns of penalty weight 0 do on their own: no penalty bounds their coefficients."""

from typing import NamedTuple

import numpy as np

from workbench.arrays import FloatArray, IntArray
from workbench.contracts.problem import Problem
from workbench.fitting.refit import refit

# Residuals below this share of y's spread are rounding, or what Newton's stopping rule leaves.
EXACT_LEAST_SQUARES, EXACT_LIKELIHOOD = 1e-10, 1e-6
AT_LIMIT = 1e-5
"""A row with less than this share of the empty model's variance has a mean at the limit of its range."""


class KeptFit(NamedTuple):
    complete: bool
    """They leave nothing to explain, so every other coefficient is 0 at every lambda."""
    notices: tuple[str, ...] = ()


def fit_kept(problem: Problem, kept: IntArray) -> KeptFit:
    family, solution = problem.family, refit(problem, kept)
    if family.is_least_squares:
        # The usual case needs no pass over X.
        explained = solution.values[0] @ problem.correlations[kept]
        if explained < 0.99 * (problem.weights @ np.square(problem.y)):
            return KeptFit(False)
    used = problem.weights > 0
    y, weights = problem.y[used], problem.weights[used]
    design = problem.columns(kept)[used]
    # The empty model's values, then the kept columns'.
    etas = np.array([problem.null_eta, solution.linear_predictor(problem)[0]])
    eta, residuals, curvatures = (
        etas[1, used],
        problem.neg_gradient(etas)[:, used],
        problem.curvature(etas)[:, used],
    )
    unbounded = "The likelihood has no maximum, so the size of their coefficients means nothing."
    if family.link_name == "logit" and (np.sign(eta) == 2 * y - 1).all():
        notice = (
            "The kept columns alone separate the two classes, which leaves nothing for others to explain."
        )
        return KeptFit(True, (f"{notice} {unbounded}",))
    notices = []
    if not family.has_free_scale:
        inside = curvatures[1] > AT_LIMIT * (weights @ curvatures[0])
        with_ones = np.column_stack([np.full(len(design), float(problem.is_centred)), design])
        # Strong effects also put rows at the limit, but the other rows then still determine them.
        if not inside.all() and _rank(with_ones[inside]) < _rank(with_ones):
            notices.append(f"The kept columns predict some outcomes with certainty. {unbounded}")
    limit = EXACT_LEAST_SQUARES if family.is_least_squares else EXACT_LIKELIHOOD
    before, after = np.square(residuals) @ weights
    complete = bool(after <= limit**2 * before)
    if complete:
        notices.insert(0, "The kept columns alone fit y exactly, which leaves nothing for others to explain.")
    return KeptFit(complete, tuple(notices))


def _rank(design: FloatArray) -> int:
    return int(np.linalg.matrix_rank(design)) if len(design) else 0
