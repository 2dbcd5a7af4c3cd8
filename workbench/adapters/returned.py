"""Reading what a function returns as a method: slopes, a selection or a path."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.path import Grid, Path
from workbench.contracts.selection import Selection, kind_of
from workbench.errors import ContractError, UsageError, shorten
from workbench.inputs import checks, labels

WHOLE_NUMBERS = (
    "returned whole numbers, which could be slopes, indices or ranks. Return slopes as floats, the selected "
    "columns as a boolean mask or a set, or a ranking as wb.Selection(scores=...), higher for more important"
)


def read_result(
    result: Any, data: Data, grid: Grid | None, who: str, given_names: bool = False
) -> Path | Selection:
    """``who`` names the function in errors. ``given_names`` is whether it was told the columns' names."""
    if isinstance(result, Path):
        return on_grid(result, grid)
    if selection := Selection.of(result):
        return selection
    intercept = None
    if isinstance(result, tuple | list) and len(result) == 2 and (data.p == 1 or np.ndim(result[1])):
        intercept, result = _numbers(result[0], 1, "an intercept", who)[0], result[1]
    elif kind_of(result) in "iu":
        raise ContractError(f"{who} {WHOLE_NUMBERS}")
    try:
        result = labels.of_result(result, data.names, data.p, "slopes", knows_names=given_names)
    except UsageError as error:
        raise ContractError(f"{who} returned unusable slopes: {error}") from None
    wanted = f"{data.p} slopes, (intercept, slopes), a mask, a set, a wb.Selection or a wb.Path"
    slopes = _numbers(result, data.p, wanted, who)
    if not data.family.has_intercept:
        intercept = 0.0
    if intercept is None:
        if not data.family.is_least_squares:
            raise ContractError(f"{who} must return (intercept, slopes) for this family")
        intercept = np.average(data.y - data.loss.with_offset(data.X @ slopes), weights=data.weights)
    return Path(slopes, intercept)


def best_intercept(data: Data, eta: FloatArray) -> float:
    """That of the empty model, with ``eta`` as part of the offset."""
    with np.errstate(over="ignore"):
        return replace(data.rows, offset=data.loss.with_offset(eta)).bound(data.family.bind).null_intercept()


def on_grid(path: Path, grid: Grid | None) -> Path:
    """In a fold, a function may choose a grid of its own. Each entry then gets the nearest candidate."""
    shared = [name for name in grid or () if name in path.params]
    if grid is None or not shared:
        return path
    distances = [_distance(np.asarray(grid[name])[:, None], path.params[name]) for name in shared]
    # The first parameter orders the candidates, so it counts only among those that match the others.
    nearest = np.lexsort(distances, axis=1)[:, 0]
    taken = path.take(nearest)
    return taken.replace(params={**taken.params, **{name: grid[name] for name in shared}})


def _distance(wanted: Any, offered: Any) -> Any:
    return np.abs(wanted - offered.astype(float)) if wanted.dtype.kind in "iuf" else wanted != offered


def _numbers(result: Any, count: int, wanted: str, who: str) -> FloatArray:
    try:
        array = None if result is None or kind_of(result) == "b" else checks.numbers(result, "it")
    except UsageError:
        array = None
    if array is None or array.size != count or count not in (1, *array.shape):
        got = shorten(repr(result)) if array is None else f"shape {array.shape}"
        raise ContractError(f"{who} must return {wanted}, but returned {got}")
    return array.flatten()
