"""Sensitivity against specificity, and the headline metric against time."""

from typing import Any

import polars as pl

import workbench as wb
from workbench_plugins.sections.scatters import SECONDS, Scatter, laid_out, timings


def blocks(results: wb.Results) -> list[Any]:
    metrics = {metric.label: metric for metric in results.records.study.metrics}
    scatters = []
    if {"sensitivity", "specificity"} <= metrics.keys():
        # The earliest run folders store no bounds.
        within_shares = pl.col("low", "high").clip(0, 1)
        scatters.append(
            Scatter(
                results.estimates("specificity").with_columns(within_shares),
                results.estimates("sensitivity").with_columns(within_shares),
                ("Mean specificity", "Mean sensitivity"),
                "Sensitivity against specificity",
                "Perfect selection is 1 on both.",
            )
        )
    if (headline := results.headline) is not None and metrics[headline].measures not in ("time", "objective"):
        stat, better = results.stat(headline), None if metrics[headline].side else metrics[headline].better
        quantity = f"{stat.capitalize()} {results.words(headline)}"
        scatters.append(
            Scatter(
                timings(results),
                results.estimates(headline, stat=stat),
                (SECONDS, quantity),
                f"{quantity} ({better} is better) against time" if better else f"{quantity} against time",
                "Times include tuning, and depend on the machine and its load.",
            )
        )
    return laid_out(results, scatters)
