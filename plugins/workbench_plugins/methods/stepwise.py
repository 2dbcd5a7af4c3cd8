"""The selection of applied papers: by a fixed criterion or level, with nothing to tune."""

import math
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Literal

import numpy as np

import workbench as wb
from workbench_plugins.counts import rows_in_use, sample_size, screening_size
from workbench_plugins.methods.likelihood import empty_model
from workbench_plugins.methods.models import LeastSquares
from workbench_plugins.methods.ols import OLS
from workbench_plugins.methods.search import Rule, Search
from workbench_plugins.methods.wald import with_naive_intervals

ALONE = "Each p-value tests its variable apart from the others, and not its coefficient in the joint fit."
CUT_SHORT = (
    "The search was cut short: among so many columns, noise keeps entering until y is fitted exactly. "
    "Try a smaller alpha, or forward(tune=ebic); max_size sets another limit."
)


@dataclass(frozen=True)
class ByRule(wb.Method):
    """Implement ``select``. The selected variables are then fitted without a penalty."""

    supports = frozenset({"loss", "offset", "status", "entry", "strata"})
    estimates_dispersion = True
    default_rule: ClassVar[Rule] = Rule(penalty=2.0)
    criterion: Literal["aic", "bic"] | None = None
    alpha: Annotated[float, wb.Range(gt=0, lt=1)] | None = None

    def __post_init__(self) -> None:
        if self.criterion is not None and self.alpha is not None:
            raise ValueError("give criterion or alpha, not both")

    @property
    def tunable(self) -> bool:
        return False

    def warm_up(self) -> None:
        import scipy.special  # noqa: F401

    def rule(self, data: wb.Data) -> Rule:
        if self.criterion is None:
            return self.default_rule if self.alpha is None else Rule(alpha=self.alpha)
        return Rule(penalty=2.0 if self.criterion == "aic" else math.log(sample_size(data)))

    def select(self, model: LeastSquares, data: wb.Data) -> wb.Selection:
        """``model`` starts with the kept columns alone, and must end with the selected ones."""
        raise NotImplementedError

    def path(self, data: wb.Data, rng: np.random.Generator, grid: wb.Grid | None = None) -> wb.Path:
        model = empty_model(data)
        found, problem = self.select(model, data), model.problem
        found = replace(found, notices=(*problem.notices(data), *found.notices))
        if len(found.support) > model.kept and (len(found.support) >= model.rows - 1 or model.separates):
            # There is no unpenalised fit to speak of, so the host stands one in, as for any selector.
            return wb.selection_path(found, data, rng)
        columns, values, converged, intercepts = model.solution()
        path = problem.to_path(
            columns, values, intercepts=intercepts, converged=converged, notices=found.notices
        )
        return with_naive_intervals(path, data, found.p_values)


@dataclass(frozen=True)
class Backward(ByRule):
    """Backward elimination: from the full model, drop the least useful variable while that is an improvement.

    It goes by ``criterion``, which is aic unless ``alpha`` is given: it then drops the variable with the
    largest p-value while that is above ``alpha``. A factor stays or goes whole.
    """

    name = "backward"

    def refuses(self, data: wb.Data) -> str | None:
        return _no_full_model(data)

    def select(self, model: LeastSquares, data: wb.Data) -> wb.Selection:
        _fill(model)
        list(Search(model, self.rule(data), room=0).steps(adds=False, drops=True))
        return wb.Selection(support=np.array(model.columns, dtype=np.intp))


@dataclass(frozen=True)
class Stepwise(ByRule):
    """Stepwise selection: add or drop one variable at a time, until neither is an improvement.

    It goes by ``criterion``, which is aic unless ``alpha`` is given: variables then enter with a p-value
    below ``alpha``, and leave with one above it. A factor enters or leaves whole. ``max_size`` limits the
    variables. Without it, a search among enough columns to fit y exactly stops at n / ln n variables.
    """

    name = "stepwise"
    start: Literal["empty", "full"] = field(default="empty", kw_only=True)
    max_size: Annotated[int, wb.Range(ge=1)] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start == "full" and self.max_size is not None:
            raise ValueError("max_size needs start=empty")

    def refuses(self, data: wb.Data) -> str | None:
        return _no_full_model(data) if self.start == "full" else None

    def select(self, model: LeastSquares, data: wb.Data) -> wb.Selection:
        room, most = model.rows - 2 - model.kept, self.max_size
        if is_capped := most is None and sum(each.size for each in model.by_width) > room:
            room, most = min(room, model.rows // 2), screening_size(data)
        if self.start == "full":
            _fill(model)
        search = Search(model, self.rule(data), room, most)
        list(search.steps(adds=True, drops=True))
        notices = [CUT_SHORT] if is_capped and search.is_cut_short else []
        return wb.Selection(support=np.array(model.columns, dtype=np.intp), notices=notices)


@dataclass(frozen=True)
class Univariable(ByRule):
    """Univariable selection: test each variable alone, and fit together those with a p-value below ``alpha``.

    That is 0.05 unless a ``criterion`` is given, which a variable must then improve. A factor has one test.
    The tests adjust for kept columns, and their p-values are not adjusted for their number.
    """

    name = "univariable"
    default_rule = Rule(alpha=0.05)

    def select(self, model: LeastSquares, data: wb.Data) -> wb.Selection:
        p_values, passed = np.full(data.p, np.nan), np.zeros(data.p, dtype=bool)
        for variables in [] if model.is_saturated else model.by_width:
            moves = model.additions(variables)
            p_values[moves.variables] = model.p_values(moves, adding=True)[:, None]
            passed[moves.variables] = self.rule(data).worth(model, moves, adding=True)[:, None] > 0
        chosen = passed.nonzero()[0]
        support = np.union1d(np.array(model.columns, dtype=np.intp), chosen)
        if len(support) < model.rows - 1:
            model.add(chosen)
        return wb.Selection(support=support, p_values=p_values, notices=[ALONE])


def _no_full_model(data: wb.Data) -> str | None:
    n = rows_in_use(data)
    if data.p >= n - 1 and (count := len(OLS().columns(data))) >= n - 1:
        return f"it starts from all {count} columns, which need more than {count + 1} rows; try stepwise"
    return None


def _fill(model: LeastSquares) -> None:
    model.add(np.sort(np.concatenate([np.arange(0), *(each.ravel() for each in model.by_width)])))
