"""A script that a spec names. It is read once, and goes to workers with its method."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from workbench.errors import UsageError
from workbench.system.files import read_text

_base: ContextVar[Path] = ContextVar("base", default=Path())


@contextmanager
def scripts_relative_to(base: Path) -> Iterator[None]:
    token = _base.set(base)
    try:
        yield
    finally:
        _base.reset(token)


@dataclass(frozen=True)
class Script(os.PathLike[str]):
    given: str
    """The path as the spec has it."""
    location: Path
    text: str = field(repr=False)
    reading: str = field(default_factory=lambda: uuid.uuid4().hex, repr=False, compare=False)
    """R runs the script again for each reading, in case a file that it sources has changed."""

    @staticmethod
    def read(path: Path) -> "Script":
        location = (_base.get() / path.expanduser()).absolute()
        try:
            text = read_text(location)
        except OSError as error:
            raise UsageError(f"cannot read {location}: {error.strerror}") from None
        except UnicodeError:
            raise UsageError(f"cannot read {location}: save it with the encoding UTF-8") from None
        return Script(path.as_posix(), location, "\n".join(text.splitlines()))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]

    def __fspath__(self) -> str:
        return self.given
