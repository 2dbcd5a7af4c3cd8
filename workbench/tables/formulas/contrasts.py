"""Which columns each term gets, so that none repeats the intercept or a term before it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from workbench.arrays import FloatArray
from workbench.tables.formulas.bases import Basis
from workbench.tables.formulas.expressions import Columns
from workbench.tables.formulas.terms import Term

DEPENDENT = 1e-9
"""What is left of a column that earlier ones span, as a share of its length."""


class Factor(NamedTuple):
    basis: Basis
    variables: tuple[str, ...]
    columns: tuple[str, ...]


def coded(terms: Sequence[tuple[str, ...]], factors: Mapping[str, Factor]) -> list[Term]:
    """As in R, a factor loses its reference level only where the term without that factor is in the model.

    So ``dose:sex`` is a slope for each sex, but after ``dose`` it is the difference between the slopes.
    """
    found = []
    # The numbers in each term so far, and the factors with levels that go with them.
    earlier: dict[frozenset[str], list[set[str]]] = defaultdict(list, {frozenset(): [set()]})
    for names in terms:
        with_constant = {name for name in names if factors[name].basis.has_constant}
        alike = earlier[frozenset(names) - with_constant]
        ranges = [
            range(
                name in with_constant and any(with_constant - {name} <= other for other in alike),
                len(factors[name].columns),
            )
            for name in names
        ]
        alike.append(with_constant)
        own = [factors[name] for name in names]
        # The first factor varies fastest, as in R.
        products = tuple(picks[::-1] for picks in product(*ranges[::-1]))
        columns = (":".join(f.columns[at] for f, at in zip(own, picks, strict=True)) for picks in products)
        variables = tuple(dict.fromkeys(name for factor in own for name in factor.variables))
        found.append(Term(":".join(names), variables, tuple(f.basis for f in own), tuple(columns), products))
    return found


def without_repeats(terms: Sequence[Term], training: Columns) -> tuple[list[Term], list[str]]:
    """Less the columns that follow from earlier ones of the same variables, and the names of those.

    R's lm gives them NA. Other variables have no say, since with more columns than rows all are dependent.
    """
    kept, repeats = [], list[str]()
    with_variable: dict[str, list[Term]] = defaultdict(list)
    for term in terms:
        own = set(term.variables)
        below = [other for name in own for other in with_variable[name] if own.issuperset(other.variables)]
        if below or not term.is_plain:
            cells = np.hstack([each.matrix(training) for each in (*below, term)])
            known = cells[np.isfinite(cells).all(axis=1)]
            is_new = (_adds_a_direction(known) if len(known) else [True] * cells.shape[1])[
                -len(term.columns) :
            ]
            repeats += compress(term.columns, np.logical_not(is_new))
            if not any(is_new):
                continue
            columns, products = tuple(compress(term.columns, is_new)), tuple(compress(term.products, is_new))
            term = replace(term, columns=columns, products=products)
        kept.append(term)
        with_variable[term.variables[0]].append(term)
    return kept, repeats


def _adds_a_direction(cells: FloatArray) -> list[bool]:
    """For each column, to a constant and those before it."""
    cells = np.column_stack(
        [np.ones(len(cells)), cells / np.maximum(np.abs(cells).max(0, initial=0), 1e-300)]
    )
    triangle, found = np.linalg.qr(cells, mode="r"), []
    spanned = triangle[:, :0]
    for column in triangle.T:
        rest = column - spanned @ (spanned.T @ column)
        rest -= spanned @ (spanned.T @ rest)
        found.append(bool(np.linalg.norm(rest) > DEPENDENT * np.linalg.norm(column)))
        if found[-1]:
            spanned = np.column_stack([spanned, rest / np.linalg.norm(rest)])
    return found[1:]
