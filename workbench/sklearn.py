"""Any method as a scikit-learn regressor and feature selector."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench import single
from workbench.contracts import checks
from workbench.contracts.arrays import BoolArray, FloatArray, IntArray
from workbench.contracts.errors import UsageError

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.model_selection import check_cv
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'workbench.sklearn needs scikit-learn: pip install "varsel-workbench[sklearn]"'
    ) from error

__all__ = ["Selector"]


class Selector(RegressorMixin, SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Fit a variable-selection method; ``predict`` with it, or ``transform`` X to the selected columns.

    Parameters
    ----------
    method : a spec such as ``"scad(a=3, tune=bic)"``, or anything else that ``wb.fit`` takes.
    lam : a fixed lambda, in the units of y. By default the method's tuner chooses it.
    family : the kind of outcome. ``predict`` gives the expected outcome: for ``"binomial"``, a probability.
    cv : a splitter, a count or a list of splits that hold out each row once. By default, the tuner's folds.
    random_state : seeds the folds and the method.

    Attributes
    ----------
    coef_, intercept_ : in the units of X and y.
    lam_ : the lambda used, or None if the method has none.
    fit_ : the whole ``wb.Fit``, with its path and tuning curve.
    """

    def __init__(
        self,
        method: Any = "lasso",
        *,
        lam: float | None = None,
        family: str = "gaussian",
        cv: Any = None,
        random_state: Any = 1,
    ) -> None:
        self.method = method
        self.lam = lam
        self.family = family
        self.cv = cv
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        penalty_weights: ArrayLike | None = None,
    ) -> Self:
        """``groups`` are kept whole in the folds. A penalty weight of 0 always keeps its column."""
        matrix, outcome = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2, dtype=np.float64)
        if sample_weight is not None and not checks.numbers(sample_weight, "sample_weight").any():
            raise UsageError("sample_weight must not be zero for every row")
        seed = self.random_state
        self.fit_ = single.fit(
            matrix,
            outcome,
            self.method,
            lambdas=self.lam,
            family=self.family,
            sample_weights=sample_weight,
            penalty_weights=penalty_weights,
            groups=groups,
            folds=None if self.cv is None else self._fold_numbers(matrix, outcome, groups),
            seed=int(seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)),
        )
        if hasattr(self, "feature_names_in_"):
            self.fit_.names = tuple(self.feature_names_in_)
        self.coef_, self.intercept_, self.lam_ = self.fit_.coef, self.fit_.intercept, self.fit_.lam
        return self

    def _fold_numbers(self, X: FloatArray, y: FloatArray, groups: ArrayLike | None) -> IntArray:
        numbers, times_held_out, complete = np.zeros(len(y), np.intp), np.zeros(len(y), np.intp), True
        for number, (train, test) in enumerate(check_cv(self.cv).split(X, y, groups)):
            numbers[test] = number
            times_held_out[test] += 1
            complete &= len(train) + len(test) == len(y)
        if not complete or (times_held_out != 1).any():
            raise UsageError(
                "cv must hold out each row once and train on all the others; "
                "for other splits, search over lam with GridSearchCV"
            )
        return numbers

    def predict(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return self.fit_.predict(validate_data(self, X, reset=False, dtype=np.float64))

    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self)
        return np.asarray(self.coef_ != 0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
