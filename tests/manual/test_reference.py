"""The reference pages leave out nothing that the product offers."""

import inspect
import json
import re

import pytest
import typer
from commands import cli as cli
from pages import DOCS, text

import workbench as wb
import workbench.sklearn
import workbench.testing
from workbench import hookspecs
from workbench.adapters.functions import ADAPTERS
from workbench.cli import app, file_options
from workbench.registry.discovery import HOOKS
from workbench.registry.kinds import ABSTRACT, fitting_parameters
from workbench.specs import building, notation
from workbench.study.plan.definition import Study

MANUAL = "\n".join(text(page.name) for page in sorted(DOCS.glob("*.md")))


def section(page, heading):
    return re.split(rf"^#+ {re.escape(heading)}\n", text(page), flags=re.M)[1].partition("\n#")[0]


def rows(markdown):
    """The names in code spans in the first column of its tables."""
    return set(re.findall(r"`([\w-]+)", " ".join(re.findall(r"^\|([^|]*)", markdown, re.M))))


def members(cls):
    return {name for name in (*vars(cls), *inspect.get_annotations(cls)) if not name.startswith("_")}


def test_every_public_name_is_documented_and_no_other():
    assert set(re.findall(r"`wb\.(\w+)", text("python.md") + text("plugin-reference.md"))) == set(wb.__all__)
    assert set(re.findall(r"\bwb\.(\w+)", MANUAL)) <= set(wb.__all__)
    for module in (workbench.sklearn, workbench.testing):
        assert set(re.findall(rf"`{module.__name__}\.(\w+)", MANUAL)) == set(module.__all__)


@pytest.mark.parametrize("cls", [wb.Results, wb.TableFit, wb.Fit], ids=lambda cls: cls.__name__)
def test_every_member_of_a_result_is_documented(cls):
    described = set(re.findall(r"`(\w+)", section("python.md", f"`wb.{cls.__name__}`")))
    assert members(cls) <= described


@pytest.mark.parametrize("cls", sorted(ABSTRACT, key=str), ids=lambda cls: cls.__name__)
def test_every_member_of_a_contract_is_documented(cls):
    table = (
        section("plugin-reference.md", f"`wb.{cls.__name__}`").partition("| Member |")[2].partition("\n\n")[0]
    )
    assert rows(table) | {"kind"} == members(cls) | {"kind"}


def test_every_hook_and_argument_is_documented():
    hooks = {name for name in vars(hookspecs) if name.startswith("workbench_")}
    assert hooks == HOOKS.keys() == rows(section("plugin-reference.md", "Loading a plugin"))
    for kind, adapter in ADAPTERS.items():
        assert set(adapter.by_name) <= rows(section("own-code.md", f"A {kind}"))
    keywords = re.findall(r"^    (\w+): ", inspect.getdoc(wb.path).partition("Keyword Args:")[2], re.M)
    assert rows(section("python.md", "One fit")) - {"wb"} == set(keywords)


def test_every_built_in_has_a_row(cli):
    pages = {
        "penalty": ["methods.md"],
        "method": ["methods.md", "selectors.md"],
        "solver": ["methods.md"],
        "tuner": ["tuning.md"],
        "generator": ["simulation.md"],
        "metric": ["metrics.md"],
        "family": ["families.md", "losses.md"],
        "study": ["studies.md"],
    }
    in_prose = {"sis", "isis", "r", "table", "planted"}
    for entry in json.loads(cli("plugins", "--json").out)["components"]:
        if entry["package"] == "varsel-workbench" and entry["kind"] != "section":
            listed = rows("".join(map(text, pages[entry["kind"]])))
            assert entry["name"] in listed or (entry["name"] in in_prose and f"`{entry['name']}`" in MANUAL)


def test_every_command_option_and_key_is_documented():
    commands = typer.main.get_command(app).commands
    assert set(re.findall(r"^\| `workbench ([\w-]+)", text("running.md"), re.M)) == set(commands)
    for command in commands.values():
        for option in command.params:
            if option.param_type_name == "option":
                assert any(re.search(rf"[ `]{flag}[ `\n]", MANUAL) for flag in option.opts), option.opts
    assert rows(section("files.md", "Options")) == set(
        file_options.flags({option.name: None for option in file_options.OPTIONS})
    )
    assert rows(section("running.md", "Study files")) == set(Study.__struct_fields__)


def test_the_parameters_of_penalties_and_the_limits_of_specs():
    assert set(fitting_parameters()) <= rows(section("methods.md", "Penalties"))
    limits = [
        getattr(module, name) for module in (notation, building) for name in vars(module) if "MOST_" in name
    ]
    assert re.findall(r"\| ([\d,]+) \|", text("specs.md")) == [f"{limit:,}" for limit in limits]
