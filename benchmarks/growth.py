"""Time and peak memory as a job grows tenfold. Each is measured in a new process, on Linux."""

import json
import resource
import subprocess
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.commands import SMALL

# rows and columns of a cross-validated lasso, or replications of a study
PAIRS = {
    "rows": ({"n": 10_000, "p": 200}, {"n": 100_000, "p": 200}),
    "columns": ({"n": 500, "p": 10_000}, {"n": 500, "p": 100_000}),
    "replications": ({"reps": 2_000}, {"reps": 20_000}),
}


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(n: int = 0, p: int = 0, reps: int = 0) -> str:
    rng = np.random.default_rng(1)
    wb.fit(rng.normal(size=(20, 300)), rng.normal(size=20))
    if reps:
        start = time.perf_counter()
        wb.compare(["lasso"], [SMALL], reps=reps, workers=1, progress=False)
        return f"{time.perf_counter() - start:.1f} s, peak {peak_bytes() / 1e6:.0f} MB"
    X = rng.standard_normal((n, p))
    y = X[:, :: p // 20] @ np.resize([2, -2], 20) + 3 * rng.standard_normal(n)
    start = time.perf_counter()
    wb.fit(X, y, "lasso")
    peak = peak_bytes()
    return f"{time.perf_counter() - start:.2f} s, peak {peak / 1e6:.0f} MB ({peak / X.nbytes:.1f} times X)"


def main() -> None:
    if len(sys.argv) > 1:
        with threadpool_limits(1):
            print(measure(**json.loads(sys.argv[1])))
        return
    for name, sizes in PAIRS.items():
        for size in sizes:
            print(f"{name} {size}: ", end="", flush=True)
            subprocess.run([sys.executable, "-m", "benchmarks.growth", json.dumps(size)], check=True)


if __name__ == "__main__":
    main()
