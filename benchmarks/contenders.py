"""Ourselves and each installed peer, behind one interface."""

import subprocess
from pathlib import Path

import numpy as np

import workbench as wb
from benchmarks.cases import JOBS, Case
from benchmarks.timing import timed
from workbench import specs
from workbench.api.single import FitOptions

HERE = Path(__file__).parent
LASSO_JOBS = ("lasso_path", "lasso_cv", "lasso_default")
GROUP_JOBS = ("group_lasso_cv", "group_lasso_default")
PEER_JOBS = {
    "glmnet": tuple(
        job for job, (penalty, *_) in JOBS.items() if penalty in ("lasso", "elastic_net", "ridge")
    ),
    "ncvreg": ("scad_cv", "logistic_scad_cv", "scad_default"),
    "scikit-learn": LASSO_JOBS,
    "adelie": LASSO_JOBS + GROUP_JOBS,
    "grpreg": GROUP_JOBS,
}


def time_ours(case: Case) -> tuple[float, wb.Path | None]:
    X, y, options = case.X, case.y, FitOptions(family=case.family, status=case.status)
    if case.penalty == "group_lasso":
        options["blocks"] = case.blocks
    if case.call == "default":
        return timed(lambda: wb.fit(X, y, case.penalty, **options))[0], None
    options["lambdas"] = case.lambdas
    if case.call == "cv":
        options["folds"] = case.folds
        return timed(lambda: wb.fit(X, y, case.penalty, **options).path)
    return timed(lambda: wb.path(X, y, case.penalty, **options))


class Peer:
    """A process that stays warm. It prints its version, then answers each request with a time."""

    def __init__(self, package: str, program: str) -> None:
        in_r = package in ("glmnet", "ncvreg", "grpreg")
        script = [str(HERE / "r_peer.R")] if in_r else ["-m", "benchmarks.python_peer"]
        self.jobs = PEER_JOBS[package]
        self._process = subprocess.Popen(
            [program, *script, package],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            cwd=HERE.parent,
        )
        self.name = package
        self.name += " " + self._answer()

    def _answer(self) -> str:
        assert self._process.stdout is not None
        if answer := self._process.stdout.readline().strip():
            return str(answer)
        raise OSError(f"{self.name} did not answer")

    def time(self, request: str, folder: Path, p: int) -> tuple[float, wb.Path | None]:
        stored = folder / "path"
        stored.unlink(missing_ok=True)
        print(request, file=self._process.stdin, flush=True)
        seconds = float(self._answer())
        if not stored.exists():
            return seconds, None
        rows = np.fromfile(stored).reshape(-1, p + 1)
        return seconds, wb.Path(rows[:, 1:], rows[:, 0])


def stationarity_error(case: Case, path: wb.Path) -> float:
    """The worst along the path on all rows, as far as the contender took it."""
    if case.penalty == "group_lasso":
        return _group_lasso_error(case, path)
    data = wb.Data(case.X, case.y, family=specs.one("family", case.family), status=case.status)
    problem = wb.prepare(data)
    columns = np.flatnonzero(path.coefs.any(axis=0))
    solution = wb.Solution(
        columns,
        path.coefs[:, columns] * problem.x_scale[columns] / problem.y_scale,
        path.converged,
        None if problem.family.is_least_squares else path.intercepts + path.coefs @ problem.x_mean,
    )
    method = specs.one("method", case.penalty)
    task = method.task(data).at(case.lambdas[: len(path)] / problem.y_scale)
    return float(wb.stationarity(method.penalty, task, solution).max())


def _group_lasso_error(case: Case, path: wb.Path) -> float:
    residuals = case.y[:, None] - path.linear_predictor(case.X)
    worst, n = np.abs(residuals.mean(axis=0)).max(), len(case.y)
    for block in np.unique(case.blocks):
        columns = (case.blocks == block).nonzero()[0]
        Q, R = np.linalg.qr((case.X[:, columns] - case.X[:, columns].mean(axis=0)) / np.sqrt(n))
        gradients, coefs = Q.T @ residuals / np.sqrt(n), R @ path.coefs[:, columns].T
        sizes, lams = np.linalg.norm(coefs, axis=0), case.lambdas[: len(path)] * np.sqrt(len(columns))
        unbalanced = np.linalg.norm(gradients - lams * coefs / np.where(sizes > 0, sizes, 1), axis=0)
        worst = max(worst, (unbalanced - lams * (sizes == 0)).max())
    problem = wb.prepare(wb.Data(case.X, case.y))
    return float(worst / (problem.gradient_scale * problem.y_scale))
