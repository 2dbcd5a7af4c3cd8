"""Turning what a caller passes into read-only float64 arrays, or saying what is wrong with it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.arrays import FloatArray, read_only
from workbench.errors import UsageError
from workbench.inputs import frames
from workbench.inputs.labels import Labels, as_names, by_column, is_pandas, of_columns
from workbench.inputs.sparse import by_rows
from workbench.sparse import MatrixLike, as_held, dense, is_sparse


def numbers(values: Any, what: str) -> FloatArray:
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    if hasattr(values, "toarray"):
        raise UsageError(f"{what} is a sparse matrix; pass {what}.toarray()")
    frames.require_numbers(values, what)
    try:
        array = np.ma.filled(values.astype(float), np.nan) if np.ma.isMA(values) else np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        if array.dtype == object and is_pandas(values):
            # pandas' own mark of a missing number does not convert.
            array = np.where(values.isna(), np.nan, array)
        return np.asarray(array, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"{what} must hold only real numbers: {error}") from None


def predictors(
    X: MatrixLike, names: Sequence[str] | None, missing: bool
) -> tuple[Any, tuple[str, ...] | None, bool]:
    """The ``Matrix``, its column names, and whether it has missing cells."""
    names = as_names(of_columns(X)) if names is None else tuple(names)
    matrix = by_rows(X)
    if matrix is None:
        matrix = numbers(X, "X")
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or not matrix.shape[0]:
        raise UsageError(f"X must be a table with at least one row, not of shape {matrix.shape}")
    if names is not None:
        if len(names) != matrix.shape[1]:
            raise UsageError(f"X has {matrix.shape[1]} columns but {len(names)} names")
        if len(set(names)) < len(names):
            raise UsageError(f"two columns of X are named {Counter(names).most_common(1)[0][0]!r}")
    matrix, incomplete = as_held(matrix), False
    cells = matrix.data if is_sparse(matrix) else matrix
    # One product finds any NaN or infinity, with no temporary the size of X.
    if not np.vdot(cells, cells) < np.inf:
        bad = np.abs(cells) > LARGEST if missing else ~(np.abs(cells) <= LARGEST)
        if bad.any():
            places = matrix.tocoo().coords if is_sparse(matrix) else bad.nonzero()
            row, column = (each[bad.argmax() if is_sparse(matrix) else 0] for each in places)
            name = column if names is None else repr(names[column])
            cell = matrix[row, column]
            hint = f". {frames.USE_FIT_TABLE}" if np.isnan(cell) and hasattr(X, "columns") else ""
            raise UsageError(f"X has {cell} in row {row}, column {name} (counting from 0){hint}")
        incomplete = bool(np.isnan(cells).any())
    # Missing cells are filled in a dense matrix.
    return read_only(dense(matrix)) if incomplete else matrix, names, incomplete


LARGEST = 1e150
"""Beyond this a sum of squares overflows."""


def vector(values: ArrayLike, length: int, what: str, per: str = "row") -> FloatArray:
    array = numbers(values, what)
    if array.shape not in ((length,), (length, 1)):
        raise UsageError(f"{what} must have one value per {per} of X ({length}), not shape {array.shape}")
    return read_only(array.ravel())


def finite_vector(values: ArrayLike, length: int, what: str) -> FloatArray:
    array = vector(values, length, what)
    if not np.vdot(array, array) < LARGEST and not (usable := np.abs(array) <= LARGEST).all():
        row = usable.argmin()
        is_gap = what == "y" and np.isnan(array[row]) and hasattr(values, "to_numpy")
        hint = ". wb.fit_table(frame, target) leaves such rows out" if is_gap else ""
        raise UsageError(f"{what} has {array[row]} in row {row} (counting from 0){hint}")
    return array


def sample_weights(values: ArrayLike | None, n: int) -> FloatArray | None:
    if values is None:
        return None
    weights = finite_vector(values, n, "sample_weights")
    if weights.min() < 0 or not weights.any():
        raise UsageError("sample_weights must be 0 or more, and not all 0")
    return weights


def status(values: ArrayLike | None, n: int, family: str, is_censored: bool) -> FloatArray | None:
    if values is None:
        if is_censored:
            raise UsageError(f"the {family} family needs status=: 1 for an event, and 0 for a censored row")
        return None
    if not is_censored:
        raise UsageError(f"status= is for survival times, and the {family} family does not take it")
    array = finite_vector(values, n, "status")
    other = (array != 0) & (array != 1)
    if other.any():
        hint = ". For 1 and 2 as in R's Surv, pass status == 2" if set(np.unique(array)) <= {1, 2} else ""
        raise UsageError(
            f"status is 1 for an event and 0 for a censored row, but row {other.argmax()} has "
            f"{array[other.argmax()]:g}{hint}"
        )
    return array


SAME_TIME = 1.5e-8
"""The relative difference within which R's coxph also takes two times for one."""


def with_exact_ties(times: FloatArray) -> FloatArray:
    """Survival times, made equal where they differ by rounding alone, as when they are ``exit - entry``."""
    distinct, place = np.unique(times, return_inverse=True)
    # Times far from 0, such as clock readings, are told apart relative to their range.
    size = np.minimum(np.abs(distinct), distinct[-1] - distinct[0])
    if distinct[0] <= 0:
        # A time that should be 0 has no size of its own to judge its rounding by.
        distinct[np.abs(distinct) <= SAME_TIME * np.median(size)] = 0
    starts = np.append(True, np.diff(distinct) > SAME_TIME * size[1:])
    tied: FloatArray = distinct[starts][starts.cumsum() - 1]
    return read_only(tied.take(place))


def follow_up(y: FloatArray, entry: ArrayLike | None) -> tuple[FloatArray, FloatArray | None]:
    """The times at which the rows stop and start, with exact ties within and between them."""
    if entry is None:
        return with_exact_ties(y), None
    stop, start = np.split(with_exact_ties(np.r_[y, finite_vector(entry, len(y), "entry")]), 2)
    if (never := start >= stop).any():
        row = never.argmax()
        raise UsageError(
            f"a row is at risk after its entry and until y, but row {row} (counting from 0) has entry "
            f"{start[row]:g} and y {stop[row]:g}"
        )
    return stop, start


def penalty_weights(values: Any, p: int, columns: Labels | None) -> FloatArray | None:
    """A weight for each column. A dict or a Series is matched to the labels of the ``columns``."""
    if values is None:
        return None
    values = by_column(values, columns, "penalty_weights")
    weights = vector(values, p, "penalty_weights", per="column")
    valid = weights >= 0
    if not valid.all():
        column = valid.argmin()
        raise UsageError(f"penalty_weights must be 0 or more, but column {column} has {weights[column]}")
    return weights


def blocks(values: Any, p: int, columns: Labels | None) -> NDArray[Any] | None:
    """A label for each column. A dict or a Series is matched to the labels of the ``columns``."""
    return labels(by_column(values, columns, "blocks"), p, "blocks", per="column")


def labels(values: ArrayLike | None, n: int, what: str, per: str = "row") -> NDArray[Any] | None:
    if values is None:
        return None
    try:
        array = np.asarray(values)
        if array.shape == (n, 1):
            array = array[:, 0]
        if array.shape == (n,) and array.dtype == object:
            np.sort(array)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{what} must hold values of one kind, with none missing: {error}") from None
    if array.shape != (n,):
        raise UsageError(f"{what} must have one value per {per} of X ({n}), not shape {array.shape}")
    unknown = array != array
    if np.count_nonzero(unknown):
        raise UsageError(f"{what} has no value in {per} {unknown.argmax()} (counting from 0)")
    return read_only(array)


def times(values: ArrayLike | None, n: int) -> NDArray[Any] | None:
    array = labels(values, n, "time")
    # In alphabetical order 10/1/2020 comes before 2/1/2020, and a fold would train on the future.
    if array is not None and isinstance(array[0], str | bytes):
        raise UsageError(f"time must hold numbers or dates, not text such as {str(array[0])!r}")
    return array


def seed(value: object) -> int:
    if not isinstance(value, int | np.integer) or value < 0:
        raise UsageError(f"seed must be a whole number, 0 or more, not {value!r}")
    return int(value)
