"""From data to a path: standardising, grids, and the method that every penalty becomes."""

from collections.abc import Iterable

from workbench.contracts.component import Component


def warm_up(components: Iterable[Component]) -> None:
    """Compile or load all that these components will run, so that no fit is timed with it."""
    import numpy as np

    from workbench.contracts.data import Data
    from workbench.fitting.problem import prepare

    problem = prepare(Data(np.eye(3), np.arange(3)))
    problem.cross(problem.columns(np.arange(3))[:, 0])
    _ = problem.single_precision
    for component in components:
        for part in component.parts():
            part.warm_up()
