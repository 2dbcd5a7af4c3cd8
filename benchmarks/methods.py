"""Each method's time over the lasso's on the same data, and best subset against R's leaps, on one thread."""

import argparse
import shutil
import subprocess
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.timing import timed
from workbench import specs

SHAPES = ((80, 10), (110, 100), (3000, 150), (150, 3000))
JOBS = {
    "gaussian": (
        *("adaptive_lasso", "relaxed_lasso", "garrote", "forward", "sis", "isis"),
        *("stability", "knockoff", "multi_split", "debiased_lasso", "bh"),
    ),
    "binomial": ("adaptive_lasso", "relaxed_lasso", "sis", "stability", "knockoff"),
    "poisson": ("relaxed_lasso",),
    "cox": ("relaxed_lasso",),
}
# columns, and how many of them are true
SUBSET_CASES = ((25, 0), (25, 5), (25, 15), (25, 25), (30, 5))
R_FUNCTION = "fit <- function(x, y) seq_len(ncol(x)) == 1"


def draw(n: int, p: int, family: str = "gaussian", true: int = 5) -> wb.Data:
    """Correlation 0.5 between neighbours, and evenly spread effects."""
    beta = np.zeros(p)
    beta[np.linspace(0, p - 1, true).astype(int)] = {"gaussian": 1, "binomial": 1}.get(family, 0.4)
    noise = "sigma=2" if family == "gaussian" else f"family={family}"
    spec = f"linear(n={n}, p={p}, beta={beta.tolist()}, rho=0.5, {noise})"
    generator: wb.Generator = specs.one("generator", spec)
    return generator.replicate(wb.Streams(1, 0)).train


def seconds(data: wb.Data, method: str) -> float | None:
    """For one ``wb.fit``, with its default tuning. None if the method does not apply."""
    fit = partial(wb.fit, data.X, data.y, method, family=data.family, status=data.status)
    try:
        # A quick fit is timed again, as its first calls may have loaded a kernel or a library.
        first = timed(fit)[0]
        return min(first, timed(fit)[0]) if first < 2 else first
    except wb.NotApplicable:
        return None


def against_the_lasso(only: list[str] | None) -> None:
    print("| Time over the lasso's |", " | ".join(f"{n:,} x {p:,}" for n, p in SHAPES), "|")
    print("|---" * (1 + len(SHAPES)) + "|")
    for family, methods in JOBS.items():
        if not (wanted := [method for method in methods if not only or method in only]):
            continue
        datasets = [draw(n, p, family) for n, p in SHAPES]
        for method in ("lasso", *wanted):
            # Compiling is not timed.
            for data in (draw(80, 10, family), draw(40, 300, family)):
                seconds(data, method)
        lasso = [seconds(data, "lasso") or np.nan for data in datasets]
        print(f"| {family} lasso |", " | ".join(f"{each * 1000:,.1f} ms" for each in lasso), "|")
        for method in wanted:
            times = zip((seconds(data, method) for data in datasets), lasso, strict=True)
            cells = ("does not apply" if own is None else f"{own / unit:.1f}" for own, unit in times)
            print(f"| {family} {method} |", " | ".join(cells), "|", flush=True)


def against_leaps(rscript: str, folder: Path) -> None:
    """Both find the best subset of every size, with no tuning."""
    print("\n| best_subset | Ours | leaps | Lead |\n|---|---|---|---|")
    for p, true in SUBSET_CASES:
        data = draw(200, p, true=true)
        search = partial(wb.path, data.X, data.y, "best_subset")
        search()
        ours, path = timed(search)
        np.savetxt(folder / "data.csv", np.column_stack([data.X, data.y]), delimiter=",")
        command = [rscript, str(Path(__file__).with_name("leaps.R")), str(folder / "data.csv")]
        try:
            theirs, *rss = map(float, subprocess.check_output(command, stderr=subprocess.DEVNULL).split())
        except (OSError, subprocess.CalledProcessError):
            peer = "not found |"
        else:
            np.testing.assert_allclose(data.deviance(path)[1:] * data.n, rss, rtol=1e-9)
            peer = f"{theirs * 1000:,.1f} ms | {theirs / ours:.1f}x"
        print(f"| 200 x {p}, {true} true | {ours * 1000:,.1f} ms | {peer} |", flush=True)


def r_bridge(folder: Path) -> None:
    (folder / "first.R").write_text(R_FUNCTION)
    data, method = draw(200, 5000), specs.one("method", f'r("{(folder / "first.R").as_posix()}")')
    # By the clock, because part of the work is R's.
    call = partial(method.path, data, np.random.default_rng(0))
    print(f"\nA call to R at 200 x 5,000: {min(timeit.repeat(call, number=1, repeat=20)) * 1000:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.methods", description=__doc__)
    parser.add_argument("--methods", nargs="+", help="only these; best_subset and r are among the names")
    parser.add_argument("--rscript", default="Rscript", help="an R with leaps")
    options = parser.parse_args()
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        if not options.methods or set(options.methods) - {"best_subset", "r"}:
            against_the_lasso(options.methods)
        if not options.methods or "best_subset" in options.methods:
            against_leaps(options.rscript, Path(folder))
        if (not options.methods or "r" in options.methods) and shutil.which("Rscript"):
            r_bridge(Path(folder))


if __name__ == "__main__":
    main()
