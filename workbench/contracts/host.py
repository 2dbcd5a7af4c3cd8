"""What the contracts ask of the layers above them, because the answer depends on the installed plugins."""

from collections.abc import Callable
from typing import Any


class Host:
    """``workbench/__init__.py`` hands these in, and every process runs it before any other module."""

    family: Callable[[str], Any]
    """``wb.family``, for a ``Data`` whose family is given as a spec."""
    default_method: Callable[[], Any]
    """That of ``wb.path``, whose grid outside code can ask for."""
    default_metrics: Callable[[Any, Any], tuple[str, ...]]
    """From a loss that names no metrics, and any truth, to the metrics that offer to score it."""
    noise: Callable[[Any], Any]
    """From data to their ``Noise``, by the first installed loss that has its own way to find it."""
    settled_family: Callable[[Any], Any]
    """From data whose family has a parameter to estimate, to that family at a pilot fit's estimate."""
    selection_path: Callable[..., Any]
    """``wb.selection_path``, for a method that returns a selection in place of a path."""


host = Host()
