"""The grid that ``lambdas`` asks for in a spec, so that outside code is tuned on equal terms."""

from typing import cast

import numpy as np

from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.host import host

LAMBDAS = "lambdas"


def default_lambdas(data: Data, rng: np.random.Generator) -> FloatArray:
    """Those of the lasso on these rows, falling. They are in the units of y, for standardised columns."""
    return cast(FloatArray, host.default_method().checked_path(data, rng).lambdas)
