"""Going between specs such as ``scad(a=3)`` and configured components."""

from workbench.specs.describing import (
    Origin,
    identity,
    origin,
    parameters,
    scripts,
    stream_spec,
    summary,
    without_code,
    without_files,
)
from workbench.specs.resolving import Entry, as_written, one, resolve

__all__ = [
    "Entry",
    "Origin",
    "as_written",
    "identity",
    "one",
    "origin",
    "parameters",
    "resolve",
    "scripts",
    "stream_spec",
    "summary",
    "without_code",
    "without_files",
]
