"""Trying a plugin's draw in a worker, under the timeout, before the coordinator makes it too."""

from collections.abc import Mapping

import msgspec

from workbench.contracts.data import GAUSSIAN
from workbench.contracts.generator import Generator
from workbench.study.workers import payloads
from workbench.study.workers.job import TRUTH, Batch, Delivery, Item, Job, ResultRow, Scenario


class DrawProbe:
    """Takes generators with their entropy, by label. With no timeout it starts no process."""

    def __init__(self, generators: Mapping[str, tuple[Generator, int]], timeout: float | None) -> None:
        self._labels = list(generators) if timeout else []
        if self._labels:
            from workbench.study.workers.pool import WorkerPool

            scenarios = [
                Scenario(
                    label,
                    generator,
                    GAUSSIAN,
                    entropy,
                    metrics=(),
                    has_truth=True,
                    has_whole=False,
                    predicted_reps=0,
                    built_in=False,
                    described_rep=None,
                )
                for label, (generator, entropy) in generators.items()
            ]
            self._pool = WorkerPool(payloads.pack(Job(scenarios, [], [], built_in=False)), timeout)

    def succeeds(self, label: str, rep: int) -> bool:
        if label not in self._labels:
            return True
        deliveries: list[Delivery] = []
        self._pool.run(Batch(self._labels.index(label), [Item(rep, TRUTH)]), deliveries.append)
        return msgspec.json.decode(b"".join(part.lines for part in deliveries), type=ResultRow).status == "ok"

    def close(self) -> None:
        if self._labels:
            self._pool.close()
