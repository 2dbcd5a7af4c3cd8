"""Packing a job for its workers. A payload is sent, and never stored."""

import ctypes
import io
import pickle
import sys
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import fields
from types import FunctionType
from typing import Any

import cloudpickle

from workbench import registry, specs
from workbench.errors import UsageError
from workbench.registry.catalog import catalog
from workbench.registry.fingerprint import GLOBAL_GENERATORS, global_name, is_library, top_package
from workbench.study.keys import HOST, Code, code_of, host_version
from workbench.study.workers import modules
from workbench.study.workers.job import Job
from workbench.study.workers.threads import PROCESS_STATE


def pack(job: Job, *, remote: bool = False) -> bytes:
    """The user's own code is included, so that workers run what was hashed and need no shared disk.

    A worker checks its installed plugins against these, and on another machine the built-ins too.
    """
    plugin_files = registry.plugin_sources()
    with PROCESS_STATE:
        pickled = _pickled_job(job)
        sources = [source for _, source in plugin_files]
        snapshots = {} if job.built_in else modules.take_snapshots(pickled, sources, _pickled)
    installed = {code for code in _installed(job) if remote or code.package != HOST}
    return pickle.dumps((host_version() if remote else None, installed, plugin_files, snapshots, pickled))


def unpack(payload: bytes) -> Job:
    host, expected, plugin_files, snapshots, pickled = pickle.loads(payload)
    if host and host != host_version():
        raise UsageError(f"it has {HOST} {host_version()}, not {host}")
    if snapshots:
        importer = modules.Importer(snapshots, _pickled)
        sys.meta_path.insert(0, importer)
        # Loaded once for its imports alone: restoring the modules may change what its names stand for.
        with importer.importing():
            registry.load_plugin_sources(plugin_files)
            pickle.loads(pickled)
    registry.load_plugin_sources(plugin_files)
    job: Job = pickle.loads(pickled)
    # A plugin under development was sent whole, and values that it has cached may change its hash.
    sent = {plugin.package for plugin in catalog().plugins if plugin.module in snapshots} if expected else ()
    if expected and (differing := {code for code in expected - _installed(job) if code.package not in sent}):
        names = ", ".join(sorted(f"{code.name} ({code.package} {code.version})" for code in differing))
        raise UsageError(
            f"its code differs from the coordinator's for {names}. Install the same version on both, and "
            "restart Python after editing a plugin"
        )
    return job


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also pickles by value the code of some modules, and of any that a worker could not find."""

    def __init__(self, file: io.BytesIO, by_value: Collection[str], undo: ExitStack) -> None:
        super().__init__(file)
        self._by_value, self._undo = by_value, undo

    def reducer_override(self, value: Any) -> Any:
        # A copy, such as one inside a distribution of scipy's, would not be seeded with the original.
        if generator := global_name(value):
            return _global_generator, (generator,)
        if isinstance(value, ctypes.CDLL):
            # It would be pickled without complaint, with an address that means nothing to a worker.
            raise pickle.PicklingError("a library loaded with ctypes cannot be pickled")
        name = value.__module__ if isinstance(value, FunctionType | type) else None
        if (
            name in sys.modules
            and name not in cloudpickle.list_registry_pickle_by_value()
            and (name in self._by_value or not _importable(top_package(value)))
        ):
            cloudpickle.register_pickle_by_value(sys.modules[name])
            self._undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return super().reducer_override(value)


def _global_generator(name: str) -> object:
    return GLOBAL_GENERATORS[name]


def _pickled_job(job: Job) -> bytes:
    with suppress(Exception):
        return _pickled(job, _own_modules(job))
    try:
        # A module may hold what cannot be pickled, and still be there for a worker to import.
        return _pickled(job)
    except Exception as error:
        raise UsageError(f"the study cannot be sent to workers: {error}") from None


def _pickled(value: object, by_value: Collection[str] = ()) -> bytes:
    file = io.BytesIO()
    with ExitStack() as undo:
        _Pickler(file, by_value, undo).dump(value)
    return file.getvalue()


def _own_modules(job: Job) -> set[str]:
    parts = (part for component in job.components() for part in component.parts())
    code: list[Any] = []
    for part in parts:
        if not specs.origin(part).version:
            values = (getattr(part, field.name) for field in fields(part))
            unwrapped = (getattr(value, "func", value) for value in values)
            code += [type(part), *(value for value in unwrapped if isinstance(value, FunctionType))]
    return {item.__module__ for item in code if not is_library(top_package(item))}


def _importable(package: str) -> bool:
    return is_library(package) or any(finder.find_spec(package, None) for finder in sys.meta_path)


def _installed(job: Job) -> set[Code]:
    return {code for component in job.components() for code in code_of(component) if code.version}
