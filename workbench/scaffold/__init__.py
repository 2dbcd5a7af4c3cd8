"""Writing a new plugin package from the templates beside this file."""

import keyword
import re
from pathlib import Path

import jinja2

from workbench.errors import UsageError, shorten
from workbench.registry.catalog import catalog
from workbench.registry.kinds import RESERVED
from workbench.system.files import names_in
from workbench.system.shell import command_line

LONGEST_NAME = 40
DATA = '-d "linear(n=60, beta=[3, 1.5, 0, 0, 2, 0, 0, 0], sigma=3, rho=0.5)"'
FIRST_USE = {
    "penalty": f"compare -m {{name}} -m lasso -m scad {DATA}",
    "method": f"compare -m {{name}} -m lasso -m scad {DATA}",
    "selector": f"compare -m {{name}} -m lasso -m bh {DATA}",
    "solver": f'compare -m "lasso(solver=each({{name}}, active_set), tune=bic)" {DATA} --reps 20',
    "tuner": f'compare -m "lasso(tune=each({{name}}, bic, cv))" {DATA}',
    "generator": 'compare -m lasso -m scad -d "{name}(n=each(50, 100))"',
    "metric": f"compare -m lasso -m scad {DATA} --metric {{name}}",
    "family": 'compare -m lasso -m scad -d "linear(n=200, beta=[1, 0.5, 0, 0, 0], family={name})" --reps 10',
    "section": f"compare -m lasso -m scad {DATA}",
    "study": "run {name}",
}


def write_plugin(folder: Path, kind: str) -> str:
    """Write a package that offers one component, named as the folder is. Returns what to do next."""
    name = folder.name
    _check_name(name)
    # Prefixed, so that no name can hide a module that is already installed.
    module = f"varsel_workbench_{name.lower()}"
    variables = {
        "name": name,
        "kind": kind,
        "module": module,
        "package": module.replace("_", "-"),
        "cls": "".join(word[0].upper() + word[1:] for word in name.split("_")),
        "first_use": "workbench " + FIRST_USE[kind].format(name=name),
        "source": f"{module}/{f'{name}.toml' if kind == 'study' else '__init__.py'}",
    }
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}/__init__.py": f"{kind}.py",
        f"tests/test_{name.lower()}.py": "test.py",
        **({variables["source"]: "study.toml"} if kind == "study" else {}),
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__), keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    try:
        if folder.exists() and (not folder.is_dir() or names_in(folder)):
            raise UsageError(f"{folder} already exists; choose another name, or move it away")
        for target, template in templates.items():
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            text = environment.get_template(f"{template}.jinja").render(variables)
            (folder / target).write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {folder}: {error.strerror}") from None
    # With no slash, pip would take the name for a package in an index.
    place = command_line([str(folder) if folder.is_absolute() else f"./{folder}"])
    return (
        f"Wrote a {kind} plugin. Make it yours in {folder / variables['source']}, then:\n\n"
        f"  pip install -e {place}\n  workbench check {name}\n  {variables['first_use']}"
    )


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name) or len(name) > LONGEST_NAME:
        suggestion = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_0123456789")[:LONGEST_NAME].strip("_")
        raise UsageError(
            f"{shorten(name)!r} cannot be a name: use up to {LONGEST_NAME} ASCII letters, digits and single "
            f"underscores, starting with a letter, such as {suggestion or 'my_penalty'}"
        )
    if keyword.iskeyword(name) or name.lower() in RESERVED:
        raise UsageError(f"{name!r} already has a meaning in a spec; choose another name")
    for offer in catalog().named(name):
        raise UsageError(f"{name!r} is already a {offer.kind} in {offer.plugin.title}; choose another name")
