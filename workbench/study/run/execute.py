"""Running a plan: resuming what is stored, computing the rest, and reading it all back."""

import dataclasses
import math
import os
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from workbench.analysis.records import Records, ScenarioInfo
from workbench.study.plan import limits
from workbench.study.plan.planning import Plan
from workbench.study.progress import Progress
from workbench.study.run import precision, rechecking, repeatability
from workbench.study.run.backlog import Backlog
from workbench.study.run.coordinator import Coordinator, RunOptions
from workbench.study.run.failures import FirstFailures
from workbench.study.store.folder import RunFolder
from workbench.study.store.manifest import Manifest
from workbench.study.store.pieces import Layout, StoredPiece
from workbench.study.store.reading import read_records
from workbench.study.store.row_writer import RowWriter
from workbench.study.store.status import FAILED, MISSING, STORED, UNSCORED, Retry, RunStatus, read_status
from workbench.study.workers.job import TRUTH_KEY, ResultRow
from workbench.study.workers.rows import encode

STOPPED = "Stopped early, because every fit so far has failed for one cause."
GOING_ON = " Once that is mended, add --retry-failed. Without it, the same command goes on to the other fits."


class Run:
    """Executes a plan. The constructor validates it and writes nothing."""

    def __init__(self, plan: Plan, folder: RunFolder | None, options: RunOptions) -> None:
        self.plan, self._folder, self._options = plan, folder, options
        self._path = folder.path if folder else None
        self._progress = Progress(options.progress)
        self._coordinator = Coordinator(plan, options, self._progress)
        self._retry = Retry(options.retry_failed, plan.study.timeout_seconds or math.inf)
        self._written: Manifest | None = None
        """The manifest that is in the folder."""
        _check_summary(plan.manifest)

    def preview(self) -> RunStatus:
        """What is stored and what is missing. Prints the notices that a run starts with, and fits nothing."""
        pieces = self._open(remove_damaged=False)
        return read_status(self.plan.manifest, pieces, self._retry)

    def complete(self) -> Records:
        """The caller holds the folder's lock."""
        writer = RowWriter(self._folder, self._open(remove_damaged=True))
        try:
            manifest = (
                self._compute_missing(writer, [])
                if self.plan.job.built_in
                else self._compute_with_checks(writer)
            )
        finally:
            self._coordinator.close()
        return read_records(manifest, writer.pieces, self._path)

    def _compute_with_checks(self, writer: RowWriter) -> Manifest:
        """Outside code is checked before the run, and after it in case it changed meanwhile."""
        changed_meanwhile = False
        while True:
            self._check_draws()
            confirmed = self._check_stored(writer)
            status = read_status(self.plan.manifest, writer.pieces, self._retry)
            rows = repeatability.check_fits(self.plan, status, confirmed, self._coordinator.compute)
            count = len(writer.pieces)
            manifest = self._compute_missing(writer, rows)
            if len(writer.pieces) == count:
                return manifest
            changed = self._recheck(manifest, writer, rechecking.FEWEST_AFTER_A_RUN).changed
            if not changed:
                return manifest
            unstable = self.plan.manifest.components[min(changed)]
            self._revise(changed, quietly=changed_meanwhile)
            self._write(self.plan.manifest)
            if changed_meanwhile:
                raise repeatability.unrepeatable(unstable)
            changed_meanwhile = True

    def _check_draws(self) -> None:
        for number, scenario in enumerate(self.plan.job.scenarios):
            if notice := repeatability.check_draws(self.plan, number, self._coordinator.compute):
                self._progress.say(f"{self.plan.manifest.components[scenario.key].label}: {notice}")
                manifest = self.plan.manifest.with_notice(scenario.key, notice)
                self.plan = dataclasses.replace(self.plan, manifest=manifest)

    def _check_stored(self, writer: RowWriter) -> set[str]:
        """Revise whatever no longer gives its stored results. Returns the keys of what still does."""
        while True:
            # A target precision may bring in any replicate that is stored.
            manifest = self.plan.manifest
            if self.plan.study.target_se:
                manifest = manifest.with_reps(dict.fromkeys(manifest.reps, self.plan.study.max_reps))
            outcome = self._recheck(manifest, writer, rechecking.FEWEST_BEFORE_REUSE)
            if not outcome.changed:
                return outcome.compared
            # The next revision is checked too: it may have rows if the manifest was damaged.
            self._revise(outcome.changed)

    def _recheck(self, manifest: Manifest, writer: RowWriter, fewest: int) -> rechecking.RecheckResult:
        rows = rechecking.sample(self.plan.job, Layout(manifest), writer.pieces, fewest)
        if fits := sum(row.method != TRUTH_KEY for row in rows):
            self._progress.say_if_shown(
                f"Checking code that is not built in: repeating {fits:,} of the stored fits."
            )
        outcome = rechecking.recheck(self.plan.job, rows, self._coordinator.compute)
        if outcome.timed_out:
            self._progress.say(
                f"{outcome.timed_out:,} of the stored fits timed out when repeated, so they are kept "
                "unchecked. A longer timeout checks them."
            )
        return outcome

    def _revise(self, changed: Collection[str], *, quietly: bool = False) -> None:
        """Give these components new keys, so that none of their stored results is used."""
        before = self.plan.manifest
        self._adopt(self.plan.revised({key: before.components[key].revision + 1 for key in changed}))
        for change in [] if quietly else self.plan.manifest.changes_since(before):
            self._progress.say(change)

    def _adopt(self, plan: Plan) -> None:
        self._coordinator.close()
        self.plan, self._coordinator = plan, Coordinator(plan, self._options, self._progress)

    def _compute_missing(self, writer: RowWriter, computed: list[ResultRow]) -> Manifest:
        """Also stores the rows already ``computed``. Returns the manifest, with the replications reached."""
        manifest, retry, study = self.plan.manifest, self._retry, self.plan.study
        generators = {scenario.key: scenario.generator for scenario in self.plan.job.scenarios}
        caps = [generators[scenario.key].replications(study.max_reps) for scenario in manifest.scenarios]
        while True:
            status = read_status(manifest, writer.pieces, retry)
            limits.check_storage(self._path, status.count(MISSING, UNSCORED))
            self._write(manifest)
            self._progress.say_if_shown(describe(status))
            # Whoever runs it again with the failures stored has seen them, and wants the rest.
            failures = FirstFailures(self.plan.job, watching=not status.count(STORED, FAILED, UNSCORED))
            for row in computed:
                writer.add(line := encode(row) + b"\n")
                failures.add(line)
                status.mark_stored(row)
            writer.store()
            computed = []
            if not status.is_complete:
                backlog = Backlog(status)
                self._coordinator.complete(backlog, writer, failures)
                if backlog.left and failures.is_hopeless:
                    self._progress.say(STOPPED + (GOING_ON if self._folder else ""))
                    return manifest
            if not study.target_se:
                return manifest
            checks = precision.review(read_records(manifest, writer.pieces, None), study.target_se, caps)
            reps = {s.key: check.reps for s, check in zip(manifest.scenarios, checks, strict=True)}
            if reps == manifest.reps:
                self._print_shortfalls(manifest, checks)
                return manifest
            manifest, retry = manifest.with_reps(reps), Retry(timeouts_below=retry.timeouts_below)
            _check_summary(manifest)

    def _open(self, remove_damaged: bool) -> list[StoredPiece]:
        folder = self._folder
        for line in dict.fromkeys(self._how_files_were_read()):
            self._progress.say(line)
        if folder is None:
            return []
        if earlier := folder.earlier_manifest():
            self._written = earlier
            if revisions := earlier.revisions():
                self._adopt(self.plan.revised(revisions))
            for change in self.plan.manifest.changes_since(earlier):
                self._progress.say(change)
        intact, damaged = folder.pieces()
        for path in damaged:
            self._progress.say(f"{path.name} is damaged, so what it held is computed again.")
            if remove_damaged:
                path.unlink()
        return list(intact)

    def _write(self, manifest: Manifest) -> None:
        if (folder := self._folder) is None:
            return
        if self.plan.reads_files:
            manifest = replace(manifest, base=_relative_base(folder, self.plan))
        if earlier := self._written:
            covered = manifest.covers(earlier, may_grow=bool(self.plan.study.target_se))
            if not covered and (kept := folder.set_outputs_aside()):
                self._progress.say(f"The report and tables of the study that was here are now in {kept}")
            manifest = manifest.after(earlier)
        folder.write_manifest(manifest)
        self._written = manifest

    def _how_files_were_read(self) -> Iterator[str]:
        manifest = self.plan.manifest
        readers: dict[str, list[ScenarioInfo]] = {}
        for stored, info in zip(manifest.scenarios, manifest.study.scenarios, strict=True):
            if (digest := manifest.components[stored.key].files) is not None:
                readers.setdefault(digest, []).append(info)
        for infos in readers.values():
            for name, fact in infos[0].facts.items():
                # What differs over a sweep is not about the file, and is left to the report.
                if all(info.facts.get(name) == fact for info in infos):
                    yield f"{name}: {fact if isinstance(fact, str) else f'{fact:,.7g}'}"
            yield from (notice for info in infos for notice in info.notices)

    def _print_shortfalls(self, manifest: Manifest, checks: list[precision.PrecisionCheck]) -> None:
        for info, check in zip(manifest.study.scenarios, checks, strict=True):
            if check.shortfall:
                at_cap = info.reps >= self.plan.study.max_reps
                why = "the cap is reached" if at_cap else "more splits of these rows cannot reach it"
                self._progress.say(
                    f"{info.label}: after {info.reps:,} replications {check.shortfall}; {why}."
                )


def load_records(folder: RunFolder) -> Records:
    manifest = folder.manifest()
    intact, damaged = folder.pieces()
    for path in damaged:
        Progress(True).say(f"{path.name} is damaged and left out. Running the study again replaces it.")
    return read_records(manifest, intact, folder.path)


def describe(status: RunStatus) -> str:
    parts = {
        "stored": status.count(STORED),
        "stored as failed (--retry-failed runs them again)": status.count(FAILED),
        "to score again": status.count(UNSCORED),
        "to run": status.count(MISSING),
    }
    return f"Fits: {', '.join(f'{count:,} {what}' for what, count in parts.items() if count)}."


def _check_summary(manifest: Manifest) -> None:
    fits = sum(info.reps for info in manifest.study.scenarios) * len(manifest.methods)
    limits.check_summary(fits, len(manifest.metrics))


def _relative_base(folder: RunFolder, plan: Plan) -> str:
    base, start = plan.base.resolve(), folder.path.resolve()
    return os.path.relpath(base, start).replace(os.sep, "/") if base.anchor == start.anchor else str(base)
