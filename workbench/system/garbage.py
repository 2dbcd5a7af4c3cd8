"""Keeping the garbage collector from searching libraries, which make many objects and no garbage.

Freezing is only for processes of the workbench's own: whatever is frozen is never searched for cycles again.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

LIBRARY_MODULES = 20
"""With this many new modules since the last collection, most new objects are a library's."""


def skip_imports() -> None:
    """From now on, a collection that follows the import of a library freezes the objects instead."""
    modules = len(sys.modules)

    def freeze_if_imported(phase: str, details: object) -> None:
        nonlocal modules
        if len(sys.modules) >= modules + LIBRARY_MODULES:
            gc.freeze()
        modules = len(sys.modules)

    gc.callbacks.append(freeze_if_imported)


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def never_collected() -> Iterator[None]:
    """For loading what the process needs until it ends."""
    with collector_paused():
        try:
            yield
        finally:
            gc.freeze()
