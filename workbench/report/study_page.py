"""A study's report."""

from workbench.report.context import Context
from workbench.report.page import Page
from workbench.report.sections import (
    claims,
    classification,
    coefficients,
    design,
    fits,
    metrics,
    overview,
    own_data,
    paired,
    paths,
    tradeoffs,
)
from workbench.report.text import count

MODULES = [
    overview,
    claims,
    metrics,
    paired,
    classification,
    own_data,
    tradeoffs,
    coefficients,
    paths,
    fits,
    design,
]


def study_page(context: Context) -> Page:
    sections = [section for module in MODULES for section in module.sections(context)]
    return Page(context.study.title, sections, facts(context), context.study.description)


def facts(context: Context) -> list[str]:
    study = context.study
    reps = [scenario.reps for scenario in study.scenarios]
    fewest = f"{min(reps):,} to " if min(reps) < max(reps) else ""
    return [
        count(len(study.methods), "method"),
        count(len(study.scenarios), "scenario") if len(study.scenarios) > 1 else study.scenarios[0].label,
        fewest + count(max(reps), context.replication) + " planned" * study.partial,
        f"seed {study.seed}",
    ]
