"""Printing other people's text, to a stream that may have been closed."""

import errno
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
# A pipe with no reader, the same on Windows, and a terminal that has hung up.
NOBODY_READS = (errno.EPIPE, errno.EINVAL, errno.EIO)


def printable(text: str) -> str:
    """With control characters spelt out, as JSON would, so that a terminal shows them and does not obey."""
    return CONTROL_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


class Output:
    """A text stream that passes everything through ``convert``, and discards it once nobody reads it."""

    def __init__(self, stream: Any, convert: Callable[[str], str] = printable) -> None:
        self._stream: Any = stream._stream if isinstance(stream, Output) else stream
        self.convert = convert

    def write(self, text: str) -> int:
        with self._discarding_if_closed():
            self._stream.write(self.convert(text))
        return len(text)

    def write_bytes(self, content: bytes) -> None:
        with self._discarding_if_closed():
            self._stream.flush()
            self._stream.buffer.write(content)

    def flush(self) -> None:
        with self._discarding_if_closed():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _discarding_if_closed(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in NOBODY_READS:
                raise
            # Later writes, the flush at exit and child processes then succeed too.
            with Path(os.devnull).open("wb") as null:
                os.dup2(null.fileno(), self._stream.fileno())


def say(text: str) -> None:
    """Print a line on standard error."""
    print(text, file=Output(sys.stderr), flush=True)


def print_file(content: bytes) -> None:
    """Print a UTF-8 file: as text on a terminal, and otherwise byte for byte."""
    out = Output(sys.stdout)
    if out.isatty():
        out.write(content.decode("utf-8-sig"))
    else:
        out.write_bytes(content)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Make standard output and standard error instances of ``Output``."""
    out, err = Output(sys.stdout), Output(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:
            for stream in (out, err):
                stream.flush()
                # colorama, which numba imports, keeps the stream and resets its colours at exit.
                stream.convert = str
