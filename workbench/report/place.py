"""Where a table or chart stands in a page, so that a file made of it says what it shows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from workbench.report.text import slug

LONGEST_NAME = 80
RESTRICTION = re.compile(r"(, at .*)? \([\d,]+ of [\d,]+ scenarios\)$")
"""As ``scope.restriction`` words it. A file keeps its name when a study gains scenarios."""


@dataclass(frozen=True)
class Place:
    about: Mapping[str, str] = field(default_factory=dict)
    """Such as {"Scenario": "n=50"}."""
    short: Mapping[str, str] = field(default_factory=dict)
    """Phrases in titles, and the labels that replace them in file names."""
    origin: str = ""
    """The study or fit that the page is about."""
    panels: tuple[str, ...] = ()

    def inside(self, switch: str, key: str, name: str) -> "Place":
        return replace(self, about={**self.about, switch: name}, panels=(*self.panels, key))

    def file(self, title: str) -> str:
        """A name without an ending: the title, then any panels that the title does not already name."""
        title = RESTRICTION.sub("", title)
        for phrase in sorted(self.short, key=len, reverse=True):
            title = title.replace(phrase, self.short[phrase])
        names = [slug(name, LONGEST_NAME) for name in (title, *self.panels)]
        return "--".join([names[0], *(name for name in names[1:] if f"-{name}-" not in f"-{names[0]}-")])

    @property
    def lines(self) -> list[str]:
        return [*(f"{label}: {name}" for label, name in self.about.items()), *filter(None, [self.origin])]
