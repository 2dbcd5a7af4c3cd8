import json
import pickle
import subprocess
import sys

import pytest

import workbench as wb
from workbench import registry, specs

PENALTY = '''
@dataclass(frozen=True, slots=True)
class Mine(wb.PiecewisePenalty):
    """[bold]Twice[/bold] the lasso :smile:."""
    name = "{}"
    factor: float = 2.0
    def pieces(self, lam):
        return [wb.Piece(0, self.factor * lam)]
'''
HOOK = "\n@wb.hookimpl\ndef workbench_penalties():\n    return {}\n"


def offering(name):
    return PENALTY.format(name) + HOOK.format("[Mine]")


BROKEN = {
    "import": ("import not_installed_anywhere", "No module named 'not_installed_anywhere'"),
    "exit": ("raise SystemExit(3)", "SystemExit"),
    "syntax": ("def (", "SyntaxError"),
    "nothing": ("x = 1", "implements no hook"),
    "misspelt": (offering("mine").replace("penalties", "penaltys"), "Did you mean 'workbench_penalties'"),
    "unmarked": (offering("mine").replace("@wb.hookimpl", ""), "lacks the decorator"),
    "arguments": (offering("mine").replace("penalties()", "penalties(x)"), "declared wrongly"),
    "raises": (HOOK.format("1 / 0"), "workbench_penalties() raised ZeroDivisionError"),
    "none": (HOOK.format("None"), "must return a list, not None"),
    "rubbish": (HOOK.format("[42]"), "42 is not a subclass of wb.Penalty"),
    "instance": (PENALTY.format("mine") + HOOK.format("[Mine()]"), "not an instance"),
    "kind": (offering("mine").replace("penalties", "metrics"), "not a subclass of wb.Metric"),
    "nameless": (offering("mine").replace('name = "mine"', ""), "has no name"),
    "hyphen": (offering("my-own"), "cannot be named"),
    "undecorated": (offering("mine").replace("@dataclass(frozen=True, slots=True)", ""), "needs @dataclass"),
    "incomplete": (offering("mine").replace("def pieces", "def peices"), "does not implement pieces"),
    "parameter": (offering("mine").replace("factor", "lam"), "parameter named 'lam'"),
    "study": (HOOK.format("['gone.toml']").replace("penalties", "studies"), "not the path of a .toml file"),
}


@pytest.mark.parametrize(("source", "cause"), BROKEN.values(), ids=BROKEN)
def test_a_broken_plugin_harms_only_itself(site, cli, source, cause):
    before = registry.available("method")
    site.install("broken", source)
    site.install("sound", "print('chatter')" + offering("sound"))
    [fault] = json.loads(cli("plugins", "--json").out)["faults"]
    assert (fault["package"], fault["version"]) == ("broken-package", "1.2")
    assert cause in fault["cause"]
    assert registry.available("method").keys() == {*before, "sound"}
    for name in ("mine", "broken"):
        with pytest.raises(wb.UsageError) as refusal:
            specs.one("method", name)
        # A fault about some other name is no reason for this one's absence.
        assert cause in str(refusal.value) or (name == "mine" and fault["name"] not in (None, name))


def test_a_study_that_names_a_broken_plugin_stops_with_the_cause(site, cli):
    site.install("mine", "import not_installed_anywhere")
    for command in (["compare", "-m", "mine", "-d", "linear"], ["run", "mine"], ["fit", "--help"]):
        done = cli(*command)
        assert done.status == (0 if "--help" in command else 2)
        assert "--help" in command or "not_installed_anywhere" in done.err
        assert "Traceback" not in done.err
    assert "mine (mine-package 1.2): importing it raised" in cli("plugins").out
    assert 'mine_module.py", line 4' in cli("plugins", "mine").out
    assert cli("check", "mine").status == 1


def test_a_built_in_is_never_shadowed(site, cli, capsys):
    lasso = registry.available("method")["lasso"]
    site.install("aaa", offering("lasso"))
    assert type(specs.one("penalty", "lasso")) is lasso
    assert "means the built-in, not the one in aaa-package" in capsys.readouterr().err
    assert "a built-in has that name" in cli("plugins").out


def test_a_name_that_two_plugins_want_goes_to_neither(site):
    site.install("first", offering("mine"))
    method = "class M(wb.Method):\n    name = 'mine'\n    path = None\nclass N(M):\n    name = 'other'"
    site.install("second", method + HOOK.format("[M, N]").replace("penalties", "methods"))
    with pytest.raises(wb.UsageError, match=r"first-package 1\.2 and by second-package 1\.2"):
        specs.one("method", "mine")
    assert specs.one("method", "other").name == "other"


def test_a_plugin_may_use_the_built_ins_as_it_loads(site):
    site.install("eager", "wb.path(np.eye(3), [1, 2, 4], 'lasso')" + offering("mine"))
    assert specs.origin(specs.one("method", "mine"))[:2] == ("eager-package", "1.2")


def test_help_and_imports_load_no_plugin(site):
    site.install("slow", "open('loaded', 'w').close()" + offering("mine"))
    script = "import sys, workbench.registry, workbench.cli; sys.argv[1:] = ['--help']; workbench.cli.main()"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert not (site.folder.parent / "loaded").exists()
    registry.available("method")
    assert (site.folder.parent / "loaded").exists()


def test_the_listing_comes_from_the_components(site, cli):
    site.install("mine", offering("mine"))
    listed = json.loads(cli("plugins", "--json").out)
    assert not listed["faults"]
    assert all(entry["summary"] for entry in listed["components"])
    [entry] = [entry for entry in listed["components"] if entry["name"] == "mine"]
    assert entry["parameters"] == [
        {"name": "factor", "required": False, "default": "2", "accepts": "a number"}
    ]
    for command in (["plugins"], ["plugins", "mine"], ["plugins", "mine-package"]):
        out = cli(*command).out
        assert all(
            text in out for text in ("[bold]Twice[/bold] the lasso :smile:.", "factor=2", "mine-package 1.2")
        )
    assert cli("plugins", "scda")[::2] == (2, "error: unknown component 'scda'. Did you mean 'scad'?\n")


def test_a_file_is_loaded_again_only_when_it_changes(site):
    path = site.write("own.py", offering("mine"))
    registry.load_plugin_file(path)
    first = specs.one("method", "mine")
    registry.load_plugin_file(path)
    assert specs.one("method", "mine") is first
    identity, code = specs.identity(first), specs.origin(first).source_hash
    registry.load_plugin_file(site.write("own.py", offering("mine").replace("* lam", "* lam * 2")))
    second = specs.one("method", "mine")
    assert specs.identity(second) == identity
    assert specs.origin(second).source_hash != code
    assert registry.plugin_files() == [path]


@pytest.mark.parametrize(
    ("source", "cause"),
    [("1 / 0", "line 4"), (offering("lasso"), "a built-in has that name"), (None, "cannot read")],
)
def test_a_faulty_file_stops_the_command(site, cli, source, cause):
    done = cli("plugins", "--plugin", site.write("own.py", source) if source else "gone.py")
    assert done.status == 2
    assert cause in done.err
    assert not registry.plugin_files()


def test_a_component_carries_its_file_to_a_process_that_has_none(site):
    path = site.write("own.py", "import threading\nLOCK = threading.Lock()" + offering("mine"))
    registry.load_plugin_file(path)
    method = specs.one("method", "sis(then=mine(factor=[1, 3]))")
    parcel = pickle.dumps(method)
    path.unlink()
    script = (
        "import pickle, sys; from workbench import specs; method = pickle.load(sys.stdin.buffer);"
        "print(specs.identity(method), specs.origin(method.then))"
    )
    done = subprocess.run([sys.executable, "-c", script], input=parcel, check=True, capture_output=True)
    assert done.stdout.decode().strip() == f"{specs.identity(method)} {specs.origin(method.then)}"
