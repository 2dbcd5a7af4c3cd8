"""One method on one data set: ``wb.path`` and ``wb.fit``."""

from collections.abc import Mapping
from typing import Any, TypedDict, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike

from workbench import registry, specs
from workbench.arrays import is_falling, largest
from workbench.contracts.data import Data
from workbench.contracts.fit import Fit
from workbench.contracts.generator import method_rng
from workbench.contracts.loss import Loss
from workbench.contracts.method import Method
from workbench.contracts.path import Grid, Path
from workbench.errors import NotApplicable, UsageError, suggest
from workbench.inputs import checks
from workbench.sparse import MatrixLike


class FitOptions(TypedDict, total=False):
    """The keywords of ``path`` and ``fit``."""

    lambdas: ArrayLike | None
    penalty_weights: ArrayLike | Mapping[Any, float] | None
    blocks: ArrayLike | Mapping[Any, Any] | None
    sample_weights: ArrayLike | None
    counts: ArrayLike | None
    trials: ArrayLike | None
    family: str | Loss
    status: ArrayLike | None
    entry: ArrayLike | None
    strata: ArrayLike | None
    offset: ArrayLike | None
    folds: ArrayLike | None
    groups: ArrayLike | None
    time: ArrayLike | None
    seed: int


def path(X: MatrixLike, y: ArrayLike, method: Any = "lasso", **options: Unpack[FitOptions]) -> Path:
    """Every candidate fit of a method, in the units of X and y.

    A pandas y, and any pandas keyword with a value for each row, is matched to the rows of X by label.

    Args:
        X: the predictors, n x p: an array, or a polars or pandas frame.
        y: the outcome, a number for each row.
        method: a spec such as ``"scad(a=3)"``, a component, a function of X and y, or an estimator.
        **options: any of the keywords below, which ``fit`` and ``infer`` take too.

    Keyword Args:
        lambdas: solve at exactly these values, and return them in this order.
        penalty_weights: a factor on lambda for each column; 0 always keeps it, infinity removes it.
            A dict or a Series is matched to the columns by label.
        blocks: a label for each column, matched in the same way. Group penalties select the columns
            that share one together.
        sample_weights: a weight for each row.
        counts: how many people each row stands for. Results are those of a table with a row for each.
        trials: the number of trials in which y are the successes. The family is then "binomial".
        family: "gaussian" (the default), "binomial", "poisson", "negative_binomial", "gamma", "cox",
            or a plugin's family.
        status: 1 where y is the time of an event, and 0 where it is censored. The family is then "cox".
        entry: with ``status``, when each row comes under observation: late entry, or start-stop rows.
        strata: with ``status``, a label for each row. Each stratum has a baseline hazard of its own.
        offset: a known term of each row's linear predictor, such as the log of its exposure.
        folds: a fold number for each row, for all cross-validation, first stages included.
        groups: a label for each row. Without ``folds``, the folds that are drawn keep each group whole.
        time: a time for each row. Without ``folds``, the folds that are drawn train on the past only.
        seed: for drawing folds and for the method's own randomness; 1 by default.

    Example:
        >>> path = wb.path(X, y, "scad", lambdas=[1.0, 0.1])
        >>> path.coefs.shape == (2, X.shape[1])
        True
    """
    resolved, data, rng, grid = set_up(X, y, method, options)
    if reason := resolved.refuses(data) or (resolved.all_needs() and resolved.why_not(data)):
        raise NotApplicable(f"{resolved.name}: {reason}")
    return _require_lambdas(resolved.checked_path(data, rng, grid), grid, resolved)


def fit(X: MatrixLike, y: ArrayLike, method: Any = "lasso", **options: Unpack[FitOptions]) -> Fit:
    """The candidate that the method's tuner chooses: by default, by 10-fold cross-validation.

    Args:
        X: the predictors, n x p: an array, or a polars or pandas frame.
        y: the outcome, a number for each row.
        method: a spec such as ``"scad(tune=bic)"``, a component, a function of X and y, or an estimator.
        **options: the keywords of ``wb.path``. The tuner chooses among any ``lambdas``.

    Example:
        >>> fit = wb.fit(X, y, "scad(tune=bic)")
        >>> fit.selected, fit.lam, fit.predict(X)
    """
    resolved, data, rng, grid = set_up(X, y, method, options)
    if grid is not None and not is_falling(grid["lam"]):
        # Tuners expect candidates from the simplest model to the most complex.
        grid = {"lam": np.unique(grid["lam"])[::-1]}
    if reason := resolved.why_not(data):
        raise NotApplicable(f"{resolved.name}: {reason}")
    chosen = resolved.fit(data, rng, grid)
    if chosen.path is not None:
        _require_lambdas(chosen.path, grid, resolved)
    return chosen


def set_up(
    X: MatrixLike, y: ArrayLike, method: Any, options: FitOptions
) -> tuple[Method, Data, np.random.Generator, Grid | None]:
    for name in options.keys() - FitOptions.__optional_keys__:
        raise UsageError(f"unknown keyword {name!r}. {suggest(name, sorted(FitOptions.__optional_keys__))}")
    resolved = resolved_method(method)
    seed, censored = options.get("seed", 1), options.get("status") is not None
    data = Data(
        X,
        y,
        family=specs.one("family", options["family"])
        if "family" in options
        else default_family(
            is_censored=censored, is_binary=options.get("trials") is not None and not censored
        ),
        status=options.get("status"),
        entry=options.get("entry"),
        strata=options.get("strata"),
        offset=options.get("offset"),
        weights=options.get("sample_weights"),
        counts=options.get("counts"),
        trials=options.get("trials"),
        penalty_weights=options.get("penalty_weights"),
        blocks=options.get("blocks"),
        groups=options.get("groups"),
        time=options.get("time"),
        folds=options.get("folds"),
        seed=seed,
    )
    return resolved, data, method_rng(seed), _grid(options.get("lambdas"), resolved)


def resolved_method(method: Any = "lasso") -> Method:
    return cast(Method, specs.one("method", method))


def family(spec: str) -> Loss:
    """The installed family that a spec names.

    Args:
        spec: its name, with any parameters.

    Example:
        >>> wb.family("cox(ties=breslow)").is_censored
        True
    """
    return cast(Loss, specs.one("family", spec))


def default_family(**attributes: object) -> Loss:
    """The first default family that has these attributes, and is otherwise neither binary nor censored."""
    wanted = {"is_binary": False, "is_censored": False, **attributes}
    for cls in registry.defaults("family"):
        if all(getattr(cls, name) == wanted[name] for name in wanted):
            return family(cls.name)
    raise UsageError("no installed family is the default for this kind of outcome; name one with family=")


def _grid(lambdas: ArrayLike | None, method: Method) -> Grid | None:
    if lambdas is None:
        return None
    values = np.array(checks.numbers(lambdas, "lambdas"), ndmin=1)
    if values.ndim != 1 or not len(values) or not 0 <= values[values.argmin()] <= largest(values) < np.inf:
        raise UsageError("lambdas must be a list of finite numbers, each 0 or more")
    if not method.tunable:
        raise UsageError(f"lambdas= contradicts {method.name}, which has a fixed lambda or none")
    return {"lam": values}


def _require_lambdas(found: Path, grid: Grid | None, method: Method) -> Path:
    if grid is not None and found.lambdas is None:
        raise UsageError(f"{method.name} has no lambda, so lambdas= does not apply")
    return found
