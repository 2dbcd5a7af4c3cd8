"""A study file that runs a study again, for its report."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from workbench import specs
from workbench.analysis.records import StudyInfo
from workbench.contracts.method import Tuner
from workbench.study.plan.definition import Study


def study_file(study: Study, info: StudyInfo, added_methods: Sequence[str]) -> str:
    """Default methods and metrics are written out, as they may change. Text specs stay as they were."""
    tune = None if study.tune is None else specs.one("tuner", study.tune)
    written = replace(
        study,
        methods=[*_specs("method", study.methods, tune), *added_methods]
        if study.methods
        else [method.label for method in info.methods],
        data=_specs("generator", study.data),
        metrics=_specs("metric", study.metrics or [metric.label for metric in info.metrics]),
        tune=study.tune if isinstance(study.tune, str) else info.tune,
    )
    table = {key: _without_nulls(value) for key, value in msgspec.to_builtins(written).items()}
    return msgspec.toml.encode(table | {"seed": study.seed}).decode()


def _specs(kind: str, given: Sequence[Any], tune: Tuner | None = None) -> list[str]:
    return [spec if isinstance(spec, str) else _labelled(kind, spec, tune) for spec in given]


def _labelled(kind: str, spec: Any, tune: Tuner | None) -> str:
    [entry] = specs.resolve(kind, spec, tune=tune)
    is_text = isinstance(spec, tuple) and isinstance(spec[1], str) and "label" not in spec[1]
    text = spec[1].strip() if is_text else specs.identity(entry.component)
    name, _, arguments = text.removesuffix(")").partition("(")
    arguments = arguments.rstrip(", ")
    return f"{name}({arguments}{', ' if arguments else ''}label={entry.label!r})"


def _without_nulls(value: Any) -> Any:
    """TOML has no null, and claims read better without their empty fields."""
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if item not in (None, [], {})}
    return value
