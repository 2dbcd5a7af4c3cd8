"""Running some stored fits of outside code again, since no hash sees all that such code depends on."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from workbench.study.store import pieces
from workbench.study.store.pieces import Layout, StoredPiece
from workbench.study.workers.job import TRUTH, TRUTH_KEY, Batch, Item, Job, ResultRow, Scenario, Stopped
from workbench.study.workers.stored_selection import PER_COLUMN

Compute = Callable[[Sequence[Batch]], list[ResultRow]]
"""Runs batches where the study runs them, and stores nothing."""

FEWEST_BEFORE_REUSE, FEWEST_AFTER_A_RUN = 3, 1
ONE_MORE_FOR_EVERY, MOST = 25, 50
"""Of a method's fits in a scenario, the fewest are repeated, and one more for every 25, up to 50."""
RELATIVE_TOLERANCE = 1e-6
"""Above another machine's rounding, and below any figure that a report shows."""
SHARE_TAKEN_FOR_ZERO = 1e-12


class RecheckResult(NamedTuple):
    changed: set[str]
    """The keys of the components that gave other results."""
    compared: set[str]
    """The keys of the methods and metrics whose numbers were compared."""
    timed_out: int


def has_outside_code(job: Job, scenario: Scenario, method: int) -> bool:
    if not scenario.built_in or method == TRUTH:
        return not scenario.built_in
    return not (job.methods[method].built_in and all(job.metrics[i].built_in for i in scenario.metrics))


def sample(job: Job, layout: Layout, stored: Sequence[StoredPiece], fewest: int) -> list[ResultRow]:
    """Rows of each scenario and method with outside code, spread evenly from the first to the last.

    Failures are left out: they hold no number, and may take a timeout or a crash to repeat.
    """
    cells = [
        scenario.key + key
        for scenario in job.scenarios
        for key, number in _method_numbers(job).items()
        if has_outside_code(job, scenario, number)
    ]
    wanted = (pl.col("scenario") + pl.col("method")).is_in(cells) & (pl.col("status") != "failed")
    sources: list[StoredPiece] = []
    index = []
    for current in pieces.current_rows(stored, layout):
        columns = ("scenario", "method", "metrics", "rep", "row")
        index.append(current.index.filter(wanted).select(*columns, source=pl.lit(len(sources))))
        sources.append(current.piece)
    chosen: dict[int, list[int]] = defaultdict(list)
    # Rows with other metrics were scored at another time, so each kind is sampled.
    for _, group in pl.concat(index).sort("rep").group_by("scenario", "method", "metrics") if index else ():
        count = min(fewest + group.height // ONE_MORE_FOR_EVERY, MOST, group.height)
        places = np.linspace(0, group.height - 1, count).round().astype(int)
        for source, row in group[places].select("source", "row").iter_rows():
            chosen[source].append(row)
    frames = (pieces.take(sources[source], np.array(rows)).collect() for source, rows in chosen.items())
    return [ResultRow(*row) for frame in frames for row in frame.iter_rows()]


def recheck(
    job: Job, rows: Sequence[ResultRow], compute: Compute, *, in_one_process: bool = False
) -> RecheckResult:
    """Compute the rows again, in reverse order, which exposes state that is kept between calls."""
    fresh = {_place(row): row for row in compute(_batches(job, rows, in_one_process))}
    # A process may have been killed from outside, so only a second failure counts as a change.
    if failing := [row for row in rows if _fails_anew(row, fresh[_place(row)])]:
        fresh |= {_place(row): row for row in compute(_batches(job, failing, in_one_process))}
    changed, compared = set(), set()
    for scenario in job.scenarios:
        pairs = [(row, fresh[_place(row)]) for row in rows if row.scenario == scenario.key]
        causes = {key for old, new in pairs for key in _causes(job, scenario, old, new)}
        # If the data changed, that explains every other difference.
        changed |= {scenario.key} if scenario.key in causes else causes
        for old, new in pairs:
            if old.values is not None and new.values is not None:
                compared |= {old.method, *(_scores(old).keys() & _scores(new).keys())}
    return RecheckResult(changed, compared, sum(row.timeout is not None for row in fresh.values()))


def _batches(job: Job, rows: Sequence[ResultRow], in_one_process: bool) -> list[Batch]:
    scenarios = {scenario.key: number for number, scenario in enumerate(job.scenarios)}
    methods = _method_numbers(job)
    items: dict[tuple[int, int], list[Item]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (scenarios[row.scenario], -row.rep, methods[row.method])):
        scored = _scores(row)
        unscored = {
            i: Stopped("is not checked") for i, metric in enumerate(job.metrics) if metric.key not in scored
        }
        item = Item(row.rep, methods[row.method], stopped=unscored, seconds=row.seconds)
        items[scenarios[row.scenario], 0 if in_one_process else row.rep].append(item)
    return [Batch(scenario, its_items) for (scenario, _), its_items in items.items()]


def _causes(job: Job, scenario: Scenario, old: ResultRow, new: ResultRow) -> Iterator[str]:
    """The outside components that account for what differs. Built-ins differ only by rounding."""
    if new.status == "failed" and new.timeout:
        return
    method = next((method for method in job.methods if method.key == old.method), None)
    outside_method = [method.key] if method and not method.built_in else []
    outside_scenario = [] if scenario.built_in else [scenario.key]
    if not _same_fit(old, new):
        yield from outside_method or outside_scenario
        return
    before, now = _scores(old), _scores(new)
    for metric in (job.metrics[number] for number in scenario.metrics):
        if metric.key not in before or (metric.key not in now and new.timeout):
            continue
        if metric.key in now and _same_score(before[metric.key], now[metric.key]):
            continue
        if not old.is_linear:
            # Without coefficients, its scores are all that can show a change in the method.
            yield from outside_method
        if not metric.built_in:
            yield metric.key
        else:
            yield from (
                (outside_method or outside_scenario)
                if metric.needs_path or not old.is_linear
                else (outside_scenario or outside_method)
            )


def _same_fit(old: ResultRow, new: ResultRow) -> bool:
    if old.status != new.status or old.support != new.support:
        return False
    for name in PER_COLUMN:
        before, now = (np.array(getattr(row, name) or [], dtype=float) for row in (old, new))
        if before.shape != now.shape or not np.allclose(
            before, now, RELATIVE_TOLERANCE, SHARE_TAKEN_FOR_ZERO, equal_nan=True
        ):
            return False
    columns = np.union1d(old.columns or [], new.columns or [])
    both = np.zeros((2, len(columns) + 1))
    for numbers, row in zip(both, (old, new), strict=True):
        numbers[np.searchsorted(columns, row.columns or [])] = row.values or []
        numbers[-1] = row.intercept or 0.0
    sizes = np.abs(both).max(axis=0)
    allowed = RELATIVE_TOLERANCE * sizes + SHARE_TAKEN_FOR_ZERO * sizes.max()
    return bool((np.abs(both[0] - both[1]) <= allowed).all())


def _same_score(old: float | None, new: float | None) -> bool:
    if old is None or new is None:
        return old is new
    return abs(old - new) <= RELATIVE_TOLERANCE * max(abs(old), abs(new))


def _scores(row: ResultRow) -> dict[str, float | None]:
    """By metric, without those that failed."""
    faults = msgspec.json.decode(row.faults) if row.faults else {}
    scores = zip((row.metrics or "").split(), row.scores or (), strict=True)
    return {key: value for key, value in scores if key not in faults}


def _fails_anew(old: ResultRow, new: ResultRow) -> bool:
    return not new.timeout and (new.status == "failed" or not _scores(old).keys() <= _scores(new).keys())


def _place(row: ResultRow) -> tuple[str, str, int]:
    return row.scenario, row.method, row.rep


def _method_numbers(job: Job) -> dict[str, int]:
    return {TRUTH_KEY: TRUTH} | {method.key: number for number, method in enumerate(job.methods)}
