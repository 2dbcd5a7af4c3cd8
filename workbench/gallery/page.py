"""The gallery page."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import polars as pl

from workbench import registry, specs
from workbench.contracts.method import Method
from workbench.errors import UsageError
from workbench.fitting.penalized import Penalized
from workbench.gallery import charts, rules
from workbench.report.page import Block, Bullets, Page, PageSection, Text
from workbench.report.palette import Palette
from workbench.report.table import FormattedTable

MEANINGS = [
    "Unbiased: a large effect is not shrunk. “In the limit”: the shrinkage fades, but never ends.",
    "Sparse: a small effect is set to exactly zero.",
    "Continuous: a small change in the data never makes the solution jump.",
]
HOW_TO_READ = (
    "The dotted line and the open point are least squares. The filled point is the penalised solution, "
    "where the heavy ellipse touches the heavy contour. "
    "A corner catches the ellipse on an axis, and that is selection. "
    "In a shaded region the penalty is flat, and the solution is least squares itself. "
    "A contour that reaches the edge goes on beyond it."
)


def gallery_page(named: Sequence[str] = ()) -> tuple[Page, FormattedTable]:
    """The page for these methods, or for all that are installed, and its table of properties."""
    methods, problems = (_chosen(named), []) if named else _installed()

    @contextmanager
    def left_out_if_it_fails(label: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if named:
                raise UsageError(f"{label} cannot be drawn: {error}") from error
            problems.append(f"{label} cannot be drawn: {error}")
            del methods[label]

    found = {}
    for label, method in list(methods.items()):
        with left_out_if_it_fails(label):
            found[label] = rules.properties(method, charts.FIRST_LAMBDA)
    ticked = list(methods) if named else _contrasting(found)
    # The first colours are the easiest to tell apart.
    palette = Palette(sorted(methods, key=lambda label: label not in ticked))
    entries = []
    for label, method in list(methods.items()):
        with left_out_if_it_fails(label):
            chart = charts.entry_chart(label, method, palette.colours[label], _note(method))
            entries.append(PageSection(label, [Text(specs.summary(method).replace("``", "")), chart]))
    rows = [{"method": label, **found[label]._asdict()} for label in methods]
    table = FormattedTable.from_frame(
        pl.DataFrame(rows), "Properties of each solution", "Computed from each rule, at lambda 1."
    )
    overview: list[Block] = [*(Text(problem, "warning") for problem in problems), table, Bullets(MEANINGS)]
    overlay = charts.overlay_chart(methods, ticked, palette)
    sections = [PageSection("Three properties", overview), PageSection("Side by side", [overlay]), *entries]
    description = (
        "What each penalty does to one coefficient, and to two. Fan and Li (2001) ask three things of it."
    )
    return Page("Penalty gallery", sections, description=description), table


def _contrasting(found: Mapping[str, rules.Properties]) -> list[str]:
    """Of the sparse rules, the first with each combination of being unbiased and being continuous."""
    first: dict[tuple[bool, str], str] = {}
    for label, properties in found.items():
        if properties.sparse == "yes":
            first.setdefault((properties.unbiased == "yes", properties.continuous), label)
    return list(first.values())


def _chosen(named: Sequence[str]) -> dict[str, Method]:
    methods = {entry.label: entry.component for spec in named for entry in specs.resolve("method", spec)}
    for label, method in methods.items():
        if not rules.has_rule(method):
            raise UsageError(f"{label} has no single penalty or thresholding rule to draw")
    return methods


def _installed() -> tuple[dict[str, Method], list[str]]:
    methods, problems = {}, []
    with_rule = (
        name
        for name, offered in registry.available("method").items()
        if getattr(offered, "threshold", None) is not Method.threshold
    )
    for name in dict.fromkeys([*registry.available("penalty"), *with_rule]):
        try:
            methods[name] = specs.one("method", name)
        except UsageError as error:
            problems.append(f"{name} cannot be drawn: {error}")
    return methods, problems


def _note(method: Method) -> str:
    if isinstance(method, Penalized):
        return HOW_TO_READ
    note = "The penalty and derivative shown are those that this thresholding rule implies. "
    if method.gallery_weights is not None:
        first, second = method.gallery_weights
        note += f"The contours and surface are those of a lasso with weights {first:g} and {second:g}. "
    return note + HOW_TO_READ
