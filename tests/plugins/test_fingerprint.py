import os
import subprocess
import sys
from importlib import import_module, invalidate_caches

import pytest

from workbench import registry, specs
from workbench.registry.fingerprint import fingerprint

SCRIPT = '''
import functools, re, threading
from dataclasses import dataclass
import numpy as np
import workbench as wb
import own_helpers

SCALE, TABLE, WORDS, LOCK = 2.0, np.arange(5000.0), {"a", "b", "c", "d"}, threading.Lock()
UNUSED = 1

class Settings:
    def __init__(self):
        self.depth, self.itself, self.pattern = 11, self, re.compile("x+")
    @property
    def twice(self):
        return self.depth * 22

@functools.cache
def helper(x):
    return helper(x - 33) if x > 0 and x not in {"u", "v", "w"} else x

def make(offset, settings=Settings()):
    def method(X, y, power=44):
        """A docstring."""
        from own_lazy import late
        with LOCK:
            extra = [helper(j) + 55 for j in WORDS], settings.twice, own_helpers.near(), late()
        return SCALE * TABLE[: X.shape[1]] ** power + offset + extra  # A comment.
    return method

method = functools.partial(make(66), power=77)

@dataclass(frozen=True)
class Own(wb.Penalty):
    name = "own"
    def value(self, t, lam):
        return SCALE * lam * t
    def derivative(self, t, lam):
        return SCALE * lam + 0 * 88
'''
MODULES = {
    "own_helpers": "def near(): return 91\ndef far(): return 92\n",
    "own_lazy": "def late(): return 93\n",
}


@pytest.fixture
def described(site):
    def describe(old="", new="", name="method"):
        for module, source in MODULES.items():
            site.write(f"{module}.py", source.replace(old, new))
            sys.modules.pop(module, None)
        invalidate_caches()
        scope = {"__name__": "__main__"}
        exec(SCRIPT.replace(old, new), scope)
        method = specs.one("method", scope[name])
        return specs.identity(method), specs.origin(method).source_hash

    return describe


CHANGES = [(str(number), str(number + 100)) for number in (11, 22, 33, 44, 55, 66, 77, 91, 93)]
CHANGES += [
    ("2.0", "2.5"),
    ("5000.0)", "5000.0).clip(max=4998)"),
    ('"d"', '"e"'),
    ("x+", "y+"),
    ("+ offset", "- offset"),
]


@pytest.mark.parametrize(("old", "new"), CHANGES)
def test_any_change_that_a_function_can_reach_shows(described, old, new):
    before, after = described(), described(old, new)
    assert before[0] != after[0]
    assert before[1] != after[1]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A comment", "Another"),
        ("A docstring", "Another"),
        ("UNUSED = 1", "\n\nUNUSED = 2"),
        ("92", "0"),
        ("88", "0"),
    ],
)
def test_other_changes_do_not(described, old, new):
    assert described() == described(old, new)


def test_a_penalty_object_reflects_its_code_and_captured_values(described):
    before = described(name="Own")
    assert before == described("55", "0", name="Own")
    for change in (("2.0", "2.5"), ("0 * 88", "1")):
        after = described(*change, name="Own")
        assert before[0] != after[0]
        assert before[1] != after[1]


def test_another_process_agrees(described):
    report = """
from sklearn.linear_model import LassoCV
from workbench import specs
from workbench import specs
given = [method, Own, LassoCV(cv=3), "adaptive_lasso", "scad(solver=lla)"]
parts = [part for spec in given for part in specs.one("method", spec).parts()]
lines = [f"{specs.identity(part)} {specs.origin(part)}" for part in parts]
"""
    described()
    scope = {"__name__": "__main__"}
    exec(SCRIPT + report, scope)
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT + report + "print(*lines, sep='\\n')"],
        env={**os.environ, "PYTHONHASHSEED": "123"},
        check=True,
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == scope["lines"]


def test_code_that_looks_alike_differs():
    bodies = [
        "f(1, a=2)",
        "f(1, b=2)",
        "f(1, a=2.0)",
        "f(a=2)",
        "f.a",
        "f.b",
        "f < 1",
        "f > 1",
        "f'{f!r}'",
        "f'{f}'",
    ]
    assert len({fingerprint(eval(f"lambda f: {body}")) for body in bodies}) == len(bodies)


def test_values_that_look_alike_differ():
    values = [1, 1.0, True, "1", b"1", (1,), [1], {1}, {1: 1}, ((1,), 2), (1, (2,)), None, "None"]
    assert len({fingerprint(value) for value in values}) == len(values)


PLUGIN = """
CACHE = {}
class Mine(wb.Metric):
    name = "mine"
    def score(self, fit, replicate):
        return CACHE.setdefault("key", 1)
@wb.hookimpl
def workbench_metrics():
    return [Mine]
"""


def test_a_cache_that_a_plugin_fills_is_not_its_code(site):
    site.install("cached", PLUGIN)
    cls = import_module("cached_module").Mine
    pristine = fingerprint(cls, home="cached_module")
    metric = specs.one("metric", "mine")
    metric.score(None, None)
    assert specs.origin(metric).source_hash == pristine


def test_a_function_changes_with_the_plugin_that_it_names(site):
    def calls_it(fit, replicate):
        return specs.one("metric", "mine()").score(fit, replicate)

    hashes = set()
    for source in (PLUGIN, PLUGIN.replace("1)", "2)")):
        registry.load_plugin_file(site.write("own.py", source))
        hashes.add(specs.origin(specs.one("metric", calls_it)).source_hash)
    assert len(hashes) == 2


def test_a_file_keeps_its_hash_when_only_its_prose_changes(site):
    hashes = set()
    for prose in ("One.", "Another,\n on two lines."):
        source = f"""
class Mine(wb.Penalty):
    {prose!r}
    name = "mine"
    def value(self, t, lam):
        return lam * t
    def derivative(self, t, lam):
        return lam
@wb.hookimpl
def workbench_penalties():
    return [Mine]
"""
        registry.load_plugin_file(site.write("own.py", "\n" * len(prose) + source))
        hashes.add(specs.origin(specs.one("penalty", "mine")).source_hash)
    assert len(hashes) == 1
