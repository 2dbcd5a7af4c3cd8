"""Compiling numerical kernels once, and keeping them on disk."""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. Infinity keeps its meaning: it marks removed columns.
OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "nogil": True}


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once per process why the first fit is slow."""

    def __init__(self) -> None:
        self.kernels: set[object] = set()
        self.said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"] in self.kernels:
            self.said = True
            print("Compiling the numerical kernels. They are kept for later runs.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


_notice = _CompileNotice()
event.register("numba:compile", _notice)


@cache
def _stamp(folder: Path) -> str:
    sources = (file.read_bytes() for file in sorted(folder.glob("*.py")))
    return f"{zlib.crc32(b''.join(source for source in sources if b'subroutine' in source)):08x}"


def kernel(function: Function) -> Function:
    """Compile a function with numba on first use, and cache it on disk."""
    # numba watches only the kernel's own file. Its cache is filed by name, so the name also covers the
    # subroutines beside it.
    function.__qualname__ += "_" + _stamp(Path(function.__code__.co_filename).parent)
    try:
        compiled = numba.njit(cache=True, **OPTIONS)(function)
    except RuntimeError:
        # Neither the installation nor the user's cache folder can be written to.
        compiled = numba.njit(**OPTIONS)(function)
    _notice.kernels.add(compiled)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call and that neither makes nor returns an array.

    It needs neither a Python wrapper nor reference counts, so it compiles sooner and slices for free.
    """
    lean = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(**OPTIONS, **lean)(function))
