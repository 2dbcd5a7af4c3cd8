"""The host knows no component by name: each declares whether it is a default."""

import ast
from pathlib import Path

import workbench as wb
from workbench.registry.catalog import catalog

HOST = Path(wb.__file__).parent
# The checks use built-ins as their reference, and the migration reads names that old folders stored.
MAY_NAME = ("testing", "study/store/migration.py")
# Words that mean something else in these places.
OWN_WORDS = {
    "r": ("report", "fitting/measures.py", "tables/formulas/contrasts.py"),  # aligned right; a mode of QR
    "cv": ("adapters/estimators",),  # scikit-learn's parameter
    "deviance": ("registry/kinds.py",),  # a member of wb.Family
    "linear": ("report/charts", "analysis/coefficients.py"),  # a scale; an interpolation
    "group": ("gallery/charts.py", "analysis/curves.py", "report/charts/curves.py"),  # Vega-Lite's; a column
    "table": ("report/charts/differences.py",),  # a chart's download
    "categorical": ("tables", "cli/file_options.py"),  # a file option
    "objective": ("contracts/metric.py", "analysis/study.py", "fitting/penalized.py"),  # a measure
    "seconds": ("analysis/records.py", "study/store/pieces.py"),  # a column
    "stability": ("analysis/own_data.py",),  # a column
    "validation": ("contracts", "adapters", "study"),  # a need
    "gaussian": ("contracts/family.py",),  # the name of the host's own least squares
}
# What the manual says that a call does if it leaves out the argument.
DOCUMENTED_DEFAULTS = {"method", "methods", "family"}
# The same, where that depends on the formula.
OWN_WORDS |= dict.fromkeys(["lasso", "group_lasso"], ("api/table_fits.py",))


def documented_defaults(tree):
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef):
            given = function.args
            positional = zip(reversed(given.args), reversed(given.defaults), strict=False)
            for argument, default in (*positional, *zip(given.kwonlyargs, given.kw_defaults, strict=True)):
                if default and argument.arg in DOCUMENTED_DEFAULTS:
                    yield from ast.walk(default)


def names_in_logic(tree):
    """Each string as a spec's name, and each attribute that is spelt like a class."""
    defaults = set(documented_defaults(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in defaults:
            yield node.value.partition("(")[0]
        elif isinstance(node, ast.Attribute) and node.attr.istitle():
            yield node.attr


def test_the_hosts_logic_names_no_built_in():
    offers = [offer for offer in catalog().offers.values() if offer.plugin.built_in]
    names = {offer.name for offer in offers}
    names |= {offer.item.__name__ for offer in offers if offer.kind in ("family", "penalty", "solver")}
    found = [
        (path.name, text)
        for path in HOST.rglob("*.py")
        for text in names_in_logic(ast.parse(path.read_text(encoding="utf-8")))
        if text in names
        and not path.relative_to(HOST).as_posix().startswith((*MAY_NAME, *OWN_WORDS.get(text, ())))
    ]
    assert not found
