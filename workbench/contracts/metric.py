"""Numbers computed from a fit."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from workbench.contracts.component import ROW_FEATURES, Component
from workbench.contracts.fit import Fit
from workbench.contracts.generator import Replicate
from workbench.contracts.loss import Loss
from workbench.contracts.truth import Truth

Measures = Literal["selection", "estimation", "prediction", "inference", "time", "objective", "other"]
Side = Literal["power", "error"]


@dataclass(frozen=True)
class Metric(Component):
    """One number from a fit and its replicate.

    Declare in ``needs`` any use of "truth", "test" or "path". One that does not need the path can be added
    to a stored run without refitting.

    Example:
        >>> class LargestError(wb.Metric):
        ...     name, better, needs = "largest_error", "lower", frozenset({"truth"})
        ...     def score(self, fit, replicate): return float(np.abs(fit.coef - replicate.truth.beta).max())
        >>> LargestError().score(fit, replicate) < 1
        True
    """

    kind = "metric"
    title: ClassVar[str] = ""
    """Its name in words, as inside a sentence: "false discovery rate". By default reports use ``name``."""
    better: ClassVar[Literal["lower", "higher"] | None] = None
    """None for a number that describes and does not rank, such as the model's size."""
    bounds: ClassVar[tuple[float | None, float | None]] = (None, None)
    """The least and the most that it can be. Intervals in reports stop there."""
    measures: ClassVar[Measures] = "other"
    """What kind of thing it measures. A "time" stays out of the verdict unless it is the headline metric,
    and an "objective" ranks only methods that differ in nothing but their solver."""
    side: ClassVar[Side | None] = None
    """For one side of a trade-off: "power" if claiming more improves it (selecting everything, or narrow
    intervals), and "error" if claiming less does. It is never ranked alone, but judged together with a metric
    that ``measures`` the same from the other side."""
    families: ClassVar[frozenset[str] | None] = None
    """The names of the families that it makes sense for; None for all."""

    @classmethod
    def headline_order(cls, family: Loss, truth: Truth | None) -> int | None:
        """With a number, it joins the ``default_metrics`` of a family that names none, the lowest first."""
        return None

    def wording(self, family: Loss) -> tuple[str, str] | None:
        """Its ``title`` and definition in a study of this family alone, if they depend on the family."""
        return None

    def unsupported(self, features: frozenset[str]) -> str | None:
        # The other kinds of metric do not look at outcomes.
        return (
            super().unsupported(features & ROW_FEATURES) if self.measures in ("prediction", "other") else None
        )

    def reads_path(self, fit: Fit) -> bool:
        """For one that needs the path: False if this stored fit will do without, which spares a refit."""
        return True

    def score(self, fit: Fit, replicate: Replicate) -> float | None:
        """None where the number is undefined."""
        raise NotImplementedError
