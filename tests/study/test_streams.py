"""A seed draws what it drew in the first release, whatever parameters have been added since."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pinned_streams as pins
import pytest

import workbench as wb
from workbench import registry, specs
from workbench.study import keys
from workbench_plugins.generators.linear import Linear

PINNED = json.loads((pins.INPUTS.parent / "streams.json").read_text(encoding="utf-8"))
REMEDY = "list the class's earlier parameters in its stream_parameters"


@pytest.mark.parametrize("scenario", [*pins.SCENARIOS, pins.own_generator], ids=pins.name)
def test_data_and_folds_are_those_of_the_first_release(scenario):
    expected = PINNED["scenarios"][pins.name(scenario)]
    np.testing.assert_allclose(pins.drawn(scenario), expected, rtol=1e-9, atol=1e-9, err_msg=REMEDY)


@pytest.mark.parametrize("method", [*pins.METHODS, pins.own_method], ids=pins.name)
def test_methods_keep_their_streams(method):
    assert pins.stream(method) == PINNED["methods"][pins.name(method)], REMEDY


LATER = {
    "categorical(n=30)": [318.0, -3.274532571, 45.474486321, 1.015770364],
    "observed(linear(n=30, margins=lognormal))": [-28.474971815, 10.943441407, -27.358207542, -3.079939871],
}
"""The training rows of generators that came after the first release."""


@pytest.mark.parametrize("scenario", LATER)
def test_later_generators_keep_their_draws(scenario):
    np.testing.assert_allclose(pins.drawn(scenario)[2:6], LATER[scenario], atol=1e-8, err_msg=REMEDY)


def test_every_built_in_generator_is_pinned():
    built_in = {
        name
        for name, cls in registry.available("generator").items()
        if cls.__module__.startswith("workbench_plugins")
    }
    assert built_in == {spec.partition("(")[0] for spec in [*pins.SCENARIOS, *LATER]}


def test_a_later_parameter_counts_only_away_from_its_default():
    @dataclass(frozen=True, kw_only=True)
    class Later(Linear):
        stream_parameters = frozenset()
        dropout: float = 0.0
        pilot: wb.Method = field(default=wb.named("lasso"))

    def entropy(generator):
        return keys.entropy(1, specs.one("generator", generator))

    assert entropy(Later(n=30)) == entropy("linear(n=30)")
    assert len({entropy(each) for each in (Later(), Later(dropout=0.3), Later(pilot="scad"))}) == 3


def test_a_class_that_lists_nothing_is_seeded_by_all_its_parameters():
    @dataclass(frozen=True, kw_only=True)
    class Mine(Linear):
        extra: float = 0.0

    assert "extra=0" in specs.stream_spec(Mine())


def test_host_code_counts_wherever_it_lies(tmp_path, monkeypatch):
    root = shutil.copytree(
        Path(wb.__file__).parent, tmp_path / "workbench", ignore=shutil.ignore_patterns("__pycache__")
    )
    monkeypatch.setattr(keys, "HOST_FOLDER", root)
    monkeypatch.setattr(keys, "source_fingerprint", keys.source_fingerprint.__wrapped__)
    version = keys.host_version.__wrapped__
    before = version()
    (root / "elsewhere").mkdir()
    moved = (root / "fitting" / "refit.py").rename(root / "elsewhere" / "refit.py")
    (root / "report" / "new.py").write_text("colour = 'red'")
    assert version() == before
    moved.write_text(moved.read_text(encoding="utf-8") + "\nNEWTON_STEPS = 1\n", encoding="utf-8")
    assert version() != before
