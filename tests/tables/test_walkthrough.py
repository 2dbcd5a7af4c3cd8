"""The examples in docs/your-data.md run, and what it says of them is true."""

import re
import shlex
from pathlib import Path

import polars as pl
from typer.testing import CliRunner

import workbench as wb
from workbench.cli import app, file_options

DOCS = Path(__file__).parents[2] / "docs"


def test_the_walkthrough(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    blocks = re.findall(
        r"```(python|sh)\n(.*?)```", (DOCS / "your-data.md").read_text(encoding="utf-8"), re.DOTALL
    )
    for language, code in blocks:
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            words = shlex.split(line)[1:]
            quick = ["--workers", "0"] if words[0] == "compare" else []
            result = CliRunner().invoke(app, words + quick, catch_exceptions=False)
            assert result.exit_code == 0, result.output

    results = wb.load("voters")
    scenario = results.records.study.scenarios[0]
    assert "the event is Dole" in scenario.facts["Target"]
    assert (results.paired("brier", "mean_only")["high"] < 0).all()
    fits = results.records.fits.filter(pl.col("method") != "mean_only").collect()
    assert fits["columns"].list.contains(scenario.names.index("PID")).all()
    assert "PID" in names["fitted"].fit.selected


def test_every_file_option_is_documented():
    page = (DOCS / "files.md").read_text(encoding="utf-8")
    for flag in file_options.flags({option.name: None for option in file_options.OPTIONS}):
        assert re.search(rf"^\|[^|]*`{flag}[ `]", page, re.MULTILINE), flag
