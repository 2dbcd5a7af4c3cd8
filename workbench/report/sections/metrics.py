"""Each metric by method and scenario."""

from workbench.report.context import Context
from workbench.report.metric_tables import metric_table
from workbench.report.page import Section


def sections(context: Context) -> list[Section]:
    return [Section("Metrics", [metric_table(context, [metric]) for metric in context.measured])]
