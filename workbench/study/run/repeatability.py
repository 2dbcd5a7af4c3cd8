"""Refusing, before a run, outside code whose numbers would depend on the worker or repeat one replicate."""

from collections.abc import Collection, Sequence

import msgspec

from workbench.errors import UsageError
from workbench.study.keys import Provenance
from workbench.study.plan.planning import Plan
from workbench.study.run.rechecking import Compute, recheck
from workbench.study.store.status import FAILED, MISSING, UNSCORED, RunStatus
from workbench.study.workers.job import ALL_ROWS, DRAW, TRUTH, Batch, DrawDigest, Item, ResultRow

MOST_DRAWS = 20
"""Discrete data may coincide by chance, but not so often."""
ONE_TABLE = (
    "Every replicate has the same rows, so the results vary only with the folds and the methods' draws."
)
REMEDIES = {
    "generator": "draws other data each time it is asked for the same replicate. Draw only from the rng "
    "that it is given, and keep nothing between calls",
    "method": "gives another fit each time it is given the same data. Draw only from an argument rng (give "
    "another program a seed from rng.integers(2**31)), and keep nothing between calls",
    "metric": "gives another score each time it is given the same fit. Draw only from np.random, keep "
    "nothing between calls, and take times from fit.seconds",
}


def check_draws(plan: Plan, number: int, compute: Compute) -> str | None:
    """Draw a replicate twice and two replicates once. Returns any notice that the scenario should have."""
    scenario = plan.job.scenarios[number]
    if scenario.built_in or scenario.described_rep is None:
        return None
    provenance = plan.manifest.components[scenario.key]
    most = min(scenario.generator.replications(MOST_DRAWS), MOST_DRAWS)
    several = plan.manifest.reps[scenario.key] > 1 or bool(plan.study.target_se)
    first, *others = range(scenario.described_rep, max(most, scenario.described_rep + 1))

    def draws(*batches: Sequence[int]) -> list[tuple[int, DrawDigest]]:
        rows = compute([Batch(number, [Item(rep, DRAW) for rep in reps]) for reps in batches if reps])
        return [(row.rep, msgspec.json.decode(row.params, type=DrawDigest)) for row in rows if row.params]

    # Two replicates are drawn in separate batches, and then together in reverse order.
    drawn = dict(draws([first], others[:1] if several else []))
    again = dict(draws(sorted(drawn, reverse=True)))
    if any(drawn[rep].sample != draw.sample for rep, draw in again.items()):
        raise unrepeatable(provenance)
    if first in drawn and drawn[first].sample[0] != provenance.first_draw:
        raise unrepeatable(provenance)

    def are_copies() -> bool:
        return several and len(drawn) > 1 and len({draw.rows for draw in drawn.values()}) == 1

    def tests_on_training_rows() -> bool:
        return bool(drawn) and all(draw.tests_on_training_rows for draw in drawn.values())

    for rep in others:
        if rep not in drawn and (are_copies() or tests_on_training_rows()):
            drawn.update(draws([rep]))
    remedy = (
        "If it simulates, draw from an argument rng and set no seed inside it. If it returns a real table, "
        "pass wb.table(frame, target) in its place"
    )
    if are_copies() and scenario.has_truth:
        raise UsageError(f"scenario {provenance.label} draws the same data for every replicate. {remedy}")
    if tests_on_training_rows():
        raise UsageError(f"scenario {provenance.label} draws test rows that are its training rows. {remedy}")
    return ONE_TABLE if are_copies() else None


def check_fits(
    plan: Plan, status: RunStatus, confirmed: Collection[str], compute: Compute
) -> list[ResultRow]:
    """Run each outside method and metric twice on two replicates, in the first scenario where it works.

    Those ``confirmed`` by their stored results are left out. Returns the rows that the run lacked.
    """
    job, components, gained = plan.job, plan.manifest.components, []
    unchecked = {key for key, each in components.items() if not each.built_in} - {*confirmed}
    numbers = {method.key: number for number, method in enumerate(job.methods)}
    for number, (scenario, block) in enumerate(zip(job.scenarios, status.states, strict=True)):
        if scenario.described_rep is None or not ((block == MISSING) | (block == UNSCORED)).any():
            continue
        states = block[-ALL_ROWS:, -TRUTH:]
        scores = any(job.metrics[i].key in unchecked for i in scenario.metrics)
        methods = [numbers[method.key] for method in job.methods if scores or method.key in unchecked]
        batches = [
            Batch(number, items)
            for rep in range(len(states))[scenario.described_rep :][:2]
            if (items := [Item(rep, method) for method in methods if states[rep, method] != FAILED])
        ]
        rows = compute(batches)
        outcome = recheck(job, [row for row in rows if row.status != "failed"], compute, in_one_process=True)
        if outcome.changed:
            raise unrepeatable(next(each for key, each in components.items() if key in outcome.changed))
        unchecked -= outcome.compared
        gained += [row for row in rows if states[row.rep, numbers[row.method]] == MISSING]
    return gained


def unrepeatable(provenance: Provenance) -> UsageError:
    return UsageError(f"{provenance.noun} {provenance.label} {REMEDIES[provenance.kind]}")
