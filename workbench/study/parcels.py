"""Packing a job for its workers. A parcel only ever travels: it is never stored."""

import io
import pickle
import sys
from contextlib import ExitStack, suppress
from dataclasses import fields
from types import FunctionType
from typing import Any

import cloudpickle

from workbench import registry
from workbench.contracts.errors import UsageError
from workbench.registry.fingerprint import is_library, top_package
from workbench.study.job import Job
from workbench.study.keys import HOST, Code, code_of, host_version


def pack(job: Job, *, remote: bool = False) -> bytes:
    """The user's own code goes along, so that workers run what was hashed and need no shared disk.

    A worker checks its installed plugins against these, and on another machine the built-ins too.
    """
    installed = {code for code in _installed(job) if remote or code.package != HOST}
    heading = (host_version() if remote else None, installed, registry.plugin_sources())
    try:
        with suppress(Exception):
            return pickle.dumps((*heading, _pickled(job, _own_modules(job))))
        # A module may hold what cannot be pickled, and still be there for a worker to import.
        return pickle.dumps((*heading, _pickled(job, set())))
    except Exception as error:
        raise UsageError(f"the study cannot be sent to workers: {error}") from None


def unpack(parcel: bytes) -> Job:
    host, expected, plugin_files, pickled = pickle.loads(parcel)
    if host and host != host_version():
        raise UsageError(f"it has {HOST} {host_version()}, not {host}")
    registry.load_plugin_sources(plugin_files)
    job: Job = pickle.loads(pickled)
    if expected and (differing := expected - _installed(job)):
        names = ", ".join(sorted(f"{code.name} ({code.package} {code.version})" for code in differing))
        raise UsageError(
            f"its code differs from the coordinator's for {names}. Install the same version on both, and "
            "restart Python after editing a plugin"
        )
    return job


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also pickles by value the code of some modules, and of any that a worker could not find."""

    def __init__(self, file: io.BytesIO, modules: set[str], undo: ExitStack) -> None:
        super().__init__(file)
        self._modules, self._undo = modules, undo

    def reducer_override(self, value: Any) -> Any:
        name = value.__module__ if isinstance(value, FunctionType | type) else None
        if (
            name in sys.modules
            and name not in cloudpickle.list_registry_pickle_by_value()
            and (name in self._modules or not _importable(top_package(value)))
        ):
            cloudpickle.register_pickle_by_value(sys.modules[name])
            self._undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return super().reducer_override(value)


def _pickled(job: Job, modules: set[str]) -> bytes:
    file = io.BytesIO()
    with ExitStack() as undo:
        _Pickler(file, modules, undo).dump(job)
    return file.getvalue()


def _own_modules(job: Job) -> set[str]:
    parts = (part for component in job.components() for part in component.parts())
    code: list[Any] = []
    for part in parts:
        if not registry.origin(part).version:
            values = (getattr(part, field.name) for field in fields(part))
            unwrapped = (getattr(value, "func", value) for value in values)
            code += [type(part), *(value for value in unwrapped if isinstance(value, FunctionType))]
    return {item.__module__ for item in code if not is_library(top_package(item))}


def _importable(package: str) -> bool:
    return is_library(package) or any(finder.find_spec(package, None) for finder in sys.meta_path)


def _installed(job: Job) -> set[Code]:
    return {code for component in job.components() for code in code_of(component) if code.version}
