"""Sources of data, and what they know about it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import ClassVar

import numpy as np

from workbench.contracts.component import Component
from workbench.contracts.data import Data
from workbench.contracts.truth import Truth


@dataclass(frozen=True)
class Streams:
    """The independent random streams of one replicate of one scenario.

    Args:
        entropy: derived from the study's seed and the scenario.
        rep: the replicate's number, from 0.

    Example:
        >>> noise = wb.Streams(entropy=1, rep=0).rng("train").standard_normal(60)
    """

    entropy: int
    rep: int

    def rng(self, purpose: str) -> np.random.Generator:
        seed = np.random.SeedSequence(self.entropy, spawn_key=(self.rep, *_words(purpose)))
        return np.random.Generator(np.random.PCG64(seed))

    def fold_seed(self) -> int:
        return (self.entropy << 32) + self.rep


@lru_cache(maxsize=256)
def _words(text: str) -> tuple[int, ...]:
    """The text as one number, split as ``SeedSequence`` would split it, which takes it long."""
    number = int.from_bytes(text.encode())
    return tuple(number >> at & 0xFFFFFFFF for at in range(0, number.bit_length() or 1, 32))


def method_rng(seed: int) -> np.random.Generator:
    """A method's randomness in ``wb.fit``, ``wb.fit_table`` and a study's final model."""
    return np.random.default_rng([seed, 1])


@dataclass(frozen=True, eq=False)
class Replicate:
    """One draw of a scenario. Validation and test rows are drawn only if something needs them.

    Args:
        train: the training rows.
        truth: the model that they were drawn from; None for a real table.
        draw_validation: gives rows to tune on.
        draw_test: gives rows to score on.

    Example:
        >>> replicate = wb.Replicate(wb.Data(X[:40], y[:40]), draw_test=lambda: wb.Data(X[40:], y[40:]))
        >>> replicate.test.n
        20
    """

    train: Data
    truth: Truth | None = None
    draw_validation: Callable[[], Data] | None = None
    draw_test: Callable[[], Data] | None = None

    @cached_property
    def validation(self) -> Data | None:
        return None if self.draw_validation is None else self.draw_validation()

    @cached_property
    def test(self) -> Data | None:
        """Read its X through ``train.filled(test)``, so that missing cells are filled from training rows."""
        return None if self.draw_test is None else self.draw_test()

    def has(self, need: str) -> bool:
        sources = {"truth": self.truth, "validation": self.draw_validation, "test": self.draw_test}
        return sources.get(need, True) is not None

    def data_for(self, method: Component) -> Data:
        """The training rows, with the truth and validation rows only if the method declares the need."""
        needs = method.all_needs()
        return self.train.given(
            self.truth if "truth" in needs else None, self.validation if "validation" in needs else None
        )


@dataclass(frozen=True)
class ColumnSummary:
    """One column of a user's table, as a report lists it."""

    name: str
    role: str
    type: str
    values: str
    """The range, or the levels with the reference first."""
    missing: int
    label: str = ""


@dataclass(frozen=True)
class Description:
    """What a report says about a scenario, and how its replicates relate.

    Args:
        facts: computed properties by display name, such as the signal-to-noise ratio.
        notices: what a reader should be told of the data.
        overlap: test rows over training rows where replicates resplit one table; 0 where they are
            independent.
        note: explains the facts, under their table.
        columns: for a user's table, its ``columns``.
        references, smooth: and its properties of these names.

    Example:
        >>> wb.Description({"Signal-to-noise ratio": 2.4}, note="The ratio is of variances.")
    """

    facts: dict[str, float | str] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    overlap: float = 0.0
    note: str = ""
    columns: tuple[ColumnSummary, ...] = ()
    references: dict[str, str] = field(default_factory=dict)
    smooth: tuple[str, ...] = ()


@dataclass(frozen=True)
class Generator(Component):
    """Draws replicates. A simulation implements ``truth`` and ``sample``, and has a field ``n``.

    Example:
        >>> @dataclass(frozen=True)
        ... class OneSignal(wb.Generator):
        ...     name = "one_signal"
        ...     n: int = 50
        ...     def truth(self, rng): return wb.Truth(np.array([2.0, 0.0, 0.0]), sigma=1.0)
        ...     def sample(self, truth, n, rng):
        ...         X = rng.standard_normal((n, 3))
        ...         return wb.Data(X, X @ truth.beta + rng.standard_normal(n))
        >>> OneSignal().replicate(wb.Streams(entropy=1, rep=0)).train
        Data(n=50, p=3, family=gaussian)
    """

    kind = "generator"
    files: ClassVar[frozenset[str]] = frozenset()
    """The parameters that name files or hold data. Random streams ignore them, and a relative path in a
    study file is made to start from that file. One may hold another generator that reads files. An instance
    may set its own in ``__post_init__``."""

    def truth(self, rng: np.random.Generator) -> Truth:
        """Draw the model, once per replicate."""
        raise NotImplementedError

    def sample(self, truth: Truth, n: int, rng: np.random.Generator) -> Data:
        """Draw ``n`` rows from it."""
        raise NotImplementedError

    def sizes(self) -> tuple[int, int, int]:
        """The number of training, validation and test rows."""
        n: int = getattr(self, "n")  # noqa: B009
        return n, n, max(n, 1000)

    def replicate(self, streams: Streams) -> Replicate:
        """Override this instead where rows are not independent draws, as for a user's table."""
        n_train, n_validation, n_test = self.sizes()
        truth = self.truth(streams.rng("truth"))
        train = self.sample(truth, n_train, streams.rng("train"))
        return Replicate(
            train.with_seed(streams.fold_seed()),
            truth,
            lambda: self.sample(truth, n_validation, streams.rng("validation")),
            lambda: self.sample(truth, n_test, streams.rng("test")),
        )

    def describe(self, first: Replicate) -> Description:
        """Describe the scenario, given its first replicate."""
        return Description()

    def replications(self, asked: int | None) -> int:
        """How many replicates to run. ``asked`` is None if the study does not say."""
        return 100 if asked is None else asked

    def load(self) -> Generator:
        """This generator, holding in memory all that it reads from ``files``.

        A study calls it once and sends the result to each worker once. Workers may not see the same disk.
        """
        return self

    def fingerprint(self) -> str:
        """A digest of what was loaded: stored results are reused only while it stays the same."""
        digest = hashlib.sha256()
        for name in sorted(self.files):
            if (path := getattr(self, name)) is not None:
                with Path(path).open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def whole(self, streams: Streams) -> Data | None:
        """All the rows of a real table, to which each method is fitted once more for its final model."""
        return None
