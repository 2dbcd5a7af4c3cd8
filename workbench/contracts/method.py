"""Methods, and the tuners that pick one fit from a method's path."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, repeat
from typing import ClassVar, Literal, cast

import numpy as np

from workbench.arrays import FloatArray, largest, linear_predictor
from workbench.contracts.component import ROW_FEATURES, Component
from workbench.contracts.data import Data
from workbench.contracts.dispersion import DispersedFamily
from workbench.contracts.estimated import unsettled, with_estimate
from workbench.contracts.fit import Choice, Fit
from workbench.contracts.generator import Replicate
from workbench.contracts.host import host
from workbench.contracts.loss import BoundLoss, Loss
from workbench.contracts.own_loss import broken_constraint, constrained, posed, recentred, why_not_posed
from workbench.contracts.path import Grid, Path, map_selections, simplest_first
from workbench.contracts.scaled_loss import ScaledLoss
from workbench.contracts.selection import Selection
from workbench.errors import ContractError, NotApplicable, UsageError
from workbench.sparse import Matrix, dense

Stretches = Callable[[Grid], Iterator[Path]]
"""Gives each training split's path on the next part of a grid. Take them all before the next call."""

WHERE_NEEDS_COME_FROM = {
    "truth": "the true coefficients, which only simulated data have",
    "validation": "a validation set, which these data do not have",
}


@dataclass(frozen=True)
class Guarantee:
    """The error rate that a method promises: the mean of a metric is at this level or better.

    Args:
        metric: the metric's ``name``.
        level: the most that its mean may be, or the least if higher is better.

    Example:
        >>> wb.Guarantee("fdr", 0.1)
    """

    metric: str
    level: float

    @property
    def rule(self) -> str:
        """How a method that gives p-values selects, in words that follow its name."""
        return (
            f"selects where adjusted p is at most {self.level:g}, the {self.metric.upper()} that it promises"
        )


@dataclass(frozen=True)
class Tuner(Component):
    """Picks one candidate from a path. To refit, it refits the whole method, on training rows alone.

    Example:
        >>> class AtMostThree(wb.Tuner):
        ...     name = "at_most_three"
        ...     def choose(self, method, data, path, rng):
        ...         return wb.Choice(int(np.flatnonzero(path.sizes <= 3)[-1]))
    """

    kind = "tuner"

    def choose(self, method: Method, data: Data, path: Path, rng: np.random.Generator) -> Choice:
        raise NotImplementedError

    def refuses(self, data: Data) -> str | None:
        """Why it cannot tune on these data, if so."""
        return None


@dataclass(frozen=True)
class Method(Component):
    """Turns training rows into candidate fits. Implement ``path``; the rest has defaults.

    Args:
        tune: the tuner that picks among the candidates. A spec that names none gets the default.

    Example:
        >>> class MeanOnly(wb.Method):
        ...     name, tunable = "mean_only", False
        ...     def path(self, data, rng, grid=None): return wb.Path(np.zeros(data.p), data.y.mean())
        >>> wb.fit(X, y, MeanOnly())
        Fit(0 of 8 selected)
    """

    kind = "method"
    role: ClassVar[Literal["contestant", "reference", "baseline"]] = "contestant"
    """A reference (the oracle) or a baseline (the mean) is drawn beside the contestants, not ranked."""
    selects: ClassVar[bool] = True
    """False if y has no say in its path's ``columns``. Intervals then need no split, and cover them all."""
    gallery_weights: ClassVar[tuple[float, float] | None] = None
    """For a weighted lasso: example weights of two coefficients, whose contours the gallery draws."""

    tune: Tuner | None = field(default=None, kw_only=True)

    @classmethod
    def is_default_for(cls, replicate: Replicate) -> bool:
        """With a ``default_order``: whether it joins a study of such data that names no methods.

        A baseline joins whichever methods are named.
        """
        return all(map(replicate.has, cls.needs))

    def path(self, data: Data, rng: np.random.Generator, grid: Grid | None = None) -> Path | Selection:
        """Candidates from simplest to richest. Given a ``grid``, exactly one for each of its entries.

        A method without slopes returns a ``wb.Selection``, a boolean mask or a set of indices.
        """
        raise NotImplementedError

    def paths(self, datasets: Sequence[Data], rng: np.random.Generator, grid: Grid) -> Iterator[Path]:
        """``path`` on each training split. Override this or ``stretches`` only to do the same work faster."""
        if type(self).stretches is not Method.stretches and self.is_under_own_loss(datasets):
            return self.stretches(datasets, rng)(grid)
        return map(self.checked_path, datasets, rng.spawn(len(datasets)), repeat(grid))

    def stretches(self, datasets: Sequence[Data], rng: np.random.Generator) -> Stretches:
        """``paths`` as a function of the grid. If the method ``resumes``, each call has smaller lambdas.

        By default each call starts afresh, with the same random numbers.
        """
        if not self.resumes:
            return partial(self.paths, datasets, rng)
        rngs = chain([rng], map(deepcopy, repeat(deepcopy(rng))))
        return lambda grid: self.paths(datasets, next(rngs), grid)

    @property
    def resumes(self) -> bool:
        """Whether fitting a grid in ``stretches`` gives the same fits, for about the same work.

        Cross-validation can then end early.
        """
        return False

    @property
    def tunable(self) -> bool:
        """False if the path always has one candidate. ``tune=`` is then refused."""
        return True

    @property
    def guarantee(self) -> Guarantee | None:
        """The error rate that it promises. Reports check it, and compare power among those that keep it."""
        return None

    @property
    def continues_with(self) -> Method | None:
        """A nested method whose candidates become this one's, so that a tuner named there tunes the whole."""
        return None

    @property
    def own_loss(self) -> Loss | None:
        """What it minimises, and is tuned by, in place of least squares."""
        return None if self.continues_with is None else self.continues_with.own_loss

    @property
    def estimates_dispersion(self) -> bool:
        """Whether a dispersion reaches it still unsettled, so that ``wb.refit`` estimates that too."""
        return False

    @cached_property
    def own_constraints(self) -> frozenset[str]:
        """The ``Data.constraints`` that it adds. Those of a nested method hold for the whole."""
        methods = (each for each in self._nested_components() if isinstance(each, Method))
        return frozenset().union(*(method.own_constraints for method in methods))

    def under_own_loss(self, data: Data) -> Data:
        """The data as ``fit`` and ``checked_path`` give them to ``path``, and to the tuner.

        Their family is ``own_loss``, scaled to their noise, and they have its ``own_constraints``.
        They are ``settled``, unless it ``estimates_dispersion``. Folds and nested stages inherit all of that.
        """
        own = posed(constrained(data, self.own_constraints), self.own_loss)
        return unsettled(own) if self.estimates_dispersion else own.settled()

    def is_under_own_loss(self, datasets: Sequence[Data]) -> bool:
        """Whether ``under_own_loss`` would leave these as they are."""
        loss, constraints = self.own_loss, self.own_constraints
        if self.estimates_dispersion:
            if any(unsettled(data) is not data for data in datasets):
                return False
        elif not all(data.family.is_settled for data in datasets):
            return False
        if loss is None and not constraints:
            return True
        return all(posed(constrained(data, constraints), loss, scaled=False) is data for data in datasets)

    def refuses(self, data: Data) -> str | None:
        """Why it cannot apply to these data, if so. Must be quick: nothing is fitted yet."""
        return None

    def threshold(self, z: FloatArray, lam: float) -> FloatArray | None:
        """Its solution against the least-squares value on an orthonormal design, to join the gallery."""
        return None

    def obstacle(self, data: Data) -> str | None:
        """``refuses``, or else a feature of the data that it does not support."""
        data = constrained(data, self.own_constraints)
        if (loss := self.own_loss) is None:
            # Inside a method with loss=, its own reason would call that loss a family.
            first = self.unsupported(data.features) if isinstance(data.family, ScaledLoss) else None
            return first or self.refuses(data) or self.unsupported(data.features)
        if reason := why_not_posed(data, loss):
            return reason
        data = posed(data, loss, scaled=False)
        reason = self.unsupported(data.features) or self.refuses(data)
        opening = f"with loss={loss.name}, "
        return reason and opening + reason.removeprefix(opening)

    def why_not(self, data: Data) -> str | None:
        """``obstacle``, together with its tuner's refusal and any need that the data do not meet."""
        for need, source in WHERE_NEEDS_COME_FROM.items():
            if getattr(data, need) is None and need in self.all_needs():
                return f"needs {source}"
        if (reason := self.obstacle(data)) or not (self.tune and self.tunable):
            return reason
        return self.tune.refuses(data) or self.tune.unsupported(data.features & ROW_FEATURES)

    def checked_path(self, data: Data, rng: np.random.Generator, grid: Grid | None = None) -> Path:
        """``path``, with an error that names the method if it returns something unusable."""
        if reason := self.obstacle(data):
            raise NotApplicable(reason)
        if (own := self.under_own_loss(data)) is not data:
            return recentred(self.checked_path(own, rng, grid), own)
        path = _as_path(self.name, self.path(data, rng, grid), data, rng, grid)
        # A grid of lambdas alone may be repeated for each value of another parameter.
        whole_grid = grid and grid.keys() >= path.params.keys()
        if fault := path.fault(data.p, len(next(iter(grid.values()))) if grid and whole_grid else None):
            raise ContractError(f"method {self.name!r} returned {fault}")
        if data.constraints and (fault := broken_constraint(path, data)):
            raise ContractError(f"method {self.name!r} returned {fault}")
        if "no_intercept" in data.constraints:
            path.measures.setdefault("df", np.count_nonzero(path.values, axis=1).astype(float))
        # Tuners rely on the order: for ties, and for the simplest fit within a standard error.
        return path if grid else simplest_first(path)

    def fit(self, data: Data, rng: np.random.Generator, grid: Grid | None = None) -> Fit:
        """The path, tuned. This is also how one method runs another as its first stage."""
        if reason := self.why_not(data):
            raise NotApplicable(reason)
        own = self.under_own_loss(data)
        path = self.checked_path(own, rng, grid)
        choice = self._choose(own, path, rng)
        if own is not data:
            path = recentred(path, own)
        index, eta, fitted = choice.index, None, data
        notices = (*path.notices, *choice.notices)
        if path.is_linear and not data.family.is_least_squares:
            selected = path.values[index] != 0
            columns = path.columns[selected]
            design, names = data.select(columns).matrix, [data.column_name(j) for j in columns]
            eta = linear_predictor(design, path.values[index, selected], path.intercepts[index])
            fitted = with_estimate(own, eta, design)
            notices += tuple(fitted.loss.notices(eta, _as_taken(design, data.loss), names))
        fit = Fit.of_candidate(path, index, data)
        fit.choice, fit.notices, fit.at_edge = choice, notices, _at_small_end(path, index)
        fit.converged = fit.converged and choice.converged
        if data.family.is_censored:
            fit.baselines = data.loss.baselines(fit.eta(data.matrix) if eta is None else eta)
        fit.loss = own.family if isinstance(own.family, ScaledLoss) else None
        if not data.family.is_settled:
            fit.family = family = cast(DispersedFamily, fitted.settled().family)
            fit.params[family.parameter] = family.setting
        return fit

    def _choose(self, data: Data, path: Path, rng: np.random.Generator) -> Choice:
        if len(path) == 1:
            return Choice(0)
        if self.tune is None:
            raise ContractError(f"method {self.name!r} returned {len(path)} candidates but has no tuner")
        choice = self.tune.choose(self, data.settled(), path, rng)
        if not isinstance(choice, Choice) or choice.index not in range(len(path)):
            raise ContractError(f"tuner {self.tune.name!r} did not choose one of the {len(path)} candidates")
        return choice if choice.title else replace(choice, title=f"score of {self.tune.name}")


def _as_taken(design: Matrix, loss: BoundLoss) -> FloatArray:
    is_unread = type(loss).notices is BoundLoss.notices
    return cast(FloatArray, design) if is_unread or loss.takes_sparse else dense(design)


def _as_path(name: str, result: object, data: Data, rng: np.random.Generator, grid: Grid | None) -> Path:
    try:
        if isinstance(result, Path):
            checked = map_selections(result, lambda each: each.checked(result.p, data.names))
            return result if checked is None else result.replace(selections=checked)
        if selection := Selection.of(result):
            return cast(Path, host.selection_path(selection, data, rng, grid))
    except NotApplicable:
        raise
    except UsageError as error:
        raise ContractError(f"method {name!r} returned an unusable selection: {error}") from None
    raise ContractError(
        f"method {name!r} returned {type(result).__name__}, not a Path, a Selection, "
        "a boolean mask or a set of indices"
    )


def _at_small_end(path: Path, index: int) -> bool:
    if (lambdas := path.lambdas) is None:
        return False
    lam, branch = lambdas.item(index), lambdas if len(path.params) == 1 else lambdas[path.branch(index)]
    if not 0 < lam == branch.item(branch.argmin()) < largest(branch):
        return False
    if path.is_linear and not path.values[index].any():
        return False
    shortfall = path.measure("shortfall")
    return shortfall is None or bool(shortfall[index] > 1)
