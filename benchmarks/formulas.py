"""Cross-validated fits of penalties that are given only as a formula, as multiples of our SCAD's time."""

import argparse
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.cases import SHAPES, Case, make_case
from benchmarks.timing import timed
from workbench.contracts.penalty import Lam

JOB_OF_FAMILY = {"gaussian": "lasso_cv", "binomial": "logistic_cv", "poisson": "poisson_cv", "cox": "cox_cv"}


class Log(wb.Penalty):
    name = "log"

    def value(self, t: wb.FloatArray, lam: Lam) -> wb.FloatArray:
        return lam * np.log1p(t)

    def derivative(self, t: wb.FloatArray, lam: Lam) -> wb.FloatArray:
        return lam / (1 + t)


@dataclass(frozen=True)
class Sica(wb.Penalty):
    name = "sica"
    a: float = 0.5

    def value(self, t: wb.FloatArray, lam: Lam) -> wb.FloatArray:
        return lam * (self.a + 1) * t / (self.a + t)

    def derivative(self, t: wb.FloatArray, lam: Lam) -> wb.FloatArray:
        return lam * self.a * (self.a + 1) / (self.a + t) ** 2


@dataclass(frozen=True)
class Bridge(wb.Penalty):
    name = "bridge"
    q: float = 0.5

    def value(self, t: wb.FloatArray, lam: Lam) -> wb.FloatArray:
        return lam * t**self.q

    def derivative(self, t: wb.FloatArray, lam: Lam) -> wb.FloatArray:
        return lam * self.q * t ** (self.q - 1)


FORMULAS = {"log": Log(), "sica": Sica(), "bridge": Bridge(), "convex_bridge": Bridge(1.5)}


def seconds(case: Case, penalty: wb.Penalty | str) -> float:
    """Each penalty has its own default grid. The first timing may include compiling."""
    fit = partial(wb.fit, case.X, case.y, penalty, family=case.family, status=case.status, folds=case.folds)
    return min(timed(fit)[0], timed(fit)[0])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.formulas", description=__doc__)
    parser.add_argument(
        "--shapes", nargs="+", choices=SHAPES, default=[name for name in SHAPES if name[0].isdigit()]
    )
    parser.add_argument("--families", nargs="+", choices=JOB_OF_FAMILY, default=list(JOB_OF_FAMILY))
    parser.add_argument("--formulas", nargs="+", choices=FORMULAS, default=list(FORMULAS))
    options = parser.parse_args()
    penalties: list[wb.Penalty | str] = ["scad", *(FORMULAS[name] for name in options.formulas)]
    print(
        f"| Family | Shape | SCAD, ms | {' | '.join(options.formulas)} |\n"
        + "|---" * (len(penalties) + 2)
        + "|"
    )
    for family in options.families:
        for shape in options.shapes:
            case = make_case(shape, JOB_OF_FAMILY[family])
            scad, *others = (seconds(case, penalty) for penalty in penalties)
            ratios = " | ".join(f"{other / scad:.1f}" for other in others)
            print(f"| {family} | {shape} | {scad * 1000:,.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
