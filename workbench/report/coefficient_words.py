"""Coefficients and their ratios as text, and what must be said beside them."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

import polars as pl

from workbench.contracts.selection import REFITTED, SHRUNK
from workbench.report.text import MINUS, MISSING, listing, number

MODEL_FACTS = ("Target", "Entry", "Strata", "Exposure", "Offset", "Weights", "Rows used", "Observations")
FILLED = "Missing cells were filled in."


def model_facts(facts: Mapping[str, float | str]) -> list[str]:
    """Those of a table that say what its coefficients are effects on, and among whom."""
    return [f"{name}: {facts[name]}." for name in MODEL_FACTS if name in facts]


def merged_levels(selected: Collection[str], references: Mapping[str, str]) -> str:
    """What "stage=S4 vs S1" means in a fit that leaves out stage=S2."""
    used, unused = (
        {name.partition("=")[0] for name in references if (name in selected) == side}
        for side in (True, False)
    )
    return "A level that is not selected counts as the reference." if used & unused else ""


def coefficient(value: float, digits: int = 5) -> str:
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:z.{digits}g}").replace("-", MINUS)


def ratio(value: float | None) -> str:
    """With at least two digits of its distance from 1, which is small for a variable in small units."""
    if value is None:
        return MISSING
    if 0 < abs(value - 1) < 0.1:
        return f"{value:.{min(1 - math.floor(math.log10(abs(value - 1))), 12)}f}"
    # ``number`` would show a ratio of exactly 2 as a count.
    return f"{value:#.3g}" if 1 <= value < 10 else number(value)


def contrast(name: str, references: Mapping[str, str]) -> str:
    """A column's name, and the reference if it marks a level: "stage=S4 vs S1"."""
    return f"{name} vs {references[name]}" if name in references else name


def with_references(frame: pl.DataFrame, references: Mapping[str, str]) -> pl.DataFrame:
    """The same for a file, whose first column has the names."""
    found = pl.Series("reference", [references.get(name) for name in frame[:, 0]], pl.String)
    return frame if found.is_null().all() or found.name in frame.columns else frame.with_columns(found)


def biases(fits: Sequence[tuple[str, Collection[str], Collection[str]]], towards: int) -> str:
    """Which way each fit errs, from its method's label, the names of its parameters, and its notices."""
    refitted = [label for label, _, notices in fits if REFITTED in notices]
    penalised = [
        label
        for label, params, notices in fits
        if label not in refitted and ("lam" in params or any(own.startswith(SHRUNK) for own in notices))
    ]
    said = {
        f"For {listing(penalised, 12)}, a penalty can shrink them towards {towards}.": penalised,
        f"For {listing(refitted, 12)}, they are refitted without a penalty on the rows that selected them, "
        "which tends to exaggerate them.": refitted,
    }
    return " ".join(sentence for sentence, applies in said.items() if applies)
