"""The earliest manifests lack some fields that the report reads."""

import json
from pathlib import Path

import numpy as np
import polars as pl

import workbench as wb

ADDED = {
    "scenarios": ("link", "note", "kept", "trains_on_all_rows"),
    "metrics": ("measures", "name", "title", "side"),
    "methods": ("guarantee",),
}


def test_a_manifest_without_the_added_fields_gives_the_same_report(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(80, 3)), list("abc")).with_columns(y=rng.integers(2, size=80))
    data = [
        wb.table(frame[:60], "y", keep="b", test=frame[60:]),
        wb.table(frame, "y"),
        "linear(n=30, p=4, beta=[2])",
    ]
    metrics = ["deviance", "seconds", "objective"]
    wb.compare(["lasso", "ridge"], data, metrics, tune="bic", reps=2, workers=0, out=tmp_path)
    stated = wb.load(tmp_path)
    assert [(s.link, s.kept, s.trains_on_all_rows, bool(s.note)) for s in stated.records.study.scenarios] == [
        ("logit", [1], True, False),
        ("logit", [], False, False),
        ("identity", [], False, True),
    ]

    manifest = json.loads((tmp_path / "manifest.json").read_bytes())
    for kind, fields in ADDED.items():
        for entry in manifest["study"][kind]:
            for field in fields:
                del entry[field]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    migrated = wb.load(tmp_path)
    assert migrated.records.study.scenarios == stated.records.study.scenarios
    first, second = (results.report(tmp_path / "report.html").read_bytes() for results in (stated, migrated))
    assert hash(first) == hash(second)


def test_the_stored_folder_keeps_the_sections_that_are_now_plugins(tmp_path):
    results = wb.load(Path(__file__).parents[1] / "data" / "run-format-1")
    page = results.report(tmp_path / "report.html").read_text(encoding="utf-8")
    for text in ("ROC curves", "Calibration", "against time", "needs the irrepresentable condition"):
        assert text in page
