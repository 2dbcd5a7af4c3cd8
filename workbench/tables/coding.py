"""How a table's columns become X. Saved models hold these classes, so a new field needs a default."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from workbench.tables.formulas.terms import Term
from workbench.tables.imputation import Regression
from workbench.tables.options import TableOptions

BLANK_LEVEL = "(blank)"


@dataclass(frozen=True)
class Variable:
    """A column of the source that the model uses."""

    name: str
    levels: tuple[str, ...] | None = None
    """None for numbers. The first level is the reference, and each other has an indicator column."""
    unit: str = ""
    decimal_comma: bool = False
    """It was written so, and the point of 1.234 in new rows may be a thousands mark."""
    na: tuple[float, ...] = ()
    """The codes that the training file's labels called missing."""
    labels: tuple[tuple[str, str], ...] = ()
    """The training file's code for each labelled level, and that level."""
    limits: tuple[float, float] | None = None
    """A new value beyond these is far outside the training range."""

    @property
    def columns(self) -> list[str]:
        """Its columns, which without a formula are those of X."""
        return [self.name] if self.levels is None else [f"{self.name}={level}" for level in self.levels[1:]]


@dataclass(frozen=True)
class Coding:
    """All that is needed to read new rows as the training rows were read. It holds no training row."""

    variables: tuple[Variable, ...]
    means: tuple[float, ...]
    """The training mean of each of their columns. It fills the cells that no regression does."""
    identifier: str | None = None
    """A column that names the rows."""
    missing: Literal["fill", "mean", "drop", "error"] = "fill"
    na: tuple[str, ...] = ()
    decimal: Literal["point", "comma"] | None = None
    transpose: bool = False
    offset: str | None = None
    exposure: str | None = None
    regressions: tuple[Regression, ...] = ()
    auxiliary: Coding | None = None
    """Variables that only help to fill the others. New rows may lack them."""
    strata: tuple[Variable, ...] = ()
    """The columns that say which baseline hazard is a row's. Only a probability of survival needs them."""
    terms: tuple[Term, ...] = ()
    """Those of a formula, which are computed from the variables once these are filled."""
    scale: str | None = None
    """The target, if a formula computes it, as in log(price). Predictions are on that scale."""

    @property
    def columns(self) -> list[str]:
        """The names of the variables' columns."""
        return [name for variable in self.variables for name in variable.columns]

    @property
    def predictors(self) -> list[str]:
        """The names of the columns of X: those of any terms, or else those of the variables."""
        return [name for term in self.terms for name in term.columns] or self.columns

    def needed_for(self, predictors: Collection[str]) -> Coding:
        """Of the terms that have any of these columns of X, and of their variables."""
        if not self.terms:
            return self.only(predictors)
        terms = tuple(each for each in self.terms if any(name in predictors for name in each.columns))
        used = {name for term in terms for name in term.variables}
        return replace(
            self.only({each.columns[0] for each in self.variables if each.name in used}), terms=terms
        )

    def only(self, names: Collection[str]) -> Coding:
        """Of the variables that have any of these columns, and with no terms."""
        variables = tuple(each for each in self.variables if any(name in names for name in each.columns))
        mean_of = dict(zip(self.columns, self.means, strict=True))
        means = tuple(mean_of[name] for each in variables for name in each.columns)
        return replace(self, variables=variables, means=means, terms=())

    def options(self) -> TableOptions:
        """The file options that carry over from the training file to new ones."""
        return TableOptions(missing=self.missing, na=self.na, decimal=self.decimal, transpose=self.transpose)
