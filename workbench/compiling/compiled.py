"""Compiling numerical kernels once, and keeping them on disk."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload

from workbench.compiling import numba_internals
from workbench.compiling.frozen import frozen_digest
from workbench.system import clock
from workbench.system.terminal import say

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {"error_model": "numpy", "nogil": True}
LEAN = OPTIONS | numba_internals.LEAN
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
    compiled = numba.njit(**OPTIONS, **({} if makes_arrays else numba_internals.UNCOUNTED))(function)
    if compiled is function:
        # NUMBA_DISABLE_JIT is set.
        return function
    # The digest is not taken yet, because constants and subroutines may be defined after the kernel.
    numba_internals.cache_under(compiled, frozen_digest, only_numbers=_is_built_in(function))
    _kernels.add(compiled)
    return cast(Function, compiled)


def _is_built_in(function: Any) -> bool:
    return function.__module__.partition(".")[0] in BUILT_IN


def refresh_kernels() -> None:
    """Compile again those of a user's kernels whose constants or subroutines changed in this process."""
    for compiled in list(_kernels):
        if compiled.signatures and not _is_built_in(compiled):
            with numba_internals.compiler_lock:
                frozen_digest(compiled)


def subroutine(function: Function, *, pasted: bool = False, reorder_sums: bool = False) -> Function:
    """Compile a function that only kernels call and that neither makes nor returns an array.

    It needs neither a Python wrapper nor reference counts, so it compiles sooner and slices for free.

    Args:
        function: the function to compile.
        pasted: whether its machine code is pasted into each caller, which then passes it no arguments.
        reorder_sums: whether its sums may be reordered and fused with products, so that they vectorise.

    Example:
        >>> @wb.subroutine
        ... def shrink(z, lam):
        ...     return max(z - lam, 0.0) + min(z + lam, 0.0)
    """
    fastmath = {"reassoc", "contract"} if reorder_sums else False
    return cast(Function, numba.njit(**LEAN, fastmath=fastmath, forceinline=pasted or reorder_sums)(function))


def by_type(choices: dict[type, Any]) -> Callable[..., Any]:
    """A subroutine that is one of several, by the class of its first argument, a named tuple or an array.

    The choice is made when a kernel is compiled, so the others cost nothing.

    Args:
        choices: a subroutine for each class.

    Example:
        >>> from collections import namedtuple
        >>> Lasso, Ridge = namedtuple("Lasso", "lam"), namedtuple("Ridge", "lam")
        >>> constant, linear = wb.subroutine(lambda p, t: p.lam), wb.subroutine(lambda p, t: p.lam * t)
        >>> slope = wb.by_type({Lasso: constant, Ridge: linear})
    """

    def chosen(*arguments: Any) -> Any:
        return choices[type(arguments[0])](*arguments)

    @overload(chosen, jit_options=cast(Any, LEAN | {"forceinline": True}), strict=False)
    def choose(*types: Any) -> Any:
        return choices[getattr(types[0], "instance_class", np.ndarray)].py_func

    return chosen


def kernel_address(compiled: Callable[..., Any], signature: Any) -> int:
    """The address of a kernel as a C function, which another kernel can be given as a ctypes function.

    Args:
        compiled: a ``wb.kernel``.
        signature: its numba signature.

    Example:
        >>> address = wb.kernel_address(wb.kernel(lambda x: 2 * x), "float64(float64)")  # doctest: +SKIP
    """
    return numba_internals.c_address(compiled, signature)


def inlined(function: Function) -> Function:
    """A subroutine with one caller, into which its source is pasted. It may return an array.

    Args:
        function: the function to compile.

    Example:
        >>> @wb.inlined
        ... def squared(t):
        ...     return t * t
    """
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))
