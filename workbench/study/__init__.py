"""The study engine: from a study's definition to its stored results."""
