"""The hooks that a plugin may implement.

Each is called once per process, when a component is first looked up, and returns a list of what the plugin
offers. Components are offered as classes; the host builds them from specs such as ``scad(a=3)``.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from pathlib import Path

    from workbench.contracts.generator import Generator
    from workbench.contracts.loss import Loss
    from workbench.contracts.method import Method, Tuner
    from workbench.contracts.metric import Metric
    from workbench.contracts.penalty import Penalty
    from workbench.contracts.section import Section
    from workbench.contracts.solver import Solver

ENTRY_POINT_GROUP = "varsel_workbench"

hookspec = pluggy.HookspecMarker(ENTRY_POINT_GROUP)
hookimpl = pluggy.HookimplMarker(ENTRY_POINT_GROUP)


@hookspec
def workbench_penalties() -> list[type[Penalty]]:
    """Offer penalties. Each is also a method of the same name, and appears in the gallery."""
    return []


@hookspec
def workbench_solvers() -> list[type[Solver]]:
    """Offer algorithms that solve a penalised path, for ``solver=``."""
    return []


@hookspec
def workbench_methods() -> list[type[Method]]:
    """Offer methods that are more than a penalty: screening, two stages, subset search."""
    return []


@hookspec
def workbench_tuners() -> list[type[Tuner]]:
    """Offer rules that pick one fit from a path, for ``tune=``."""
    return []


@hookspec
def workbench_generators() -> list[type[Generator]]:
    """Offer sources of data, for a study's ``data``."""
    return []


@hookspec
def workbench_metrics() -> list[type[Metric]]:
    """Offer numbers to compute from each fit, for a study's ``metrics``."""
    return []


@hookspec
def workbench_families() -> list[type[Loss]]:
    """Offer kinds of outcome, for ``family=``."""
    return []


@hookspec
def workbench_sections() -> list[type[Section]]:
    """Offer sections of a report. Each is asked for its blocks whenever a study's report is written."""
    return []


@hookspec
def workbench_studies() -> list[Path]:
    """Offer study files. ``workbench run NAME`` runs the one whose file is ``NAME.toml``."""
    return []
