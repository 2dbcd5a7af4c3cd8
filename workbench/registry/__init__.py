"""Finding plugins, and what is wrong with them."""

from workbench.registry.catalog import available, defaults, study_file, study_files
from workbench.registry.files import load_plugin_file, load_plugin_sources, plugin_files, plugin_sources

__all__ = [
    "available",
    "defaults",
    "load_plugin_file",
    "load_plugin_sources",
    "plugin_files",
    "plugin_sources",
    "study_file",
    "study_files",
]
