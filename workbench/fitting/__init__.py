"""From data to a path: standardising, grids, and the method that every penalty becomes."""

from collections.abc import Iterable

from workbench.contracts.component import Component


def warm_up(components: Iterable[Component]) -> None:
    """Load all that these components need, so that no fit is timed with it."""
    for component in components:
        for part in component.parts():
            part.warm_up()
