"""A run folder as format 1 wrote it. Every later version must open it, so it is never made again.

Its study was run with two replications, then with three and other metrics, so some rows are replaced. It has
a table, a yes/no outcome, skips, and failures of a method and of a metric, whose plugin is not at hand.
"""

import shutil
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal
from study.helpers import run

import workbench as wb

FOLDER = Path(__file__).parents[1] / "data" / "run-format-1"


def test_format_1_opens_with_the_scores_that_it_was_written_with(tmp_path):
    results = wb.load(FOLDER)
    records = results.records
    columns = ["scenario", "method", "rep", "metric", "value"]
    written = pl.read_parquet(FOLDER / "results.parquet", columns=columns)
    assert_frame_equal(results.frame.select(columns), written, check_exact=True)
    assert not records.study.partial
    assert (len(records.study.claims), len(records.study.published)) == (1, 1)
    assert dict(records.fits.group_by("status").len().collect().rows()) == {
        "ok": 26,
        "failed": 19,
        "skipped": 3,
    }
    assert records.truths.collect().row(0) == ("n=20", 0, [0, 1], [3.0, 1.5], None)
    assert records.traces.filter("chosen").collect()["method"].to_list() == ["lasso"] * 4
    assert records.predictions.collect()["scenario"].unique().to_list() == ["yes/no"]
    assert records.finals.collect()["status"].to_list() == ["ok", "skipped", "ok", "ok"]
    assert "Format 1" in results.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_format_1_can_be_run_into_and_keeps_its_pieces(tmp_path):
    shutil.copytree(FOLDER, tmp_path / "run")
    assert run(tmp_path / "run").scores.collect().height == 3
    for piece in (FOLDER / "pieces").iterdir():
        assert (tmp_path / "run" / "pieces" / piece.name).read_bytes() == piece.read_bytes()
