"""The keys that identify stored results and random streams."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from workbench import specs
from workbench.contracts.component import Component
from workbench.contracts.generator import Generator, Replicate
from workbench.registry.fingerprint import source_fingerprint
from workbench.sparse import as_arrays

HOST = "varsel-workbench"
HOST_FOLDER = Path(__file__).parents[1]
CELLS_HASHED = 100_000
PRESENTATION = ("analysis", "cli", "gallery", "report", "scaffold", "testing")
"""The host's packages that cannot affect a stored number. All other code counts, wherever it moves."""


class Code(msgspec.Struct, frozen=True):
    name: str
    package: str
    version: str
    source: str


class Provenance(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that decides a component's results. Its key is a digest of everything but the label."""

    kind: str
    label: str
    identity: str
    code: list[Code]
    host: str
    seed: int | None = None
    files: str | None = None
    first_draw: str | None = None
    common_random_numbers: bool = False
    twin: int = 0
    """Numbers outside components with the same hashes, which may still differ in something not hashed."""
    revision: int = 0
    """How often it was found to give other results than those stored, with all else unchanged."""

    @property
    def key(self) -> str:
        code = [msgspec.structs.astuple(part) for part in self.code]
        scenario: list[object] = [self.seed, self.files, self.first_draw]
        if self.common_random_numbers:
            scenario.append("common random numbers")
        return digest(self.kind, self.identity, code, self.host, *scenario, self.twin, self.revision)

    @property
    def noun(self) -> str:
        return "scenario" if self.kind == "generator" else self.kind

    @property
    def spec(self) -> str:
        """The identity without digests of code, by which an edited function is still recognised."""
        return specs.without_code(self.identity)

    @property
    def built_in(self) -> bool:
        # What was passed from Python may hold outside code, even inside an estimator of ours.
        return all(part.package == HOST for part in self.code) and self.spec == self.identity

    def change_since(self, earlier: "Provenance") -> str:
        """Why results stored under the earlier one cannot be reused."""
        if self.host != earlier.host:
            return f"{HOST} changed from version {earlier.host} to {self.host}"
        if self.spec != earlier.spec:
            return "the parameters changed"
        if self.seed != earlier.seed:
            return f"the seed changed from {earlier.seed} to {self.seed}"
        if self.common_random_numbers != earlier.common_random_numbers:
            return f"common random numbers are now {'on' if self.common_random_numbers else 'off'}"
        for now, then in zip(self.code, earlier.code, strict=False):
            if now.version != then.version:
                return f"{now.package} changed from version {then.version} to {now.version}"
            if now != then:
                if self.spec != self.identity:
                    return f"the code or values of {now.name} changed"
                return f"the code of {now.name} changed"
        if self.identity != earlier.identity:
            return "the code changed"
        if self.files != earlier.files:
            return "the input changed"
        if self.first_draw != earlier.first_draw:
            return "the generator draws different data now"
        return (
            "running it again gave other results, so a file, program, setting or library that it uses changed"
        )


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


@cache
def host_version() -> str:
    """With a digest of the host's own numerical code, as two commits may share a version number."""
    return f"{version(HOST)}+{source_fingerprint(HOST_FOLDER, PRESENTATION)[:8]}"


def provenance(label: str, component: Component) -> Provenance:
    """For a generator, this leaves out where its files lie."""
    if isinstance(component, Generator) and component.files:
        identity = " of ".join(map(specs.without_files, _readers(component)))
    else:
        identity = specs.identity(component)
    return Provenance(
        kind=component.kind, label=label, identity=identity, code=code_of(component), host=host_version()
    )


def _readers(generator: Generator) -> list[Generator]:
    """Itself, and the generators that are among its ``files`` because they read some."""
    inner = (getattr(generator, name) for name in sorted(generator.files))
    return [generator, *(part for each in inner if isinstance(each, Generator) for part in _readers(each))]


def is_built_in(component: Component) -> bool:
    return provenance("", component).built_in


def number_twins(provenances: Iterable[Provenance]) -> list[Provenance]:
    """Built-in specs that mean the same share their results. Outside code is run under each of its labels."""
    counts: Counter[str] = Counter()
    found = []
    for each in provenances:
        found.append(each if each.built_in else msgspec.structs.replace(each, twin=counts[each.key]))
        counts[each.key] += 1
    return found


def entropy(seed: int, generator: Generator, common_random_numbers: bool = False) -> int:
    spec = None if common_random_numbers else " of ".join(map(specs.stream_spec, _readers(generator)))
    return int(digest(seed, spec), 16)


def stream(method: Component) -> str:
    return digest(specs.stream_spec(method))


def sample_digest(first: Replicate) -> str:
    """Catches a change that a generator's own code does not show, such as one in numpy's streams.

    Single precision keeps another machine's rounding out of it.
    """
    hashed = hashlib.sha256()
    truth = () if first.truth is None else (first.truth.beta,)
    beside_y = first.train.beside_y
    if "strata" in beside_y:
        beside_y["strata"] = np.unique(beside_y["strata"], return_inverse=True)[1]
    with np.errstate(over="ignore"):
        for array in (*as_arrays(first.train.rows.held()), first.train.y, *truth, *beside_y.values()):
            hashed.update(array.ravel()[:CELLS_HASHED].astype("<f4").tobytes())
    return hashed.hexdigest()[:16]


def code_of(component: Component) -> list[Code]:
    origins = ((getattr(part, "name", part.kind), specs.origin(part)) for part in component.parts())
    return [Code(name, origin.package, origin.version, origin.source_hash) for name, origin in origins]
