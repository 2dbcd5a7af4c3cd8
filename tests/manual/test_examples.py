"""Each page's examples run in order, and print what the page shows."""

import runpy
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest
from browser import tool
from commands import cli as cli
from commands import site as site
from pages import DOCS, PAGES, ROOT, blocks

from workbench import specs
from workbench.api import studies

FEW_REPS = 2
WITH_EXAMPLES = [page for page in PAGES if any(block.is_run for block in blocks(page))]


def write_sample_tables():
    """The files that examples take for the reader's own."""
    rng, n = np.random.default_rng(0), 80
    age, dose, weight = rng.standard_normal((3, n))
    people = pl.DataFrame({"age": age, "dose": dose, "weight": weight, "ward": ["east", "west"] * (n // 2)})
    outcome = pl.Series("outcome", np.where(dose + rng.logistic(size=n) > 0, "yes", "no"))
    people.with_columns(outcome).write_csv("patients.csv")
    people.head(3).write_csv("new_patients.csv")
    years = rng.uniform(1, 5, n)
    people.with_columns(years=years, claims=rng.poisson(years * np.exp(age / 2))).write_csv("claims.csv")
    people.with_columns(days=rng.exponential(np.exp(dose)), dead=rng.binomial(1, 0.7, n)).write_csv(
        "trial.csv"
    )
    samples = [f"S{row}" for row in range(n)]
    genes = people.drop("ward").transpose(include_header=True, header_name="gene", column_names=samples)
    genes.write_csv("expression.tsv", separator="\t")
    pl.DataFrame({"sample": samples, "outcome": outcome}).write_csv("outcomes.csv")


class Reader:
    """Does what a page says, in this process."""

    def __init__(self, site, cli):
        self.site, self.cli = site, cli
        self.names = {"__name__": "__main__"}
        self.printed = ""
        self.in_full = False

    def execute(self, source, out, options, execute=studies.execute):
        """Stands in for running a study, to make it short."""
        if not self.in_full:
            source = replace(source, study=msgspec.structs.replace(source.study, reps=FEW_REPS))
        results = execute(source, out, replace(options, workers=0))
        summary = results.summary()
        assert summary["failed"].sum() == summary["skipped"].sum() == summary["mean"].null_count() == 0
        return results

    def follow(self, block):
        match block.language.split():
            case _ if block.file:
                Path(block.file).write_text(block.code, encoding="utf-8")
            case ["python"]:
                exec(block.code, self.names)
            case ["sh"]:
                self.printed = "".join(map(self.command, block.code.splitlines()))
            case ["text"]:
                assert block.code in "".join(f"{line.rstrip()}\n" for line in self.printed.splitlines())
            case ["spec", kind]:
                assert all(specs.resolve(kind, line) for line in block.code.splitlines())
            case ["latex"]:
                Path("paper.tex").write_text(block.code)
                log = subprocess.check_output([tool("pdflatex"), "-halt-on-error", "paper.tex"], text=True)
                assert "Overfull" not in log
            case _:
                pytest.fail(f"cannot run this block, and it is not marked as not run:\n{block.code}")

    def command(self, line):
        match shlex.split(line, comments=True):
            case ["workbench", *arguments, ">", file]:
                Path(file).write_text(self.workbench(arguments), encoding="utf-8")
            case ["workbench", *arguments]:
                return self.workbench(arguments)
            case ["python", script]:
                runpy.run_path(script, run_name="__main__")
            case ["cp", source, target]:
                shutil.copy(source, target)
            case ["pip", "install", "-e", project]:
                self.site.build_and_install(Path(project).resolve())
            case _:
                pytest.fail(f"cannot run this command: {line}")
        return ""

    def workbench(self, arguments):
        # Each command would be a new process, with no plugin loaded by an earlier one.
        self.site.restart()
        done = self.cli(*arguments)
        assert done.status == 0, (arguments, done)
        return done.out


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_examples_run(page, site, cli, monkeypatch):
    reader, steps = Reader(site, cli), [block for block in blocks(page) if block.is_run]
    monkeypatch.setattr(studies, "execute", reader.execute)
    monkeypatch.syspath_prepend(Path.cwd())
    write_sample_tables()
    for block, following in zip(steps, [*steps[1:], None], strict=True):
        reader.in_full = following is not None and following.language == "text"
        reader.follow(block)


def test_the_failure_that_the_tutorial_shows(site, cli):
    shown = blocks(DOCS / "plugin-tutorial.md")
    Path("atan.py").write_text(shown[0].code.replace(" ** 2", ""))
    done = cli("check", "--plugin", "atan.py")
    assert done.status == 1
    assert next(block.code for block in shown if block.language == "text") in done.out
