"""What a run leaves behind, as the analysis and the report read it. They never fit anything."""

import re
import shlex
from dataclasses import dataclass
from typing import Literal

import msgspec
import polars as pl

Scalar = bool | int | float | str
FROM_PYTHON = re.compile(r"_code=|=frame\(")
"""Found in the spec of what no text can rebuild: a function, a class that no plugin offers, a data frame."""
Stat = Literal["mean", "median"]
Where = dict[str, Scalar | list[Scalar]]
"""Scenario parameters and the values to match. The key "scenario" matches the label."""


class Claim(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A statement to test in every scenario that matches ``where``. It takes one of three forms.

    ``better`` and ``than``: one method beats each of the others.
    ``trend`` and ``over``: for each of ``methods``, the metric rises or falls with a scenario parameter.
    ``equals``: for each of ``methods``, the metric has this value.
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
    methods: list[str] = []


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
    label: str
    spec: str
    """Reruns it."""
    generator: str
    parameters: dict[str, Scalar]
    """Every resolved parameter; those that are not scalars as spec text."""
    swept: list[str]
    """The parameters that differ between this study's scenarios of the same generator."""
    n: int
    p: int
    family: str = "gaussian"
    names: list[str] | None = None
    has_truth: bool = True
    reps: int
    """How many were asked for."""
    facts: dict[str, float | str] = {}
    notices: list[str] = []
    overlap: float = 0.0


class MethodInfo(msgspec.Struct, frozen=True, kw_only=True):
    label: str
    spec: str
    """With every default written out."""
    summary: str = ""
    role: Literal["contestant", "reference", "baseline"] = "contestant"
    solver: str | None = None


class MetricInfo(msgspec.Struct, frozen=True, kw_only=True):
    label: str
    summary: str = ""
    better: Literal["lower", "higher"] | None = None
    bounds: tuple[float | None, float | None] = (None, None)


class StudyInfo(msgspec.Struct, frozen=True, kw_only=True):
    title: str
    description: str = ""
    seed: int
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

        What was passed from Python is unknown to a shell, so for that it is a Python call.
        """
        specs = (
            next(info.spec for info in self.methods if info.label == method),
            next(info.spec for info in self.scenarios if info.label == scenario),
        )
        if any(FROM_PYTHON.search(spec) for spec in specs):
            given = [spec.partition("(")[0] if FROM_PYTHON.search(spec) else repr(spec) for spec in specs]
            tune = "" if self.tune is None else f", tune={self.tune!r}"
            return f"wb.replay({', '.join(given)}, rep={rep}, seed={self.seed}{tune})"
        if self.folder is None:
            method, scenario = specs
            source = ["--seed", str(self.seed)]
        else:
            source = [f"./{self.folder}" if self.folder.startswith("-") else self.folder]
        plugins = [word for path in self.plugins for word in ("--plugin", path)]
        which = ["--final"] if rep is None else ["--rep", str(rep)]
        return shlex.join(["workbench", "replay", *source, "-d", scenario, "-m", method, *which, *plugins])


CELL = {"scenario": pl.String(), "method": pl.String()}
SPARSE = {"columns": pl.List(pl.UInt32), "values": pl.List(pl.Float64)}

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
    "intercept": pl.Float64(),
    **SPARSE,
}
TRUTHS = {"scenario": pl.String(), "rep": pl.UInt32(), **SPARSE}
TRACES = {
    **CELL,
    "candidate": pl.UInt32(),
    "parameter": pl.String(),  # the name of the path's first parameter
    "position": pl.Float64(),  # its value
    "branch": pl.String(),  # the other parameters as text; empty if there are none
    "score": pl.Float64(),
    "se": pl.Float64(),
    "chosen": pl.Boolean(),
    "size": pl.UInt32(),
    **SPARSE,  # on wide data, only the true columns and those that grow largest
}
PREDICTIONS = {**CELL, "rep": pl.UInt32(), "y": pl.List(pl.Float32), "predicted": pl.List(pl.Float32)}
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
    """PREDICTIONS: held-out probabilities of binomial scenarios, from a bounded number of rows."""
    finals: pl.LazyFrame
    """FINALS: for a user's table, each method fitted to all its rows."""
