"""Compiling numerical kernels once, and keeping them on disk."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba

from workbench.compiling import numba_internals
from workbench.compiling.frozen import frozen_digest
from workbench.system import clock
from workbench.system.terminal import say

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would let a kernel's last bits depend on whether it was compiled or loaded from the cache.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "nogil": True}
BUILT_IN = ("workbench", "workbench_plugins")


_kernels: set[Any] = set()


@cache
def announce_compiling() -> None:
    # A worker leaves this to its coordinator, so that it is said once.
    if not clock.watchers:
        say("Compiling the numerical kernels. They are kept for later runs.")


numba_internals.on_compiling(lambda started: announce_compiling() if started in _kernels else None)
numba_internals.around_compiler(clock.pause, clock.resume)


def kernel(function: Function, *, makes_arrays: bool = True) -> Function:
    """Compile a function with numba on first use, and cache it on disk.

    Args:
        function: a function at the top level of a module, in the Python that numba compiles.
        makes_arrays: False if it neither makes nor returns an array. It then needs no reference counts.

    Example:
        >>> @wb.kernel
        ... def soft_threshold(z, lam):
        ...     return np.sign(z) * np.maximum(np.abs(z) - lam, 0.0)
    """
    compiled = _jit(
        function, numba_internals.KernelCompiler, {} if makes_arrays else numba_internals.UNCOUNTED
    )
    if compiled is function:
        # NUMBA_DISABLE_JIT is set.
        return function
    # The digest is not taken yet, because constants and subroutines may be defined after the kernel.
    numba_internals.cache_under(compiled, frozen_digest, only_numbers=_is_built_in(function))
    _kernels.add(compiled)
    return cast(Function, compiled)


def _jit(function: Any, compiler: type, options: dict[str, Any]) -> Any:
    """Outside code keeps numba's own compiler, which takes anything that numba documents."""
    chosen: dict[str, Any] = {"pipeline_class": compiler} if _is_built_in(function) else {}
    return numba.njit(**OPTIONS, **options, **chosen)(function)


def _is_built_in(function: Any) -> bool:
    return function.__module__.partition(".")[0] in BUILT_IN


def refresh_kernels() -> None:
    """Compile again those of a user's kernels whose constants or subroutines changed in this process."""
    for compiled in list(_kernels):
        if compiled.signatures and not _is_built_in(compiled):
            with numba_internals.compiler_lock:
                frozen_digest(compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call and that neither makes nor returns an array.

    It needs neither a Python wrapper nor reference counts, so it compiles sooner and slices for free.

    Args:
        function: the function to compile.

    Example:
        >>> @wb.subroutine
        ... def shrink(z, lam):
        ...     return max(z - lam, 0.0) + min(z + lam, 0.0)
    """
    return cast(Function, _jit(function, numba_internals.SubroutineCompiler, numba_internals.LEAN))


def inlined(function: Function) -> Function:
    """A subroutine with one caller, pasted into it.

    Args:
        function: the function to compile.

    Example:
        >>> @wb.inlined
        ... def squared(t):
        ...     return t * t
    """
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))
