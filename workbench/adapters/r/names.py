"""Which columns the names of an R result stand for, after R's own renaming."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from workbench.contracts.errors import UsageError, shorten

Spellings = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Columns:
    names: Sequence[str]
    renamed: Callable[[], Spellings]
    """What ``data.frame`` and formulas call them. It is asked of R only if needed."""

    def __len__(self) -> int:
        return len(self.names)

    def positions(self, names: Sequence[str], field: str) -> list[int]:
        """The column of each name. The plainest reading counts, and it must be the only one of its kind."""
        for spellings, affixes in self._readings(names):
            found = set()
            for spelling in spellings:
                # R numbers the names that it has made equal, in an order that the result does not show.
                counts = Counter(spelling)
                position = {name: j for j, name in enumerate(spelling) if counts[name] == 1}
                for prefix, suffix in affixes:
                    match = [
                        position.get(name.removeprefix(prefix).removesuffix(suffix), -1) for name in names
                    ]
                    if -1 not in match and len(set(match)) == len(match):
                        found.add(tuple(match))
            if len(found) == 1:
                return list(found.pop())
            if found:
                break
        known = set(self.names)
        odd = next((name for name in names if name not in known), None)
        fault = "repeats a name" if odd is None else f"has the name {shorten(repr(odd))}"
        raise UsageError(
            f"{field} {fault}, and its names cannot be matched one to one with the columns of x. Name its "
            "entries as in colnames(x), or use unname() if there is one for each column, in order"
        )

    def _readings(self, names: Sequence[str]) -> Iterator[tuple[Spellings, list[tuple[str, str]]]]:
        """Spellings of the columns, each time with the prefixes and suffixes that may surround them."""
        yield [self.names], [("", "")]
        spellings = [self.names, *self.renamed()]
        yield spellings, [("", "")]
        # lm(y ~ x) calls the column age "xage", and sapply() of cor.test() calls it "age.cor".
        cuts = [(names[0][:at], names[0][at:]) for at in range(len(names[0]))]
        prefixes = [start for start, _ in cuts if all(name.startswith(start) for name in names)]
        yield spellings, [(prefix, "") for prefix in prefixes]
        suffixes = [end for _, end in cuts if end[0] == "." and all(name.endswith(end) for name in names)]
        yield spellings, [(prefix, suffix) for prefix in prefixes for suffix in suffixes]
        # V1, V2 and so on, for a matrix without names. Fewer would number only some of the columns.
        if len(names) == len(self):
            yield [[str(j + 1) for j in range(len(self))]], [(prefix, "") for prefix in prefixes]
