"""A short list of rules that say which method to use where.

The first rule whose conditions hold applies, and the last has none. This is a shallow tree whose splits may
join conditions, so it finds a corner that no single split would reveal. Half of the replicates suggest the
rules, and the other half must confirm each rule and each condition.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import permutations
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from workbench.analysis.contest import CHOOSING, MEASURING, Contest
from workbench.analysis.settings import binned
from workbench.analysis.uncertainty import ALPHA
from workbench.arrays import BoolArray, FloatArray, IntArray

MOST_RULES = 5
MOST_CONDITIONS = 3
MOST_THRESHOLDS = 40
PRICE, NOISE_PRICE = 0.02, 0.2
"""A rule, and each of its conditions, must save these shares: of what the best single rule saves, and of the
standard error of a difference between methods, summed over the scenarios."""
STARTS, BEAM = 3, 12


@dataclass(frozen=True, eq=False)
class Condition:
    setting: str
    relation: Literal["at least", "at most", "=", "other than"]
    value: float | str | None
    holds: BoolArray


class Rule(NamedTuple):
    conditions: tuple[Condition, ...]
    method: int


def applied(rules: Sequence[Rule], scenarios: int) -> IntArray:
    """For each scenario, the number of the first rule that holds; ``len(rules)`` if none does."""
    first = np.full(scenarios, len(rules))
    for number, rule in reversed(list(enumerate(rules))):
        first[np.all([condition.holds for condition in rule.conditions], axis=0)] = number
    return first


def policy(rules: Sequence[Rule], scenarios: int) -> IntArray:
    return np.array([rule.method for rule in rules])[applied(rules, scenarios)]


def suggested(contest: Contest, settings: pl.DataFrame) -> list[Rule]:
    """The rules of least mean regret on the choosing half, as far as a greedy search finds them."""
    losses, errors = contest.losses(CHOOSING)
    defaults = [Rule((), method) for method in contest.barred(losses).sum(axis=0).argsort()[:STARTS].tolist()]
    if not (conditions := list(conditions_on(settings))):
        return defaults[:1]
    search = _Search(conditions, losses, 0.0)
    saved = search.cost(defaults[:1]) - search.cost(search.extended(defaults[:1]))
    noise = np.median(np.sqrt(((errors - errors[:, [defaults[0].method]]) ** 2).sum(axis=(0, 2))))
    price = max(PRICE * saved, NOISE_PRICE * noise, 1e-9 * np.abs(losses).sum())
    search = _Search(conditions, contest.barred(losses), price)
    # The best method overall may owe that to one corner, and another default then needs fewer rules.
    return min((search.grown([default]) for default in defaults), key=search.cost)


def confirmed(contest: Contest, rules: list[Rule]) -> list[Rule]:
    """Drop rules, conditions and methods, the weakest first, until the measuring half needs all the rest."""
    scenarios, tried = len(contest.labels), len(rules) - 1
    while len(rules) > 1:
        own, doubts = policy(rules, scenarios), []
        for simpler, level in _simpler(rules, ALPHA / tried):
            other = policy(simpler, scenarios)
            p = contest.behind(own, [other], own != other, MEASURING)[0] if (own != other).any() else np.inf
            doubts.append((p / level, simpler))
        doubt, simpler = max(doubts, key=lambda pair: pair[0])
        if doubt < 1:
            break
        rules = simpler
    return rules


def shortened(rules: list[Rule], settings: pl.DataFrame) -> list[Rule]:
    """The same choice in every scenario, by fewer rules and conditions if the search finds them."""
    if len(rules) < 3:
        return rules
    own = policy(rules, settings.height)
    search = _Search(list(conditions_on(settings)), 1.0 * (own[:, None] != np.arange(own.max() + 1)), 0.01)
    found = (search.grown([Rule((), method)]) for method in np.unique(own).tolist())
    return min([rules, *found], key=search.cost)


def _simpler(rules: list[Rule], level: float) -> Iterator[tuple[list[Rule], float]]:
    """Each list with one thing less, and the level at which it must be shown to be worse."""
    for i, rule in enumerate(rules[:-1]):
        yield [*rules[:i], *rules[i + 1 :]], level
        for dropped in rule.conditions:
            rest = tuple(condition for condition in rule.conditions if condition is not dropped)
            yield [*rules[:i], Rule(rest, rule.method), *(rules[i + 1 :] if rest else [])], ALPHA
    for method, other in permutations(dict.fromkeys(rule.method for rule in rules), 2):
        yield [rule._replace(method=other) if rule.method == method else rule for rule in rules], ALPHA
    # The default too must beat the rule before it, or that rule's method might as well be used there.
    yield [*rules[:-2], Rule((), rules[-2].method)], ALPHA


def conditions_on(settings: pl.DataFrame) -> Iterator[Condition]:
    """Of those that pick the same scenarios only one, preferring a setting that all have, then a number."""
    seen = set()
    for column in sorted(settings, key=lambda column: (column.has_nulls(), column.dtype == pl.String)):
        found = [Condition(column.name, "=", None, column.is_null().to_numpy())]
        for value in binned(column, MOST_THRESHOLDS).drop_nulls().unique().sort():
            if column.dtype == pl.String:
                tests = {"=": column == value, "other than": column != value}
            else:
                tests = {"at least": column >= value, "at most": column <= value}
            found += [
                Condition(column.name, relation, value, holds.fill_null(False).to_numpy())  # type: ignore[arg-type]
                for relation, holds in tests.items()
            ]
        for condition in found:
            if 0 < condition.holds.sum() < len(column) and (key := condition.holds.tobytes()) not in seen:
                seen.add(key)
                yield condition


class _Search:
    def __init__(self, conditions: list[Condition], losses: FloatArray, price: float) -> None:
        self.conditions, self.losses, self.price = conditions, losses, price
        self.holds = np.array([condition.holds for condition in conditions], dtype=float)

    def cost(self, rules: Sequence[Rule]) -> float:
        return float(self._lost(rules).sum() + self.price * sum(1 + len(rule.conditions) for rule in rules))

    def grown(self, rules: list[Rule]) -> list[Rule]:
        while len(rules) <= MOST_RULES and self.cost(longer := self.extended(rules)) < self.cost(rules):
            rules = longer
            # An earlier rule was a compromise, which the new one may have made needless.
            for i in reversed(range(len(rules) - 1)):
                others = [*rules[:i], *rules[i + 1 :]]
                rules = min(others, rules, self._inserted(others, i), key=self.cost)
        return rules

    def extended(self, rules: list[Rule]) -> list[Rule]:
        """With the best further rule, as the last exception or the first."""
        return min(
            (self._inserted(rules, place) for place in sorted({len(rules) - 1, 0})[::-1]), key=self.cost
        )

    def _lost(self, rules: Sequence[Rule]) -> FloatArray:
        return np.asarray(self.losses[np.arange(len(self.losses)), policy(rules, len(self.losses))])

    def _inserted(self, rules: list[Rule], place: int) -> list[Rule]:
        reached = applied(rules, len(self.losses)) >= place
        gains = (self._lost(rules)[:, None] - self.losses) * reached[:, None]
        limits = gains.clip(0).sum(axis=0)
        best, method = -np.inf, 0
        box: tuple[int, ...] = ()
        for candidate in np.argsort(-limits, kind="stable").tolist():
            if limits[candidate] > best and (found := self._best_box(gains[:, candidate]))[0] > best:
                (best, box), method = found, candidate
        return [*rules[:place], Rule(tuple(self.conditions[j] for j in sorted(box)), method), *rules[place:]]

    def _best_box(self, gain: FloatArray) -> tuple[float, tuple[int, ...]]:
        """A beam search for the conditions under which the gains have the largest sum, less their price."""
        boxes: list[tuple[int, ...]] = [()]
        best: tuple[float, tuple[int, ...]] = -np.inf, (0,)
        for depth in range(1, MOST_CONDITIONS + 1):
            inside = np.array([self.holds[list(box)].prod(axis=0) for box in boxes])
            sums = (inside * gain) @ self.holds.T
            box, added = np.unravel_index(sums.argmax(), sums.shape)
            if (net := sums[box, added] - self.price * depth) > best[0]:
                best = net, (*boxes[box], int(added))
            if depth == MOST_CONDITIONS:
                break
            # A box that loses may hold a corner that gains, so those that stand out are followed too.
            sizes = inside @ self.holds.T
            contrasts = (sums - sizes * gain.mean()) / np.sqrt(1 + sizes * (len(gain) - sizes))
            followed = np.concatenate([np.argsort(-score, axis=None)[:BEAM] for score in (sums, contrasts)])
            pairs = zip(*np.unravel_index(followed, sums.shape), strict=True)
            boxes = list(dict.fromkeys(tuple(sorted({*boxes[box], int(added)})) for box, added in pairs))
        return best


def wording(rule: Rule, settings: pl.DataFrame) -> str:
    """``settings`` are of the scenarios that the rule governs, and its limits are drawn in to those."""
    parts = []
    for name in dict.fromkeys(condition.setting for condition in rule.conditions):
        values = settings[name].unique().sort().to_list()
        own = [condition for condition in rule.conditions if condition.setting == name]
        relations = {condition.relation for condition in own}
        if len(values) == 1:
            parts.append(f"no {name}" if values[0] is None else f"{name} = {shown(values[0])}")
        elif "other than" in relations:
            parts.append(f"{name} other than {' or '.join(str(condition.value) for condition in own)}")
        elif len(relations) > 1:
            parts.append(f"{name} from {shown(values[0], ROUND_FLOOR)} to {shown(values[-1], ROUND_CEILING)}")
        elif "at least" in relations:
            parts.append(f"{name} at least {shown(values[0], ROUND_FLOOR)}")
        else:
            parts.append(f"{name} at most {shown(values[-1], ROUND_CEILING)}")
    return " and ".join(parts)


def shown(value: float | str, rounding: str | None = None) -> str:
    """A number of many digits gets three. A limit is rounded outwards, so that its value stays inside."""
    if isinstance(value, str):
        return value
    is_short = value.is_integer() or value == float(f"{value:.5g}")
    return f"{value if is_short else float(Context(3, rounding).create_decimal(value)):.10g}"
