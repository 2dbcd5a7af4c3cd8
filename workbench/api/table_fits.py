"""A user's table in Python: ``wb.read_table``, ``wb.table`` and ``wb.fit_table``."""

from __future__ import annotations

import json
import warnings
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from workbench import registry, specs
from workbench.contracts.data import Data
from workbench.contracts.errors import NotApplicable, UsageError
from workbench.contracts.family import Family
from workbench.contracts.fit import Fit
from workbench.contracts.generator import Generator, Replicate
from workbench.contracts.method import Method
from workbench.tables.options import TableOptions, as_source, check_option_names
from workbench.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

    from workbench.analysis.inference import Inference
    from workbench.report.fit_page import FitView


def _options(given: dict[str, Any], *others: str) -> dict[str, Any]:
    check_option_names(given, *others)
    family = given.get("family")
    return given if family is None else {**given, "family": specs.one("family", family)}


def _default_family(binary: bool) -> Family:
    candidates = (cls for cls in registry.defaults("family") if cls.is_binary == binary)
    family: Family = specs.one("family", next(candidates).name)
    return family


def _read(source: object, options: TableOptions) -> Table:
    from workbench.tables.reading import read

    return read(as_source(source), options, _default_family)


def read_table(source: object, target: str | None = None, **options: Any) -> Table:
    """Read a CSV, Excel or Parquet file, or a polars or pandas frame. The keywords are the file options."""
    return _read(source, TableOptions(target=target, **_options(options)))


def table(source: object, target: str, **options: Any) -> Generator:
    """A file or a frame as the ``data`` of ``compare``: the generator ``table``, with its parameters."""
    cls: Any = registry.available("generator")["table"]
    generator: Generator = cls(source, target=target, **_options(options, "folds"))
    return generator


def fit_table(
    source: object, target: str, method: Any = "lasso", *, seed: int = 1, **options: Any
) -> TableFit:
    """Read a file or a frame, and fit one method to all its rows. The keywords are the file options."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise UsageError(f"the seed must be a whole number, 0 or more, not {seed!r}")
    if target is None:
        raise UsageError("say which column to predict")
    resolved: Method = specs.one("method", method)
    (entry,) = specs.resolve("method", method)
    settings = TableOptions(target=target, **_options(options))
    read = _read(source, settings)
    read.data.rows.seed = seed
    if reason := resolved.why_not(read.data):
        raise NotApplicable(f"{entry.label}: {reason}")
    return TableFit(
        read, settings, resolved, entry.label, seed, resolved.fit(read.data, np.random.default_rng([seed, 1]))
    )


class Prediction(NamedTuple):
    frame: pl.DataFrame
    notices: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class TableFit:
    """A fit, together with the reading of the table that new rows must follow."""

    table: Table
    options: TableOptions
    method: Method
    label: str
    seed: int
    fit: Fit

    @property
    def notices(self) -> tuple[str, ...]:
        return (*self.table.notices, *self.fit.cautions)

    def predict(self, source: object) -> pl.DataFrame:
        """A prediction for every row of a file or frame. It needs the selected columns, in any order."""
        prediction = self.prediction(source)
        for notice in prediction.notices:
            warnings.warn(notice, stacklevel=2)
        return prediction.frame

    def prediction(self, source: object) -> Prediction:
        """``predict``, returning what it has to say about the rows where ``predict`` warns."""
        import polars as pl

        from workbench.tables.reading import new_rows

        selected = set(self.fit.selected)
        needed = {
            variable.name for variable in self.table.variables if selected.intersection(variable.columns)
        }
        rows = new_rows(self.table, as_source(source), self.options, needed)
        X = self.table.data.rows.fill(rows.X) if np.isnan(rows.X).any() else rows.X
        expected = self.fit.predict(X)
        columns: dict[str, Any] = {"predicted": expected}
        if (classes := self.table.classes) is not None:
            columns = {"predicted": [classes[event] for event in (expected > 0.5).tolist()]}
            columns[f"probability of {classes[1]}"] = expected
        return Prediction(pl.DataFrame({**rows.labels, **columns}), rows.notices)

    def test_scores(self) -> dict[str, float | None]:
        """The error on the rows given as ``test``, if any."""
        test: Data | None = self.table.test
        if test is None:
            return {}
        replicate = Replicate(self.table.data, draw_test=lambda: test)
        names = test.family.default_metrics(None)
        return {name: specs.one("metric", name).score(self.fit, replicate) for name in names}

    def intervals(self, level: float = 0.95) -> Inference:
        """Valid intervals and p-values: the method selects again on half the rows, and the rest estimate."""
        from workbench.api.inference import split_and_refit

        return split_and_refit(self.method, self.table.data, np.random.default_rng([self.seed, 1]), level)

    def view(self, inference: Inference | None = None) -> FitView:
        from workbench.report.fit_page import FitView

        return FitView(self.fit, self.label, self.table, self.test_scores(), inference)

    def report(self, path: str | Path, inference: Inference | None = None) -> Path:
        """Write a page with the coefficients, the path and the tuning curve."""
        import polars as pl

        from workbench.analysis.records import TRACES
        from workbench.study.workers.traces import trace

        traces = None
        if candidates := trace(self.fit, Replicate(self.table.data)):
            traces = pl.DataFrame(json.loads(candidates), TRACES).with_columns(method=pl.lit(self.label))
        given = {
            name: value
            for name, value in self.options.file_options().items()
            if value != getattr(TableOptions, name)
        }
        settings = {"method": specs.identity(self.method), "seed": self.seed, **given}
        lines = [f"{name}: {value}" for name, value in settings.items()]
        return (
            self.view(inference)
            .page(traces, "\n".join([*lines, f"varsel-workbench {version('varsel-workbench')}"]))
            .write(path)
        )

    def _repr_html_(self) -> str:
        return self.view().html()

    def __repr__(self) -> str:
        return self.view().text()
