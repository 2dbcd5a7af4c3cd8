"""What must hold on every Python, and with every release of our dependencies that pyproject.toml allows."""

import json
import tomllib
from pathlib import Path

import numba
import polars as pl
import pytest
from packaging.requirements import Requirement

import workbench as wb

ROOT = Path(__file__).parents[1]


def test_the_tour_gives_the_same_means_and_a_report(tmp_path):
    results = wb.run("tour", reps=5, out=tmp_path, workers=0, progress=False)
    assert results.failures().is_empty()
    means = results.summary().filter(metric="rpe").group_by("method").agg(pl.mean("mean"))
    expected = json.loads((ROOT / "tests/data/tour.json").read_text(encoding="utf-8"))
    assert dict(means.rows()) == pytest.approx(expected, rel=1e-6)
    assert "Paired comparisons" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert results.export(tmp_path, "svg", "ranks-by-mean-relative")[0].stat().st_size > 1000


def test_numba_is_capped_while_its_private_names_are_used():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    [allowed] = [
        r.specifier for r in map(Requirement, project["dependencies"]) if r.name == "numba" and not r.marker
    ]
    assert "0.99" not in allowed
    assert numba.__version__ in allowed
