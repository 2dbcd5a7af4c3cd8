"""ROC and calibration curves of yes/no outcomes."""

from workbench.analysis.classification import calibration, roc_curves
from workbench.records import ScenarioInfo
from workbench.report.charts.classification import calibration_chart, roc_chart
from workbench.report.context import Context
from workbench.report.page import Block, Row, Section


def sections(context: Context) -> list[Section]:
    def charts(scenario: ScenarioInfo) -> list[Block]:
        if scenario.family != "binomial":
            return []
        predictions = (
            context.records.predictions.filter(scenario=scenario.label).sort("method", "rep").collect()
        )
        if predictions.is_empty():
            return []
        curves = roc_curves(predictions, scenario.overlap)
        blocks: list[Block] = [roc_chart(curves, context.palette)] if curves.height else []
        blocks.append(calibration_chart(calibration(predictions, scenario.overlap), context.palette))
        return [Row(blocks)]

    return [Section("Classification", context.by_scenario(charts))]
