"""From a study's definition to exactly what will be run."""
