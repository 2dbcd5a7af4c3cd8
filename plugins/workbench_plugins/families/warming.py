import numpy as np

import workbench as wb


def warm_up_newton(family: wb.Loss) -> None:
    """Compile the likelihood kernels, which studies of numeric outcomes never need."""
    status = np.ones(4) if family.is_censored else None
    for penalty in ("lasso", "scad"):
        wb.path(np.eye(4, 2), [1, 0, 0, 1], penalty, family=family, status=status, lambdas=[0.1])
