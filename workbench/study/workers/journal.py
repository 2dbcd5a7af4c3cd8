"""The scratch files in which a worker records its current stage and its finished rows.

The files outlive the worker, so a crash loses only the stage that caused it. The first has the worker's
process id, the number of stages begun, the current stage, and whether the clock is paused. The rows of the
current batch are in a second, because Windows cannot shorten a file that is mapped into memory.
"""

import mmap
import os
import struct
from itertools import count
from pathlib import Path
from typing import NamedTuple

PID, POSITION = struct.Struct("q"), struct.Struct("qq")
PAUSED = PID.size + POSITION.size
HEADER_SIZE = PAUSED + 1


class Position(NamedTuple):
    stages_begun: int
    """Distinguishes a stage that is stuck from the same stage of the next fit."""
    stage: int


class JournalWriter:
    """The worker's end."""

    def __init__(self, path: Path) -> None:
        # Mapped into memory, so that recording a stage needs no system call.
        with path.open("r+b") as file:
            self._header = mmap.mmap(file.fileno(), HEADER_SIZE)
        self._rows = _rows_file(path).open("ab")
        self._stages_begun = count(1)
        PID.pack_into(self._header, 0, os.getpid())

    def begin(self, stage: int) -> None:
        POSITION.pack_into(self._header, PID.size, next(self._stages_begun), stage)

    def set_paused(self, paused: bool) -> None:
        self._header[PAUSED] = paused

    def append(self, line: bytes) -> None:
        self._rows.write(line)
        self._rows.flush()


class JournalReader:
    """The end of the process that watches the worker. It makes the files."""

    def __init__(self, path: Path, stage: int) -> None:
        self._header = path.open("w+b", buffering=0)
        self._header.write(PID.pack(0) + POSITION.pack(0, stage) + bytes(1))
        self._rows = _rows_file(path).open("w+b", buffering=0)
        self._offset = 0

    def position(self) -> Position:
        self._header.seek(PID.size)
        return Position(*POSITION.unpack(self._header.read(POSITION.size)))

    def is_paused(self) -> bool:
        self._header.seek(PAUSED)
        return any(self._header.read(1))

    def new_lines(self) -> bytes:
        """The complete lines that were written since the last call."""
        self._rows.seek(self._offset)
        lines, newline, _ = self._rows.read().rpartition(b"\n")
        self._offset += len(lines) + len(newline)
        return lines + newline

    def clear_rows(self) -> None:
        self._offset = self._rows.truncate(0)

    def close(self) -> None:
        self._header.close()
        self._rows.close()


def _rows_file(journal: Path) -> Path:
    return journal.with_suffix(".rows")
