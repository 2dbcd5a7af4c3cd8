"""A formula's part in reading a table: which columns it uses, its target, and its terms."""

from __future__ import annotations

import ast
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse

import numpy as np

from workbench.contracts.data import Data
from workbench.errors import UsageError, suggest
from workbench.inputs import limits
from workbench.tables import columns, identifiers
from workbench.tables.cells import Cells
from workbench.tables.coding import Variable
from workbench.tables.formulas import contrasts, syntax
from workbench.tables.formulas.calls import Calls
from workbench.tables.formulas.cautions import about_curves
from workbench.tables.formulas.expressions import Operand, value
from workbench.tables.formulas.rows import undefined
from workbench.tables.formulas.syntax import Factors, column_at, columns_in
from workbench.tables.formulas.terms import Term, by_name
from workbench.tables.options import TableOptions, sides
from workbench.tables.sheet import Column, Sheet
from workbench.tables.wording import listed, quoted, words

WITH_LINE = ("cr", "ns", "bs", "poly")
"""The bases that hold their variable's straight line."""


def before_opening(options: TableOptions) -> tuple[TableOptions, list[str]]:
    """The options with the column of each C(x) as categorical, and the names that the file should have."""
    left, right = map(syntax.names_in, sides(options.formula or "~"))
    if left.as_factors:
        raise UsageError("write the target without factor(): two values make it binomial, as --family does")
    categorical = tuple(dict.fromkeys([*options.categorical, *right.as_factors]))
    return replace(options, categorical=categorical), left.every + right.every


@dataclass(eq=False)
class Formula:
    sheet: Sheet
    """The training rows, as they were opened."""
    options: TableOptions
    used: set[int] = field(default_factory=set)
    """The columns of its terms. ``settle`` sets this and the rest."""
    named: set[int] = field(default_factory=set)
    """Those of them that it names, and does not only take in by "."."""
    _dot: list[int] = field(default_factory=list)

    @property
    def _right(self) -> str:
        return sides(str(self.options.formula))[1]

    def _column(self, name: str) -> int | None:
        if name in syntax.CONSTANTS and name not in self.sheet.names:
            return None
        return self.sheet.find(name, "--formula")

    def _parsed(self, text: str, dot: Sequence[int] = ()) -> list[Factors]:
        return syntax.terms_of(text, self._column, dot)

    def _names(self, term: Factors) -> tuple[str, ...]:
        return tuple(syntax.written(syntax.unwrapped(tree), self.sheet.names) for tree in term)

    @cached_property
    def _target(self) -> tuple[Operand, list[int]] | None:
        """How it is computed, and from which columns. None if it is a column itself."""
        left, name = sides(str(self.options.formula))[0], str(self.options.target)
        if not left or self.sheet.look_up(name) is not None or syntax.names_in(left).every == [name]:
            return None
        if self.options.status is not None:
            raise UsageError(f"with --status the target is a column of times, not {quoted(left)}")
        match self._parsed(f"I({left})"):
            case [(tree,)] if sources := columns_in(tree):
                try:
                    return Calls(self.sheet.names, {}, None).operand(tree), sources
                except ValueError as error:
                    raise UsageError(f"the target {quoted(left)}: {error}") from None
        raise UsageError(f"the target {quoted(left)} must be a column, or be computed from columns")

    @property
    def target_sources(self) -> list[str]:
        """The columns from which the target is computed, if it is."""
        return [self.sheet.names[column] for column in self._target[1]] if self._target else []

    def with_target(self, sheet: Sheet) -> Sheet:
        """With a last column for a target that is computed, so that it is read like any other."""
        if self._target is None:
            return sheet
        name, places = (
            str(self.options.target),
            [sheet.find(each, "--formula") for each in self.target_sources],
        )
        cells = np.column_stack([columns.numbers_of(sheet, column) for column in places])
        y = value(self._target[0], by_name(self.target_sources, cells))
        if (wrong := ~np.isfinite(y) & ~np.isnan(cells).any(axis=1)).any():
            raise undefined(sheet, wrong, self.target_sources, name)
        at = np.pad(sheet.cells.at, [(0, 0), (0, 1)])
        return replace(
            sheet,
            cells=Cells(sheet.cells.words, at, np.column_stack([sheet.cells.values, y])),
            names=[*sheet.names, name],
            columns=[*sheet.columns, Column()],
            joined=sheet.joined and replace(sheet.joined, names=[*sheet.joined.names, name]),
        )

    def without_terms(self, options: TableOptions) -> TableOptions:
        """Less the entries of ``keep`` and ``drop`` that name terms, and not columns."""
        keep, drop = (tuple(filterfalse(self._is_term, names)) for names in (options.keep, options.drop))
        return replace(options, keep=keep, drop=drop)

    def _is_term(self, name: str) -> bool:
        return self.sheet.look_up(name) is None and any(sign in name for sign in ":({*`")

    def settle(self, role_of: dict[int, str]) -> None:
        """Find the columns that it uses. Those that it sets aside get a role."""
        sheet, sources = self.sheet, self.sheet.positions(self.target_sources)
        for column in sources:
            role_of.setdefault(column, "--formula")
        free = [column for column in range(len(sheet.names)) if column not in role_of]
        # A group, time or weight is a predictor too if one of these options names it.
        declared = sheet.positions([*self.options.keep, *self.options.numeric, *self.options.categorical])
        self._dot = sorted({*free, *declared} - {*sources, *sheet.positions([self.options.target])})
        self.used = {column for term in self._terms(self._dot).values() for column in columns_in(*term)}
        mentioned = {*map(self._column, syntax.names_in(self._right).every)}
        self.named = self.used & mentioned
        for column in self.named:
            if (role := role_of.get(column)) in ("--target", "--status", "--drop"):
                raise UsageError(
                    f"{quoted(sheet.names[column])} cannot be both {role} and a term of --formula"
                )
        if sources and self.used.issuperset(sources):
            raise UsageError(
                f"the target is computed from {listed(self.target_sources)}, which must not predict it"
            )
        for column in set(self._dot) - self.used:
            # In a table of counts, the columns that nobody named often restate the outcome.
            if column in mentioned or self.options.counts or self.options.trials:
                role_of.setdefault(column, "--drop")

    @property
    def sets_columns_aside(self) -> bool:
        return not self.used.issuperset(self._dot)

    def needed(self, role_of: Mapping[int, str]) -> list[str]:
        """The columns that test rows must have."""
        names = self.sheet.names
        return [
            name for at, name in enumerate(names) if at in self.used or role_of.get(at, "--drop") != "--drop"
        ]

    def reads(self, column: int) -> bool:
        """Besides its own columns, those that may name the rows, or the subjects that they belong to."""
        name = self.sheet.names[column]
        patterns = (identifiers.SUBJECT, identifiers.SHORT_NAME)
        return (
            column in self.used
            or identifiers.is_named(name)
            or any(p.fullmatch(words(name)) for p in patterns)
        )

    def _terms(self, dot: Sequence[int]) -> dict[tuple[str, ...], Factors]:
        """By the names of their factors. Each comes once, and none that ``drop`` names."""
        terms: dict[frozenset[str], tuple[tuple[str, ...], Factors]] = {}
        for term in self._parsed(self._right, dot):
            terms.setdefault(frozenset(names := self._names(term)), (names, term))
        found = dict(terms.values())
        dropped = self._terms_in(self.options.drop, found, "--drop")
        return {names: term for names, term in found.items() if names not in dropped}

    def _terms_in(
        self, texts: Sequence[str], terms: Collection[tuple[str, ...]], option: str
    ) -> set[tuple[str, ...]]:
        """Those that an option names, in whichever order of their factors."""
        by_factors, found = {frozenset(term): term for term in terms}, set()
        for text in filter(self._is_term, texts):
            for term in self._parsed(text):
                if (key := frozenset(self._names(term))) not in by_factors:
                    hint = suggest(text, map(":".join, terms))
                    raise UsageError(f"the formula has no term {quoted(text)} ({option}). {hint}")
                found.add(by_factors[key])
        return found

    def learn(
        self, variables: Sequence[Variable], inputs: Data, notices: list[str]
    ) -> tuple[tuple[Term, ...], set[str]]:
        """The terms, with knots from these rows, and the names of those always kept. Adds to ``notices``."""
        names, by_variable = self.sheet.names, {variable.name: variable for variable in variables}
        parsed = self._terms([column for column in self._dot if names[column] in by_variable])
        # Where "." stands for no real column, the rest was written out.
        written = self._parsed(self._right, [len(names) + 1])
        self._refuse_two_readings([tree for term in written for tree in term])
        training = by_name(inputs.names or (), inputs.rows.source)
        calls = Calls(names, by_variable, training)
        trees = {name: tree for key, term in parsed.items() for name, tree in zip(key, term, strict=True)}
        factors = {name: _factor(name, syntax.unwrapped(tree), calls) for name, tree in trees.items()}
        width = sum(math.prod(len(factors[name].columns) for name in key) for key in parsed)
        limits.check_shape(f"{self.sheet.source}, with the formula's terms,", inputs.n, width)
        terms = contrasts.coded(list(parsed), factors)
        # A variable that "." brings in gives way to its own spline.
        curves = (term.bases[0] for term in terms if len(term.bases) == 1)
        lines = {basis.of[0] for basis in curves if basis.kind in WITH_LINE}
        lines -= {names[at] for term in written if len(term) == 1 and (at := column_at(term[0])) in self.used}
        terms, repeats = contrasts.without_repeats(
            [each for each in terms if each.name not in lines], training
        )
        if not terms:
            raise UsageError(f"{self.sheet.source}: every term of the formula is constant")
        notices += about_curves({name: factor.basis for name, factor in factors.items()})
        if repeats:
            notices.append(f"Left out {listed(repeats)}: constant, or a combination of columns before it.")
        kept = set(map(":".join, self._terms_in(self.options.keep, parsed, "--keep")))
        for name in filterfalse(self._is_term, self.options.keep):
            kept.update(_standing_for(names[self.sheet.find(name, "--keep")], terms))
        return tuple(terms), kept

    def _refuse_two_readings(self, written: Sequence[ast.expr]) -> None:
        """C(x) makes a factor of x throughout."""
        bare = {*map(column_at, written)}
        only_wrapped = {column_at(syntax.unwrapped(tree)) for tree in written} - bare
        for column in self.sheet.positions(syntax.names_in(self._right).as_factors):
            if column in self.used - only_wrapped and not self.sheet.non_numeric(column).any():
                raise UsageError(
                    f"the formula has {quoted(self.sheet.names[column])} both as a number and as a factor. "
                    "Write it one way, or copy the column"
                )


def _standing_for(column: str, terms: Sequence[Term]) -> list[str]:
    """The column itself if it is a term, or else the terms that are made of it alone."""
    if not (own := [term.name for term in terms if term.variables == (column,)]):
        raise UsageError(f"--keep names {quoted(column)}, which is no term of the formula")
    return [column] if column in own else own


def _factor(name: str, tree: ast.expr, calls: Calls) -> contrasts.Factor:
    variables = tuple(calls.names[column] for column in columns_in(tree))
    try:
        basis = calls.basis(tree)
        if not variables:
            raise ValueError("it names no column")
    except ValueError as error:
        raise UsageError(f"{quoted(name)} in the formula: {error}") from None
    if basis.kind == "levels":
        labels = [f"{name}={level}" for level in calls.variables[name].levels or ()]
    else:
        width = basis.matrix(calls.training or {}).shape[1]
        labels = [name] if width == 1 else [f"{name}[{number + 1}]" for number in range(width)]
    return contrasts.Factor(basis, variables, tuple(labels))
