"""Running a plan: resuming what is stored, computing the rest, and reading it all back."""

import math
import os
from collections.abc import Iterator
from contextlib import closing

from msgspec.structs import replace

from workbench.records import Records
from workbench.study import limits, precision
from workbench.study.backlog import Backlog
from workbench.study.coordinator import Coordinator, Options
from workbench.study.folder import RunFolder
from workbench.study.manifest import Manifest
from workbench.study.pieces import Piece
from workbench.study.plan import Plan
from workbench.study.progress import Progress
from workbench.study.reading import read_records
from workbench.study.shelf import Shelf
from workbench.study.stock import FAILED, MISSING, STORED, UNSCORED, Retry, Stock, take_stock


class Run:
    """Making one refuses a study that cannot be run, and touches nothing."""

    def __init__(self, plan: Plan, folder: RunFolder | None, options: Options) -> None:
        self.plan, self._folder = plan, folder
        self._path = folder.path if folder else None
        self._progress = Progress(options.progress)
        self._coordinator = Coordinator(plan, options, self._progress)
        self._retry = Retry(options.retry_failed, plan.study.timeout_seconds or math.inf)
        _check_summary(plan.manifest)

    def preview(self) -> Stock:
        """What a run would find, and what it would say first."""
        manifest, pieces = self._open(mend=False)
        return take_stock(manifest, pieces, self._retry)

    def complete(self) -> Records:
        """The caller holds the folder's lock."""
        manifest, pieces = self._open(mend=True)
        shelf, retry, study = Shelf(self._folder, pieces), self._retry, self.plan.study
        generators = {scenario.key: scenario.generator for scenario in self.plan.job.scenarios}
        caps = [generators[scenario.key].replications(study.max_reps) for scenario in manifest.scenarios]
        with closing(self._coordinator):
            while True:
                stock = take_stock(manifest, shelf.pieces, retry)
                limits.check_storage(self._path, stock.count(MISSING, UNSCORED))
                if self._folder:
                    self._folder.write_manifest(manifest)
                self._progress.tell(describe(stock))
                if not stock.is_complete:
                    self._coordinator.complete(Backlog(stock), shelf)
                if not study.target_se:
                    break
                verdicts = precision.review(read_records(manifest, shelf.pieces, None), study.target_se, caps)
                reps = {s.key: verdict.reps for s, verdict in zip(manifest.scenarios, verdicts, strict=True)}
                if reps == manifest.reps:
                    self._tell_shortfalls(manifest, verdicts)
                    break
                manifest, retry = manifest.with_reps(reps), Retry(timeouts_below=retry.timeouts_below)
                _check_summary(manifest)
        return read_records(manifest, shelf.pieces, self._path)

    def _open(self, mend: bool) -> tuple[Manifest, list[Piece]]:
        manifest, folder = self.plan.manifest, self._folder
        for line in dict.fromkeys(self._how_files_were_read()):
            self._progress.say(line)
        if folder is None:
            return manifest, []
        if any(scenario.generator.files for scenario in self.plan.job.scenarios):
            manifest = replace(manifest, base=_route(folder, self.plan))
        if earlier := folder.earlier_manifest():
            for change in manifest.changes_since(earlier):
                self._progress.say(change)
            covered = manifest.covers(earlier, may_grow=bool(self.plan.study.target_se))
            if mend and not covered and (kept := folder.set_outputs_aside()):
                self._progress.say(f"The report and tables of the study that was here are now in {kept}")
            manifest = manifest.after(earlier)
        sound, damaged = folder.pieces()
        for path in damaged:
            self._progress.say(f"{path.name} is damaged, so what it held is computed again.")
            if mend:
                path.unlink()
        return manifest, list(sound)

    def _how_files_were_read(self) -> Iterator[str]:
        manifest = self.plan.manifest
        reading = {scenario.key for scenario in self.plan.job.scenarios if scenario.generator.files}
        for stored, info in zip(manifest.scenarios, manifest.study.scenarios, strict=True):
            if stored.key in reading:
                for name, fact in info.facts.items():
                    yield f"{name}: {fact if isinstance(fact, str) else f'{fact:,.7g}'}"
                yield from info.notices

    def _tell_shortfalls(self, manifest: Manifest, verdicts: list[precision.Verdict]) -> None:
        for info, verdict in zip(manifest.study.scenarios, verdicts, strict=True):
            if verdict.shortfall:
                at_cap = info.reps >= self.plan.study.max_reps
                why = "the cap is reached" if at_cap else "more splits of these rows cannot reach it"
                self._progress.say(
                    f"{info.label}: after {info.reps:,} replications {verdict.shortfall}; {why}."
                )


def load_records(folder: RunFolder) -> Records:
    manifest = folder.manifest()
    sound, damaged = folder.pieces()
    for path in damaged:
        Progress(True).say(f"{path.name} is damaged and left out. Running the study again replaces it.")
    return read_records(manifest, sound, folder.path)


def describe(stock: Stock) -> str:
    parts = {
        "stored": stock.count(STORED),
        "stored as failed (--retry-failed runs them again)": stock.count(FAILED),
        "to score again": stock.count(UNSCORED),
        "to run": stock.count(MISSING),
    }
    return f"Fits: {', '.join(f'{count:,} {what}' for what, count in parts.items() if count)}."


def _check_summary(manifest: Manifest) -> None:
    fits = sum(info.reps for info in manifest.study.scenarios) * len(manifest.methods)
    limits.check_summary(fits, len(manifest.metrics))


def _route(folder: RunFolder, plan: Plan) -> str:
    base, start = plan.base.resolve(), folder.path.resolve()
    return os.path.relpath(base, start).replace(os.sep, "/") if base.anchor == start.anchor else str(base)
