"""Adding replications until a standard error is reached.

Each step depends only on the results so far, so a resumed run takes the same steps as an unbroken one.
"""

import math
from dataclasses import dataclass

from workbench.analysis.records import Records
from workbench.analysis.scores import score_matrices
from workbench.analysis.uncertainty import estimate

MARGIN = 1.05
FEWEST_ADDED, LARGEST_FACTOR = 10, 4


@dataclass(frozen=True)
class PrecisionCheck:
    reps: int
    """How many replications the scenario should have next."""
    shortfall: str | None = None
    """Which target is not met, if any."""


def review(records: Records, targets: dict[str, float], caps: list[int]) -> list[PrecisionCheck]:
    """For each scenario. A target is met when the mean of every method has that standard error or less."""
    found = score_matrices(records.study, records.scores)
    checks = []
    for scenario, cap in zip(records.study.scenarios, caps, strict=True):
        needed, shortfall, worst = scenario.reps, None, 1.0
        for metric, target in targets.items():
            sample = found[scenario.label, metric]
            for method in sample.methods:
                values = sample.defined(method)
                se = estimate(values, "mean", scenario.overlap)[1]
                if len(values) == 1 == scenario.reps:
                    needed = max(needed, 2)
                if se / target > worst:
                    worst = se / target
                    shortfall = f"{metric} of {method} has a standard error of {se:.2g}, not {target:g}"
                if se > target:
                    needed = max(needed, _needed(scenario.reps, len(values), scenario.overlap, target / se))
        if needed > scenario.reps:
            needed = max(min(needed, scenario.reps * LARGEST_FACTOR), scenario.reps + FEWEST_ADDED)
        checks.append(PrecisionCheck(max(min(needed, cap), scenario.reps), shortfall))
    return checks


def _needed(reps: int, finished: int, overlap: float, ratio: float) -> int:
    """Splits of one table overlap, which sets a floor that no number of them gets under."""
    share = ratio**2 * (1 / finished + overlap) - overlap
    return math.ceil(min(MARGIN / share * reps / finished, 1e18)) if share > 0 else reps
