"""Seeding the random generators that outside code holds, so that no draw depends on an earlier one."""

import pickle
import random
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from workbench.adapters.base import Adapter, FunctionAdapter, seeded_globally
from workbench.contracts.component import Component
from workbench.contracts.generator import Streams
from workbench.registry.fingerprint import generators_in, top_package

T = TypeVar("T")


class Seeder:
    """Runs a component's code with the global generators seeded, and those of its own that it draws from.

    Its own are those like a script's ``rng = np.random.default_rng(1)``. All are left as they were found.
    """

    def __init__(self, component: Component, built_in: bool) -> None:
        self._component, self.built_in = component, built_in
        self._known_to_draw: set[tuple[int, str]] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker finds the generators in its own copy of the code."""
        return Seeder, (self._component, self.built_in)

    def call(self, work: Callable[[], T], streams: Streams, purpose: str) -> T:
        """``work`` may be called twice."""
        if self.built_in:
            return work()
        place, found = (streams.entropy, purpose), self._states()
        try:
            # The code's own generators are seeded only once it is seen to draw from them. Code that copies
            # one, or draws a design once and keeps it, must get the same numbers in any order of replicates.
            if place not in self._known_to_draw:
                try:
                    with seeded_globally(streams.rng(purpose)):
                        result = work()
                    if not self._moved(found):
                        return result
                except Exception:
                    if not self._moved(found):
                        raise
            seeded = self._seed(streams.rng(f"own {purpose}"))
            with seeded_globally(streams.rng(purpose)):
                result = work()
            if self._moved(seeded):
                self._known_to_draw.add(place)
            return result
        finally:
            for generator, state in zip(self._own, found, strict=True):
                _set_state(generator, state)

    @cached_property
    def _own(self) -> list[Any]:
        found: list[Any] = []
        for part in self._component.parts():
            if isinstance(part, Adapter):
                home = part.package if isinstance(part, FunctionAdapter) else None
                found += generators_in(part.wrapped, home)
            elif (package := top_package(type(part))) not in ("workbench", "workbench_plugins"):
                found += generators_in((type(part), vars(part)), home=package)
        return list({id(generator): generator for generator in found}.values())

    def _states(self) -> list[Any]:
        return [_state(generator) for generator in self._own]

    def _moved(self, states: list[Any]) -> bool:
        # Pickled, because a state may hold arrays.
        return bool(states) and pickle.dumps(states) != pickle.dumps(self._states())

    def _seed(self, rng: np.random.Generator) -> list[Any]:
        for generator in self._own:
            seed = rng.integers(2**32, size=4)
            if isinstance(generator, np.random.BitGenerator):
                generator.state = type(generator)(seed).state
            elif isinstance(generator, random.Random):
                generator.seed(seed.tobytes())
            else:
                # A RandomState's bit generator is in the list too. This clears its cached normal draw.
                generator.set_state({**_state(generator), "has_gauss": 0, "gauss": 0.0})
        return self._states()


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state(legacy=False)


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.BitGenerator):
        generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)
