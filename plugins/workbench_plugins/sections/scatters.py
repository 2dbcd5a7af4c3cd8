"""One estimate against another, laid out for any number of scenarios."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

import workbench as wb

MOST_PANELS = 6
SECONDS = "Mean seconds per fit"


class Scatter(NamedTuple):
    x: pl.DataFrame
    y: pl.DataFrame
    axes: tuple[str, str]
    title: str
    note: str
    log_y: bool = True


def timings(results: wb.Results) -> pl.DataFrame:
    """Mean seconds per fit. Every fit is timed, whatever the study's metrics are."""
    finished = results.records.fits.filter(pl.col("status").is_in(["ok", "unconverged"]))
    return results.estimates(finished.select("scenario", "method", value="seconds").collect())


def laid_out(results: wb.Results, scatters: Sequence[Scatter]) -> list[Any]:
    """A panel per scenario if there are few, and otherwise one scenario at a time."""

    def figures(scenarios: Sequence[str]) -> list[Any]:
        drawn = (
            results.scatter(x, y.filter(pl.col("scenario").is_in(scenarios)), axes, title, note, log_y=log_y)
            for x, y, axes, title, note, log_y in scatters
        )
        # A single point compares nothing.
        found = [figure for figure in drawn if figure and figure.data is not None and len(figure.data) > 1]
        return [wb.SideBySide(found)] if len(scenarios) == 1 and len(found) > 1 else found

    labels = [scenario.label for scenario in results.records.study.scenarios]
    if len(labels) <= MOST_PANELS:
        return figures(labels)
    return results.by_scenario(lambda scenario: figures([scenario.label]))
