"""Compiling numerical kernels once, and keeping them on disk."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from workbench.fitting.frozen import frozen_digest

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would let a kernel's last bits depend on whether it was compiled or loaded from the cache.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "nogil": True}
BUILT_IN = ("workbench", "workbench_plugins")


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


def kernel(function: Function) -> Function:
    """Compile a function with numba on first use, and cache it on disk."""
    compiled = numba.njit(**OPTIONS)(function)
    if compiled is function:
        # NUMBA_DISABLE_JIT is set.
        return function
    name, compile_or_load = function.__qualname__, compiled.compile

    def compile_under_digest(signature: Any) -> Any:
        # numba watches only the kernel's own file, but files its cache by name. The digest is taken now,
        # because constants and subroutines may be defined or changed after the kernel.
        with global_compiler_lock:
            function.__qualname__ = f"{name}_{frozen_digest(compiled)}"
            try:
                # It fails if neither the installation nor the user's cache folder can be written to.
                with suppress(RuntimeError):
                    compiled.enable_caching()
                return compile_or_load(signature)
            finally:
                function.__qualname__ = name

    compiled.compile = compile_under_digest
    _notice.kernels.add(compiled)
    return cast(Function, compiled)


def refresh_kernels() -> None:
    """Compile again those of a user's kernels whose constants or subroutines changed in this process."""
    kernels: list[Any] = list(_notice.kernels)
    for compiled in kernels:
        if compiled.signatures and compiled.__module__.partition(".")[0] not in BUILT_IN:
            with global_compiler_lock:
                frozen_digest(compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call and that neither makes nor returns an array.

    It needs neither a Python wrapper nor reference counts, so it compiles sooner and slices for free.
    """
    lean: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(**OPTIONS, **lean)(function))


def inlined(function: Function) -> Function:
    """A subroutine with one caller, pasted into it. Every level of calls compiles all below it again."""
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))
