"""From a path or a frame to rows of data under named columns, whatever the format."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, BinaryIO

from workbench.errors import UsageError, suggest
from workbench.inputs import limits
from workbench.tables.io import delimited, frames, labelled, layout, long_text
from workbench.tables.options import Frame, Source, TableOptions, source_name
from workbench.tables.sheet import Sheet

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def open_sheet(
    source: Source, options: TableOptions, wanted: Collection[str], labels: Collection[str], *, first: bool
) -> Sheet:
    """``wanted`` are expected column names, used to find the sheet and the header row.

    ``labels`` are the columns whose numbers are only names. ``first`` marks the file that --sheet is for.
    """
    sheet = (
        source.cells if isinstance(source, Frame) else read_file(Path(source), options, wanted, labels, first)
    )
    if first and options.sheet is not None and (sheet.names or sheet.separator):
        raise UsageError(f"--sheet is for workbooks, and {sheet.source} is not one")
    return layout.arrange(
        sheet, options.header, [*wanted, *filter(None, [options.on])], transpose=options.transpose
    )


def read_file(
    path: Path, options: TableOptions, wanted: Collection[str], labels: Collection[str], first: bool
) -> Sheet:
    name = source_name(path)
    try:
        path = path.expanduser()
        if not path.exists():
            hint = suggest(name, [other.name for other in path.parent.glob("*.*")])
            raise UsageError(
                f"there is no file {str(path)!r}. {hint if hint.startswith('Did') else ''}".strip()
            )
        limits.check_bytes(name, path.stat().st_size)
        with path.open("rb") as opened:
            file = opened if path.is_file() else _in_memory(name, opened)
            for signature, unpack in UNPACKERS.items():
                if _start(file).startswith(signature):
                    file, path = _in_memory(f"{name}, unpacked,", unpack(file)), path.with_suffix("")
            if _start(file).startswith(WORKBOOK_SIGNATURES):
                from workbench.tables.io import workbooks

                return workbooks.read(name, file, options.sheet, wanted, first=first)
            if _start(file).startswith(b"PAR1") and path.suffix.lower() not in (".csv", ".tsv", ".txt"):
                return frames.read_parquet(name, file)
            if path.suffix.lower() in labelled.READERS:
                return labelled.read(name, path, file, options.encoding, options.numeric)
            if (sheet := long_text.read(name, file, options, labels)) is not None:
                return sheet
            file.seek(0)
            return delimited.read(name, file.read(), options.separator, options.encoding)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UsageError(f"cannot read {name!r}: {getattr(error, 'strerror', None) or error}") from None


def _start(file: BinaryIO) -> bytes:
    start = file.read(8)
    file.seek(0)
    return start


def _in_memory(name: str, stream: BinaryIO) -> BinaryIO:
    content = stream.read(limits.MOST_BYTES + 1)
    limits.check_bytes(name, len(content))
    return io.BytesIO(content)
