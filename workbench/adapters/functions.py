"""Plain functions as methods, generators and metrics. A function is given the arguments that it names."""

import inspect
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from workbench.adapters.base import (
    DEFAULT_FOLDS,
    Adapter,
    FunctionAdapter,
    function_label,
    innermost,
    seeded_globally,
    wanted_arguments,
)
from workbench.adapters.lambdas import Fitter, PythonMethod, default_lambdas
from workbench.adapters.returned import read_result
from workbench.arrays import FloatArray, IntArray
from workbench.contracts.component import FEATURES, ROW_FEATURES
from workbench.contracts.data import Data
from workbench.contracts.fit import Fit
from workbench.contracts.generator import Generator, Replicate, Streams
from workbench.contracts.method import WHERE_NEEDS_COME_FROM
from workbench.contracts.metric import Metric
from workbench.contracts.path import Grid, Path
from workbench.contracts.selection import Selection
from workbench.contracts.truth import Covariance, Truth
from workbench.errors import ContractError, UsageError, shorten
from workbench.inputs import checks, labels
from workbench.observations.rows import BESIDE_Y
from workbench.registry.fingerprint import fingerprint, top_package


def _copy(array: Any) -> Any:
    return None if array is None else np.array(array)


class Validation(NamedTuple):
    X: FloatArray
    y: FloatArray


@dataclass(frozen=True)
class FunctionMethod(FunctionAdapter, PythonMethod):
    by_position = ("X", "y")
    by_name = (
        "X",
        "y",
        "rng",
        "folds",
        "splits",
        "sample_weights",
        "penalty_weights",
        "blocks",
        "family",
        "names",
        *BESIDE_Y,
        "validation",
        "lambdas",
    )

    folds: int | None = None
    """How many it is given; by default as many as its tuner has."""
    wants_lambdas: bool = False
    """Whether its argument ``lambdas`` gets the default grid on all the rows, and not None."""

    @property
    def settings(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("tune",) if self.source else ("folds", "tune")

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset({"validation"} if self.takes("validation") else ())

    @property
    def supports(self) -> frozenset[str]:  # type: ignore[override]
        named = frozenset(filter(self.takes, ROW_FEATURES))
        return named | {"loss"} if "status" in named else named

    def refuses(self, data: Data) -> str | None:
        features = (
            *((name, True, FEATURES[name]) for name in data.beside_y),
            ("sample_weights", data.weights is not None, "weighted rows"),
            ("penalty_weights", data.penalty_weights is not None, "kept or weighted columns"),
            (
                "family",
                not data.family.is_least_squares and data.status is None,
                f"a {data.family.name} outcome",
            ),
        )
        for argument, present, what in features:
            if present and not self.takes(argument):
                return f"the function has no argument {argument!r}, so it cannot honour {what}"
        if self.takes("validation") and data.validation is None:
            return f"needs {WHERE_NEEDS_COME_FROM['validation']}"
        if self.takes("validation") and data.features & ROW_FEATURES:
            return "its argument 'validation' holds X and y alone, with no status or offset"
        if self.takes("folds") and data.time is not None:
            return "fold numbers cannot keep training rows before test rows; take 'splits' and not 'folds'"
        return None

    def fitter(self, data: Data, rng: np.random.Generator) -> Fitter:
        return partial(self._result, data, rng)

    def _result(
        self, data: Data, rng: np.random.Generator, grid: Grid | None, values: dict[str, float]
    ) -> Path | Selection:
        count = self.folds or self.tuning_folds
        if self.wants_lambdas and grid is None:
            grid = {"lam": default_lambdas(data, rng)}
        with seeded_globally(rng):
            result = self.call(
                values,
                X=lambda: np.array(data.X),
                y=lambda: np.array(data.y),
                rng=lambda: rng,
                folds=lambda: _fold_numbers(data, count),
                splits=lambda: [(train.copy(), test.copy()) for train, test in data.splits(count)],
                sample_weights=lambda: _copy(data.weights),
                penalty_weights=lambda: _copy(data.penalty_weights),
                blocks=lambda: data.variables.copy(),
                family=lambda: data.family.name,
                names=lambda: data.names,
                validation=lambda: _validation(data),
                lambdas=lambda: _copy((grid or {}).get("lam")),
                **{name: partial(_beside_y, data, name) for name in BESIDE_Y},
            )
        return read_result(result, data, grid, f"function {self.label!r}", self.takes("names"))


def _beside_y(data: Data, name: str) -> Any:
    return _copy(data.beside_y.get(name))


def _validation(data: Data) -> Validation:
    assert data.validation is not None
    return Validation(np.array(data.filled(data.validation)), np.array(data.validation.y))


def _fold_numbers(data: Data, count: int) -> IntArray:
    numbers = np.empty(data.n, dtype=np.intp)
    for number, (_, test) in enumerate(data.splits(count)):
        numbers[test] = number
    return numbers


@dataclass(frozen=True, eq=False)
class MatrixCovariance(Covariance):
    matrix: FloatArray

    def times(self, vectors: FloatArray) -> FloatArray:
        return vectors @ self.matrix


@dataclass(frozen=True)
class FunctionGenerator(FunctionAdapter, Generator):
    by_position = ("rng",)
    by_name = ("rng", "truth_rng", "purpose")

    def replicate(self, streams: Streams) -> Replicate:
        train, truth = self._draw(streams, "train")
        train = train.with_seed(streams.fold_seed())

        @cache
        def held_out(purpose: str) -> tuple[Data, Truth | None]:
            data, again = self._draw(streams, purpose)
            if (order := _reordering(train, data)) is not None:
                data = data.select(order)
                again = None if again is None else again.select(order)
            if truth is not None and (again is None or not np.array_equal(truth.beta, again.beta)):
                raise ContractError(
                    f"function {self.label!r} drew other coefficients for its {purpose} rows; "
                    "draw them from an argument named truth_rng"
                )
            return data, again

        # Errors of prediction are those on new rows, which may come from another population.
        stated = held_out("test")[1] if truth is not None and self.takes("purpose") else truth
        return Replicate(train, stated, lambda: held_out("validation")[0], lambda: held_out("test")[0])

    def _draw(self, streams: Streams, purpose: str) -> tuple[Data, Truth | None]:
        rng = streams.rng(purpose)
        with seeded_globally(rng):
            result = self.call(
                rng=lambda: rng, truth_rng=lambda: streams.rng("truth"), purpose=lambda: purpose
            )
        parts = list(result) if isinstance(result, tuple | list) else [result]
        try:
            if parts and isinstance(parts[0], Data):
                data, known = parts[0], parts[1:]
            elif 2 <= len(parts) <= 5:
                data, known = Data(parts[0], parts[1]), parts[2:]
            else:
                raise UsageError("it must return X and y, and may add beta, sigma and the covariance of X")
            return data, _truth(data, *known) if known else None
        except UsageError as error:
            raise ContractError(f"function {self.label!r} returned unusable data: {error}") from None


def _reordering(train: Data, other: Data) -> IntArray | None:
    """The positions of the training columns in another draw that has the same labels in another order."""
    wanted, offered = train.column_labels, other.column_labels
    if wanted is None or offered is None or set(wanted) != set(offered):
        return None
    order = labels.column_order(wanted, offered, "X")
    return None if order is None else np.array(order)


def _truth(data: Data, beta: Any, sigma: float | None = None, covariance: Any = None) -> Truth:
    p, columns = data.p, data.column_labels
    beta = labels.by_column(beta, columns, "beta")
    truth = beta if isinstance(beta, Truth) else Truth(checks.numbers(beta, "beta"), None, sigma)
    if truth.beta.shape != (p,) or not np.isfinite(truth.beta).all():
        raise UsageError(f"beta must be {p} finite numbers, one for each column of X")
    if truth.sigma is not None and (np.ndim(truth.sigma) or not truth.sigma >= 0):
        raise UsageError("sigma, the fourth value, must be a number, 0 or more")
    if covariance is None:
        return truth
    if np.shape(covariance) != (p, p):
        raise UsageError(f"the covariance must have shape {(p, p)}, not {np.shape(covariance)}")
    if labels.is_pandas(covariance):
        down, across = (labels.column_order(columns, list(axis), "covariance") for axis in covariance.axes)
        # A frame that labels only its columns has its rows in the same order.
        covariance = covariance.iloc[down or across or slice(None), across or down or slice(None)]
    return replace(truth, covariance=MatrixCovariance(checks.numbers(covariance, "the covariance")))


@dataclass(frozen=True)
class FunctionMetric(FunctionAdapter, Metric):
    by_position = ("fit", "replicate")
    by_name = (
        "fit",
        "replicate",
        "coef",
        "intercept",
        "support",
        "path",
        "beta",
        "truth",
        "X_test",
        "y_test",
        *(f"{name}_test" for name in BESIDE_Y),
    )

    @property
    def better(self) -> Any:  # type: ignore[override]
        return getattr(self.function, "better", None)

    @property
    def _words(self) -> set[str]:
        """Its arguments and the attributes that it reads, such as ``replicate.truth``."""
        read = getattr(getattr(innermost(self.function), "__code__", None), "co_names", ())
        return {*self.positional, *self.named, *read}

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        test = {"test", "X_test", "y_test", *(f"{name}_test" for name in BESIDE_Y)}
        signs = {"truth": {"truth", "beta"}, "test": test, "path": {"path", "tuning"}}
        return frozenset(need for need, names in signs.items() if self._words & names)

    @property
    def supports(self) -> frozenset[str]:  # type: ignore[override]
        if not any(map(self.takes, ("replicate", "X_test", "y_test"))):
            return ROW_FEATURES
        return frozenset(feature for feature in ROW_FEATURES if self._words & {feature, f"{feature}_test"})

    def score(self, fit: Fit, replicate: Replicate) -> float | None:
        if (self.takes("path") and not fit.has_path) or (self.takes("support") and not fit.selects):
            return None
        source: Any = replicate
        value = self.call(
            fit=lambda: replace(fit, coef=fit.coef.copy()) if fit.is_linear else replace(fit),
            replicate=lambda: replicate,
            coef=lambda: fit.coef.copy(),
            intercept=lambda: fit.intercept,
            support=fit.support.copy,
            path=lambda: fit.path,
            beta=lambda: np.array(source.truth.beta),
            truth=lambda: replicate.truth,
            X_test=lambda: np.array(replicate.train.filled(source.test)),
            y_test=lambda: np.array(source.test.y),
            **{f"{name}_test": lambda name=name: _beside_y(source.test, name) for name in BESIDE_Y},
        )
        if value is not None and (np.ndim(value) or np.asarray(value).dtype.kind not in "biuf"):
            raise ContractError(f"metric {self.label!r} must return one number, not {shorten(repr(value))}")
        return None if value is None else float(value)


ADAPTERS: dict[str, type[FunctionAdapter]] = {
    "method": FunctionMethod,
    "generator": FunctionGenerator,
    "metric": FunctionMetric,
}


def adapt(kind: str, function: Any, folds: int | None) -> Adapter:
    """``folds`` is how many folds a method that asks for them is given."""
    if kind not in ADAPTERS or not callable(function) or isinstance(function, type):
        also = " or a function" if kind in ADAPTERS else ""
        if kind == "method":
            also = ", a function or an estimator"
        raise UsageError(f"a {kind} is given as a spec or a component{also}, not {shorten(repr(function))}")
    cls, inner = ADAPTERS[kind], innermost(function)
    label = function_label(function)
    if kind == "metric" and getattr(function, "better", None) not in ("lower", "higher", None):
        raise UsageError(f'{label}.better must be "lower" or "higher"')
    positional, named = wanted_arguments(function, label, cls.by_position, cls.by_name)
    code, doc = fingerprint(function, home=top_package(inner)), inspect.getdoc(inner) or ""
    adapter = cls(label, code, top_package(inner), doc, function, positional, named)
    if isinstance(adapter, FunctionMethod) and (adapter.takes("folds") or adapter.takes("splits")):
        return replace(adapter, folds=folds or DEFAULT_FOLDS)
    return adapter
