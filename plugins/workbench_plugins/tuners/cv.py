from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

import workbench as wb
from workbench_plugins.tuners.scoring import Scoring, lowest, total_deviance, total_weight


@dataclass(frozen=True)
class CV(Scoring):
    """Cross-validation: the lowest held-out deviance, the whole method being refitted in each fold.

    ``rule=one_se`` takes the simplest candidate within one standard error of the lowest.
    With fewer rows than ``folds``, it leaves one out at a time.
    """

    name = "cv"
    default_order = 10
    folds: Annotated[int, wb.Range(ge=2)] = 10
    rule: Literal["min", "one_se"] = "min"

    def choose(self, method: wb.Method, data: wb.Data, path: wb.Path, rng: np.random.Generator) -> wb.Choice:
        folds = data.folds(self.folds)
        if len(folds) < 2:
            raise wb.NotApplicable("cross-validation needs at least two folds with rows of positive weight")
        refits = method.paths([fold.train for fold in folds], rng, path.params)
        family = data.family
        totals, converged = [], []
        # A wild candidate's loss may overflow. It is then never chosen, which is all that matters.
        with np.errstate(over="ignore", invalid="ignore"):
            for fold, refit in zip(folds, refits, strict=True):
                if len(refit) != len(path):
                    raise ValueError(
                        f"method {method.name!r} returned {len(path)} candidates, but {len(refit)} in a fold"
                    )
                totals.append(total_deviance(refit, family, fold.X, fold.y, fold.weights))
                converged.append(refit.converged)
            sizes = np.array([total_weight(fold.y, fold.weights) for fold in folds], dtype=float)
            shares = sizes / sizes.sum()
            means = np.array(totals) / sizes[:, None]
            score = shares @ means
            se = np.sqrt(shares @ np.square(means - score) / (len(folds) - 1))
        index = lowest(score)
        if self.rule == "one_se":
            branch = path.branch(index)
            index = int(branch[(score[branch] <= score[index] + se[index]).argmax()])
        return wb.Choice(index, score, se, converged=all(flags[index] for flags in converged))
