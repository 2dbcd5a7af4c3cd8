"""Finding plugins, and going between specs such as ``scad(a=3)`` and configured components."""

from workbench.registry.catalog import available, study_file, study_files
from workbench.registry.describing import (
    Origin,
    identity,
    origin,
    parameters,
    stream_spec,
    summary,
    without_code,
    without_files,
)
from workbench.registry.files import load_plugin_file, load_plugin_sources, plugin_files, plugin_sources
from workbench.registry.resolving import Entry, one, resolve

__all__ = [
    "Entry",
    "Origin",
    "available",
    "identity",
    "load_plugin_file",
    "load_plugin_sources",
    "one",
    "origin",
    "parameters",
    "plugin_files",
    "plugin_sources",
    "resolve",
    "stream_spec",
    "study_file",
    "study_files",
    "summary",
    "without_code",
    "without_files",
]
