from dataclasses import dataclass

import numpy as np

import workbench as wb
from workbench_plugins.tuners.scoring import Scoring, lowest, mean_deviance
from workbench_plugins.words import deviance_in_words


@dataclass(frozen=True)
class Validation(Scoring):
    """The lowest deviance on a validation set, which a simulation draws as large as the training set."""

    name = "validation"
    needs = frozenset({"validation"})

    def choose(self, method: wb.Method, data: wb.Data, path: wb.Path, rng: np.random.Generator) -> wb.Choice:
        assert data.validation is not None
        score = mean_deviance(path, data, data.validation)
        return wb.Choice(lowest(score), score, title=f"validation {deviance_in_words(data.family)}")
