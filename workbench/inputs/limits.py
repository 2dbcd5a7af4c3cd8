"""How large a table may be. Each limit is checked before the work that it guards."""

from workbench.errors import UsageError

MOST_BYTES = 2_000_000_000
MOST_ROWS = 20_000_000
MOST_COLUMNS = 1_000_000
MOST_CELLS = 200_000_000


def check_bytes(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise UsageError(f"{name} holds {size / 1e9:.1f} GB, and the limit is {MOST_BYTES / 1e9:g} GB")


def check_shape(name: str, rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, MOST_ROWS, "rows"),
        (columns, MOST_COLUMNS, "columns"),
        (rows * columns, MOST_CELLS, "cells"),
    ):
        if count > limit:
            raise UsageError(f"{name} has {count:,} {unit}, and the limit is {limit:,}")
