"""Small tables for the tests of reading, splitting and fitting users' files."""

from pathlib import Path

import numpy as np
import polars as pl

INPUTS = Path(__file__).parent / "data" / "inputs"
CLEAN = INPUTS / "clean.csv"
TARGET = "血压"


def written(folder: Path, text: str, name: str = "table.csv", encoding: str = "utf-8") -> Path:
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return path


def simulated(n: int = 60, p: int = 4, seed: int = 0, noise: float = 1.0) -> pl.DataFrame:
    """Columns x1 to xp, and y = 3 x1 - 2 x2 + noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    y = 3 * X[:, 0] - 2 * X[:, 1] + noise * rng.standard_normal(n)
    return pl.DataFrame(X, [f"x{j + 1}" for j in range(p)], orient="row").with_columns(y=y)


def with_column(n=24, **columns):
    return simulated(n, 2).with_columns(pl.Series(name, (cells * n)[:n]) for name, cells in columns.items())


def says(notices, *words: str) -> bool:
    return any(all(word in notice for word in words) for notice in notices)
