"""Backward and stepwise selection against R's step, and susie against susieR, on one thread."""

import argparse
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.methods import draw
from benchmarks.timing import timed

FAMILIES = ("gaussian", "binomial", "poisson", "cox")
SEARCHES = (
    *((method, 100, 10) for method in ("backward", "stepwise")),
    *((method, 500, 25) for method in ("backward", "stepwise")),
    ("stepwise(criterion=bic)", 300, 100),
)
CASES = (
    *((family, *search) for family in FAMILIES for search in SEARCHES),
    *(("gaussian", "susie", n, p) for n, p in ((100, 10), (500, 1000), (5000, 300), (500, 4000))),
)


def compare(family: str, method: str, n: int, p: int, rscript: str, file: Path) -> str:
    data = draw(n, p, family)
    call = partial(wb.fit, data.X, data.y, method, family=family, status=data.status)
    call()
    ours, fit = timed(call)
    status = np.ones(n) if data.status is None else data.status
    np.savetxt(file, np.column_stack([data.X, data.y, status]), "%.12g", ",")
    command = [rscript, str(Path(__file__).with_suffix(".R")), str(file), method, family]
    try:
        printed = subprocess.check_output(
            command, stderr=subprocess.DEVNULL, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        )
    except (OSError, subprocess.CalledProcessError):
        return f"{ours * 1000:,.1f} ms | not found | |"
    theirs, *values = map(float, printed.split())
    if fit.scores is None:
        agreement = "same model" if np.array_equal(np.flatnonzero(values), fit.support) else "ANOTHER MODEL"
    else:
        agreement = f"within {np.abs(fit.scores - values).max():.0e}"
    return f"{ours * 1000:,.1f} ms | {theirs * 1000:,.0f} ms | {theirs / ours:.1f}x | {agreement}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.competitors", description=__doc__)
    parser.add_argument("--only", nargs="+", help="families, or methods as the table names them")
    parser.add_argument("--rscript", default="Rscript", help="an R with survival and susieR")
    options = parser.parse_args()
    print("| Case | Ours | R | Lead | Agreement |\n|---|---|---|---|---|")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        for family, method, n, p in CASES:
            if not options.only or {family, method} & set(options.only):
                cells = compare(family, method, n, p, options.rscript, Path(folder) / "data.csv")
                print(f"| {family} {method}, {n:,} x {p:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
