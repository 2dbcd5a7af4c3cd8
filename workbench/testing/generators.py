"""Checks of a generator."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from workbench.arrays import FloatArray, IntArray
from workbench.contracts.data import Data
from workbench.contracts.generator import Generator, Replicate, Streams
from workbench.contracts.truth import Truth
from workbench.fitting.failure import Failure, Skip, attempt

ENOUGH_ROWS, MOST_CELLS, MOST_REPLICATES = 20_000, 4_000_000, 200
STANDARD_ERRORS = 6.0
"""Wide enough that a correct generator almost never fails one of a few hundred comparisons."""
PARTS = ("train", "validation", "test")


def _replicate(generator: Generator, rep: int) -> Replicate:
    replicate = attempt(f"in replicate {rep}", lambda: generator.replicate(Streams(1, rep)))
    if not isinstance(replicate, Replicate):
        raise Failure(f"replicate() returned {type(replicate).__name__}, not a wb.Replicate")
    return replicate


def _parts(replicate: Replicate) -> dict[str, Data]:
    parts = {part: attempt(f"drawing {part} rows", partial(getattr, replicate, part)) for part in PARTS}
    return {part: data for part, data in parts.items() if data is not None}


def _same(one: Data, other: Data) -> bool:
    return np.array_equal(one.X, other.X) and np.array_equal(one.y, other.y)


def shapes(generator: Generator) -> None:
    """its rows and its truth have the same columns"""
    replicate = _replicate(generator, 0)
    for part, data in _parts(replicate).items():
        if not isinstance(data, Data):
            raise Failure(f"the {part} rows are {type(data).__name__}, not wb.Data")
        if data.p != replicate.train.p:
            raise Failure(f"the {part} rows have {data.p} columns, and the training rows {replicate.train.p}")
    if replicate.truth is not None and np.shape(replicate.truth.beta) != (replicate.train.p,):
        raise Failure(f"beta has shape {np.shape(replicate.truth.beta)} for {replicate.train.p} columns")


def repeatable(generator: Generator) -> None:
    """the same seed gives the same data"""
    first, second = _replicate(generator, 0), _replicate(generator, 0)
    advice = "draw all random numbers from the rng that is passed in"
    if first.truth and second.truth and not np.array_equal(first.truth.beta, second.truth.beta):
        raise Failure(f"replicate 0 has other coefficients when it is drawn again; {advice}")
    again = _parts(second)
    for part, data in _parts(first).items():
        if not _same(data, again[part]):
            raise Failure(f"replicate 0 has other {part} rows when it is drawn again; {advice}")


def fresh(generator: Generator) -> None:
    """other replicates and held-out rows are new draws"""
    first = _replicate(generator, 0)
    if generator.replications(None) > 1 and _same(first.train, _replicate(generator, 1).train):
        raise Failure(
            "replicates 0 and 1 have the same rows; use the rng that is passed in, not a fixed seed"
        )
    for part, data in _parts(first).items():
        rows = min(data.n, first.train.n)
        if part != "train" and _same(data.subset(np.arange(rows)), first.train.subset(np.arange(rows))):
            raise Failure(f"in replicate 0, the {part} rows repeat the training rows")


def _draws(generator: Generator, part: str) -> Iterator[tuple[Truth, Data]]:
    rows = 0
    for rep in range(min(MOST_REPLICATES, generator.replications(MOST_REPLICATES))):
        replicate = _replicate(generator, rep)
        if replicate.truth is None:
            raise Skip("it declares no truth")
        data = getattr(replicate, part)
        if data is None:
            return
        if data.rows.incomplete:
            raise Skip("some of its cells are missing")
        if replicate.truth.is_mismeasured:
            raise Skip("its predictors are recorded with errors")
        yield replicate.truth, data
        rows += data.n
        if rows >= ENOUGH_ROWS or rows * data.p >= MOST_CELLS:
            return


def _require_mean(blocks: list[FloatArray], declared: list[FloatArray], names: list[str], part: str) -> None:
    """Fail unless the pooled mean of each column matches the values that the replicates declare."""
    if not blocks:
        return
    observed = np.concatenate(blocks)
    errors = np.concatenate([block - value for block, value in zip(blocks, declared, strict=True)])
    allowed = STANDARD_ERRORS * errors.std(axis=0) / np.sqrt(len(errors)) + 1e-9 * (
        1 + np.abs(observed).max()
    )
    excess = np.abs(errors.mean(axis=0)) / allowed
    if not excess.max() <= 1:
        at = excess.argmax()
        raise Failure(
            f"over {len(errors):,} {part} rows, {names[at]} is {observed[:, at].mean():.4g}, "
            f"but the truth declares {(observed - errors)[:, at].mean():.4g}"
        )


def _checked_columns(p: int) -> IntArray:
    """The first columns, where structure usually is, and some from the rest."""
    return np.unique(np.concatenate([np.arange(min(p, 8)), np.linspace(0, p - 1, 6).astype(np.intp)]))


def covariance(generator: Generator) -> None:
    """sample moments of X match the declared mean and covariance"""
    for part in ("train", "test"):
        blocks, declared, names = [], [], []
        for truth, data in _draws(generator, part):
            if truth.covariance is None:
                raise Skip("it declares no covariance")
            columns = _checked_columns(data.p)
            units = (np.arange(data.p) == columns[:, None]).astype(float)
            matrix = attempt("covariance.times", partial(truth.covariance.times, units))[:, columns]
            means = np.zeros(len(columns)) if truth.x_mean is None else truth.x_mean[columns]
            X = data.X[:, columns]
            left, right = np.triu_indices(len(columns))
            blocks.append(np.column_stack([X, (X - means)[:, left] * (X - means)[:, right]]))
            declared.append(np.concatenate([means, matrix[left, right]]))
            names = [f"the mean of column {j}" for j in columns] + [
                f"the variance of column {i}" if i == j else f"the covariance of columns {i} and {j}"
                for i, j in zip(columns[left], columns[right], strict=True)
            ]
        _require_mean(blocks, declared, names, part)


def outcome(generator: Generator) -> None:
    """y follows the declared coefficients and noise"""
    for part in ("train", "test"):
        blocks, declared, names = [], [], []
        for truth, data in _draws(generator, part):
            X, columns = data.X, _checked_columns(data.p)
            eta = X @ truth.beta + truth.intercept
            if truth.predictor is not None and truth.sigma is None:
                eta = truth.predictor.eta(X)
            if data.status is None:
                noise = data.y - data.family.mean(data.loss.with_offset(eta))
            else:
                noise = data.loss.neg_gradient(eta)
            centred = (X if truth.x_mean is None else X - truth.x_mean)[:, columns]
            moments = {
                f"the covariance of the noise with column {j}": (noise * x, 0.0)
                for j, x in zip(columns, centred.T, strict=True)
            }
            moments["the mean of the noise"] = (noise, 0.0)
            if truth.sigma is not None:
                moments["the variance of the noise"] = (noise**2, truth.sigma**2 + truth.misfit)
            blocks.append(np.column_stack([values for values, _ in moments.values()]))
            declared.append(np.array([value for _, value in moments.values()]))
            names = list(moments)
        _require_mean(blocks, declared, names, part)


PREREQUISITES = (shapes,)
CHECKS = (repeatable, fresh, covariance, outcome)
