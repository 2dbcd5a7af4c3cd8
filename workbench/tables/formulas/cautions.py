"""What a reader must know about a fit with a formula."""

from collections.abc import Mapping, Sequence

import numpy as np

from workbench.contracts.fit import Fit
from workbench.tables.formulas.bases import Basis
from workbench.tables.formulas.terms import Term, margins
from workbench.tables.wording import listed


def scale_notice(target: str) -> str:
    return f"Predictions and errors are on the scale of {target}. They are not transformed back."


def about_curves(bases: Mapping[str, Basis]) -> list[str]:
    found = [
        f"{name} has knots at {listed(map('{:.6g}'.format, basis.knots), quote=False)}."
        for name, basis in bases.items()
        if basis.knots and basis.kind != "poly"
    ]
    if any(basis.knots for basis in bases.values()):
        found.append("The coefficients of a curve mean little one by one. A fit's page (--out) draws it.")
    return found


def cautions(terms: Sequence[Term], fit: Fit) -> list[str]:
    """Where the method has selected among their columns in a way that depends on how they are coded."""
    if not terms:
        return []
    widths = [len(term.columns) for term in terms]
    counts = np.bincount(np.repeat(range(len(terms)), widths)[fit.support], minlength=len(terms))
    selected = [(term, count) for term, count in zip(terms, counts, strict=True) if count]
    found = []
    if partly := [term.name for term, count in selected if term.is_block and count < len(term.columns)]:
        found.append(
            f"Only some columns of {listed(partly)} are selected, and which ones depends on how a term is "
            "coded. A method for blocks, such as the group lasso, selects a term whole."
        )
    if alone := [
        terms[at].name for at, lower in margins(terms).items() if counts[at] and not counts[lower].all()
    ]:
        found.append(
            f"The model has {listed(alone)} without all their lower terms, so it depends on the reference "
            "levels and on where each variable has its 0. --keep holds a term in."
        )
    return found
