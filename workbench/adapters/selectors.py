"""What a fitted scikit-learn model without usable coefficients says of each column."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.contracts.selection import Selection
from workbench.errors import ContractError


def is_selector(estimator: Any) -> bool:
    return hasattr(estimator, "get_support")


def selection_of(model: Any, p: int, who: str) -> Selection:
    """Its support if it or an earlier step selects, and any importances or test results as scores."""
    if hasattr(model, "best_estimator_"):
        return selection_of(model.best_estimator_, p, who)
    if hasattr(model, "steps"):
        return _of_pipeline([step for _, step in model.steps if step not in (None, "passthrough")], p, who)
    support = None
    if is_selector(model):
        support = model.get_support()
    elif np.asarray(getattr(model, "support_", ())).dtype == bool:
        # Boruta's is a mask of columns; a support vector machine's holds the numbers of rows.
        support = model.support_
    scores = _scores(model, p)
    if support is None and scores is None:
        raise ContractError(f"{who} has no coef_, feature_importances_ or get_support() after fitting")
    if scores is not None and np.isnan(scores).all():
        raise ContractError(
            f"{who} gave no column a score. For a numeric outcome, a univariate selector needs a score "
            "function such as f_regression: its default is for classes"
        )
    return Selection(support=support, scores=scores, p_values=getattr(model, "pvalues_", None))


def _scores(model: Any, p: int) -> Any:
    if hasattr(model, "ranking_"):
        return -np.asarray(model.ranking_, dtype=float)
    for source in (model, getattr(model, "estimator_", None)):
        for name in ("feature_importances_", "scores_", "coef_"):
            values = getattr(source, name, None)
            if isinstance(values, np.ndarray) and values.size == p:
                return np.abs(np.ravel(values)) if name == "coef_" else np.ravel(values)
    return None


def _of_pipeline(steps: list[Any], p: int, who: str) -> Selection:
    from sklearn.pipeline import make_pipeline

    *earlier, last = steps
    if not earlier:
        return selection_of(last, p, who)
    names = [f"x{j}" for j in range(p)]
    try:
        position = {name: j for j, name in enumerate(names)}
        columns = np.array([position[name] for name in make_pipeline(*earlier).get_feature_names_out(names)])
    except (AttributeError, KeyError):
        raise ContractError(
            f"{who}: its steps do not keep the columns of X apart, so it says nothing of each"
        ) from None
    screens = any(map(is_selector, earlier))
    if screens and not is_selector(last) and _scores(last, len(columns)) is None:
        return Selection(support=columns)
    found = selection_of(last, len(columns), who).checked(len(columns), None).widened(columns, p)
    return replace(found, support=columns) if screens and found.support is None else found
