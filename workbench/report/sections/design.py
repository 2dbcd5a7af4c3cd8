"""What was compared on what, and how to run it again."""

from collections import defaultdict

import polars as pl

from workbench.analysis.records import FROM_PYTHON, MethodInfo
from workbench.analysis.rules import shown
from workbench.report import text
from workbench.report.context import Context
from workbench.report.page import Block, Bullets, CodeBlock, Details, PageSection, Text
from workbench.report.table import MOST_TYPESET, FormattedTable, TableCell
from workbench.system.shell import command_line

MOST_SPECS_UNFOLDED = 6
MOST_NOTICES = 30


def sections(context: Context) -> list[PageSection]:
    return [
        PageSection("Design", [*_settings(context), *_scenarios(context), *_components(context)]),
        PageSection("Rerun", _rerun(context)),
    ]


def _settings(context: Context) -> list[Block]:
    if context.sample is context or not context.settings.varying:
        return []
    rows = [
        (
            column.name,
            text.listing([shown(value) for value in column.drop_nulls().unique().sort()], 12),
            column.count(),
        )
        for column in context.settings.frame(context.settings.varying)
    ]
    frame = pl.DataFrame(rows, ["Setting", "Values", "Scenarios that have it"], orient="row")
    return [FormattedTable.from_frame(frame, "Settings")]


def _scenarios(context: Context) -> list[Block]:
    """A user's table is described in a section of its own, so only simulations show their facts here."""
    sampled = context.sample.study.scenarios
    scenarios = sorted(context.study.scenarios, key=lambda info: info.label not in context.sample.scenarios)
    is_split = any(scenario.whole_n or scenario.overlap for scenario in scenarios)
    wholes = [scenario.whole_n for scenario in scenarios]
    simulated = [scenario for scenario in scenarios if scenario.has_truth]
    facts = list(dict.fromkeys(name for scenario in simulated for name in scenario.facts))
    columns: dict[str, list[float | str | None]] = {
        **({"n of the whole table": [*wholes]} if any(wholes) else {}),
        "n to train on, in the first split" if is_split else "n": [scenario.n for scenario in scenarios],
        "p, after coding" if any(s.references for s in scenarios) else "p": [s.p for s in scenarios],
        "Family": [scenario.family for scenario in scenarios],
        f"{context.replication.capitalize()}s": [scenario.reps for scenario in scenarios],
        **{name: [scenario.facts.get(name) for scenario in scenarios] for name in facts},
    }
    if all(scenario.link == "identity" for scenario in scenarios):
        del columns["Family"]
    frame = pl.DataFrame(
        {"Scenario": [s.label for s in scenarios]} | columns | {"Spec": [s.spec for s in scenarios]},
        strict=False,
    )
    if len(scenarios) == 1:
        header = [TableCell("Scenario"), TableCell(scenarios[0].label)]
        rows, align = [[TableCell(name), _fact(values[0])] for name, values in columns.items()], "ll"
    else:
        header = [TableCell("Scenario"), *map(TableCell, columns)]
        rows = [
            [
                TableCell(context.names[scenario.label], hint=scenario.spec),
                *(_fact(values[i]) for values in columns.values()),
            ]
            for i, scenario in enumerate(scenarios[:MOST_TYPESET])
        ]
        align = "l" + "".join("r" if frame.schema[name].is_numeric() else "l" for name in columns)
    note = " ".join(dict.fromkeys(filter(None, (scenario.note for scenario in simulated))))
    given = defaultdict(list)
    for scenario in context.study.scenarios:
        for notice in scenario.notices if scenario.has_truth else ():
            given[notice].append(context.names[scenario.label])
    notices = [
        notice if len(names) == len(context.scenarios) else f"{notice} ({text.listing(names)})"
        for notice, names in given.items()
    ]
    if len(notices) > MOST_NOTICES:
        notices[MOST_NOTICES:] = [f"And {len(notices) - MOST_NOTICES:,} more."]
    table = FormattedTable("Scenarios", header, rows, frame, align, note)
    blocks: list[Block] = [table.cut_to(len(sampled), len(scenarios), "sampled")]
    blocks += [Bullets(notices)] if notices else []
    specs = CodeBlock("\n".join(scenario.spec for scenario in sampled))
    return [*blocks, Details("With every setting", [specs], unfolded=len(scenarios) <= MOST_SPECS_UNFOLDED)]


def _fact(value: float | str | None) -> TableCell:
    return TableCell(value if isinstance(value, str) else text.number(value))


def _described(method: MethodInfo, *, untuned: bool) -> tuple[str, str, str]:
    summary = method.summary.replace("``", "")
    if not untuned:
        return method.label, summary, method.spec
    # An R function takes the number of its folds from the tuner, so its spec keeps that.
    spec = method.without("tune", nested=False) if FROM_PYTHON.search(method.spec) else method.spec
    return method.label, f"{summary} Not tuned by the study: it gave a single fit.".strip(), spec


def _components(context: Context) -> list[Block]:
    methods = [
        _described(method, untuned=method.label in context.untuned) for method in context.study.methods
    ]
    header = ["Method", "What it is", "With every setting"]
    rows = [
        [context.method_cell(label), TableCell(what), TableCell(spec, mark="code")]
        for label, what, spec in methods
    ]
    metrics = [
        (context.words[metric.label], metric.label, metric.summary.replace("``", ""), metric.better)
        for metric in context.study.metrics
    ]
    schema = dict.fromkeys(["Metric", "Label", "What it is", "Better"], pl.String)
    return [
        FormattedTable(
            "Methods",
            [TableCell(name) for name in header],
            rows,
            pl.DataFrame(methods, header, orient="row"),
            "lll",
        ),
        FormattedTable.from_frame(pl.DataFrame(metrics, schema, orient="row"), "Metrics"),
    ]


def _rerun(context: Context) -> list[Block]:
    study = context.study
    blocks: list[Block] = []
    if study.study_file:
        command = command_line(
            ["workbench", "run", "study.toml", *(f"--plugin={path}" for path in study.plugins)]
        )
        how = f"Save this as study.toml, then: {command}"
        if FROM_PYTHON.search(study.study_file.replace('\\"', '"')):
            how = "Parts of this study were passed from Python, so run that code again. Its settings were:"
        blocks += [Text(how), Details("Study file", [CodeBlock(study.study_file.strip())])]
    versions = ", ".join(f"{package} {version}" for package, version in study.versions.items())
    seed = f"Seed {study.seed}{', with common random numbers' if study.common_random_numbers else ''}."
    return [*blocks, Text(f"{seed} Versions: {versions}." if versions else seed, "note")]
