"""A study's report."""

from workbench.report.context import Context
from workbench.report.page import Page
from workbench.report.plugin_sections import plugin_sections
from workbench.report.sections import (
    claims,
    coefficients,
    design,
    diagnostics,
    metrics,
    overview,
    own_data,
    paired,
    paths,
)

POSITIONS = {
    0: overview,
    10: claims,
    20: metrics,
    30: paired,
    40: own_data,
    60: coefficients,
    70: paths,
    80: diagnostics,
    90: design,
}


def study_page(context: Context, results: object) -> Page:
    """``results`` is the ``wb.Results`` of the same records, for the plugins' sections."""
    own = [
        (position, section) for position, module in POSITIONS.items() for section in module.sections(context)
    ]
    placed = sorted([*own, *plugin_sections(results)], key=lambda pair: pair[0])
    return Page(
        context.study.title, [section for _, section in placed], context.facts, context.study.description
    )
