"""Time us and every installed peer on the same data, one thread each, in turn."""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median

from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.cases import JOBS, SHAPES, Case, make_case
from benchmarks.contenders import Peer, stationarity_error, time_ours

OURS = "workbench"


def find_peers(rscripts: list[str], adelie: str) -> list[Peer]:
    wanted = dict.fromkeys(("glmnet", "ncvreg", "grpreg"), rscripts)
    wanted |= {"scikit-learn": [sys.executable], "adelie": [adelie]}
    peers: list[Peer] = []
    for package, programs in wanted.items():
        before = len(peers)
        for program in programs:
            with suppress(OSError):
                peers.append(Peer(package, program))
        if len(peers) == before:
            print(f"Not found: {package}")
    return peers


def race(case: Case, peers: list[Peer], rounds: int) -> dict[str, tuple[float, wb.Path | None]]:
    """Each contender's median time and last path."""
    samples: dict[str, list[tuple[float, wb.Path | None]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        request = case.save(Path(folder))
        for _ in range(rounds):
            samples[OURS].append(time_ours(case))
            for peer in peers:
                samples[peer.name].append(peer.time(request, Path(folder), case.X.shape[1]))
    return {name: (median(seconds for seconds, _ in runs), runs[-1][1]) for name, runs in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rscript", nargs="+", default=["Rscript"], help="each R installation to use")
    parser.add_argument("--adelie", default=sys.executable, help="the Python that has adelie")
    options = parser.parse_args()
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    # Throughout: BLAS's idle threads spin for a while after any work, which would count as our time.
    threadpool_limits(1)
    found = find_peers(options.rscript, options.adelie)
    print(
        "| Job | Shape | Lead over the fastest peer | Median time (stationarity error) |\n|---|---|---|---|"
    )
    for job in options.jobs:
        peers = [peer for peer in found if job in peer.jobs]
        race(make_case("small", job), peers, rounds=1)
        time_ours(make_case("wide", job))
        for shape in options.shapes:
            case = make_case(shape, job)
            results = race(case, peers, options.rounds)
            fastest = min((seconds for name, (seconds, _) in results.items() if name != OURS), default=None)
            lead = "no peer" if fastest is None else f"{fastest / results[OURS][0]:.1f}x"
            cells = [
                f"{name} {seconds * 1000:,.{2 if seconds < 0.01 else 0}f} ms"
                + ("" if path is None else f" ({stationarity_error(case, path):.0e})")
                for name, (seconds, path) in results.items()
            ]
            print(f"| {job} | {shape} | {lead} | {'; '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
