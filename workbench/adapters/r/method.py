"""An R function as a method. It is wrapped as a Python function, and is then treated as any other."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path as FilePath
from typing import Any, Literal, cast

import numpy as np

from workbench.adapters.base import DEFAULT_FOLDS, AdaptedMethod
from workbench.adapters.functions import FunctionMethod
from workbench.adapters.lambdas import default_lambdas
from workbench.adapters.r import session
from workbench.adapters.r.names import Columns
from workbench.adapters.r.paths import Question
from workbench.adapters.r.results import to_python
from workbench.adapters.script import Script
from workbench.contracts.data import Data
from workbench.contracts.path import Grid, Path
from workbench.contracts.selection import Selection
from workbench.errors import ContractError, UsageError
from workbench.observations.rows import BESIDE_Y

ARGUMENTS = {
    "folds": "folds",
    "splits": "splits",
    "weights": "sample_weights",
    "sample_weights": "sample_weights",
    "penalty_weights": "penalty_weights",
    "family": "family",
    **{name: name for name in BESIDE_Y},
    "validation": "validation",
    "lambdas": "lambdas",
}
"""What an R function may name, and the argument of a Python function that it stands for."""


@dataclass(frozen=True)
class RMethod(AdaptedMethod):
    """Runs an R function of ``x`` and ``y``. The built-in method ``r`` is this class with a name.

    Args:
        file: the R script that defines the function.
        function: the function's name.
        lambdas: ``"lambdas"`` gives the function's argument of that name the lasso's default grid.
        tune: the tuner, for a path or for scores alone. It also sets the number of ``folds``.

    Example:
        >>> class Mine(wb.RMethod):
        ...     name = "mine"
    """

    stream_parameters = frozenset({"file", "function"})
    file: FilePath
    function: str = "fit"
    lambdas: Literal["lambdas"] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        file: Any = self.file
        if not isinstance(file, Script):
            object.__setattr__(self, "file", Script.read(FilePath(file)))

    @property
    def script(self) -> Script:
        return cast(Script, self.file)

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return self._as_function().needs

    def warm_up(self) -> None:
        self._wanted()

    def refuses(self, data: Data) -> str | None:
        return self._as_function().refuses(data)

    def unsupported(self, features: frozenset[str]) -> str | None:
        return self._as_function().unsupported(features)

    def path(self, data: Data, rng: np.random.Generator, grid: Grid | None = None) -> Path | Selection:
        if self.lambdas and grid is None:
            grid = {"lam": default_lambdas(data, rng)}
        return self._as_function(data, grid).path(data, rng, grid)

    def _wanted(self) -> list[str]:
        wanted = [name for name in session.arguments_of(self.script, self.function) if name in ARGUMENTS]
        if self.lambdas and "lambdas" not in wanted:
            raise UsageError(f"R function {self.function!r} needs an argument 'lambdas', with no default")
        return wanted

    def _as_function(self, *given: Any) -> FunctionMethod:
        named = ("names", "rng", *(ARGUMENTS[name] for name in self._wanted()))
        folds = getattr(self.tune, "folds", None)
        return FunctionMethod(
            self.function, "", "", "", partial(self._call, *given), ("X", "y"), named, folds
        )

    def _call(
        self,
        data: Data,
        grid: Grid | None,
        X: Any,
        y: Any,
        names: Any,
        rng: np.random.Generator,
        **given: Any,
    ) -> Any:
        # R counts from 1.
        if "folds" in given:
            given["folds"] += 1
        if "splits" in given:
            given["splits"] = [{"train": train + 1, "test": test + 1} for train, test in given["splits"]]
        if given.get("strata") is not None:
            given["strata"] = np.unique(given["strata"], return_inverse=True)[1] + 1
        if "validation" in given:
            given["validation"] = dict(zip("xy", given["validation"], strict=True))
        if given.get("lambdas") is not None:
            # The order in which R's packages return their fits, whatever they are given.
            given["lambdas"] = np.unique(given["lambdas"])[::-1]
        columns = tuple(names or (f"x{j + 1}" for j in range(X.shape[1])))
        named = {name: given[ARGUMENTS[name]] for name in self._wanted()}
        request = {"x": X, "y": y, "columns": columns, "named": named, "seed": rng.integers(2**31)}
        result = session.call(self.script, self.function, request)
        known = Columns(columns, partial(session.spellings, self.script, columns), self.script.text)
        # Inside another method it has no tuner, and that method's may have folds.
        folds = getattr(self.tune, "folds", None) if self.tune else DEFAULT_FOLDS
        asked = Question(data, known, grid, given.get("lambdas"), folds)
        try:
            return to_python(result, asked)
        except UsageError as error:
            raise ContractError(
                f"R function {self.function!r} returned an unusable result: {error}"
            ) from None
