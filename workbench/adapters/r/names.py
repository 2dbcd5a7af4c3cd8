"""Which columns the names of an R result stand for, after R's own renaming."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.arrays import IntArray
from workbench.errors import UsageError, shorten

INTERCEPTS = ("(Intercept)", "X.Intercept.")


@dataclass(frozen=True)
class Columns:
    names: Sequence[str]
    renamed: Callable[[], Sequence[Sequence[str]]]
    """What ``data.frame`` and formulas call them. It is asked of R only if needed."""
    script: str

    def __len__(self) -> int:
        return len(self.names)

    def places(self, names: list[str] | None, count: int, field: str) -> tuple[int | None, IntArray | None]:
        """Which of so many entries is the intercept's, if any, and the others' columns, if names tell."""
        at = next((at for at, name in enumerate(names or ()) if name in INTERCEPTS), None)
        if at is None and field == "coef" and count == len(self) + 1:
            at = 0
        if at is not None and names:
            names = names[:at] + names[at + 1 :]
        # One name for all, such as the "x[, j]" of a loop over columns, says nothing of which is which.
        if names is None or (len(names) == len(self) and len(set(names)) == 1):
            return at, None
        return at, np.array(self.positions(names, field), dtype=np.intp)

    def are_named_by(self, names: Sequence[str]) -> bool:
        return next(self._readings(names), None) is not None

    def positions(self, names: Sequence[str], field: str) -> list[int]:
        """The column of each name, if there is just one way to read them."""
        position = {name: j for j, name in enumerate(self.names)}
        if not names or sorted(names) == sorted(position):
            return [position[name] for name in names]
        found = set(self._readings(names))
        if len(found) == 1 and None not in (reading := next(iter(found))):
            return [j for j in reading if j is not None]
        # V1, V2 and so on, or a data frame's row numbers. Fewer would number only some of the columns.
        numbered = [re.fullmatch(r"(.*?)(\d+)", name) for name in names]
        if not found and len(set(names)) == len(self) and len({each and each[1] for each in numbered}) == 1:
            numbers = [int(each[2]) for each in numbered if each]
            if len(set(numbers)) == len(self):
                rank = {number: j for j, number in enumerate(sorted(numbers))}
                return [rank[number] for number in numbers]
        odd = next((name for name in names if name not in position), names[0])
        raise UsageError(
            f"the names of {field}, such as {shorten(repr(odd))}, cannot be matched one to one with the "
            "columns of x. Give an entry for every column, named as in colnames(x), or in their order and "
            "without names"
        )

    def _readings(self, names: Sequence[str]) -> Iterator[tuple[int | None, ...]]:
        """Each has the column of every name, or None where R gives that name to several."""
        # lm(y ~ x) calls the column age "xage", and sapply() of cor.test() calls it "age.cor".
        cuts = [(names[0][:at], names[0][at:]) for at in range(1, len(names[0]))]
        prefixes = [start for start, _ in cuts if all(name.startswith(start) for name in names)]
        suffixes = [end for _, end in cuts if end[0] == "." and all(name.endswith(end) for name in names)]
        if len(names) < len(self):
            # A few names may fit by accident, as "log_age" fits age.
            prefixes = list(filter(self._is_term, prefixes))
            suffixes = suffixes if len(names) > 1 else []
        for spelling in (self.names, *self.renamed()):
            columns = defaultdict(list)
            for j, name in enumerate(spelling):
                columns[name].append(j)
            for prefix in ("", *prefixes):
                for suffix in ("", *suffixes):
                    stems = [name.removeprefix(prefix).removesuffix(suffix) for name in names]
                    if len(set(stems)) == len(stems) and all(stem in columns for stem in stems):
                        yield tuple(columns[stem][0] if len(columns[stem]) == 1 else None for stem in stems)

    def _is_term(self, text: str) -> bool:
        """Whether a formula of the script has it, as ``y ~ x[, keep]`` has ``x[, keep]``."""
        term = r"\s*".join(map(re.escape, text.replace(" ", "")))
        return re.search(rf"[~+]\s*{term}\s*[-+,)\n]", self.script) is not None
