"""What a fitted estimator says of each column."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.adapters.estimators.parts import is_selector, steps_of
from workbench.contracts.selection import Selection
from workbench.errors import ContractError


def selection_of(model: Any, p: int, who: str) -> Selection | None:
    """Its support if it or an earlier step selects, and any importances or test results as scores."""
    if hasattr(model, "best_estimator_"):
        return selection_of(model.best_estimator_, p, who)
    if hasattr(model, "steps"):
        return _of_pipeline(steps_of(model), p, who)
    support, scores = _support(model, p), _scores(model, p)
    if support is None and scores is None:
        return None
    if scores is not None and np.isnan(scores).all():
        raise ContractError(
            f"{who} gave no column a score. For a numeric outcome, a univariate selector needs a score "
            "function such as f_regression: its default is for classes"
        )
    return Selection(support=support, scores=scores, p_values=getattr(model, "pvalues_", None))


def _support(model: Any, p: int) -> Any:
    if is_selector(model):
        return model.get_support()
    if np.asarray(getattr(model, "support_", ())).dtype == bool:
        # Boruta's is a mask of columns; a support vector machine's holds the numbers of rows.
        return model.support_
    slopes = _per_column(model, "coef_", p)
    return None if slopes is None else slopes != 0


def _scores(model: Any, p: int) -> Any:
    if hasattr(model, "ranking_"):
        return -np.asarray(model.ranking_, dtype=float)
    for source in (model, getattr(model, "estimator_", None)):
        for name in ("feature_importances_", "scores_", "coef_"):
            if (values := _per_column(source, name, p)) is not None:
                return np.abs(values) if name == "coef_" else values
    return None


def _per_column(model: Any, name: str, p: int) -> Any:
    values = getattr(model, name, None)
    return np.ravel(values) if isinstance(values, np.ndarray) and values.size == p else None


def _of_pipeline(steps: list[Any], p: int, who: str) -> Selection | None:
    from sklearn.pipeline import make_pipeline

    *earlier, last = steps
    if not earlier:
        return selection_of(last, p, who)
    names = [f"x{j}" for j in range(p)]
    try:
        position = {name: j for j, name in enumerate(names)}
        columns = np.array([position[name] for name in make_pipeline(*earlier).get_feature_names_out(names)])
    except (AttributeError, KeyError):
        # A step mixes or expands the columns, so only a selector before it says anything of each.
        return _of_pipeline(earlier, p, who) if any(map(is_selector, earlier)) else None
    screened = Selection(support=columns) if any(map(is_selector, earlier)) else None
    if (found := selection_of(last, len(columns), who)) is None:
        return screened
    found = found.checked(len(columns), None).widened(columns, p)
    return replace(found, support=columns) if screened and found.support is None else found
