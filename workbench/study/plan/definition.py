"""A study as its author states it, in a file or in Python."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from workbench import registry
from workbench.analysis.records import Claim, Published
from workbench.errors import UsageError, suggest
from workbench.system.files import read_text

MOST_REPS = 10_000_000
LARGEST_STUDY_FILE = 10_000_000
SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}

Reps = Annotated[int, msgspec.Meta(ge=1, le=MOST_REPS)]
USUAL_CAP = 10_000


class Study(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The keys of a study file. From Python, a spec may also be a component, a function or an estimator."""

    title: str | None = None
    description: str = ""
    plugins: list[str] = []
    methods: list[Any] | None = None
    data: list[Any]
    metrics: list[Any] | None = None
    tune: Any = None
    reps: Reps | None = None
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 1
    common_random_numbers: bool = False
    timeout: str | float | None = None
    target_se: dict[str, Annotated[float, msgspec.Meta(gt=0)]] = {}
    max_reps: Reps = USUAL_CAP
    claims: list[Claim] = []
    published: list[Published] = []

    @property
    def timeout_seconds(self) -> float | None:
        if self.timeout is None:
            return None
        match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*", str(self.timeout))
        seconds = float(match[1]) * SECONDS_IN.get(match[2] or "s", 0) if match else 0
        if seconds <= 0:
            raise UsageError(f"timeout must be a length of time such as 30s, 5m or 2h, not {self.timeout!r}")
        return seconds


@dataclass(frozen=True)
class Source:
    """A study, and where it came from."""

    study: Study
    name: str
    base: Path = Path()
    """Where its relative paths start."""


def define(keys: Mapping[str, Any]) -> Study:
    """Check a study's keys and values. A value of None stands for the default."""
    given = {key: _plain(key, value) for key, value in keys.items() if value is not None}
    _check_keys(given, Study, "")
    for key, form in (("claims", Claim), ("published", Published)):
        if isinstance(given.get(key), list):
            for number, table in enumerate(given[key], 1):
                _check_keys(table, form, f" in [[{key}]] number {number}")
    if not given.get("data"):
        raise UsageError("a study needs data, such as linear(n=60, p=8, beta=[3, 1.5])")
    if given.get("max_reps", USUAL_CAP) != USUAL_CAP and not given.get("target_se"):
        raise UsageError(
            "max_reps caps the replications added to reach target_se; give that too, or use reps"
        )
    for key in ("methods", "metrics"):
        if given.get(key) == []:
            raise UsageError(f"{key} is empty; name some, or leave it out for the defaults")
    try:
        study = msgspec.convert(given, Study)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        raise UsageError(f"{place.rstrip('`')}: {problem}".replace("`", "").replace(" | null", "")) from None
    _ = study.timeout_seconds
    return study


def read(study: str | Path, overrides: Mapping[str, Any]) -> Source:
    """A study file, or the bundled study of that name, with some of its values replaced."""
    path = locate(study)
    try:
        if path.stat().st_size > LARGEST_STUDY_FILE:
            raise UsageError(f"a study file may have at most {LARGEST_STUDY_FILE:,} bytes")
        keys = tomllib.loads(read_text(path))
        stated = define(keys)
    except (OSError, ValueError, RecursionError) as error:
        hint = ". For a table, use: workbench compare FILE --target COLUMN" if path.suffix != ".toml" else ""
        raise UsageError(f"{study}: {error}{hint}") from None
    changes = {key: value for key, value in overrides.items() if value is not None}
    plugins = [*(str(path.parent / plugin) for plugin in stated.plugins), *changes.get("plugins", ())]
    keys = {"title": path.stem, **keys, **changes, "plugins": plugins}
    return Source(define(keys), path.stem, path.parent)


def locate(study: str | Path) -> Path:
    path = Path(study).expanduser()
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise UsageError(f"there is no study file {study}")
    try:
        return registry.study_file(str(study))
    except UsageError:
        if Path(f"{study}.toml").is_file():
            raise UsageError(f"there is no bundled study {study}. Did you mean {study}.toml?") from None
        raise


def _plain(key: str, value: Any) -> Any:
    """Wrap a single spec in a list, splice in a sweep's, and convert numpy's integers."""
    if key in ("methods", "data", "metrics", "plugins"):
        items = list(value) if isinstance(value, list | tuple) else [value]
        items = [each for item in items for each in (item if isinstance(item, list) else [item])]
        return [str(item) if isinstance(item, Path) else item for item in items]
    if key in ("reps", "seed", "max_reps") and hasattr(value, "item"):
        return value.item()
    return value


def _check_keys(table: object, form: type[msgspec.Struct], place: str) -> None:
    for key in table if isinstance(table, dict) else ():
        if key not in form.__struct_fields__:
            hint = suggest(str(key), form.__struct_fields__)
            if key in Study.__struct_fields__:
                hint = "The study's own keys go above the first [[table]]."
            raise UsageError(f"unknown key {key!r}{place}. {hint}")
