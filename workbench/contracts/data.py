"""The rows that a method is given."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.arrays import BoolArray, FloatArray, IntArray, read_only
from workbench.contracts.component import FEATURES
from workbench.contracts.family import Gaussian, scoring_by
from workbench.contracts.host import host
from workbench.contracts.loss import BoundLoss, Loss
from workbench.contracts.path import Path
from workbench.contracts.scaled_loss import ScaledLoss
from workbench.contracts.truth import Truth
from workbench.errors import UsageError
from workbench.inputs import checks, labels
from workbench.inputs.counts import copies
from workbench.observations import deviance, splits
from workbench.observations.rows import Rows
from workbench.observations.splits import Split
from workbench.observations.subjects import MOST_COLUMNS, evident_subjects
from workbench.sparse import Matrix, MatrixLike, dense, is_sparse

T = TypeVar("T")
GAUSSIAN = Gaussian()


class Fold(NamedTuple):
    """One split, ready to use: the training data, and the test rows' place in the matrix they share.

    Args:
        train: the training rows.
        test: the indices of the test rows in that matrix.
        y: the test rows' outcomes.
        weights: the test rows' weights, or None.

    Example:
        >>> fold = wb.Data(X, y).folds(5)[0]
        >>> errors = fold.y - wb.fit(fold.train.X, fold.train.y).predict(fold.X)
    """

    train: Data
    test: IntArray
    y: FloatArray
    weights: FloatArray | None

    @property
    def X(self) -> FloatArray:
        """The test rows, filled from the training rows alone. Copied on each use, not kept for all folds."""
        return dense(self.matrix)

    @property
    def matrix(self) -> Matrix:
        """``X``, but sparse if the data are held so."""
        return cast(Matrix, self.train.rows.filled(index=self.test))


class Data:
    """Read-only predictors and outcomes, with all that is known about how the rows belong together.

    pandas objects are matched to the rows and columns of X by label; arrays and lists follow X's order.

    Args:
        X: the predictors, n x p: an array, a SciPy sparse matrix, or a polars or pandas frame.
        y: the outcome, a number for each row.
        names: a name for each column; by default those of a frame.
        family: the loss that fits minimise, or its spec, such as "binomial"; least squares by default.
        status: for a family of survival times, 1 where y is the time of the event, 0 where it is censored.
        entry: for survival times, when each row comes under observation. It is at risk after that, until y.
            Without ``groups``, rows that evidently continue one another make a group.
        strata: for survival times, a label for each row. Each stratum has a baseline hazard of its own.
        offset: a known term of each row's linear predictor, such as the log of its exposure.
        weights: a weight for each row.
        counts: how many people each row stands for. The data then have a row for each of them.
        trials: for a yes/no family, the number of trials in which y are the successes. Each gets a row.
        penalty_weights: a factor on lambda for each column; 0 always keeps it, infinity removes it.
        blocks: a label for each column. Columns that share one are one variable, as a factor's are.
        groups: a label for each row. Folds that are drawn keep each group whole.
        time: a time for each row. Folds that are drawn train on the past only.
        folds: each row's fold for cross-validation. Without it, folds are drawn.
        missing: whether X may hold NaN. Every subset then fills it by its own regressions on the row's
            other columns; or, with "mean", by its own column means.
        seed: for drawing folds.

    Example:
        >>> wb.Data(X, y, groups=np.arange(60) // 3)
        Data(n=60, p=8, family=gaussian)
    """

    constraints: frozenset[str] = frozenset()
    """What holds for every fit to these rows: "positive", "no_intercept". ``wb.prepare`` builds them in."""

    def __init__(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        family: Loss | str = GAUSSIAN,
        status: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        penalty_weights: ArrayLike | Mapping[Any, float] | None = None,
        blocks: ArrayLike | Mapping[Any, Any] | None = None,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
        folds: ArrayLike | None = None,
        missing: bool | Literal["mean"] = False,
        seed: int = 0,
    ) -> None:
        if missing not in (True, False, "mean"):
            raise UsageError(f'missing must be True, False or "mean", not {missing!r}')
        matrix, self.names, incomplete = checks.predictors(X, names, bool(missing))
        n, p = matrix.shape
        self.column_labels = labels.of_columns(X) if names is None else self.names
        """The columns' labels as they were given, of any type. ``names`` has them as text."""
        risk_sets = {"entry": entry, "strata": strata}
        others = {"status": status, "offset": offset, **risk_sets, "counts": counts, "trials": trials}
        y, weights, groups, time, folds, status, offset, entry, strata, counts, trials = labels.by_row(
            X, y, sample_weights=weights, groups=groups, time=time, folds=folds, **others
        )
        family = family if isinstance(family, Loss) else cast(Loss, host.family(family))
        self._family = family
        self._own_family = family.outcome if isinstance(family, ScaledLoss) else family
        outcome = checks.finite_vector(y, n, "y")
        for name, values in risk_sets.items():
            if values is not None and name not in inspect.signature(family.bind).parameters:
                hint = "" if family.is_censored else f": {name}= is for survival times, with status="
                raise UsageError(f"the {family.name} family does not support {FEATURES[name]}{hint}")
        outcome, start = checks.follow_up(outcome, entry) if family.is_censored else (outcome, None)
        if trials is not None and not family.is_binary:
            raise UsageError(f"trials= needs a family of yes/no outcomes, not {family.name}")
        if trials is None and (reason := family.refuses(outcome)):
            raise UsageError(reason)
        self.rows = Rows(
            matrix,
            None,
            outcome,
            family.stratify,
            checks.sample_weights(weights, n),
            checks.labels(groups, n, "groups"),
            checks.times(time, n),
            checks.labels(folds, n, "folds"),
            checks.seed(seed),
            incomplete,
            checks.status(status, n, family.name, family.is_censored),
            None if offset is None else checks.finite_vector(offset, n, "offset"),
            start,
            checks.labels(strata, n, "strata"),
            fills_by_mean=missing == "mean",
        )
        if counts is not None or trials is not None:
            self.rows = self.rows.repeated(*copies(outcome, counts, trials, -(-matrix.size // n)))
        if start is not None and groups is None:
            subjects = evident_subjects(dense(matrix[:, :MOST_COLUMNS]), start, outcome)
            if subjects is not None and (copy_of := self.rows.copy_of) is not None:
                # The first copies of a subject's rows are one person, the second copies another.
                subjects = subjects[copy_of] + n * (np.arange(self.n) - copy_of.searchsorted(copy_of))
            self.rows.groups = checks.labels(subjects, self.n, "groups")
        self.penalty_weights = checks.penalty_weights(penalty_weights, p, self.column_labels)
        self.blocks = checks.blocks(blocks, p, self.column_labels)
        self._variables = _numbered(self.blocks)
        self.margins: Mapping[str, tuple[str, ...]] = {}
        """For each interaction of a formula, the lower terms that it contains. All go by ``block_name``."""
        self.truth: Truth | None = None
        """Set only for a method that declares that it needs it; so is ``validation``."""
        self.validation: Data | None = None
        self.original_p: int = p
        """The number of columns before any screening."""

    @property
    def X(self) -> FloatArray:
        """n x p, in original units, with no missing cell. A subset copies on each use: keep the result."""
        if self.rows.index is None and is_sparse(self.rows.source):
            return self.rows.shared("dense", lambda: read_only(dense(self.matrix)))
        return dense(self.matrix)

    @property
    def matrix(self) -> Matrix:
        """``X`` without a dense copy: a SciPy CSR array, if a large X was given sparse and is mostly 0."""
        return cast(Matrix, self.rows.filled())

    @property
    def y(self) -> FloatArray:
        return self.rows.y

    @property
    def n(self) -> int:
        return len(self.rows.y)

    @property
    def p(self) -> int:
        count: int = self.rows.source.shape[1]
        return count

    @property
    def variables(self) -> IntArray:
        """For each column, the number of its variable: its block, counted from 0 in order, or else itself."""
        return np.arange(self.p) if self._variables is None else self._variables

    @property
    def family(self) -> Loss:
        return self._family

    @property
    def status(self) -> FloatArray | None:
        return self.rows.status

    @property
    def offset(self) -> FloatArray | None:
        return self.rows.offset

    @property
    def entry(self) -> FloatArray | None:
        return self.rows.entry

    @property
    def strata(self) -> NDArray[Any] | None:
        return self.rows.strata

    @property
    def beside_y(self) -> dict[str, Any]:
        """Any ``status``, ``entry``, ``strata`` and ``offset``, as keywords of ``Data``."""
        return self.rows.beside_y

    @property
    def loss(self) -> BoundLoss:
        """The family's loss on these rows, with their weights and all that is ``beside_y``."""
        return self.rows.loss(self._family.bind)

    @property
    def weights(self) -> FloatArray | None:
        return self.rows.weights

    @property
    def groups(self) -> NDArray[Any] | None:
        return self.rows.groups

    @property
    def time(self) -> NDArray[Any] | None:
        return self.rows.time

    @property
    def features(self) -> frozenset[str]:
        """What a method must list in its ``supports`` to be run on these data."""
        return self.constraints.union(self.beside_y, () if self._family.is_canonical else ["loss"])

    def shared(self, key: Hashable, build: Callable[[], T]) -> T:
        """Compute something once for all methods. It must depend on the rows, family and constraints alone.

        Its time counts in the ``seconds`` of every method that asks for it.

        Args:
            key: names the result. Include every setting that it depends on.
            build: computes it, the first time that the key is asked for.

        Example:
            >>> norms = data.shared("column norms", lambda: np.linalg.norm(data.X, axis=0))
        """
        key = (key, self.constraints) if self.constraints else key
        return self.rows.shared((key, self._family) if self._family.is_adapted else key, build)

    def column_name(self, column: int) -> str:
        """A column's name for a message, whether or not X had names.

        Args:
            column: its index.

        Example:
            >>> data.column_name(2)
            'column 2'
        """
        return f"column {column}" if self.names is None else self.names[column]

    def block_name(self, column: int) -> str:
        """The name of a column's block for a message; without blocks, that of the column.

        Args:
            column: its index.

        Example:
            >>> wb.Data(X, y, blocks=[1, 1, 1, 2, 2, 3, 4, 5]).block_name(4)
            'block 2'
        """
        if self.blocks is None:
            return self.column_name(column)
        label = self.blocks[column]
        return str(label) if isinstance(label, str) else f"block {label}"

    def filled(self, other: Data, *, keep_sparse: bool = False) -> FloatArray:
        """The X of held-out data, its missing cells filled from these rows.

        Args:
            other: the held-out data, with the same columns.
            keep_sparse: whether a sparse ``matrix`` stays so, as ``Fit.eta`` allows.

        Example:
            >>> X_test = replicate.train.filled(replicate.test)
        """
        matrix: FloatArray = self.rows.filled(other.rows)
        return matrix if keep_sparse else dense(matrix)

    def given(self, truth: Truth | None, validation: Data | None) -> Data:
        """The same rows, with what only a method that declares the need may see.

        Args:
            truth: the model that the rows were drawn from, or None.
            validation: separate rows to tune on, or None.

        Example:
            >>> data.given(None, wb.Data(X[:20], y[:20])).validation.n
            20
        """
        return self._replace(truth=truth, validation=validation)

    def with_penalty_weights(self, weights: ArrayLike | None) -> Data:
        """The same rows and prepared problem, under other penalty weights.

        Args:
            weights: a factor on lambda for each column, or None for equal ones.

        Example:
            >>> adaptive = data.with_penalty_weights(1 / (np.abs(fit.coef) + 0.01))
        """
        return self._replace(penalty_weights=checks.penalty_weights(weights, self.p, self.column_labels))

    def with_loss(self, loss: Loss | None) -> Data:
        """The same rows and folds, and any validation set, with a method's own loss as their family.

        Args:
            loss: as ``Method.under_own_loss`` scales it. None goes back to the data's own family.

        Example:
            >>> data.with_loss(wb.fit(X, y, "lasso(loss=huber)").loss)
            Data(n=60, p=8, family=huber)
        """
        if (family := loss or self._own_family) is self._family:
            return self
        return self._replace(_family=family, validation=self.validation and self.validation.with_loss(loss))

    def settled(self) -> Data:
        """With any dispersion of the family held at the one estimate that all methods share on these rows.

        Example:
            >>> wb.Data(X, np.exp(y / 5), family="gamma").settled().family.shape > 0
            True
        """
        return self if self._family.is_settled else self.with_loss(host.settled_family(self))

    def with_constraints(self, constraints: Iterable[str]) -> Data:
        """The same rows and folds, under other ``constraints``. The same object if nothing changes.

        Args:
            constraints: any of "positive" and "no_intercept".

        Example:
            >>> wb.prepare(data.with_constraints(["positive"])).positive
            True
        """
        wanted = frozenset(constraints)
        if unknown := wanted - {"positive", "no_intercept"}:
            raise UsageError(f'the constraints are "positive" and "no_intercept", not {min(unknown)!r}')
        if not self._family.has_intercept:
            wanted -= {"no_intercept"}
        return self if wanted == self.constraints else self._replace(constraints=wanted)

    def with_seed(self, seed: int) -> Data:
        """The same rows, with their folds drawn from another seed.

        Args:
            seed: a whole number, 0 or more.

        Example:
            >>> other_folds = data.with_seed(2).folds(10)
        """
        return self._replace(
            rows=dataclasses.replace(self.rows, seed=checks.seed(seed), siblings=(), cache={})
        )

    def subset(self, rows: ArrayLike, *, seed: int | None = None) -> Data:
        """The given rows, as data of their own that share nothing computed with these.

        Args:
            rows: their indices, or a boolean mask.
            seed: for drawing the subset's folds; by default that of these data.

        Example:
            >>> data.subset(np.arange(30)).n
            30
        """
        chosen = self.rows.subset(
            np.arange(self.n)[np.asarray(rows)], self.rows.seed if seed is None else seed
        )
        return self._replace(rows=chosen.copied(), _whole=None)

    def merged(self) -> Data:
        """With one weighted row for the copies that ``counts`` made, if the loss is then the same.

        Example:
            >>> wb.Data(X, y, counts=np.full(60, 1000)).merged().n
            60
        """
        if self.rows.copy_of is None or scoring_by(self._family).row_deviance is None:
            return self
        return self._replace(rows=self.rows.merged(), _whole=None)

    def select(self, columns: IntArray) -> Data:
        """The given columns (possibly none), with the same rows and folds. ``Path.widen`` goes back.

        Args:
            columns: their indices.

        Example:
            >>> data.select(np.array([0, 4])).p
            2
        """
        rows = self.rows.copied(np.asarray(columns, dtype=np.intp))
        rows.fold_numbers = splits.given_folds(self.rows)
        return self._replace(
            rows=rows,
            _whole=None,
            names=_picked(self.names, columns),
            column_labels=_picked(self.column_labels, columns),
            penalty_weights=None
            if self.penalty_weights is None
            else read_only(self.penalty_weights[columns]),
            blocks=None if self.blocks is None else read_only(self.blocks[columns]),
            _variables=None if self._variables is None else _numbered(self._variables[columns]),
            truth=None if self.truth is None else self.truth.select(columns),
            validation=None if self.validation is None else self.validation.select(columns),
        )

    def splits(self, count: int) -> list[Split]:
        """(train, test) row indices for cross-validation: the same for every method.

        Args:
            count: how many folds to draw. Folds that were given with the data are used as they are.

        Example:
            >>> train, test = data.splits(5)[0]
            >>> len(train), len(test)
            (48, 12)
        """
        return self.rows.shared(("splits", count), lambda: splits.cross_validation(self.rows, count))

    def folds(self, count: int, repeat: int = 0) -> list[Fold]:
        """``splits`` as data. The training sets share this X and keep their prepared problems.

        Args:
            count: how many folds to draw, as in ``splits``.
            repeat: above 0, the number of another draw of the folds. Only the first draw is kept,
                and a fold's own folds are not.

        Example:
            >>> [fold.train.n for fold in data.folds(3)]
            [40, 40, 40]
        """
        # Kept for every fold, the folds of a first stage would take ten times the memory.
        if repeat or self.rows.index is not None:
            parts = splits.training_rows(self.rows, splits.cross_validation(self.rows, count, repeat))
        else:
            parts = self.rows.shared(
                ("folds", count), lambda: splits.training_rows(self.rows, self.splits(count))
            )
        # The folds' rows refer to the whole only weakly, and a caller may keep the folds alone.
        whole = self.rows.whole() if self.rows.whole else self.rows
        return [Fold(self._replace(rows=own, _whole=whole), test, y, w) for own, test, y, w in parts]

    def held_out(self, fold: Fold) -> Data:
        """A fold's test rows as data of their own. Read their X through ``fold.train.filled``.

        Args:
            fold: one of the ``folds`` of these data.

        Example:
            >>> data.held_out(data.folds(3)[0]).n
            20
        """
        return self.subset(fold.test if self.rows.index is None else np.isin(self.rows.index, fold.test))

    def deviance(self, path: Path, other: Data | None = None) -> FloatArray:
        """The mean deviance of each candidate of a path that was fitted to these rows.

        Args:
            path: the candidates.
            other: held-out data to score them on; by default these rows themselves.

        Example:
            >>> data.deviance(path).shape == (len(path),)
            True
        """
        scored = other or self
        if scored is not self and not scored.family.is_settled:
            scored = scored.with_loss(self.settled().family)
        rows = scored.rows
        return deviance.on_rows(scoring_by(scored.family), path, rows, self.rows) / rows.total_weight

    def fold_deviance(self, path: Path, fold: Fold) -> FloatArray:
        """The total deviance of a fold's test rows, for each candidate that was fitted to its training rows.

        For a partial likelihood it is that of both together, less that of the training rows.

        Args:
            path: the candidates.
            fold: one of the ``folds`` of these data.

        Example:
            >>> fold = data.folds(5)[0]
            >>> totals = data.fold_deviance(wb.path(fold.train.X, fold.train.y), fold)
        """
        scoring = scoring_by(self.settled().family)
        return deviance.of_fold(scoring, path, self.rows, fold.train.rows, fold.test)

    def fold_deviances(self, paths: Iterable[Path], folds: Sequence[Fold]) -> tuple[FloatArray, BoolArray]:
        """A row for each fold, of ``fold_deviance`` and of ``converged``. Small folds are scored at once.

        Args:
            paths: one for each fold, as ``Method.paths`` gives them.
            folds: the ``folds`` of these data.

        Example:
            >>> folds = data.folds(5)
            >>> paths = (wb.path(fold.train.X, fold.train.y, lambdas=[1, 0.1]) for fold in folds)
            >>> totals, converged = data.fold_deviances(paths, folds)
        """
        trainings, tests = [fold.train.rows for fold in folds], [fold.test for fold in folds]
        return deviance.of_folds(scoring_by(self.settled().family), paths, self.rows, trainings, tests)

    def _replace(self, **changes: Any) -> Data:
        copy = object.__new__(Data)
        copy.__dict__ = self.__dict__ | changes
        return copy

    def __repr__(self) -> str:
        return f"Data(n={self.n}, p={self.p}, family={self.family.name})"


def _numbered(blocks: NDArray[Any] | None) -> IntArray | None:
    if blocks is None:
        return None
    _, first, block = np.unique(blocks, return_index=True, return_inverse=True)
    return read_only(first.argsort().argsort()[block])


def _picked(items: tuple[T, ...] | None, columns: IntArray) -> tuple[T, ...] | None:
    return None if items is None else tuple(items[j] for j in columns)
