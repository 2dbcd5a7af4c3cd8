import csv
import io
import subprocess
from pathlib import Path

import made_up
import numpy as np
import polars as pl
import pytest
from browser import tool
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.api.results import Results
from workbench.report import text
from workbench.report.table import FormattedTable

AWKWARD = [
    *("</script><b>x", "a.b[0]", "it's", "=1+1", "[1pt]", "*star", '"quoted"', "a--b", "two\n\nlines"),
    *(r"\input{/no/file}", "100% & $5 #1 _x^2 ~", "λ ≤ Σ", "Größe", "^^5cbye"),
]


@pytest.mark.parametrize(
    ("value", "decimals", "shown"),
    [
        (0.12345, None, "0.123"),
        (0.5, None, "0.500"),
        (3.0, None, "3"),
        (1234.5678, None, "1235"),
        (-0.0001, 2, "0.00"),
        (-1.5, 1, "−1.5"),
        (2.5e-9, None, "2.50e−9"),
        (2.5e-9, 11, "2.50e−9"),
        (3.1e12, 0, "3.10e12"),
        (0.0, 11, "0"),
        (None, 2, "–"),
        (float("nan"), None, "–"),
    ],
)
def test_numbers(value, decimals, shown):
    assert text.number(value, decimals) == shown


def test_a_small_error_is_not_shown_as_none():
    assert [text.error(se, 2) for se in (0.0003, 0.0, None)] == ["0.0003", "0", ""]


def test_a_name_with_a_comma_does_not_read_as_two():
    assert text.listing(["a, b", "scad(a=3, tune=bic)"]) == "“a, b” and scad(a=3, tune=bic)"
    assert text.listing(list("abcdef")) == "a, b, c and 3 more"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(alphabet="=+-@\t\r\n ,\"'a血1", min_size=1, max_size=5))
def test_csv_text_is_never_a_formula_and_otherwise_unchanged(name):
    written = text.csv_text(pl.DataFrame({name: [name], "value": [-1.5]}))
    header, row = csv.reader(io.StringIO(written, newline=""))
    assert header[0] == row[0] in (name, f"'{name}")
    assert not row[0].lstrip().startswith(tuple("=+-@"))
    assert row[1] == "-1.5"


def test_latex_compiles_and_keeps_the_text(tmp_path):
    values = {
        name: np.array([1.0, 1.1, np.nan if i == 1 else 1.3]) * (i - 2) for i, name in enumerate(AWKWARD)
    }
    records = made_up.records([(made_up.scenario(label, n=i), values) for i, label in enumerate(AWKWARD[:2])])
    Results(records).table("rpe").to_latex(tmp_path / "marked.tex")
    FormattedTable.from_frame(pl.DataFrame({"[h]": AWKWARD}), "\n\\bye", "\r\\bye").to_latex(
        tmp_path / "plain.tex"
    )
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(preamble + r"\input{marked}\par\input{plain}\end{document}")
    command = [tool("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    latex = Path(tmp_path / "marked.tex").read_text(encoding="utf-8")
    assert r"a.b{[}0{]}" in latex
    assert r"\textbf{$-$2.27}" in latex
    assert "XeLaTeX" not in latex


def test_latex_says_when_it_needs_another_engine():
    assert "XeLaTeX" in FormattedTable.from_frame(pl.DataFrame({"血压": [1]}), "Title").to_latex()
