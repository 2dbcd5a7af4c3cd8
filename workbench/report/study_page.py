"""A study's report."""

from dataclasses import replace

from workbench.report.context import Context
from workbench.report.missed import Missed
from workbench.report.page import Page
from workbench.report.plugin_sections import plugin_sections
from workbench.report.scope import study_place
from workbench.report.sections import (
    claims,
    coefficients,
    design,
    diagnostics,
    factorial,
    metrics,
    overview,
    own_data,
    paired,
    paths,
)

POSITIONS = {
    0: overview,
    5: factorial,
    10: claims,
    20: metrics,
    30: paired,
    40: own_data,
    60: coefficients,
    70: paths,
    80: diagnostics,
    90: design,
}
ONE_BY_ONE = (metrics, paired, own_data, coefficients, paths)


def study_page(context: Context, results: object) -> Page:
    """``results`` is the ``wb.Results`` of the same records, for the plugins' sections."""
    study = context.study
    place = study_place(context)
    own = [
        (position, replace(section, place=place))
        for position, module in POSITIONS.items()
        for section in module.sections(context.sample if module in ONE_BY_ONE else context)
    ]
    placed = sorted([*own, *plugin_sections(results, place)], key=lambda pair: pair[0])
    sections = [section for _, section in placed]
    if context.analysis.missed.height:
        sections = [replace(section, blocks=Missed(context).blocks(section.blocks)) for section in sections]
    methods = {label: context.palette.colours[label] for label in context.palette.labels}
    return Page(study.title, sections, context.facts, study.description, methods)
