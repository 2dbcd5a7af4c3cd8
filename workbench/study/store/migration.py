"""Filling in the fields that the earliest run folders lack, from the names that they were written with."""

import dataclasses

import polars as pl
from msgspec.structs import replace

from workbench import registry
from workbench.analysis.records import MetricInfo, Records, ScenarioInfo

LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log"}
NOTE = "To select exactly the true variables as n grows, the lasso needs the irrepresentable condition."


def migrated(records: Records) -> Records:
    study = records.study
    metrics = [info if info.name else _metric(info) for info in study.metrics]
    scenarios = [info if info.link else _scenario(info, records) for info in study.scenarios]
    return dataclasses.replace(records, study=replace(study, metrics=metrics, scenarios=scenarios))


def _metric(info: MetricInfo) -> MetricInfo:
    """What the installed metric of that name declares, if it has the same direction."""
    installed = registry.available("metric").get(info.label.partition("(")[0])
    if installed is None or installed.better != info.better:
        return replace(info, measures=info.measures or "other")
    return MetricInfo.of(info.label, installed, info.summary)


def _scenario(info: ScenarioInfo, records: Records) -> ScenarioInfo:
    kept = []
    if baselines := [method.label for method in records.study.methods if method.spec.startswith("kept_only")]:
        fits = records.fits.filter(pl.col("method").is_in(baselines), scenario=info.label)
        kept = sorted(fits.select("columns").collect().to_series().explode().drop_nulls().unique())
    return replace(
        info,
        link=LINKS.get(info.family, "other"),
        note=NOTE if "Irrepresentable condition" in info.facts else "",
        kept=kept,
        trains_on_all_rows="Test rows" in info.facts,
    )
