"""R values as bytes. bridge.R has the other half.

A value is its type, its number of dimensions, those dimensions, its entries by column, and its names, which
are a value too. Integers have 4 bytes and doubles 8, both little-endian. Text is UTF-8, each ended by a NUL,
after the number of bytes in all.
"""

import math
from collections.abc import Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np

NULL, LOGICAL, INTEGER, DOUBLE, CHARACTER, LIST = range(6)


class RValue(NamedTuple):
    entries: Any
    """None, an array, or a list of values."""
    names: list[str] | None
    """Those of the entries, or of a matrix's rows."""


def write(file: BinaryIO, value: Any) -> None:
    """None, a dict, a list, or whatever makes an array of whole numbers, floats or text."""
    if value is None:
        _write_integers(file, NULL)
        return
    if isinstance(value, Mapping | list):
        _write_integers(file, LIST, 1, len(value))
        for item in value.values() if isinstance(value, Mapping) else value:
            write(file, item)
    elif isinstance(value, str | tuple):
        texts = (value,) if isinstance(value, str) else value
        content = "".join(text.replace("\0", "") + "\0" for text in texts).encode(errors="replace")
        _write_integers(file, CHARACTER, 1, len(texts), len(content))
        file.write(content)
    else:
        array = np.atleast_1d(value)
        kind, dtype = (DOUBLE, "<f8") if array.dtype.kind == "f" else (INTEGER, "<i4")
        _write_integers(file, kind, array.ndim, *array.shape)
        file.write(np.ascontiguousarray(array.T, dtype).data)
    write(file, tuple(value) if isinstance(value, Mapping) else None)


def read(file: BinaryIO) -> RValue:
    [kind] = _read_integers(file, 1)
    if kind == NULL:
        return RValue(None, None)
    shape = _read_integers(file, *_read_integers(file, 1))
    count = math.prod(shape)
    entries: Any
    if kind == LIST:
        entries = [read(file) for _ in range(count)]
    elif kind == CHARACTER:
        texts = file.read(*_read_integers(file, 1)).decode(errors="replace").split("\0")[:-1]
        entries = np.array(texts, dtype=str)
    else:
        dtype = np.dtype("<f8" if kind == DOUBLE else "<i4")
        entries = np.frombuffer(file.read(count * dtype.itemsize), dtype).reshape(shape, order="F")
        if kind == LOGICAL:
            entries = entries.astype(bool)
        elif kind == DOUBLE:
            # R's NA is a signalling NaN, on which numpy would warn.
            entries = np.where(np.isnan(entries), np.nan, entries)
    names = read(file).entries
    return RValue(entries, None if names is None else names.tolist())


def _write_integers(file: BinaryIO, *numbers: int) -> None:
    file.write(np.array(numbers, "<i4").tobytes())


def _read_integers(file: BinaryIO, count: int) -> list[int]:
    numbers: list[int] = np.frombuffer(file.read(4 * count), "<i4").tolist()
    return numbers
