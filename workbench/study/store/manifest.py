"""manifest.json: the study that was last asked of a run folder. docs/run-folder.md describes it."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec
from msgspec.structs import replace

from workbench.analysis.records import StudyInfo
from workbench.study.keys import HOST, Provenance

FORMAT = 1
MOST_NAMED = 4


class FormatHeader(msgspec.Struct, frozen=True, kw_only=True):
    """What every format will start with."""

    product: str = ""
    format: int = 0


class StoredScenario(msgspec.Struct, frozen=True):
    key: str
    metrics: list[str]
    """The keys of the metrics that apply to it."""
    has_finals: bool = False


class Manifest(FormatHeader, frozen=True, kw_only=True):
    """The three lists of keys run parallel to those of ``study``."""

    product: str = HOST
    format: int = FORMAT
    study: StudyInfo
    scenarios: list[StoredScenario]
    methods: list[str]
    metrics: list[str]
    components: dict[str, Provenance]
    """What each key stands for, those of earlier studies in this folder included; the latest comes last."""
    base: str | None = None
    """From the run folder to where the scenarios' relative paths start, if any reads a file."""

    def __post_init__(self) -> None:
        for name in ("scenarios", "methods", "metrics"):
            if len(getattr(self, name)) != len(getattr(self.study, name)):
                raise ValueError(f"its {name} do not match those of its study")

    @property
    def reps(self) -> dict[str, int]:
        """By scenario key."""
        return {
            stored.key: info.reps for stored, info in zip(self.scenarios, self.study.scenarios, strict=True)
        }

    def with_reps(self, reps: dict[str, int]) -> "Manifest":
        pairs = zip(self.scenarios, self.study.scenarios, strict=True)
        scenarios = [replace(info, reps=reps[stored.key]) for stored, info in pairs]
        return replace(self, study=replace(self.study, scenarios=scenarios))

    def with_notice(self, scenario: str, notice: str) -> "Manifest":
        scenarios = [
            replace(info, notices=[*dict.fromkeys([*info.notices, notice])])
            if stored.key == scenario
            else info
            for stored, info in zip(self.scenarios, self.study.scenarios, strict=True)
        ]
        return replace(self, study=replace(self.study, scenarios=scenarios))

    def with_keys(self, new: Mapping[str, str], components: Iterable[Provenance]) -> "Manifest":
        return replace(
            self,
            scenarios=[
                replace(stored, key=new[stored.key], metrics=[new[key] for key in stored.metrics])
                for stored in self.scenarios
            ],
            methods=[new[key] for key in self.methods],
            metrics=[new[key] for key in self.metrics],
            components={each.key: each for each in components},
        )

    def revisions(self) -> dict[str, int]:
        """The latest revision of each revised component, by its key at revision 0."""
        revised = sorted(
            (each for each in self.components.values() if each.revision),
            key=lambda each: each.revision,
        )
        return {replace(each, revision=0).key: each.revision for each in revised}

    def after(self, earlier: "Manifest") -> "Manifest":
        kept = {key: each for key, each in earlier.components.items() if key not in self.components}
        return replace(self, components=kept | self.components)

    def covers(self, earlier: "Manifest", *, may_grow: bool) -> bool:
        """Whether this study's results will include all of the earlier one's."""
        reps_now = self.reps
        return {*earlier.methods, *earlier.metrics} <= {*self.methods, *self.metrics} and all(
            key in reps_now and (may_grow or reps_now[key] >= reps) for key, reps in earlier.reps.items()
        )

    def replacements(self, earlier: "Manifest") -> Iterator[tuple[Provenance, Provenance]]:
        """Each component that is new under a known spec or label, with the one that had it before."""
        by_spec = {(each.kind, each.spec): each for each in earlier.components.values()}
        by_label = {(each.kind, each.label): each for each in earlier.components.values()}
        for key, each in self.components.items():
            before = by_spec.get((each.kind, each.spec)) or by_label.get((each.kind, each.label))
            if before and key not in earlier.components and each.twin <= before.twin:
                yield each, before

    def changes_since(self, earlier: "Manifest") -> list[str]:
        """A sentence for each reason why stored results cannot be reused."""
        reasons: dict[tuple[str, str], list[str]] = {}
        for each, before in self.replacements(earlier):
            if each.host != before.host:
                return [f"Recomputing everything: {each.change_since(before)}."]
            reasons.setdefault((each.noun, each.change_since(before)), []).append(each.label)
        return [f"Recomputing {_some(noun, labels)}: {reason}." for (noun, reason), labels in reasons.items()]


def _some(noun: str, labels: list[str]) -> str:
    if len(labels) == 1:
        return f"{noun} {labels[0]}"
    return f"{len(labels)} {noun}s" if len(labels) > MOST_NAMED else f"{noun}s {', '.join(labels)}"
