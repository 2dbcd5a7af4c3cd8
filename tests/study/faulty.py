"""A plugin file whose components misbehave on chosen replicates."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import workbench as wb


def misbehave(how, note=""):
    if how == "raise":
        raise ValueError("no luck with [bold]this[/bold]")
    if how == "segfault":
        ctypes.string_at(0)
    if how == "exit":
        sys.exit(3)
    if how == "quit":
        os._exit(0)
    if how == "orphan":
        if (pid := os.fork()) == 0:
            time.sleep(600)
        with Path(note).open("a") as file:
            print(pid, file=file)
        os._exit(7)
    if how == "memory":
        np.ones(2**58)
    if how == "hang":
        with Path(note).open("a") as file:
            child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
            print(os.getpid(), child.pid, file=file)
        # Compiled code that holds the interpreter's lock and outlasts signals.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
        ctypes.PyDLL(None).sleep(600)
    if how == "killed_once" and not Path(note).exists():
        Path(note).touch()
        os.kill(os.getpid(), signal.SIGKILL)


def rep_of(data):
    return data.rows.seed % 2**32


@dataclass(frozen=True)
class Flaky(wb.Method):
    """Random slopes, except on one replicate."""

    name = "flaky"
    how: str = "fine"
    on: int = 1
    note: str = ""
    pause: float = 0.0

    @property
    def tunable(self):
        return False

    def path(self, data, rng, grid=None):
        time.sleep(self.pause)
        slopes = rng.normal(size=data.p)
        if rep_of(data) == self.on:
            misbehave(self.how, self.note)
            slopes = {"nan": slopes * np.nan, "shape": slopes[1:]}.get(self.how, slopes)
        return wb.Path(slopes, 0.0)


@dataclass(frozen=True)
class FlakyMetric(wb.Metric):
    """The first slope, except on one replicate."""

    name = "flaky_metric"
    how: str = "fine"
    on: int = 1

    def score(self, fit, replicate):
        if rep_of(replicate.train) != self.on:
            return fit.coef[0]
        misbehave(self.how)
        return {"nan": np.nan, "shape": fit.coef}.get(self.how, fit.coef[0])


@dataclass(frozen=True)
class FlakyData(wb.Generator):
    """Three columns, except on one replicate."""

    name = "flaky_data"
    how: str = "fine"
    on: int = 1
    note: str = ""

    def describe(self, first):
        misbehave({"undescribed": "raise", "quit describing": "quit"}.get(self.how))
        return super().describe(first)

    def replicate(self, streams):
        how = self.how if self.on in (streams.rep, -1) else "fine"
        misbehave(how, self.note)
        X = streams.rng("train").normal(size=(20, 3))
        data = wb.Data(X, X[:, 0] * (np.nan if how == "nan" else 1) + X[:, 1], seed=streams.fold_seed())
        return wb.Replicate(data, wb.Truth(np.ones(2 if how == "shape" else 3)))


@dataclass(frozen=True)
class FlakyTruth(wb.Generator):
    """Its truth can never be drawn."""

    name = "flaky_truth"
    how: str
    n: int = 20
    note: str = ""

    def truth(self, rng):
        misbehave(self.how, self.note)

    def sample(self, truth, n, rng):
        raise NotImplementedError


@dataclass(frozen=True)
class FlakyFormula(wb.Penalty):
    name = "flaky_formula"
    how: str = ""
    note: str = ""

    def value(self, t, lam):
        return lam * t

    def derivative(self, t, lam):
        misbehave(self.how, self.note)
        return lam


@wb.hookimpl
def workbench_penalties():
    return [FlakyFormula]


@wb.hookimpl
def workbench_methods():
    return [Flaky]


@wb.hookimpl
def workbench_metrics():
    return [FlakyMetric]


@wb.hookimpl
def workbench_generators():
    return [FlakyData, FlakyTruth]
