"""The study engine: from a study's definition to its stored results.

Worker processes import ``journal`` and all that it imports, so those modules stay free of polars.
"""
