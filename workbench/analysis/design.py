"""The settings in which a study's scenarios, or its methods, differ, and the lines that they form.

A number inside a setting has a name of its own: ``beta.floor`` for ``beta=random(10, floor=2)``, and
``beta.value`` and ``beta.count`` for ``beta=repeat(1, 5)``. Those of a design inside another are its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

from workbench.analysis.records import MethodInfo, Scalar, ScenarioInfo
from workbench.errors import UsageError
from workbench.specs.notation import Call, expand_repeats, parse, render

Settings = dict[str, Scalar]
KIND = "generator"
"""The setting that holds the name at the head of a spec."""
HOLE = Call("·")
"""Stands in a list for a number that has become a setting of its own."""


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True)
class Line:
    """Scenarios or methods that differ in one number, in its rising order."""

    labels: list[str]
    positions: list[float]
    tied: list[str]
    """Other numbers that rise or fall with it, as p may with n."""


class Design:
    """Settings by label, from each one's parameters. Parameters that are not scalars come as spec text."""

    def __init__(self, parameters: Mapping[str, Mapping[str, Any]]) -> None:
        self.settings = _flattened(parameters)

    @classmethod
    def of_scenarios(cls, scenarios: Sequence[ScenarioInfo]) -> "Design":
        return cls({info.label: {KIND: info.generator, **_unwrapped(info.parameters)} for info in scenarios})

    @classmethod
    def of_methods(cls, methods: Sequence[MethodInfo]) -> "Design":
        # A default solver follows from the other parameters, so it counts only if nothing else differs.
        by_solver = len({method.problem for method in methods}) < len(methods)
        calls = {method.label: _node(method.spec if by_solver else method.problem) for method in methods}
        return cls(
            {
                label: {KIND: call.name, **dict(call.keywords)} if isinstance(call, Call) else {KIND: call}
                for label, call in calls.items()
            }
        )

    def varying(self, labels: Iterable[str] | None = None) -> list[str]:
        """The settings that differ between those that have them."""
        seen: dict[str, set[Scalar]] = defaultdict(set)
        for label in self.settings if labels is None else labels:
            for name, value in self.settings[label].items():
                seen[name].add(value)
        return [name for name, values in seen.items() if len(values) > 1]

    def outermost_first(self, names: Iterable[str], labels: Sequence[str]) -> list[str]:
        """In order of how rarely they change from one label to the next: that of ``each`` in a spec."""
        steps = list(pairwise(self.settings[label] for label in labels))
        return sorted(names, key=lambda name: sum(before.get(name) != own.get(name) for before, own in steps))

    def find(self, name: str) -> str | None:
        """The varying setting of this name, or the only one that ends in it: ``floor`` for ``beta.floor``."""
        varying = self.varying()
        if name in varying:
            return name
        nested = [full for full in varying if full.endswith(f".{name}")]
        if len(nested) > 1:
            raise UsageError(f"{name} could be {' or '.join(nested)}; write one of those")
        return nested[0] if nested else None

    def lines(self, x: str, labels: Iterable[str] | None = None) -> list[Line]:
        """All that have the number ``x``, grouped by their other settings. A line may have one point.

        If no two differ in ``x`` alone, the numbers that rise or fall with it are allowed to differ too.
        """
        chosen = self.settings if labels is None else labels
        placed = {
            label: float(self.settings[label][x])
            for label in chosen
            if is_number(self.settings[label].get(x))
        }
        others = [name for name in self.varying(placed) if name != x]
        lines = self._grouped(placed, others, [])
        if len(lines) < len(placed):
            return lines
        tied = [name for name in others if self._moves_with(name, placed)]
        return self._grouped(placed, [name for name in others if name not in tied], tied)

    def sweeps(self, x: str, labels: Iterable[str] | None = None) -> list[Line]:
        """The lines of two points or more."""
        return [line for line in self.lines(x, labels) if len(line.labels) > 1]

    def _grouped(self, placed: Mapping[str, float], fixed: Sequence[str], tied: list[str]) -> list[Line]:
        groups: dict[object, dict[float, str]] = defaultdict(dict)
        for label, position in placed.items():
            groups[tuple(self.settings[label].get(name) for name in fixed)].setdefault(position, label)
        return [Line([on[x] for x in sorted(on)], sorted(on), tied) for on in groups.values()]

    def _moves_with(self, name: str, placed: Mapping[str, float]) -> bool:
        pairs: set[tuple[float, Any]] = {(x, self.settings[label].get(name)) for label, x in placed.items()}
        if len(pairs) != len(set(placed.values())) or not all(is_number(value) for _, value in pairs):
            return False
        steps = [after - before for (_, before), (_, after) in pairwise(sorted(pairs))]
        return all(step > 0 for step in steps) or all(step < 0 for step in steps)


def _unwrapped(parameters: Mapping[str, Scalar]) -> Mapping[str, Scalar]:
    """A parameter that has the ``n`` draws the rows. Its settings join the others, unless names clash."""
    for name, value in () if "n" in parameters else parameters.items():
        call = _node(value)
        inner = dict(call.keywords) if isinstance(call, Call) else {}
        if "n" in inner:
            texts = {
                f"{name}.{key}" if key in parameters else key: own if isinstance(own, Scalar) else render(own)
                for key, own in inner.items()
            }
            return {**texts, **parameters, name: call.name}
    return parameters


def _flattened(parameters: Mapping[str, Mapping[str, Any]], prefix: str = "") -> dict[str, Settings]:
    found: dict[str, Settings] = {label: {} for label in parameters}
    for name in dict.fromkeys(name for own in parameters.values() for name in own):
        values = {label: own[name] for label, own in parameters.items() if name in own}
        for label, settings in _split(prefix + name, values).items():
            found[label] |= settings
    return found


def _split(name: str, values: Mapping[str, Any]) -> dict[str, Settings]:
    """One parameter as settings. Calls of one name, and lists of one pattern, are taken apart."""
    if len(distinct := set(values.values())) == 1:
        return {label: {name: _scalar(value)} for label, value in values.items()}
    parsed = {value: _node(value) for value in distinct}
    calls: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    lists: dict[str, tuple[Any, ...]] = {}
    found: dict[str, Settings] = {}
    for label, value in values.items():
        node = parsed[value]
        found[label] = {name: _scalar(node)}
        if isinstance(node, Call) and not node.args:
            found[label] = {name: node.name}
            calls[node.name][label] = dict(node.keywords)
        elif isinstance(node, tuple) and all(map(is_number, items := expand_repeats(node))):
            lists[label] = items
    for keywords in calls.values():
        for label, inner in _flattened(keywords, f"{name}.").items():
            found[label] |= inner
    return found | (_by_position(name, lists) or _by_run(name, lists))


def _by_position(name: str, lists: Mapping[str, tuple[Any, ...]]) -> dict[str, Settings]:
    """For lists of one length that differ in one place, which is counted from 1."""
    if len({len(items) for items in lists.values()}) != 1:
        return {}
    places = [i for i, column in enumerate(zip(*lists.values(), strict=True)) if len(set(column)) > 1]
    if len(places) != 1:
        return {}
    (i,) = places
    return {
        label: {name: render((*items[:i], HOLE, *items[i + 1 :])), f"{name}.{i + 1}": items[i]}
        for label, items in lists.items()
    }


def _by_run(name: str, lists: Mapping[str, tuple[Any, ...]]) -> dict[str, Settings]:
    """For lists with equally many runs of equal numbers, that differ in one or two values or counts."""
    alike: dict[int, dict[str, Settings]] = defaultdict(dict)
    for label, items in lists.items():
        runs = [(value, len(list(run))) for value, run in groupby(items)]
        alike[len(runs)][label] = {
            f"{name}.{part}{i if len(runs) > 1 else ''}": number
            for i, run in enumerate(runs, 1)
            for part, number in zip(("value", "count"), run, strict=True)
        }
    found = {}
    for group in alike.values():
        first = next(iter(group.values()))
        differing = [key for key in first if any(own[key] != first[key] for own in group.values())]
        if len(differing) in (1, 2):
            numbers = [HOLE if key in differing else number for key, number in first.items()]
            pattern = tuple(
                value if count == 1 else Call("repeat", (value, count))
                for value, count in zip(numbers[::2], numbers[1::2], strict=True)
            )
            for label, own in group.items():
                found[label] = {name: _scalar(pattern), **{key: own[key] for key in differing}}
    return found


def _node(value: Any) -> Any:
    """Spec text as a tree. Other text, such as a file's name, stays as it is."""
    if isinstance(value, str) and value.endswith((")", "]")):
        with suppress(UsageError):
            return parse(value)
    return value


def _scalar(node: Any) -> Scalar:
    match node:
        case int() | float() | str():
            return node
        case (Call(name="repeat") as only,):
            return render(only)
    return render(node)
