"""One thread per fit: a sum split over threads rounds differently, and the cores are in use already."""

from contextlib import AbstractContextManager

# Only libraries that are loaded can be limited, and scipy brings a BLAS of its own.
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_limits


def one_thread() -> AbstractContextManager[object]:
    """Takes effect at once, and as a context manager ends with its block."""
    limits: AbstractContextManager[object] = threadpool_limits(1)
    return limits
