"""Summaries, paired comparisons and claims: frames in, frames out."""

from workbench.analysis.checks import check_claims
from workbench.analysis.study import Analysis

__all__ = ["Analysis", "check_claims"]
