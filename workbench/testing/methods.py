"""Checks of a method."""

from functools import partial
from typing import Any

import numpy as np

from workbench import specs
from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.fit import Fit
from workbench.contracts.method import Method
from workbench.contracts.path import Path
from workbench.fitting.failure import Failure, Skip, attempt
from workbench.testing.samples import TALL, WIDE, Sample


def _data(method: Method, sample: Sample, perturbed: bool = False) -> Data:
    data = sample.replicate(perturbed).data_for(method)
    if reason := attempt(f"refuses, {sample}", lambda: method.why_not(data)):
        raise Skip(f"it refuses: {reason}")
    return data


def _accepted(method: Method, *samples: Sample) -> list[Sample]:
    taken, refusals = [], []
    for sample in samples:
        try:
            _data(method, sample)
            taken.append(sample)
        except Skip as refusal:
            refusals.append(refusal)
    if not taken:
        raise refusals[0]
    return taken


def _usual(method: Method) -> Sample:
    return _accepted(method, TALL, WIDE, *_other_families())[0]


def _other_families() -> list[Sample]:
    return [Sample(n=120, family=specs.one("family", name)) for name in ("binomial", "poisson")]


def _fit(method: Method, data: Data, where: object) -> tuple[Fit, Path]:
    fit = attempt(str(where), lambda: method.fit(data, np.random.default_rng(0)))
    assert fit.path is not None
    return fit, fit.path


def _path(method: Method, data: Data, where: object) -> Path:
    return attempt(str(where), lambda: method.checked_path(data, np.random.default_rng(0)))


def _outputs(fit: Fit, path: Path, X: FloatArray) -> tuple[Any, ...]:
    fitted = (fit.coef, path.coefs) if path.is_linear else (fit.eta(X), path.linear_predictor(X))
    return *fitted, fit.support, fit.scores, fit.p_values, fit.intervals


def shapes(method: Method) -> None:
    """it gives finite coefficients of the right shape on tall, wide and one-column data"""
    for sample in _accepted(method, _usual(method), WIDE, Sample(p=1)):
        data = _data(method, sample)
        _, path = _fit(method, data, sample)
        attempt(str(sample), partial(path.linear_predictor, data.X))


def deterministic(method: Method) -> None:
    """the same data and rng give the same fit"""
    sample = _usual(method)
    first, second = (_fit(method, _data(method, sample), sample) for _ in range(2))
    X = sample.data().X
    if not all(
        np.array_equal(one, other, equal_nan=one is not None and other is not None)
        for one, other in zip(_outputs(*first, X), _outputs(*second, X), strict=True)
    ):
        raise Failure(f"{sample}: two runs differ; draw all random numbers from the rng that is passed in")


def untouched(method: Method) -> None:
    """it leaves its inputs untouched"""
    sample = _usual(method)
    data, fresh = _data(method, sample), sample.data()
    _fit(method, data, sample)
    for name in ("X", "y"):
        changed = np.argwhere(getattr(data, name) != getattr(fresh, name))
        if len(changed):
            raise Failure(f"{sample}: it changed {name}{changed[0].tolist()}, which other methods share")


def follows_grid(method: Method) -> None:
    """given its own grid on other rows, it returns those same candidates"""
    sample = _usual(method)
    data = _data(method, sample)
    path = _path(method, data, sample)
    if len(path) == 1:
        raise Skip("it makes a single fit")
    folds = [fold.train for fold in data.folds(3)]
    where = f"{sample}, in a fold"
    for refit in attempt(where, lambda: list(method.paths(folds, np.random.default_rng(0), path.params))):
        for name, asked in path.params.items():
            given = refit.params.get(name)
            if given is None or not np.array_equal(given, asked):
                raise Failure(f"{where}: it did not use the values of {name!r} in the grid that it was given")


def original_units(method: Method) -> None:
    """its coefficients and intercepts are in the units of X and y"""
    if method.role == "baseline":
        raise Skip("a baseline need not predict")
    sample = Sample(n=100, mixed_units=True)
    data = _data(method, sample)
    path = _path(method, data, sample)
    if not (path.values if path.is_linear else path.sizes).any():
        raise Skip("it selects nothing here")
    error = np.square(data.y[:, None] - path.linear_predictor(data.X)).mean(axis=0)[path.sizes > 0].min()
    if error > data.y.var() * (1 + 1e-9):
        raise Failure(
            f"{sample}: its best candidate has a training error of {error:.4g}, and the mean alone "
            f"{data.y.var():.4g}; undo any centring and scaling, as problem.to_path does"
        )


def evidence(method: Method) -> None:
    """any scores and p-values favour strong effects, and any intervals are in the units of X and y"""
    sample = Sample(n=200, mixed_units=True)
    truth = sample.replicate().truth
    assert truth is not None
    fit, _ = _fit(method, _data(method, sample), sample)
    if fit.scores is None and fit.p_values is None and fit.intervals is None:
        raise Skip("it gives none")
    true = truth.beta != 0
    for name, sign, advice in (("scores", 1, "higher"), ("p_values", -1, "lower")):
        if (values := getattr(fit, name)) is not None:
            ranking = np.where(np.isnan(values), -np.inf, sign * values)
            if (ranking[true, None] < ranking[~true]).sum() > (ranking[true, None] > ranking[~true]).sum():
                raise Failure(
                    f"{sample}: its {name} put noise ahead of strong effects; make them {advice} for more "
                    "important columns"
                )
    if fit.intervals is not None:
        # Far wider than the intervals themselves, so that only a wrong scale fails.
        low, high = fit.intervals[true].T
        if (np.abs((low + high) / 2 - truth.beta[true]) > high - low + np.abs(truth.beta[true]) / 2).any():
            raise Failure(
                f"{sample}: the true effects {truth.beta[true].tolist()} lie far from their intervals; "
                "undo any scaling of X and y"
            )


def kept_columns(method: Method) -> None:
    """it honours kept and removed columns, or refuses them"""
    if method.role == "baseline":
        raise Skip("a baseline chooses its own columns")
    sample = Sample(penalty_weights=True)
    path = _path(method, _data(method, sample), sample)
    used = path.coefs if path.is_linear else path.supports
    advice = "use data.penalty_weights, or say in refuses() that it cannot"
    if used[:, 0].any():
        raise Failure(f"{sample}: column 0 has infinite weight but was selected; {advice}")
    if not used[:, 2].all():
        raise Failure(f"{sample}: column 2 has weight 0 but was left out; {advice}")


def row_weights(method: Method) -> None:
    """it honours sample weights, or refuses them"""
    sample = Sample(sample_weights=True)
    first, second = (_path(method, _data(method, sample, perturbed), sample) for perturbed in (False, True))
    X = sample.data().X
    if len(first) != len(second) or not np.allclose(
        first.linear_predictor(X), second.linear_predictor(X), atol=1e-3
    ):
        raise Failure(
            f"{sample}: changing y in rows of weight 0 changed the fit; "
            "use data.weights, or say in refuses() that it cannot"
        )


def families(method: Method) -> None:
    """it fits other families on the scale of their link, or refuses them"""
    for sample in _accepted(method, *_other_families()):
        data = _data(method, sample)
        fit, _ = _fit(method, data, sample)
        predicted, observed = fit.predict(data.X).mean(), data.y.mean()
        if not abs(predicted - observed) <= 0.3 * data.y.std():
            raise Failure(
                f"{sample}: it predicts {predicted:.3g} on average where y averages {observed:.3g}; "
                "use data.family, or say in refuses() that it cannot"
            )


PREREQUISITES = (shapes,)
CHECKS = (
    deterministic,
    untouched,
    follows_grid,
    original_units,
    evidence,
    kept_columns,
    row_weights,
    families,
)
