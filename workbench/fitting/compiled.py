"""Compiling numerical kernels once, and keeping them on disk."""

import re
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would let a kernel's last bits depend on whether it was compiled or loaded from the cache.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "nogil": True}


class _CompileNotice(event.Listener):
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
    sources = (file.read_bytes() for file in [Path(__file__), *sorted(folder.glob("*.py"))])
    compiled = b"".join(source for source in sources if re.search(rb"subroutine|inlined|numba", source))
    return f"{zlib.crc32(compiled):08x}"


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
    lean: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(**OPTIONS, **lean)(function))


def inlined(function: Function) -> Function:
    """A subroutine with one caller, pasted into it. Every level of calls compiles all below it again."""
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))
