"""Any method as a scikit-learn regressor or classifier, and feature selector."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench import specs
from workbench.api import single
from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.errors import UsageError
from workbench.inputs import checks, frames, labels
from workbench.sparse import MatrixLike

try:
    from sklearn.base import BaseEstimator, is_classifier
    from sklearn.feature_selection import SelectorMixin
    from sklearn.metrics import accuracy_score, r2_score
    from sklearn.model_selection import GroupKFold, check_cv
    from sklearn.utils import ClassifierTags, RegressorTags, check_random_state
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("workbench.sklearn needs scikit-learn: pip install scikit-learn") from error

__all__ = ["Selector"]


class Selector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Fit a variable-selection method; ``predict`` with it, or ``transform`` X to the selected columns.

    It is a classifier if its family is for yes/no outcomes, and otherwise a regressor.

    Args:
        method: a spec such as ``"scad(a=3, tune=bic)"``, or anything else that ``wb.fit`` takes.
        lam: a fixed lambda, in the units of y. By default the method's tuner chooses it.
        family: the kind of outcome, such as "gaussian", "binomial", "poisson" or "gamma".
        cv: a splitter, a count or a list of splits that hold out each row once. By default, the tuner's.
        random_state: seeds the folds and the method.

    Attributes:
        coef_, intercept_: in the units of X and y.
        classes_: a classifier's two labels, sorted. The coefficients are for the odds of the second.
        lam_: the lambda used, or None if the method has none.
        fit_: the whole ``wb.Fit``, with its path and tuning curve.

    Example:
        >>> from workbench.sklearn import Selector
        >>> selector = Selector("scad(tune=bic)").fit(X, y)
        >>> selector.get_support()
    """

    # Under metadata routing, groups that the outer folds keep whole are kept whole in its own folds too.
    __metadata_request__fit: ClassVar = {"groups": True}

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
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        penalty_weights: ArrayLike | None = None,
        blocks: ArrayLike | None = None,
    ) -> Self:
        """Fit and tune the method, and return this selector.

        Args:
            X: the predictors, n x p, dense or sparse.
            y: the outcome: a number for each row, or for a classifier one of two labels.
            sample_weight: a weight for each row.
            groups: a label for each row. The folds keep each group whole.
            penalty_weights: a factor on lambda for each column; 0 always keeps it, infinity removes it.
            blocks: a label for each column. Group penalties select the columns that share one together.

        Example:
            >>> selector.fit(X, y, groups=np.arange(len(y)) // 3).coef_
        """
        # Validation drops the labels, so everything is matched first.
        columns = labels.of_columns(X)
        y, sample_weight, groups = labels.by_row(X, y, sample_weight=sample_weight, groups=groups)
        frames.require_numbers(X, "X")
        matrix, outcome = self._arrays(X, y)
        if sample_weight is not None and not checks.numbers(sample_weight, "sample_weight").any():
            raise UsageError("sample_weight must not be zero for every row")
        seed = self.random_state
        fit = single.fit(
            matrix,
            outcome,
            self.method,
            lambdas=self.lam,
            family=self.family,
            sample_weights=sample_weight,
            penalty_weights=checks.penalty_weights(penalty_weights, matrix.shape[1], columns),
            blocks=checks.blocks(blocks, matrix.shape[1], columns),
            groups=groups,
            folds=None if self.cv is None else self._fold_numbers(matrix, outcome, groups),
            seed=int(seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)),
        )
        self.fit_ = replace(fit, names=labels.as_names(columns), column_labels=columns)
        self.lam_ = fit.lam
        if fit.is_linear:
            self.coef_, self.intercept_ = fit.coef, fit.intercept
        elif hasattr(self, "coef_"):
            del self.coef_, self.intercept_
        return self

    def _arrays(self, X: MatrixLike, y: ArrayLike) -> tuple[FloatArray, FloatArray]:
        if not (classifies := is_classifier(self)):
            frames.require_numbers(y, "y")
            self.__dict__.pop("classes_", None)
        matrix, outcome = validate_data(
            self, X, y, y_numeric=not classifies, ensure_min_samples=2, dtype=np.float64, accept_sparse="csr"
        )
        if classifies:
            check_classification_targets(outcome)
            classes, outcome = np.unique(outcome, return_inverse=True)
            if len(classes) != 2:
                found = "one class" if len(classes) == 1 else f"{len(classes)} classes"
                raise UsageError(f"Only binary classification is supported, and y has {found}")
            self.classes_ = classes
        return matrix, outcome

    def _fold_numbers(self, X: FloatArray, y: FloatArray, groups: ArrayLike | None) -> IntArray:
        numbers, times_held_out, complete = np.zeros(len(y), np.intp), np.zeros(len(y), np.intp), True
        is_count = isinstance(self.cv, int | np.integer)
        cv = GroupKFold(self.cv) if is_count and groups is not None else self.cv
        splitter = check_cv(cv, y, classifier=is_classifier(self))
        for number, (train, test) in enumerate(splitter.split(X, y, groups)):
            if groups is not None and np.isin(np.take(groups, test), np.take(groups, train)).any():
                raise UsageError("cv splits a group; give it a count, or a splitter such as GroupKFold")
            numbers[test] = number
            times_held_out[test] += 1
            complete &= len(train) + len(test) == len(y)
        if not complete or (times_held_out != 1).any():
            raise UsageError(
                "cv must hold out each row once and train on all the others; "
                "for other splits, search over lam with GridSearchCV"
            )
        return numbers

    def predict(self, X: MatrixLike) -> Any:
        """The expected outcome of each row, or a classifier's likelier label.

        Args:
            X: rows with the columns that it was fitted on.

        Example:
            >>> selector.predict(X[:5])
        """
        matrix = self._new_rows(X)
        mean = self.fit_.predict(matrix)
        return self.classes_[(mean > 0.5).astype(int)] if is_classifier(self) else mean

    @available_if(is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: MatrixLike) -> FloatArray:
        """A classifier's probabilities, with a column for each of ``classes_``.

        Args:
            X: rows with the columns that it was fitted on.

        Example:
            >>> from workbench.sklearn import Selector
            >>> Selector(family="binomial").fit(X, np.where(y > 0, "yes", "no")).predict_proba(X[:5])
        """
        matrix = self._new_rows(X)
        second = self.fit_.predict(matrix)
        return np.column_stack([1 - second, second])

    @available_if(is_classifier)  # type: ignore[untyped-decorator]
    def decision_function(self, X: MatrixLike) -> FloatArray:
        """A classifier's linear predictor: the log odds of the second of ``classes_``.

        Args:
            X: rows with the columns that it was fitted on.

        Example:
            >>> from workbench.sklearn import Selector
            >>> Selector(family="binomial").fit(X, y > 0).decision_function(X[:5])
        """
        matrix = self._new_rows(X)
        return self.fit_.linear_predictor(matrix)

    def transform(self, X: MatrixLike) -> Any:
        """The selected columns of X.

        Args:
            X: rows with the columns that it was fitted on.

        Example:
            >>> selector.transform(X).shape
        """
        return super().transform(self._in_training_order(X))

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R squared of ``predict``, or a classifier's accuracy.

        Args:
            X: rows with the columns that it was fitted on.
            y: their outcomes.
            sample_weight: a weight for each row.

        Example:
            >>> selector.score(X, y)
        """
        y, sample_weight = labels.by_row(X, y, sample_weight=sample_weight)
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def _new_rows(self, X: MatrixLike) -> Any:
        X = self._in_training_order(X)
        frames.require_numbers(X, "X")
        return validate_data(self, X, reset=False, dtype=np.float64, accept_sparse="csr")

    def _in_training_order(self, X: MatrixLike) -> Any:
        """scikit-learn refuses text labels in another order, but does not look at any other kind."""
        check_is_fitted(self)
        if hasattr(self, "feature_names_in_") and any(isinstance(c, str) for c in labels.of_columns(X) or ()):
            return X
        return labels.in_column_order(X, self.fit_.column_labels)

    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self)
        return np.isin(np.arange(self.fit_.p), self.fit_.support)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.target_tags.required = tags.input_tags.sparse = True
        if _is_binary(self.family):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def _is_binary(family: Any) -> bool:
    try:
        return bool(specs.one("family", family).is_binary)
    except UsageError:
        # scikit-learn leaves it to ``fit`` to refuse a parameter.
        return False
