"""What ``wb.compare``, ``wb.run`` and ``wb.load`` return."""

from functools import cached_property
from pathlib import Path

import polars as pl

from workbench.analysis import Analysis
from workbench.analysis.scenarios import parameter_frame
from workbench.records import Records
from workbench.report.context import Context
from workbench.report.study_page import study_page
from workbench.report.text import csv_text


class Results:
    def __init__(self, records: Records) -> None:
        self.records = records
        self._analysis = Analysis(records)
        self._context = Context(self._analysis)

    @property
    def lazy_frame(self) -> pl.LazyFrame:
        parameters = parameter_frame(self.records.study.scenarios).lazy()
        return self.records.scores.join(parameters, "scenario", maintain_order="left")

    @cached_property
    def frame(self) -> pl.DataFrame:
        return self.lazy_frame.collect()

    def summary(self) -> pl.DataFrame:
        return self._analysis.summary.clone()

    def summary_csv(self) -> str:
        return csv_text(self._analysis.summary)

    def report(self, path: str | Path = "report.html") -> Path:
        return study_page(self._context).write(path)
