"""The methods and metrics of a study that names none. The components themselves say which those are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench import registry
from workbench.contracts.data import Data
from workbench.contracts.generator import Replicate
from workbench.contracts.method import Method
from workbench.contracts.truth import Covariance, Truth


class Defaults(NamedTuple):
    """Those that one scenario calls for."""

    methods: frozenset[str]
    metrics: tuple[str, ...]
    sort: tuple[str, bool]
    """Its family, and whether it has a truth: scenarios of one sort can be given the same metrics."""


def for_replicate(first: Replicate) -> Defaults:
    # A penalty suits any data.
    suited = (
        cls for cls in registry.defaults("method") if not issubclass(cls, Method) or cls.is_default_for(first)
    )
    family, truth = first.train.family, first.truth
    names = frozenset(cls.name for cls in suited)
    return Defaults(names, family.default_metrics(truth), (family.name, truth is not None))


def for_undrawn() -> Defaults:
    """A scenario that could not be drawn is taken for an ordinary simulation."""
    truth = Truth(np.zeros(2), Covariance(), 1.0, is_exact=True)
    return for_replicate(Replicate(Data(np.eye(2), np.arange(2)), truth))


def methods(wanted: Sequence[Defaults], *, baselines: bool) -> list[str]:
    """Either the baselines, which are added to any choice of methods, or the others."""
    names = frozenset().union(*(each.methods for each in wanted))
    return [
        cls.name
        for cls in registry.defaults("method")
        if cls.name in names and (getattr(cls, "role", None) == "baseline") == baselines
    ]


def metrics(wanted: Sequence[Defaults]) -> list[str]:
    """Candidates, the headline first. Those that apply to no scenario are dropped afterwards."""
    names = [name for each in wanted for name in each.metrics]
    # One scenario's headline may say less in another, which then offers it only after its own.
    alike = [each.metrics for each in wanted if each.sort == wanted[0].sort and each.metrics]
    outranked = {name for own in alike for name in own[1:]}
    headline = [own[0] for own in alike if own[0] not in outranked][:1]
    return list(dict.fromkeys([*headline, *names, *(cls.name for cls in registry.defaults("metric"))]))
