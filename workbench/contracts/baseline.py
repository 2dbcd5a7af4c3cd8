"""What a fit to survival times needs, beside its linear predictor, to give probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.arrays import FloatArray
from workbench.errors import NotApplicable, UsageError, shorten
from workbench.inputs import checks

ROUNDING = 1e-12
MOST_NAMED = 5


@dataclass(frozen=True, repr=False)
class Baseline:
    """A step function of time for one stratum. The family's ``survival`` says what its levels mean.

    Args:
        stratum: its label, or None if there are no strata.
        times: where it steps, rising.
        levels: its value from each of those times on. Before the first, everyone survives.
        end: the last time at which a training row was at risk.

    Example:
        >>> wb.Baseline(None, [2.0, 5.0], [-2.3, -1.2], end=8.0)
        Baseline(None, 2 steps, end=8)
    """

    stratum: str | int | float | None
    times: list[float]
    levels: list[float]
    end: float

    def __post_init__(self) -> None:
        if len(self.times) != len(self.levels) or self.times != sorted(self.times):
            raise ValueError("a baseline needs rising times, and a level for each")

    def __repr__(self) -> str:
        return f"Baseline({self.stratum!r}, {len(self.times)} steps, end={self.end:g})"


class Surviving(Protocol):
    """What is used here of a ``wb.Loss``."""

    name: ClassVar[str]
    is_censored: ClassVar[bool]

    def survival(self, eta: FloatArray, levels: FloatArray) -> FloatArray: ...


def probabilities(
    family: Surviving,
    baselines: Sequence[Baseline],
    eta: FloatArray,
    times: ArrayLike,
    strata: NDArray[Any] | None,
    extend: bool = False,
) -> tuple[FloatArray, list[str]]:
    """Of each row's surviving beyond each time; and a notice if some times are beyond follow-up."""
    if not family.is_censored:
        raise NotApplicable(f"a probability of survival needs survival times, not a {family.name} outcome")
    if not baselines:
        raise NotApplicable(
            "this model has no baseline hazard, so it gives only risk scores. If an earlier release saved "
            "it, fit and save it again"
        )
    if (strata is None) != (baselines[0].stratum is None):
        how = "with strata: give strata=" if strata is None else "without strata, so it takes none"
        raise UsageError(f"the model was fitted {how}")
    at = np.atleast_1d(checks.numbers(times, "times"))
    if at.ndim != 1 or not len(at) or not (np.isfinite(at) & (at >= 0)).all():
        raise UsageError("the times to survive to must be finite numbers, each 0 or more")
    distinct, place = (np.array([None]), [0]) if strata is None else np.unique(strata, return_inverse=True)
    baseline_of, levels, ended = {each.stratum: each for each in baselines}, [], []
    for label in distinct.tolist():
        if (own := baseline_of.get(label)) is None:
            known = shorten(", ".join(map(repr, baseline_of)))
            raise UsageError(f"the stratum {label!r} has no baseline hazard: the training rows have {known}")
        steps = np.searchsorted(own.times, at * (1 + ROUNDING), "right")
        beyond = (at > own.end * (1 + ROUNDING)) & (not extend)
        levels.append(np.where(beyond, np.nan, np.r_[-np.inf, own.levels][steps]))
        if beyond.any():
            ended.append(f"{own.end:g}" + ("" if label is None else f" in stratum {label!r}"))
    ends = ", or ".join(ended[:MOST_NAMED]) + (", and so on" if len(ended) > MOST_NAMED else "")
    notices = [f"No training row was followed beyond {ends}, so later times get no probability."]
    return family.survival(eta[:, None], np.array(levels)[place]), notices if ended else []
