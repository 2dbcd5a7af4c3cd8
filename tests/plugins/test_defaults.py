"""The host knows no component by name: each declares whether it is a default."""

import ast
from pathlib import Path

import workbench as wb
from workbench.registry.catalog import catalog

HOST = Path(wb.__file__).parent
# The checks use built-ins as their reference, the migration reads names that old folders stored, and
# wb.Gaussian is a component that names its own metrics.
MAY_NAME = ("testing", "study/store/migration.py", "contracts/family.py", "contracts/loss.py")
# Also plain words of the host's own: columns, scales, needs, measures, scikit-learn's cv and wb.table.
OWN_WORDS = {"r", "cv", "deviance", "linear", "objective", "seconds", "stability", "table", "validation"}
# A file option, and a word of Vega-Lite.
OWN_WORDS |= {"categorical", "group"}


def strings_in_logic(tree):
    """A default in a public signature is documentation, not logic."""
    signatures = [node for node in ast.walk(tree) if isinstance(node, ast.arguments)]
    defaults = {id(part) for node in signatures for part in ast.walk(node)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in defaults:
            yield node.value.partition("(")[0]


def test_the_hosts_logic_names_no_built_in():
    names = {offer.name for offer in catalog().offers.values() if offer.plugin.built_in} - OWN_WORDS
    found = [
        (path.name, text)
        for path in HOST.rglob("*.py")
        if not path.relative_to(HOST).as_posix().startswith(MAY_NAME)
        for text in strings_in_logic(ast.parse(path.read_text(encoding="utf-8")))
        if text in names
    ]
    assert not found
