"""The one candidate that a tuner chose."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from workbench.arrays import FloatArray, IntArray
from workbench.contracts.baseline import Baseline, probabilities
from workbench.contracts.data import Data
from workbench.contracts.family import Gaussian
from workbench.contracts.loss import Loss
from workbench.contracts.path import Path, selects, with_support
from workbench.contracts.predictor import NO_COEFFICIENTS, LinearPredictor, Predictor, checked_eta
from workbench.contracts.scaled_loss import ScaledLoss
from workbench.contracts.selection import Selection
from workbench.errors import NotApplicable, UsageError
from workbench.inputs import checks, labels
from workbench.observations.rows import Filler
from workbench.sparse import Matrix, MatrixLike

if TYPE_CHECKING:
    import polars as pl

MOST_SHOWN = 50


@dataclass(frozen=True, eq=False)
class Choice:
    """A tuner's answer: the candidate's index, and the curve behind it (lower is better).

    Args:
        index: the chosen candidate's place on the path.
        score: the criterion of each candidate; NaN for one that was not scored.
        se: the standard error of each score.
        at_cap: the next candidate was not eligible, so the choice may reflect the cap and not the criterion.
        converged: False if a fit that the choice rests on, such as one in a fold, did not converge.
        negated: ``score`` is minus a criterion such as the AUC. Users are shown the criterion itself.
        notices: what a user should be told of the tuning.
        title: what ``score`` is, as inside a sentence, for its chart. By default, it names the tuner.

    Example:
        >>> score = np.array([3.0, 1.0, 2.0])
        >>> wb.Choice(int(score.argmin()), score).index
        1
    """

    index: int
    score: FloatArray | None = None
    se: FloatArray | None = None
    at_cap: bool = False
    converged: bool = True
    negated: bool = False
    notices: tuple[str, ...] = ()
    title: str = ""

    @property
    def criterion(self) -> FloatArray | None:
        """``score`` with the criterion's own sign."""
        return -self.score if self.negated and self.score is not None else self.score


@dataclass(eq=False, repr=False)
class Fit:
    """A model in the units of X and y. One read back from a run folder has no path.

    Unless it ``is_linear``, to ask for ``coef`` or ``intercept`` raises ``wb.NotApplicable``.

    Args:
        coef: a coefficient for each column. It is 0 where not selected, unless ``selection`` says which are.
        intercept: the constant term.
        names: the columns' names as text, if they had any.
        family: that of the data. Its loss was minimised, unless there is a ``loss``.
        params: the chosen candidate's parameters, such as ``{"lam": 0.1}``.
        path: all the candidates.
        choice: the tuner's answer, with its curve.
        converged: whether this fit, and those that the choice rests on, converged.
        at_edge: the best lambda was the smallest of the grid, and a smaller one could matter.
        notices: what a user should be told of the data or the fit.
        seconds: how long fitting took, where a study measured it.
        fill: if training rows had missing cells, a function that fills those of new rows in the same way.
        column_labels: the columns' labels as they were given, of any type.
        selection: what else the method gave. Read it as ``support``, ``scores``, ``p_values`` and the like.
        has_offset: whether it was fitted with an offset, which predictions then need too.
        own_predictor: takes the place of the linear one. Read it as ``predictor``.
        loss: the method's own loss, if it has one, as it was scaled to the noise.
        baselines: for survival times, the baseline hazard of each stratum, from which ``survival`` predicts.

    Example:
        >>> fit = wb.fit(X, y, "scad(tune=bic)")
        >>> fit.selected, fit.coef[fit.support], fit.lam
    """

    coef: FloatArray
    intercept: float
    names: tuple[str, ...] | None = None
    family: Loss = field(default_factory=Gaussian)
    params: dict[str, Any] = field(default_factory=dict)
    path: Path | None = None
    choice: Choice | None = None
    converged: bool = True
    at_edge: bool = False
    notices: tuple[str, ...] = ()
    seconds: float | None = None
    fill: Callable[[FloatArray], FloatArray] | None = None
    column_labels: tuple[Hashable, ...] | None = None
    selection: Selection | None = None
    has_offset: bool = False
    own_predictor: Predictor | None = None
    loss: ScaledLoss | None = None
    baselines: tuple[Baseline, ...] = ()

    @staticmethod
    def of_candidate(path: Path, index: int, data: Data) -> Fit:
        """One candidate of a path as a fit, for example to give to a metric.

        Args:
            path: the candidates.
            index: the candidate's place on the path.
            data: the rows that the path was fitted to.

        Example:
            >>> wb.Fit.of_candidate(path, 0, data).selected
            []
        """
        shared: dict[str, Any] = {
            "names": data.names,
            "family": data.family,
            "params": {name: column[index : index + 1].tolist()[0] for name, column in path.params.items()},
            "path": path,
            "converged": bool(path.converged[index]),
            "fill": Filler(data.rows) if data.rows.incomplete else None,
            "column_labels": data.column_labels,
            "has_offset": data.offset is not None,
        }
        if path.predictors is None:
            selection = None if path.selections is None else path.selections[index]
            return Fit(path.coef(index), float(path.intercepts[index]), selection=selection, **shared)
        return _NonlinearFit(
            own_predictor=path.predictors[index],
            selection=with_support(path, index),
            width=path.p,
            chooses=selects(path, index),
            **shared,
        )

    @property
    def is_linear(self) -> bool:
        """Whether ``coef`` and ``intercept`` give its predictions."""
        return self.own_predictor is None or isinstance(self.own_predictor, LinearPredictor)

    @property
    def selects(self) -> bool:
        """False if it uses every column without choosing, as a forest does. Selection metrics are null."""
        return True

    @property
    def predictor(self) -> Predictor:
        return (
            LinearPredictor(self.coef, self.intercept) if self.own_predictor is None else self.own_predictor
        )

    @property
    def p(self) -> int:
        """The number of columns, selected or not."""
        return len(self.coef)

    @property
    def lam(self) -> float | None:
        return self.params.get("lam")

    @property
    def support(self) -> IntArray:
        """Indices of the selected columns."""
        if self.selection is None or self.selection.support is None:
            return self.coef.nonzero()[0]
        return np.asarray(self.selection.support)

    @property
    def scores(self) -> FloatArray | None:
        """The method's score of each column, higher for more important; None if it gives none."""
        return None if self.selection is None else self.selection.scores

    @property
    def p_values(self) -> FloatArray | None:
        """The method's p-value for each column; None if it gives none."""
        return None if self.selection is None else self.selection.p_values

    @property
    def intervals(self) -> FloatArray | None:
        """p x 2: the method's limits for each coefficient, valid or naive; None if it gives none."""
        given = self.selection
        if given and given.intervals is None and given.naive_intervals:
            return given.naive_intervals()
        return None if given is None else given.intervals

    @property
    def bound(self) -> float | None:
        """The method's bound on the expected number of false selections; None if it gives none."""
        return None if self.selection is None else self.selection.bound

    @property
    def evidence(self) -> pl.DataFrame | None:
        """A row per variable, strongest first: ``selected``, and any ``score``, ``p``, ``low`` and ``high``.

        None if the method gives no scores, p-values or intervals. Naive intervals are no evidence.
        ``selected`` is null unless the fit ``selects``.
        """
        import polars as pl

        intervals = self.selection.intervals if self.selection else None
        low, high = (None, None) if intervals is None else intervals.T
        offered = {"score": self.scores, "p": self.p_values, "low": low, "high": high}
        given = {name: values for name, values in offered.items() if values is not None}
        if not given:
            return None
        every = np.arange(self.p)
        names = self.names or [f"column {j}" for j in every]
        selected = pl.Series(
            np.isin(every, self.support) if self.selects else [None] * self.p, dtype=pl.Boolean
        )
        frame = pl.DataFrame({"variable": names, "selected": selected, **given}).fill_nan(None)
        keys = [name for name in ("selected", "p", "score") if name in frame.columns]
        return frame.sort(keys, descending=[key != "p" for key in keys], nulls_last=True, maintain_order=True)

    @property
    def has_path(self) -> bool:
        """Whether there were several candidates to choose from."""
        return self.path is not None and len(self.path) > 1

    @property
    def selected(self) -> list[Any]:
        """The selected columns: their labels, or their indices if X had no names."""
        indices: list[int] = self.support.tolist()
        return indices if self.names is None else [(self.column_labels or self.names)[j] for j in indices]

    @property
    def cautions(self) -> list[str]:
        """The notices, and a sentence for each flag that is raised."""
        found = list(self.notices)
        if self.bound is not None:
            found.insert(0, f"The expected number of false selections is at most {self.bound:.3g}.")
        if not self.converged:
            results = "coefficients" if self.is_linear else "predictions"
            found.append(f"The fit did not converge, so its {results} are approximate.")
        if self.at_edge:
            found.append(
                "The best lambda is the smallest that was tried; a lower lambda_ratio may fit better."
            )
        if self.choice is not None and self.choice.at_cap:
            found.append("The tuner chose the largest model that it may; try tune=ebic or tune=cv.")
        return found

    @property
    def tuning(self) -> pl.DataFrame | None:
        """The tuning curve: a column per parameter, then ``score`` and ``se``. None if nothing was tuned."""
        import polars as pl

        if self.path is None or self.choice is None or self.choice.score is None:
            return None
        se = (
            pl.lit(None, pl.Float64)
            if self.choice.se is None
            else pl.Series(self.choice.se, nan_to_null=True)
        )
        score = pl.Series(self.choice.criterion, nan_to_null=True)
        return pl.DataFrame({**self.path.params, "score": score}).with_columns(se=se)

    def eta(self, X: Matrix) -> FloatArray:
        """What its predictor gives, without any offset. For metrics: nothing is matched, filled or copied.

        Args:
            X: an array or a sparse matrix, with all p columns and no missing cell.

        Example:
            >>> eta = fit.eta(replicate.train.filled(replicate.test))
        """
        if self.own_predictor is None:
            return LinearPredictor(self.coef, self.intercept).eta(X)
        return checked_eta(self.own_predictor, X)

    def linear_predictor(self, X: MatrixLike, offset: ArrayLike | None = None) -> FloatArray:
        """The prediction on the scale of the link: the log odds for the binomial family.

        Args:
            X: new rows. A frame's columns are matched by label, and extra ones are ignored.
            offset: that of each new row, or one number for all, if the model was fitted with an offset.

        Example:
            >>> fit.linear_predictor(X[:5]).shape
            (5,)
        """
        ordered = labels.in_column_order(X, self.column_labels or self.names)
        matrix, _, incomplete = checks.predictors(ordered, None, self.fill is not None)
        if matrix.shape[1] != self.p:
            raise UsageError(f"the model has {self.p} columns, but X has shape {np.shape(ordered)}")
        if incomplete and self.fill is not None:
            matrix = self.fill(matrix)
        eta = self.eta(matrix)
        if offset is None:
            if self.has_offset:
                raise UsageError(
                    "the model was fitted with an offset: give offset= for these rows, or offset=0"
                )
            return eta
        if not self.has_offset:
            raise UsageError("the model was fitted without an offset, so it takes none")
        each = np.full(len(eta), offset) if np.ndim(offset) == 0 else labels.by_row(X, None, offset=offset)[1]
        return eta + checks.finite_vector(each, len(eta), "offset")

    def predict(self, X: MatrixLike, offset: ArrayLike | None = None) -> FloatArray:
        """The expected outcome: a probability for the binomial family, and a risk score for survival times.

        Args:
            X: new rows, as for ``linear_predictor``.
            offset: theirs, as for ``linear_predictor``.

        Example:
            >>> residuals = y - fit.predict(X)
        """
        return self.family.mean(self.linear_predictor(X, offset))

    def survival(
        self,
        X: MatrixLike,
        times: ArrayLike,
        *,
        strata: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        extend: bool = False,
    ) -> FloatArray:
        """The probability of surviving beyond each time: a row for each row of X, and a column for each time.

        Args:
            X: new rows, as for ``linear_predictor``.
            times: on the scale of y. One beyond the last follow-up gives NaN, and a warning.
            strata: that of each new row, or one label for all, if the model was fitted with strata.
            offset: theirs, as for ``linear_predictor``.
            extend: whether to give later times the probability at the last follow-up, which is too high.

        Example:
            >>> cox = wb.fit(X, np.exp(-y / 4), status=np.arange(60) % 4 > 0)
            >>> cox.survival(X[:5], [0.5, 1]).shape
            (5, 2)
        """
        eta = self.linear_predictor(X, offset)
        if strata is not None:
            strata = np.full(len(eta), strata) if np.ndim(strata) == 0 else strata
            strata = labels.by_row(X, None, strata=strata)[1]
        each = checks.labels(strata, len(eta), "strata")
        found, notices = probabilities(self.family, self.baselines, eta, times, each, extend)
        for notice in notices:
            warnings.warn(notice, stacklevel=2)
        return found

    def _repr_html_(self) -> str:
        names = (f"column {j}" if self.names is None else self.names[j] for j in self.support)
        listed = [("(intercept)", self.intercept)] if self.family.has_intercept else []
        listed += list(zip(names, self.coef[self.support], strict=True))[:MOST_SHOWN]
        rows = "".join(f"<tr><td>{escape(name)}</td><td>{value:z.5g}</td></tr>" for name, value in listed)
        notes = list(self.cautions)
        if self.family.link_name in ("logit", "log"):
            notes.insert(0, f"Coefficients are on the {self.family.link_name} scale.")
        if len(self.support) > MOST_SHOWN:
            notes.insert(0, f"The first {MOST_SHOWN} selected variables are shown.")
        table = f"<table><thead><tr><th>Variable</th><th>Coefficient</th></tr></thead>{rows}</table>"
        return f"<p><b>{escape(repr(self))}</b></p>{table}" + "".join(f"<p>{escape(n)}</p>" for n in notes)

    def __repr__(self) -> str:
        tuned = "".join(
            f", {name}={value:.4g}" if isinstance(value, float) else f", {name}={value}"
            for name, value in self.params.items()
        )
        size = (
            f"{len(self.support)} of {self.p} selected" if self.selects else f"{self.p} columns, no selection"
        )
        return f"Fit({size}{tuned})"


@dataclass(eq=False, repr=False)
class _NonlinearFit(Fit):
    """It has no coefficients, so that code which assumes them stops, and gives no wrong number."""

    coef: FloatArray = field(init=False)
    intercept: float = field(init=False)
    width: int = 0
    chooses: bool = True

    @property
    def selects(self) -> bool:
        return self.chooses

    @property
    def is_linear(self) -> bool:
        return False

    @property
    def p(self) -> int:
        return self.width

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("coef", "intercept"):
            raise NotApplicable(NO_COEFFICIENTS)
        raise AttributeError(f"'Fit' object has no attribute {name!r}")

    def _repr_html_(self) -> str:
        return f"<p><b>{escape(repr(self))}</b></p>" + "".join(f"<p>{escape(n)}</p>" for n in self.cautions)
