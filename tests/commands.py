"""The ``workbench`` command and a place to install plugins. Import the fixtures ``cli`` and ``site``."""

import importlib
import sys
import textwrap
import zipfile
from typing import NamedTuple

import pytest
from hatchling.builders.wheel import WheelBuilder

from workbench.cli import main
from workbench.registry import catalog

PREAMBLE = "from dataclasses import dataclass\nimport numpy as np\nimport workbench as wb\n"


class Site:
    """A scratch location for packages, on the path of this process and of its children."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, source):
        path = self.folder / name
        path.write_text(PREAMBLE + textwrap.dedent(source))
        return path

    def install(self, name, source, version="1.2"):
        self.write(f"{name}_module.py", source)
        info = self.folder / f"{name}_package-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}-package\nVersion: {version}\n")
        (info / "entry_points.txt").write_text(f"[varsel_workbench]\n{name} = {name}_module\n")
        self.restart()

    def build_and_install(self, project):
        [wheel] = WheelBuilder(str(project)).build(directory=str(self.folder / "dist"), versions=["standard"])
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(self.folder)
        self.restart()

    def restart(self):
        importlib.invalidate_caches()
        catalog._current = None


@pytest.fixture
def site(tmp_path, monkeypatch):
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(catalog, "_current", catalog.catalog())
    monkeypatch.chdir(tmp_path)
    yield Site(folder)
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if module else "").startswith(str(tmp_path)):
            del sys.modules[name]


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """The ``workbench`` command, in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["workbench", *map(str, arguments)])
        monkeypatch.setenv("COLUMNS", "200")
        with pytest.raises(SystemExit) as stop:
            main()
        return Finished(stop.value.code, *capsys.readouterr())

    return run
