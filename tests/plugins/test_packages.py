"""Packages are built as wheels, installed in a scratch location, and used with no edits."""

import json
import runpy
import shlex
from pathlib import Path

import pytest

import workbench as wb
from workbench.registry.discovery import HOOKS

EXAMPLE = Path(__file__).parents[2] / "plugins" / "example"


def run_tests_of(project):
    [file] = (project / "tests").glob("test_*.py")
    tests = [test for name, test in runpy.run_path(str(file)).items() if name.startswith("test_")]
    assert tests
    for test in tests:
        test()


@pytest.mark.parametrize("kind", [*HOOKS.values(), "selector"])
def test_a_new_plugin_works_as_it_is_written(site, cli, kind):
    written = cli("new-plugin", "fresh", "--kind", kind)
    assert written.status == 0
    site.build_and_install(Path("fresh").resolve())
    listed = json.loads(cli("plugins", "fresh", "--json").out)
    assert [(entry["kind"], entry["package"]) for entry in listed["components"]] == [
        ("method" if kind == "selector" else kind, "varsel-workbench-fresh")
    ]
    run_tests_of(Path("fresh"))
    first_use = shlex.split(written.out.splitlines()[-1])[1:]
    done = cli(*first_use, "--reps", 1, "--workers", 0, "--out", "run")
    assert done.status == 0, done.err
    assert Path("run/report.html").is_file()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("my-penalty", "such as my_penalty"),
        ("lasso", "already a penalty"),
        ("each", "meaning"),
        ("site", "exists"),
    ],
)
def test_new_plugin_overwrites_nothing_and_refuses_useless_names(site, cli, name, message):
    site.write("precious.py", "")
    before = sorted(Path().rglob("*"))
    done = cli("new-plugin", name)
    assert done.status == 2
    assert message in done.err
    assert sorted(Path().rglob("*")) == before


def test_the_example_package_reaches_a_report(site, cli):
    site.build_and_install(EXAMPLE)
    run_tests_of(EXAMPLE)
    done = cli("run", "greedy_or_convex", "--reps", 3, "--workers", 1, "--out", "run")
    assert done.status == 0, done.err
    page = Path("run/report.html").read_text(encoding="utf-8")
    for text in (
        "Orthogonal matching pursuit: add",
        "sign_errors",
        "Fits with no sign error",
        "fewer signs wrong",
        "varsel-workbench-example",
    ):
        assert text in page
    assert wb.load("run").frame.filter(method="omp", metric="sign_errors").height == 9
