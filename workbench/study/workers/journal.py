"""The scratch file in which a worker records its current stage and its finished rows.

The file outlives the worker, so a crash loses only the stage that caused it. It starts with the worker's
process id, the number of stages begun, and the current stage. The rows of the current batch follow.
"""

import mmap
import os
import struct
from itertools import count
from pathlib import Path
from typing import NamedTuple

PID, POSITION = struct.Struct("q"), struct.Struct("qq")
HEADER_SIZE = PID.size + POSITION.size


class Position(NamedTuple):
    stages_begun: int
    """Distinguishes a stage that is stuck from the same stage of the next fit."""
    stage: int


class JournalWriter:
    """The worker's end."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("r+b")
        # Mapped into memory, so that recording a stage needs no system call.
        self._header = mmap.mmap(self._file.fileno(), HEADER_SIZE)
        self._stages_begun = count(1)
        PID.pack_into(self._header, 0, os.getpid())

    def begin(self, stage: int) -> None:
        POSITION.pack_into(self._header, PID.size, next(self._stages_begun), stage)

    def append(self, line: bytes) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(line)
        self._file.flush()


class JournalReader:
    """The end of the process that watches the worker. It takes over a new, empty file."""

    def __init__(self, descriptor: int, stage: int) -> None:
        self._file = os.fdopen(descriptor, "r+b", buffering=0)
        self._file.write(PID.pack(0) + POSITION.pack(0, stage))
        self._offset = HEADER_SIZE

    def position(self) -> Position:
        self._file.seek(PID.size)
        return Position(*POSITION.unpack(self._file.read(POSITION.size)))

    def new_lines(self) -> bytes:
        """The complete lines that were written since the last call."""
        self._file.seek(self._offset)
        lines, newline, _ = self._file.read().rpartition(b"\n")
        self._offset += len(lines) + len(newline)
        return lines + newline

    def clear_rows(self) -> None:
        self._offset = self._file.truncate(HEADER_SIZE)

    def close(self) -> None:
        self._file.close()
