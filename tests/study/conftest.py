import pytest

from workbench.registry import catalog


@pytest.fixture(autouse=True)
def unload_plugin_files(monkeypatch):
    """A plugin file stays loaded for the life of a process, where other tests would find it."""
    monkeypatch.setattr(catalog, "_current", catalog.catalog())


@pytest.fixture
def r(tmp_path):
    """The spec of an R function with this body."""

    def spec(body, arguments="", above="", name="mine.R"):
        text = f"{above}\nfit <- function(x, y{arguments}) {{\n{body}\n}}\n"
        (tmp_path / name).write_text(text, encoding="utf-8")
        return f"r({str(tmp_path / name)!r})"

    return spec
