"""Summaries, paired comparisons and claims: frames in, frames out."""
