"""A method, a metric, a section and a study, offered as any third party would offer them."""

from pathlib import Path

import workbench as wb
from workbench_example.omp import MatchingPursuit
from workbench_example.right_signs import RightSigns
from workbench_example.sign_errors import SignErrors


@wb.hookimpl
def workbench_methods() -> list[type[wb.Method]]:
    return [MatchingPursuit]


@wb.hookimpl
def workbench_metrics() -> list[type[wb.Metric]]:
    return [SignErrors]


@wb.hookimpl
def workbench_sections() -> list[type[wb.Section]]:
    return [RightSigns]


@wb.hookimpl
def workbench_studies() -> list[Path]:
    return [Path(__file__).with_name("greedy_or_convex.toml")]
