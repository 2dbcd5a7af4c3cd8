from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

import workbench as wb
from workbench_plugins.methods.columns import chosen_by, kept_and_free
from workbench_plugins.methods.screening import best, screening_gains
from workbench_plugins.methods.sis import SIS


@dataclass(frozen=True)
class ISIS(SIS):
    """Iterated screening, which also finds columns that matter only together with others.

    Screen, let ``select`` choose among the screened, and refill the ``keep`` places with the columns that
    add most to the chosen ones. Repeat until the choice is stable or full, then run ``then``.
    """

    name = "isis"
    select: wb.Method = field(default=wb.named("scad(tune=bic)"), kw_only=True)
    rounds: Annotated[int, wb.Range(ge=1, le=1000)] = field(default=10, kw_only=True)

    def screen(self, data: wb.Data, rng: np.random.Generator) -> wb.IntArray:
        problem, room = wb.prepare(data), self.room(data)
        kept, free = kept_and_free(problem, data)
        if len(free) <= room:
            return np.union1d(kept, free)
        # The first round leaves places open, or a selection of all that it screened would end the search.
        screened = np.union1d(kept, best(screening_gains(data, kept), free, room - room // 3))
        seen = set()
        for _ in range(self.rounds):
            fit = self.select.fit(data.select(screened), rng)
            chosen = np.union1d(kept, screened[chosen_by(fit, self.select)])
            places = room - (len(chosen) - len(kept))
            if chosen.tobytes() in seen or not places:
                break
            seen.add(chosen.tobytes())
            gains = screening_gains(data, chosen)
            if not gains.any():
                break
            screened = np.union1d(chosen, best(gains, np.setdiff1d(free, chosen, assume_unique=True), places))
        return screened
