"""Bundled studies: every TOML file in this folder."""

from pathlib import Path

import workbench as wb
from workbench_plugins.studies import metrics


@wb.hookimpl
def workbench_studies() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.toml"))


@wb.hookimpl
def workbench_metrics() -> list[type[wb.Metric]]:
    return [metrics.TestRMSE, metrics.PartialAUC]
