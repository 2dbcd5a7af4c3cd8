import numpy as np

import workbench as wb


def warm_up_newton(family: wb.Family) -> None:
    """Compile the likelihood kernel, which studies of numeric outcomes never need."""
    wb.path(np.eye(4, 2), [1, 0, 0, 1], "lasso", family=family)
