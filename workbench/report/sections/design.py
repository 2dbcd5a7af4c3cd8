"""What was compared on what, and how to run it again."""

import shlex

import polars as pl

from workbench.records import FROM_PYTHON
from workbench.report import text
from workbench.report.context import Context
from workbench.report.page import Block, Bullets, Code, Details, Section, Text
from workbench.report.table import Cell, Table

MOST_SPECS_UNFOLDED = 6


def sections(context: Context) -> list[Section]:
    return [
        Section("Design", [*_scenarios(context), *_components(context)]),
        Section("Rerun", _rerun(context)),
    ]


def _scenarios(context: Context) -> list[Block]:
    """A user's table is described in a section of its own, so only simulations show their facts here."""
    scenarios = context.study.scenarios
    simulated = [scenario for scenario in scenarios if scenario.has_truth]
    facts = list(dict.fromkeys(name for scenario in simulated for name in scenario.facts))
    columns: dict[str, list[float | str | None]] = {
        "n": [scenario.n for scenario in scenarios],
        "p": [scenario.p for scenario in scenarios],
        "Family": [scenario.family for scenario in scenarios],
        f"{context.replication.capitalize()}s": [scenario.reps for scenario in scenarios],
        **{name: [scenario.facts.get(name) for scenario in scenarios] for name in facts},
    }
    if set(columns["Family"]) == {"gaussian"}:
        del columns["Family"]
    frame = pl.DataFrame(
        {"Scenario": list(context.scenarios)} | columns | {"Spec": [s.spec for s in scenarios]}, strict=False
    )
    if len(scenarios) == 1:
        header = [Cell("Scenario"), Cell(scenarios[0].label)]
        rows, align = [[Cell(name), _fact(values[0])] for name, values in columns.items()], "ll"
    else:
        header = [Cell("Scenario"), *map(Cell, columns)]
        rows = [
            [
                Cell(context.names[scenario.label], hint=scenario.spec),
                *(_fact(values[i]) for values in columns.values()),
            ]
            for i, scenario in enumerate(scenarios)
        ]
        align = "l" + "".join("r" if frame.schema[name].is_numeric() else "l" for name in columns)
    note = ""
    if "Irrepresentable condition" in facts:
        note = (
            "To select exactly the true variables as n grows, the lasso needs the irrepresentable condition."
        )
    notices = []
    for notice in dict.fromkeys(notice for scenario in simulated for notice in scenario.notices):
        given = [context.names[scenario.label] for scenario in scenarios if notice in scenario.notices]
        notices.append(notice if len(given) == len(scenarios) else f"{notice} ({text.listing(given)})")
    blocks: list[Block] = [Table("Scenarios", header, rows, frame, align, note)]
    blocks += [Bullets(notices)] if notices else []
    specs = Code("\n".join(scenario.spec for scenario in scenarios))
    return [*blocks, Details("With every setting", [specs], unfolded=len(scenarios) <= MOST_SPECS_UNFOLDED)]


def _fact(value: float | str | None) -> Cell:
    return Cell(value if isinstance(value, str) else text.number(value))


def _components(context: Context) -> list[Block]:
    methods = [
        (method.label, method.summary.replace("``", ""), method.spec) for method in context.study.methods
    ]
    header = ["Method", "What it is", "With every setting"]
    rows = [
        [context.method_cell(label), Cell(what), Cell(spec, mark="code")] for label, what, spec in methods
    ]
    metrics = [
        (metric.label, metric.summary.replace("``", ""), metric.better) for metric in context.study.metrics
    ]
    schema = dict.fromkeys(["Metric", "What it is", "Better"], pl.String)
    return [
        Table(
            "Methods",
            [Cell(name) for name in header],
            rows,
            pl.DataFrame(methods, header, orient="row"),
            "lll",
        ),
        Table.from_frame(pl.DataFrame(metrics, schema, orient="row"), "Metrics"),
    ]


def _rerun(context: Context) -> list[Block]:
    study = context.study
    blocks: list[Block] = []
    if study.study_file:
        command = shlex.join(
            ["workbench", "run", "study.toml", *(f"--plugin={path}" for path in study.plugins)]
        )
        how = f"Save this as study.toml, then: {command}"
        if FROM_PYTHON.search(study.study_file.replace('\\"', '"')):
            how = "Parts of this study were passed from Python, so run that code again. Its settings were:"
        blocks += [Text(how), Code(study.study_file.strip())]
    versions = ", ".join(f"{package} {version}" for package, version in study.versions.items())
    return [*blocks, Text(f"Seed {study.seed}." + f" Versions: {versions}." * bool(versions), "note")]
