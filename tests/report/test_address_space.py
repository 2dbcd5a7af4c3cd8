"""Under ``ulimit -v``, as some clusters set it, vl-convert would kill the process."""

import os
import subprocess
import sys

import pytest
from study.helpers import COMMAND, SMALL

import workbench as wb
from workbench.report import templates


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_first_report_is_whole_and_an_export_says_why_not(tmp_path):
    def limited(*arguments):
        command = ["sh", "-c", 'ulimit -v 5000000 && exec "$@"', "sh", *COMMAND, *arguments]
        env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)

    done = limited("compare", "-m", "lasso", "-m", "ols", "-d", SMALL, "--reps", "3", "--out", "run")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "run/summary.csv").exists()
    assert len(templates.vega_bundle()) > 500_000
    assert templates.vega_bundle() in (tmp_path / "run/report.html").read_text(encoding="utf-8")
    exported = limited("export", "run", "-f", "pdf")
    assert exported.returncode == 2
    assert "ulimit -v" in exported.stderr


def test_a_page_says_so_if_the_installation_could_not_bundle_vega(tmp_path, monkeypatch, capsys):
    results = wb.compare(["ols"], SMALL, ["rpe"], reps=2, progress=False)
    templates.environment()
    monkeypatch.setattr(templates, "ASSETS", tmp_path)
    monkeypatch.setattr("workbench.report.page.vega_bundle", templates.vega_bundle.__wrapped__)
    assert "This page has no charts" in results.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "This page has no charts" in capsys.readouterr().err
