import pytest

from workbench.registry import catalog


@pytest.fixture(autouse=True)
def unload_plugin_files(monkeypatch):
    """A plugin file stays loaded for the life of a process, where other tests would find it."""
    monkeypatch.setattr(catalog, "_current", catalog.catalog())
