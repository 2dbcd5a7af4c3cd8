"""Checks of a penalty."""

from functools import partial

import numpy as np

from workbench import specs
from workbench.contracts.data import Data
from workbench.contracts.path import Path
from workbench.contracts.penalty import Penalty
from workbench.fitting.failure import Failure, attempt
from workbench.fitting.formula_checks import elementwise, evaluate, minimiser, slope
from workbench.testing.samples import TALL, WIDE, Sample, require_stationary


def _path(penalty: Penalty, data: Data, where: object) -> Path:
    solve = partial(specs.one("method", penalty).checked_path, data, np.random.default_rng(0))
    path: Path = attempt(str(where), solve)
    return path


def stationary(penalty: Penalty) -> None:
    """its fits converge to stationary points"""
    for sample in (TALL, WIDE, Sample(sample_weights=True, penalty_weights=True)):
        data = sample.data()
        path = _path(penalty, data, sample)
        assert path.lambdas is not None
        if not path.converged.all():
            raise Failure(
                f"{sample}: the fit at lam={path.lambdas[path.converged.argmin()]:.6g} did not converge"
            )
        # Inflated coefficients are no longer the solution of the penalised problem.
        if penalty.inflation(path.lambdas) is None:
            require_stationary(penalty, data, path, sample)


def orthonormal(penalty: Penalty) -> None:
    """on an orthonormal design, its fits equal the threshold"""
    n, rng = 40, np.random.default_rng(1)
    basis = np.linalg.qr(np.column_stack([np.ones(n), rng.standard_normal((n, 7))]))[0][:, 1:] * np.sqrt(n)
    z = np.array([0.71, -0.43, 0.29, -0.13, 0.053, 0.017])
    # The last direction is noise that brings the variance of y to 1.
    data = Data(basis[:, :6], basis @ np.append(z, np.sqrt(1 - z @ z)))
    path = _path(penalty, data, "on an orthonormal design")
    assert path.lambdas is not None
    lam = path.lambdas[:, None]
    inflation = penalty.inflation(lam)
    factor = 1.0 if inflation is None else inflation
    # At a jump, rounding decides the side.
    nearby = [
        evaluate(penalty, "threshold", z * np.ones_like(lam), lam * (1 + shift)) for shift in (0, -1e-8, 1e-8)
    ]
    errors = np.abs(path.coefs - np.array(nearby) * factor).min(axis=0)
    if not errors.max() <= 1e-5:
        row, column = np.unravel_index(errors.argmax(), errors.shape)
        raise Failure(
            f"at z={z[column]:g}, lam={lam[row, 0]:.6g}: the fit is {path.coefs[row, column]:.6g}, "
            f"but the threshold is {(nearby[0] * factor)[row, column]:.6g}"
        )


PREREQUISITES = (elementwise, slope)
CHECKS = (minimiser, stationary, orthonormal)
