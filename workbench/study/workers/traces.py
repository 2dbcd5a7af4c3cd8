"""A fit's path and tuning curve, cut down to what a chart can show."""

import msgspec
import numpy as np

from workbench.arrays import FloatArray, IntArray
from workbench.contracts.fit import Fit
from workbench.contracts.generator import Replicate
from workbench.contracts.path import Path
from workbench.sparse import is_sparse, take_columns

MOST_TRUE_COLUMNS = 40
MOST_OTHER_COLUMNS = 30


def trace(fit: Fit, replicate: Replicate) -> str | None:
    """JSON with one object per candidate. None if there was nothing to choose between."""
    path, choice = fit.path, fit.choice
    if path is None or choice is None or len(path) == 1:
        return None
    params = {name: column.tolist() for name, column in path.params.items()}
    first = next(iter(params), None)
    if first is not None and path.params[first].dtype.kind in "iuf":
        parameter, positions = first, params.pop(first)
    else:
        parameter, positions = "candidate", list(range(len(path)))
    sizes, criterion = path.sizes, choice.criterion
    candidates = [
        {
            "candidate": index,
            "parameter": parameter,
            "position": float(positions[index]),
            "branch": ", ".join(f"{name}={column[index]}" for name, column in params.items()),
            "score": None if criterion is None else float(criterion[index]),
            "score_title": choice.title,
            "maximised": choice.negated,
            "se": None if choice.se is None else float(choice.se[index]),
            "chosen": bool(index == choice.index),
            "size": int(sizes[index]),
        }
        for index in range(len(path))
    ]
    if path.is_linear:
        shown = _shown(path, replicate)
        for candidate, values in zip(candidates, path.values[:, shown], strict=True):
            candidate["columns"] = path.columns[shown][values != 0].tolist()
            candidate["values"] = values[values != 0].tolist()
    return msgspec.json.encode(candidates).decode()


def _shown(path: Path, replicate: Replicate) -> IntArray:
    """Positions in ``path.columns``: true variables, and the others whose effects grow largest."""
    cells = take_columns(replicate.train.matrix, path.columns)
    variance: FloatArray
    variance = (cells**2).mean(axis=0) - cells.mean(axis=0) ** 2 if is_sparse(cells) else cells.var(axis=0)
    spread = np.sqrt(np.abs(variance))
    order = np.argsort(-np.abs(path.values).max(axis=0) * spread, kind="stable")
    true = np.isin(path.columns[order], () if replicate.truth is None else replicate.truth.support)
    shown = np.concatenate([order[true][:MOST_TRUE_COLUMNS], order[~true][:MOST_OTHER_COLUMNS]])
    return np.asarray(shown[np.argsort(path.columns[shown])])
