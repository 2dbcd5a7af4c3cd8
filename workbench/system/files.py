"""Files as editors, shells, spreadsheets and file managers leave and expect them."""

import json
from pathlib import Path

FILE_MANAGERS_OWN = (".DS_Store", "Thumbs.db", "desktop.ini")


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 that ``>`` writes in PowerShell."""
    content = path.read_bytes()
    return content.decode(json.detect_encoding(content))


def csv_bytes(text: str) -> bytes:
    """UTF-8. Beyond ASCII it has a byte order mark, without which Excel takes it for the local code page."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def names_in(folder: Path) -> set[str]:
    """Without the hidden files that merely opening a folder leaves in it."""
    return {entry.name for entry in folder.iterdir()}.difference(FILE_MANAGERS_OWN)
