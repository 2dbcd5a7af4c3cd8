"""What an estimator must be told of the data: its seeds, its threads, its folds and the rows' weights."""

import inspect
from typing import Any

import numpy as np

from workbench.adapters.estimators.parts import is_estimator, is_selector
from workbench.contracts.data import Data
from workbench.registry.fingerprint import top_package

SKLEARN_FOLDS = 5


def seeds(estimator: Any, rng: np.random.Generator) -> dict[str, Any]:
    unset = (key for key, value in _parameters(estimator, "random_state").items() if value is None)
    return {key: int(rng.integers(2**31)) for key in unset}


def threads(estimator: Any) -> dict[str, Any]:
    """One each, as for every fit. Unset, LightGBM takes all cores, and crawls if other workers have them."""
    parts = estimator.get_params() | {"": estimator}
    unset = (key for key, value in _parameters(estimator, "n_jobs").items() if value is None)
    # To scikit-learn it means one already, and some of its classes warn if they are given a number.
    return {key: 1 for key in unset if top_package(type(parts[key.rpartition("__")[0]])) != "sklearn"}


def folds(estimator: Any, data: Data, count: int | None) -> dict[str, Any]:
    """The data's folds for each ``cv`` whose own would leak; with a ``count``, for each unset one too."""
    settings = {}
    for key, cv in _searches(estimator).items():
        wanted = count if cv is None else None
        if (wanted or _has_structure(data)) and not _why_no_splits(estimator, key):
            wanted = wanted or (cv if isinstance(cv, int) else getattr(cv, "n_splits", SKLEARN_FOLDS))
            settings[key] = [tuple(split) for split in data.splits(wanted)]
    return settings


def why_folds_leak(estimator: Any, data: Data) -> str | None:
    for key in _searches(estimator) if _has_structure(data) else ():
        if reason := _why_no_splits(estimator, key):
            return f"{reason}, so it cannot honour groups, time or given folds"
    return None


def weight_keywords(estimator: Any) -> list[str]:
    """The keywords of ``fit`` that take sample weights; none unless they reach the last step."""
    if hasattr(estimator, "steps"):
        steps = [(name, weight_keywords(step)) for name, step in estimator.steps if is_estimator(step)]
        return [f"{name}__{key}" for name, keys in steps for key in keys] if steps[-1][1] else []
    if "sample_weight" in inspect.signature(estimator.fit).parameters:
        return ["sample_weight"]
    is_search = hasattr(estimator, "refit") and is_estimator(getattr(estimator, "estimator", None))
    return weight_keywords(estimator.estimator) if is_search else []


def _parameters(estimator: Any, name: str) -> dict[str, Any]:
    """Its parameters of this name, at any depth."""
    return {key: value for key, value in estimator.get_params().items() if key.rpartition("__")[2] == name}


def _searches(estimator: Any) -> dict[str, Any]:
    return {key: cv for key, cv in _parameters(estimator, "cv").items() if cv != 1}


def _has_structure(data: Data) -> bool:
    return any(labels is not None for labels in (data.groups, data.time, data.rows.fold_numbers))


def _why_no_splits(estimator: Any, key: str) -> str | None:
    """Why this ``cv`` cannot be given a list of splits of the rows, if so."""
    owner = estimator
    for name in key.split("__")[:-1]:
        passes_all_rows = hasattr(owner, "steps") or (is_selector(owner) and not hasattr(owner, "cv"))
        if not passes_all_rows:
            return f"its {key} is inside {type(owner).__name__}, which may give it only some of the rows"
        owner = owner.get_params()[name]
    # One whose default is a number may ignore the list.
    default = getattr(inspect.signature(type(owner)).parameters.get("cv"), "default", 1)
    return None if default is None else f"its {key} takes no splits"
