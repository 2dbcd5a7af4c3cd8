"""Array types used throughout."""

from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]

AnyArray = TypeVar("AnyArray", bound=NDArray[Any])


def read_only(array: AnyArray) -> AnyArray:
    """A view that cannot be written to. The array itself stays as its owner had it."""
    view = array.view()
    view.setflags(write=False)
    return view


@lru_cache(maxsize=8)
def ones(length: int) -> FloatArray:
    return read_only(np.ones(length))
