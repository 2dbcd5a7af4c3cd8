"""Dividing rows into training and test parts, with respect for groups, time and classes."""

import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.errors import NotApplicable
from workbench.observations.rows import Rows


class Split(NamedTuple):
    train: IntArray
    test: IntArray


def cross_validation(rows: Rows, count: int, repeat: int = 0) -> list[Split]:
    """The given folds; or else folds that train on the past; or else random ones from the rows' seed."""
    if (numbers := given_folds(rows)) is not None:
        return from_fold_numbers(numbers)
    if rows.time is not None:
        return forward_folds(rows.time, count, rows.groups)
    seed = np.random.SeedSequence(rows.seed, spawn_key=(repeat,) if repeat else ())
    return at_random(rows, count, np.random.default_rng(seed), rows.groups)


def given_folds(rows: Rows) -> NDArray[Any] | None:
    numbers = rows.fold_numbers
    # A training split of two given folds has only one left, so a first stage draws its own.
    spent = numbers is not None and rows.index is not None and (numbers == numbers[0]).all()
    return None if spent else numbers


def at_random(rows: Rows, count: int, rng: np.random.Generator, groups: NDArray[Any] | None) -> list[Split]:
    """Random folds that keep groups whole and classes in proportion."""
    if groups is None:
        return random_folds(len(rows.y), count, rng, rows.classes)
    return group_folds(groups, count, rng, rows.classes)


def training_rows(
    rows: Rows, splits: list[Split]
) -> list[tuple[Rows, IntArray, FloatArray, FloatArray | None]]:
    """For each split with weight on both sides: the training rows, and the test rows' index, y, weights."""
    parts = []
    for number, (train, test) in enumerate(splits):
        weights = None if rows.weights is None else rows.weights[test]
        if rows.weights is not None and not (rows.weights[test].any() and rows.weights[train].any()):
            continue
        training = rows.subset(train, rows.seed * 1009 + number + 1)
        parts.append((training, test if rows.index is None else rows.index[test], rows.y[test], weights))
    make_siblings([part[0] for part in parts])
    return parts


def make_siblings(trainings: list[Rows]) -> None:
    siblings = [weakref.ref(training) for training in trainings]
    for training in trainings:
        training.siblings = siblings


def from_fold_numbers(numbers: NDArray[Any]) -> list[Split]:
    return _from_masks(numbers == np.unique(numbers)[:, None])


def _from_masks(held_out: BoolArray) -> list[Split]:
    if len(held_out) < 2:
        raise NotApplicable("cross-validation needs at least two folds of rows (or of groups)")
    return [
        Split(train.nonzero()[0], test.nonzero()[0]) for train, test in zip(~held_out, held_out, strict=True)
    ]


def random_folds(n: int, count: int, rng: np.random.Generator, strata: NDArray[Any] | None) -> list[Split]:
    """Deal shuffled rows round the folds, one stratum after another. Too few rows gives leave-one-out."""
    order = rng.permutation(n)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    numbers = np.empty(n, dtype=np.intp)
    numbers[order] = np.arange(n) % count
    return _from_masks(numbers == np.arange(min(n, count))[:, None])


def group_folds(
    groups: NDArray[Any], count: int, rng: np.random.Generator, strata: NDArray[Any] | None
) -> list[Split]:
    """Deal whole groups round the folds, in order of their mean stratum."""
    _, member_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = rng.permutation(len(sizes))
    if strata is not None:
        order = order[np.argsort((np.bincount(member_of, strata) / sizes)[order], kind="stable")]
    numbers = np.empty(len(sizes), dtype=np.intp)
    numbers[order] = np.arange(len(sizes)) % count
    return from_fold_numbers(numbers[member_of])


def forward_folds(time: NDArray[Any], count: int, groups: NDArray[Any] | None) -> list[Split]:
    """Cut the later half of the times into blocks, and train for each on all that came strictly before.

    With groups, a block keeps only the rows of groups that its training rows do not have.
    """
    moments, moment_of = np.unique(time, return_inverse=True)
    later = np.arange(max(len(moments) // 2, 1), len(moments))
    splits = []
    for block in np.array_split(later, max(min(count, len(later)), 1)):
        if len(block):
            train, test = moment_of < block[0], (moment_of >= block[0]) & (moment_of <= block[-1])
            if groups is not None:
                test &= ~np.isin(groups, groups[train])
            if test.any():
                splits.append(Split(train.nonzero()[0], test.nonzero()[0]))
    if len(splits) < 2:
        among = "" if groups is None else " with groups not seen before them"
        raise NotApplicable(f"cross-validation in time needs at least two later times{among}")
    return splits
