"""A study's report."""

from workbench.report.context import Context
from workbench.report.page import Page
from workbench.report.sections import metrics

MODULES = [
    metrics,
]


def study_page(context: Context) -> Page:
    sections = [section for module in MODULES for section in module.sections(context)]
    return Page(context.study.title, sections, description=context.study.description)
