import math
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import numpy as np

import workbench as wb
from workbench_plugins.methods.columns import chosen_by, kept_and_free
from workbench_plugins.methods.halves import DOUBT, Rounds, halves

FEWEST_UNITS = 4


@dataclass(frozen=True)
class Stability(wb.Method):
    """Stability selection: the variables that ``then`` picks on most random halves of the rows.

    On each half it counts the first ``size`` variables of the path, or with ``size=tuned`` those of the
    tuned fit. By default that is sqrt(0.8 p), or as many as ``pilot`` selects on all rows if those are more.
    Those shares are its scores. Variables with a share of ``cutoff`` get their coefficients from ``refit``.
    Meinshausen and Bühlmann bound the expected number of false selections by ``size^2 / ((2 cutoff - 1) p)``
    if the noise variables are exchangeable: about 4 at sqrt(0.8 p). ``max_false`` sets the size from it.
    It draws ``pairs`` of halves at a time, for up to ``rounds`` rounds, while a share is near the cutoff.
    """

    name = "stability"
    supports = frozenset({"loss", "positive", "no_intercept", "offset", "status", "entry", "strata"})
    stream_parameters = frozenset({"then", "cutoff", "size", "pairs", "refit"})
    then: wb.Method = field(default=wb.named("lasso"))
    cutoff: Annotated[float, wb.Range(gt=0, le=1)] = 0.6
    size: Annotated[int, wb.Range(ge=1)] | Literal["tuned"] | None = None
    pairs: Annotated[int, wb.Range(ge=1, le=10_000)] = 25
    refit: wb.Method = field(default=wb.named("ridge"))
    pilot: wb.Method = field(default=wb.named("mcp(tune=cv(rule=one_se))"), kw_only=True)
    max_false: Annotated[float, wb.Range(gt=0)] | None = field(default=None, kw_only=True)
    rounds: Rounds = field(default=5, kw_only=True)

    def __post_init__(self) -> None:
        if self.max_false is not None and (self.size is not None or self.cutoff <= 0.5):
            raise ValueError("max_false needs a cutoff above 0.5, and takes the place of size")

    @property
    def guarantee(self) -> wb.Guarantee | None:
        return None if self.max_false is None else wb.Guarantee("false_selections", self.max_false)

    @property
    def own_loss(self) -> wb.Loss | None:
        # Least squares in the pilot or the refit would bring the outliers back.
        return self.then.own_loss

    @property
    def tunable(self) -> bool:
        return False

    def refuses(self, data: wb.Data) -> str | None:
        if (data.n if data.groups is None else len(np.unique(data.groups))) < FEWEST_UNITS:
            return f"it needs at least {FEWEST_UNITS} {'rows' if data.groups is None else 'groups'} to halve"
        if reason := self.then.obstacle(data):
            return reason
        return self.refit.unsupported(data.constraints)

    def shares(self, data: wb.Data, rng: np.random.Generator) -> tuple[wb.FloatArray, bool]:
        """The share of halves that pick each column, and whether all their fits converged."""
        _, free = kept_and_free(wb.prepare(data), data)
        size = self.size or self._default_size(data, free, rng)
        counts, converged, deepest = np.zeros(data.p), True, 0
        is_free = np.isin(np.arange(data.p), free)
        for drawn in 2 * self.pairs * np.arange(1, self.rounds + 1):
            for half in halves(data, self.pairs, rng):
                picked, done, deepest = self._pick(half, is_free, size, deepest, rng)
                counts[picked] += 1
                converged &= done
            margin = DOUBT * math.sqrt(self.cutoff * (1 - self.cutoff) / drawn)
            if (np.abs(counts[free] / drawn - self.cutoff) >= margin).all():
                break
        return counts / drawn, converged

    def _pick(
        self,
        half: wb.Data,
        is_free: wb.BoolArray,
        size: int | Literal["tuned"],
        deepest: int,
        rng: np.random.Generator,
    ) -> tuple[wb.IntArray, bool, int]:
        """The columns, whether their fit converged, and how far along its path any half has had to go."""
        if size == "tuned":
            fit = self.then.fit(half, rng)
            return chosen_by(fit, self.then), fit.converged, deepest
        # The end of a path costs most, so first go only a little further than other halves had to.
        for method in (*_shortened(self.then, half, deepest + deepest // 4 + 3), self.then):
            path = method.checked_path(half, rng)
            picked, index = _first(path, half, is_free, size)
            if len(picked) == size:
                break
        return picked, bool(path.converged[index]), max(deepest, index)

    def _default_size(self, data: wb.Data, free: wb.IntArray, rng: np.random.Generator) -> int:
        if self.max_false is not None:
            return math.floor(math.sqrt(self.max_false * (2 * self.cutoff - 1) * len(free)) + 1e-9)
        # Picking most of the columns, or nearly as many as a half has rows, would make noise look stable.
        usual = min(math.ceil(math.sqrt(0.8 * len(free))), len(free) // 2, data.n // 4)
        # But with fewer places than there are clear effects, those would crowd one another out.
        # The pilot's folds are fixed: the size moves every share, and more halves would not average that out.
        pilot = self.pilot.fit(data.with_seed(0), rng.spawn(1)[0])
        clear = np.isin(chosen_by(pilot, self.pilot), free).sum()
        return max(1, usual, int(clear))

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        problem = wb.prepare(data)
        kept, free = kept_and_free(problem, data)
        shares, converged = self.shares(data, rng)
        shares[kept] = 1.0
        columns = np.sort(np.concatenate([kept, free[shares[free] >= self.cutoff]]))
        fit = self.refit.fit(data.select(columns), rng)
        return wb.Path(
            fit.coef,
            fit.intercept,
            columns=columns,
            p=data.p,
            converged=np.array([converged and fit.converged]),
            notices=problem.notices(data),
            selections=wb.Selection(support=columns, scores=shares, bound=self._bound(shares[free])),
        )

    def _bound(self, shares: wb.FloatArray) -> float | None:
        if self.cutoff <= 0.5 or not len(shares):
            return None
        return float(min(shares.sum() ** 2 / ((2 * self.cutoff - 1) * len(shares)), len(shares)))


def _shortened(method: wb.Method, data: wb.Data, count: int) -> list[wb.Method]:
    """The method with only the first ``count`` lambdas of its grid, if those are known without a fit."""
    if type(method) is not wb.Penalized or method.lam is not None or count >= method.n_lambdas:
        return []
    if method.penalty.entry_rate is None or not method.penalty.shape.sparse:
        return []
    ratio = (method.lambda_ratio or method.usual_ratio(data)) ** ((count - 1) / (method.n_lambdas - 1))
    return [replace(method, n_lambdas=count, lambda_ratio=ratio)]


def _first(path: wb.Path, data: wb.Data, free: wb.BoolArray, size: int) -> tuple[wb.IntArray, int]:
    """The largest effects and index of the first candidate with ``size`` free columns, or of the last."""
    counted = free[path.columns]
    columns, values = path.columns[counted], path.values[:, counted]
    enough = np.count_nonzero(values, axis=1) >= size
    index = int(enough.argmax()) if enough.any() else len(path) - 1
    effects = np.abs(values[index]) * wb.prepare(data).x_scale[columns]
    largest = np.argsort(-effects, kind="stable")[:size]
    return columns[largest[effects[largest] > 0]], index
