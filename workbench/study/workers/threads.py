"""The state that the threads of a process share, and that a fit must have to itself."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Only libraries that are loaded can be limited, and scipy brings a BLAS of its own.
import scipy.linalg  # noqa: F401
from threadpoolctl import ThreadpoolController

PROCESS_STATE = threading.RLock()
"""Held while a study sets or reads the random generators, the warning filters or the BLAS threads."""


@contextmanager
def one_thread(libraries: ThreadpoolController | None = None) -> Iterator[None]:
    """Block studies in other threads, and limit BLAS to one thread.

    A sum split over threads rounds differently, and the cores are in use already. Finding the ``libraries``
    takes milliseconds, so a frequent caller passes them in.
    """
    with PROCESS_STATE, (libraries or ThreadpoolController()).limit(limits=1):
        yield
