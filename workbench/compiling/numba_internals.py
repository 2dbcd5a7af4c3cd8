"""Every use of numba beyond its public API. tests/fitting/test_numba.py guards each."""

import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import filelock
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime.nrt import rtsys

from workbench.system.garbage import collector_paused

UNCOUNTED: dict[str, Any] = {"_nrt": False}
LEAN: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **UNCOUNTED}
"""Options for a function with no wrapper for Python and no reference counts."""

compiler_lock: Any = global_compiler_lock
LONGEST_WAIT = 180
"""In seconds, for another process that is compiling the same kernel. It may have been suspended."""


def c_address(dispatcher: Any, signature: Any) -> int:
    """Of its C wrapper. A ``numba.cfunc`` has one too, but could not be cached under a digest."""
    compiled = dispatcher.get_compile_result(signature)
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name))


def settings_of(dispatcher: Any) -> tuple[Any, Any]:
    """The options and the types of locals that it was declared with."""
    return dispatcher.targetoptions, dispatcher.locals


def on_compiling(listen: Callable[[object], None]) -> None:
    """Call ``listen`` with each dispatcher that starts to compile, as opposed to loading from its cache."""
    event.register(
        "numba:compile", _Listener(lambda started: listen(started.data["dispatcher"]), lambda: None)
    )


def around_compiler(before: Callable[[], None], after: Callable[[], None]) -> None:
    """Call these around all of numba's compiling and loading, of anyone's functions. The calls nest."""
    event.register("numba:compiler_lock", _Listener(lambda _: before(), after))


class _Listener(event.Listener):
    def __init__(self, start: Callable[[event.Event], None], end: Callable[[], None]) -> None:
        self._start, self._end = start, end

    def on_start(self, started: event.Event) -> None:
        self._start(started)

    def on_end(self, ended: event.Event) -> None:
        self._end()


def _load_without_compiler(cache: Any, signature: Any, context: Any) -> Any:
    """numba would first import all that it can compile, which takes far longer than the loading."""
    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)


def cache_under(dispatcher: Any, digest: Callable[[Any], str], *, only_numbers: bool = False) -> None:
    """Cache on disk, filed under a digest that is taken when the dispatcher is first called.

    numba watches only the function's own file, but names its cache files after the function.
    ``only_numbers`` says that it has no text, set, dict or extension, and so loads without their modules.
    """
    function, compile_or_load = dispatcher.py_func, dispatcher.compile
    name = function.__qualname__

    def compile_under_digest(signature: Any) -> Any:
        with compiler_lock, ExitStack() as held:
            # Each signature has files and a lock of its own, so that two processes can compile two at once.
            types = zlib.crc32(str(signature).encode())
            function.__qualname__ = f"{name}_{digest(dispatcher)}_{types:x}"
            try:
                # It fails if neither the installation nor the user's cache folder can be written to.
                with suppress(RuntimeError, OSError):
                    dispatcher.enable_caching()
                    if only_numbers:
                        dispatcher._cache.load_overload = partial(_load_without_compiler, dispatcher._cache)
                    # One process compiles and the others load. Two would also race for the cache's index.
                    lock = Path(dispatcher.stats.cache_path, f"{function.__name__}_{types:x}.lock")
                    held.enter_context(filelock.FileLock(lock, timeout=LONGEST_WAIT))
                # Searching the compiler's many objects for garbage would take a seventh of its time.
                held.enter_context(collector_paused())
                try:
                    return compile_or_load(signature)
                except (EOFError, UnpicklingError):
                    # A cache file was cut short. Emptying its index makes numba compile again.
                    dispatcher._cache.flush()
                    return compile_or_load(signature)
            finally:
                function.__qualname__ = name

    dispatcher.compile = compile_under_digest
