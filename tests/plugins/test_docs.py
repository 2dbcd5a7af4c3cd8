"""The pages on specs and plugins say what the code does."""

import inspect
import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import pytest

import workbench as wb
from workbench import hookspecs, specs
from workbench.adapters.functions import ADAPTERS
from workbench.registry.discovery import HOOKS
from workbench.registry.kinds import ABSTRACT, fitting_parameters
from workbench.specs import building, notation

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (DOCS / f"{name}.md").read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.S)


def section(heading):
    return page("plugin-reference").partition(f"### {heading}\n")[2].partition("\n#")[0]


@pytest.fixture
def run_block(monkeypatch):
    """Runs a page's Python, sparing it the start of worker processes."""
    monkeypatch.setattr(wb, "compare", partial(wb.compare, workers=0, progress=False))

    def run(code):
        scope = {"__name__": "__main__"}
        exec(code, scope)
        if "results" in scope:
            summary = scope["results"].summary()
            assert summary["mean"].null_count() == summary["failed"].sum() == 0
        return scope

    return run


def test_the_reference_has_every_hook_member_and_argument():
    hooks = {name for name in vars(hookspecs) if name.startswith("workbench_")}
    assert hooks == HOOKS.keys() == set(re.findall(r"^\| `(workbench_\w+)`", page("plugin-reference"), re.M))
    for cls in ABSTRACT:
        members = {name for name in (*vars(cls), *inspect.get_annotations(cls)) if not name.startswith("_")}
        table = section(f"`wb.{cls.__name__}`").partition("| Member |")[2].partition("\n\n")[0]
        first_cells = " ".join(row.split("|")[1] for row in table.splitlines()[1:])
        assert set(re.findall(r"`(\w+)", first_cells)) | {"kind"} == members | {"kind"}, cls
    for kind, adapter in ADAPTERS.items():
        assert all(f"`{name}`" in section(f"A {kind}") for name in adapter.by_name)


def test_the_page_on_specs():
    for kind in ("method", "generator"):
        for spec in "".join(blocks("specs", f"spec {kind}")).splitlines():
            assert specs.resolve(kind, spec)
    assert all(f"| `{name}` |" in page("specs") for name in fitting_parameters())
    limits = [
        getattr(module, name) for module in (notation, building) for name in vars(module) if "MOST_" in name
    ]
    assert re.findall(r"\| ([\d,]+) \|", page("specs")) == [f"{limit:,}" for limit in limits]


def test_the_tutorial(site, cli, run_block, monkeypatch):
    source, script, *_ = blocks("plugin-tutorial", "python")
    Path("atan.py").write_text(source)
    for line in "".join(blocks("plugin-tutorial", "sh")).splitlines():
        program, *arguments = shlex.split(line)
        if program == "cp":
            shutil.copy(*arguments)
        elif program == "pip":
            site.build_and_install(Path(arguments[-1]).resolve())
        else:
            # Each command is a process of its own.
            site.restart()
            done = cli(*arguments, *(["--reps", 2, "--workers", 0] if "compare" in arguments else []))
            assert done.status == 0, (line, done)
    monkeypatch.syspath_prepend(Path.cwd())
    assert run_block(script)["results"].summary().height == 6


def test_the_failure_that_the_tutorial_shows(site, cli):
    Path("atan.py").write_text(blocks("plugin-tutorial", "python")[0].replace(" ** 2", ""))
    done = cli("check", "--plugin", "atan.py")
    assert done.status == 1
    assert blocks("plugin-tutorial", "text")[0] in done.out


def test_the_selector_that_the_tutorial_shows(run_block):
    [source] = [block for block in blocks("plugin-tutorial", "python") if "wb.Selection" in block]
    assert run_block(source)["results"].summary().height == 4


def test_the_section_that_the_tutorial_shows(site, cli):
    [source] = [block for block in blocks("plugin-tutorial", "python") if block.startswith("# worst.py")]
    Path("worst.py").write_text(source)
    done = cli("check", "worst", "--plugin", "worst.py")
    assert (done.status, done.out.splitlines()[-1]) == (0, "3 passed")


def test_the_page_on_scikit_learn(run_block):
    comparing, selecting = map(run_block, blocks("sklearn", "python"))
    assert comparing["results"].summary().height == 6
    assert selecting["search"].best_score_ > 0.9
