from dataclasses import dataclass
from typing import Annotated

import numpy as np

import workbench as wb


@dataclass(frozen=True)
class MatchingPursuit(wb.Method):
    """Orthogonal matching pursuit: add the column most correlated with the residuals, and refit.

    The number of steps is tuned, up to ``max_steps`` or half the rows.
    """

    name = "omp"
    max_steps: Annotated[int, wb.Range(ge=1)] = 20

    def refuses(self, data: wb.Data) -> str | None:
        return None if data.family.is_least_squares else "matching pursuit needs a numeric outcome"

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        problem = wb.prepare(data)
        weights = problem.usable_weights(data.penalty_weights)
        chosen, waiting = np.flatnonzero(weights == 0), (weights > 0) & np.isfinite(weights)
        most = min(self.max_steps, data.n // 2, int(waiting.sum()))
        steps = np.arange(most + 1) if grid is None else grid["steps"]

        fits = [wb.refit(problem, chosen)]
        while len(fits) <= steps.max() and waiting.any():
            residuals = problem.y - problem.columns(fits[-1].columns) @ fits[-1].values[0]
            gradient_size = np.abs(problem.cross(residuals))[waiting] / weights[waiting]
            if gradient_size.max() <= wb.TOLERANCE * problem.gradient_scale:
                break
            column = np.flatnonzero(waiting)[gradient_size.argmax()]
            chosen, waiting[column] = np.append(chosen, column), False
            fits.append(wb.refit(problem, chosen))

        # A fold may run out of columns before the grid does; its last model then stands for the rest.
        coefs = np.zeros((len(steps), len(chosen)))
        chosen = np.sort(chosen)
        for row, step in enumerate(steps):
            fit = fits[min(step, len(fits) - 1)]
            coefs[row, np.searchsorted(chosen, fit.columns)] = fit.values[0]
        return problem.to_path(chosen, coefs, {"steps": steps}, notices=problem.notices(data))
