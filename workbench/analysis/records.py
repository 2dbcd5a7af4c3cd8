"""A run's description and results, in the form that the analysis and the report read."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec
import polars as pl

from workbench.contracts.family import Gaussian
from workbench.contracts.generator import ColumnSummary
from workbench.contracts.method import Guarantee
from workbench.contracts.metric import Measures, Metric, Side
from workbench.system.shell import command_line

Scalar = bool | int | float | str
FROM_PYTHON = re.compile(r"_code=|=frame\(")
"""Matches a spec that cannot be rebuilt from text: of a function, an unregistered class or a data frame."""
Stat = Literal["mean", "median"]
Where = dict[str, Scalar | list[Scalar]]
"""Scenario parameters and the values to match. The key "scenario" matches the label."""


class Claim(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A statement to test in every scenario that matches ``where``. It takes one of four forms.

    ``better`` and ``than``: one method beats each of the others.
    ``trend`` and ``over``: for each of ``methods``, the metric rises or falls with a scenario parameter.
    ``equals``: for each of ``methods``, the metric has this value.
    ``at_most`` or ``at_least``: for each of ``methods``, the metric stays within this limit.
    """

    text: str
    metric: str
    stat: Stat = "mean"
    where: Where = {}
    better: str | None = None
    than: list[str] = []
    trend: Literal["rises", "falls"] | None = None
    over: str | None = None
    equals: float | None = None
    at_most: float | None = None
    at_least: float | None = None
    methods: list[str] = []

    @property
    def targets(self) -> list[float]:
        """Whichever of ``equals``, ``at_most`` and ``at_least`` are given."""
        return [value for value in (self.equals, self.at_most, self.at_least) if value is not None]


class Published(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Figures from elsewhere, by method label, for the one scenario that matches ``where``."""

    source: str
    metric: str
    stat: Stat = "mean"
    where: Where = {}
    values: dict[str, float]
    se: dict[str, float] = {}
    reps: int | None = None
    """Where no standard error was printed, ours is scaled to this many replications in its place."""
    decimals: int | None = None
    """How the values were rounded, which adds to their error."""


class ScenarioInfo(msgspec.Struct, frozen=True, kw_only=True):
    """One scenario of a study. Fields that default to None are absent from the earliest run folders.

    Args:
        label: its name in tables and charts.
        spec: its spec, with every default written out.
        generator: the generator's name.
        parameters: every resolved parameter; those that are not scalars as spec text.
        swept: the parameters that differ between this study's scenarios of the same generator.
        n, p: the numbers of training rows and of columns.
        family: the family's name.
        link: the family's ``link_name``.
        ratio_name: what the family calls exp(coefficient), if anything.
        censored: whether the outcome is a survival time.
        names: the columns' names, if they have any.
        has_truth: whether the true coefficients are known.
        has_estimand: False if no linear fit aims at them, so that bias has no meaning.
        reps: how many replications were asked for.
        facts, notices, note: as in the generator's ``wb.Description``.
        overlap: 0 for independent replications. For splits of one table, the term in Nadeau and Bengio's
            correction.
        kept: the columns that every model keeps.
        trains_on_all_rows: every replication trains on the whole table, because the test rows were given
            separately.
        blocks: the label of each column's block, if the data state blocks.
        columns: for a user's table, each column's name, role, type, values and missing count.
        references: by the name of each column that marks a level, the level that it is set against.
        smooth: the names of the columns that together draw a curve.
        whole_n, spreads: for a user's table, its number of rows, and each column's standard deviation.

    Example:
        >>> results.by_scenario(lambda scenario: [f"{scenario.n} rows of {scenario.p} columns."])
    """

    label: str
    spec: str
    generator: str
    parameters: dict[str, Scalar]
    swept: list[str]
    n: int
    p: int
    family: str = Gaussian.name
    link: str | None = None
    ratio_name: str | None = None
    censored: bool = False
    names: list[str] | None = None
    has_truth: bool = True
    has_estimand: bool = True
    reps: int
    facts: dict[str, float | str] = {}
    notices: list[str] = []
    overlap: float = 0.0
    note: str | None = None
    kept: list[int] | None = None
    trains_on_all_rows: bool | None = None
    blocks: list[str] | None = None
    columns: list[ColumnSummary] = []
    references: dict[str, str] = {}
    smooth: list[str] = []
    whole_n: int | None = None
    spreads: list[float] | None = None

    def variable_names(self, columns: Iterable[int]) -> dict[int, str]:
        """By column number: the table's own names, or else x1, x2 and so on."""
        return {j: self.names[j] if self.names else f"x{j + 1}" for j in columns}


class MethodInfo(msgspec.Struct, frozen=True, kw_only=True):
    label: str
    spec: str
    """With every default written out."""
    summary: str = ""
    role: Literal["contestant", "reference", "baseline"] = "contestant"
    solver: str | None = None
    guarantee: Guarantee | None = None

    @property
    def problem(self) -> str:
        """The spec without its solvers: the same for methods that differ only in those."""
        return self.without("solver")

    def without(self, *parameters: str, nested: bool = True) -> str:
        """The spec without these parameters; unless ``nested``, its components keep theirs."""
        try:
            tree = ast.parse(self.spec, mode="eval")
        except SyntaxError:
            # The description of a user's function or estimator need not be a valid spec.
            return self.spec
        for node in ast.walk(tree) if nested else [tree.body]:
            if isinstance(node, ast.Call):
                node.keywords = [keyword for keyword in node.keywords if keyword.arg not in parameters]
        return ast.unparse(tree)


class MetricInfo(msgspec.Struct, frozen=True, kw_only=True):
    label: str
    summary: str = ""
    better: Literal["lower", "higher"] | None = None
    bounds: tuple[float | None, float | None] = (None, None)
    measures: Measures | None = None
    """None in the earliest run folders, as is ``name``."""
    name: str | None = None
    title: str = ""
    side: Side | None = None

    @classmethod
    def of(cls, label: str, metric: Metric | type[Metric], summary: str) -> "MetricInfo":
        declared = ("better", "bounds", "measures", "name", "title", "side")
        return cls(label=label, summary=summary, **{key: getattr(metric, key) for key in declared})

    @property
    def words(self) -> str:
        """What a report calls it: its title with any parameters, unless the user gave it a label."""
        name, bracket, arguments = self.label.partition("(")
        return (
            f"{self.title} {bracket}{arguments}".strip() if self.title and name == self.name else self.label
        )


class StudyInfo(msgspec.Struct, frozen=True, kw_only=True):
    title: str
    description: str = ""
    seed: int
    common_random_numbers: bool = False
    """Whether its scenarios draw from the same random streams, so that their replicates are paired."""
    tune: str | None = None
    """The default tuner, if the study names one."""
    scenarios: list[ScenarioInfo]
    methods: list[MethodInfo]
    metrics: list[MetricInfo]
    """The first is the headline metric."""
    claims: list[Claim] = []
    published: list[Published] = []
    study_file: str = ""
    """TOML that reruns the study."""
    versions: dict[str, str] = {}
    folder: str | None = None
    """The run folder as the user would type it, for replay commands."""
    plugins: list[str] = []
    """The plugin files that were loaded, as the user would type them."""
    partial: bool = False

    def replay_command(self, scenario: str, method: str, rep: int | None) -> str:
        """The shell command that reruns one fit, given by labels. No ``rep`` means the fit to all rows.

        If the method or the data were passed from Python, it is a Python call instead.
        """
        specs = (
            next(info.spec for info in self.methods if info.label == method),
            next(info.spec for info in self.scenarios if info.label == scenario),
        )
        if any(FROM_PYTHON.search(spec) for spec in specs):
            given = [spec.partition("(")[0] if FROM_PYTHON.search(spec) else repr(spec) for spec in specs]
            tune = "" if self.tune is None else f", tune={self.tune!r}"
            common = ", common_random_numbers=True" if self.common_random_numbers else ""
            return f"wb.replay({', '.join(given)}, rep={rep}, seed={self.seed}{tune}{common})"
        if self.folder is None:
            method, scenario = specs
            source = ["--seed", str(self.seed)]
            if self.common_random_numbers:
                source.append("--common-random-numbers")
        else:
            source = [f"./{self.folder}" if self.folder.startswith("-") else self.folder]
        plugins = [word for path in self.plugins for word in ("--plugin", path)]
        which = ["--final"] if rep is None else ["--rep", str(rep)]
        return command_line(["workbench", "replay", *source, "-d", scenario, "-m", method, *which, *plugins])


CELL = {"scenario": pl.String(), "method": pl.String()}
SPARSE = {"columns": pl.List(pl.UInt32), "values": pl.List(pl.Float64)}
SELECTION: dict[str, pl.DataType] = {
    "support": pl.List(pl.UInt32),  # the selected or true columns; null if those are the non-zero ones
    "variable_scores": pl.List(pl.Float64),  # these four have an entry for every column, or are null
    "p_values": pl.List(pl.Float64),
    "lower": pl.List(pl.Float64),
    "upper": pl.List(pl.Float64),
    "bound": pl.Float64(),
}
SUPPORT = pl.coalesce("support", "columns")
SELECTS = pl.col("intercept").is_not_null() | pl.col("support").is_not_null()
"""Of a finished fit. False if it uses every column without choosing, as a forest does."""

SCORES = {**CELL, "rep": pl.UInt32(), "metric": pl.String(), "value": pl.Float64()}
FITS = {
    **CELL,
    "rep": pl.UInt32(),
    "status": pl.String(),  # ok, unconverged, failed or skipped
    "message": pl.String(),
    "notices": pl.List(pl.String),
    "seconds": pl.Float64(),
    "params": pl.String(),  # JSON
    "at_edge": pl.Boolean(),
    "at_cap": pl.Boolean(),
    "intercept": pl.Float64(),  # null if the fit is not linear
    **SPARSE,
    **SELECTION,
}
TRUTHS = {"scenario": pl.String(), "rep": pl.UInt32(), **SPARSE, "support": SELECTION["support"]}
TRACES = {
    **CELL,
    "candidate": pl.UInt32(),
    "parameter": pl.String(),  # the name of the path's first parameter
    "position": pl.Float64(),  # its value
    "branch": pl.String(),  # the other parameters as text; empty if there are none
    "score": pl.Float64(),
    "score_title": pl.String(),  # null in the earliest run folders
    "maximised": pl.Boolean(),  # whether a higher score is better; null in the earliest run folders
    "se": pl.Float64(),
    "chosen": pl.Boolean(),
    "size": pl.UInt32(),
    **SPARSE,  # on wide data, only the true columns and those that grow largest
}
PREDICTIONS = {
    **CELL,
    "rep": pl.UInt32(),
    "y": pl.List(pl.Float32),
    "predicted": pl.List(pl.Float32),
    "event": pl.List(pl.Boolean),
    "entry": pl.List(pl.Float32),
    "stratum": pl.List(pl.UInt32),
}
FINALS = {name: dtype for name, dtype in FITS.items() if name != "rep"}


@dataclass(frozen=True)
class Records:
    """A study's results. The frames are lazy, because coefficients can outgrow memory.

    Scenarios, methods and metrics appear by label, in the order that ``study`` gives.
    """

    study: StudyInfo
    scores: pl.LazyFrame
    """SCORES, for fits that finished. The value is null where the metric is undefined."""
    fits: pl.LazyFrame
    """FITS: one row for every fit that was tried or skipped."""
    truths: pl.LazyFrame
    """TRUTHS: the true coefficients of each simulated replicate."""
    traces: pl.LazyFrame
    """TRACES: the first replicate's paths and tuning curves."""
    predictions: pl.LazyFrame
    """PREDICTIONS: held-out probabilities of yes/no outcomes, or risk scores of survival times, from
    a bounded number of rows."""
    finals: pl.LazyFrame
    """FINALS: for a user's table, each method fitted to all its rows."""
