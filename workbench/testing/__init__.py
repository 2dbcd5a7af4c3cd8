"""Checks of a component's mathematics, for its author's tests. ``workbench check`` runs the same ones."""

from workbench.testing.outcomes import Outcome
from workbench.testing.running import check, run_checks

__all__ = ["Outcome", "check", "run_checks"]
