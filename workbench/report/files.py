"""Writing a file whole or not at all."""

import uuid
from pathlib import Path

from workbench.errors import UsageError
from workbench.system.files import csv_bytes


def write_bytes(path: str | Path, content: bytes) -> Path:
    target = Path(path).expanduser()
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {target}: {error.strerror}") from error
    return target


def write_text(path: str | Path, text: str) -> Path:
    return write_bytes(path, csv_bytes(text) if Path(path).suffix.lower() == ".csv" else text.encode())
