import numpy as np

import workbench as wb


def warm_up_newton(family: wb.Loss) -> None:
    """Compile the likelihood kernels, which studies of numeric outcomes never need."""
    for penalty in ("lasso", "scad"):
        wb.path(np.eye(4, 2), [1, 0, 0, 1], penalty, family=family, lambdas=[0.1])
