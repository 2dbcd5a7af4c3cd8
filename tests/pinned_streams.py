"""What a seed draws. tests/data/streams.json is this script's output at commit 3047d49, and never changes."""

import json
import sys
from pathlib import Path

import numpy as np

import workbench as wb
from workbench.study.run.replay import plan_from_specs
from workbench.study.workers.stages import draw

INPUTS = Path(__file__).parent / "data" / "inputs"
TABLE = "'clean.csv', target='血压'"
SCENARIOS = [
    "linear",
    "linear(n=30, p=12, beta=repeat(3, 6), sigma=0.5, rho=0.85)",
    "linear(n=30, p=10, beta=random(3, floor=1, at=anywhere), snr=2, rho=0.3, correlation=block, noise=t)",
    "linear(n=30, rho=0.4, correlation=equal, noise=contaminated, intercept=2)",
    "linear(n=30, beta=[1, 2], correlation=[[1, 0.5], [0.5, 1]])",
    "linear(n=40, beta=[1, 0.5], family=binomial)",
    "linear(n=40, beta=[1, 0.5], family=poisson)",
    "grouped",
    "orthonormal(n=30)",
    "hidden_variable(n=30, p=20)",
    f"table({TABLE})",
    f"table({TABLE}, folds=3, test=None, keep=['age'], missing=drop)",
    f"table({TABLE}, groups='age')",
    f"table({TABLE}, time='age')",
    "table('../reference/low.csv', target=y, test='../reference/convex.csv')",
    f"planted({TABLE})",
    f"planted({TABLE}, beta=random(2), family=binomial)",
]
METHODS = [
    *["lasso", "ridge", "elastic_net", "scad", "mcp", "hard_penalty", "adaptive_lasso", "relaxed_lasso"],
    *["garrote", "sis", "isis", "forward", "best_subset", "stability"],
    *["ols", "oracle", "mean_only", "kept_only", "scad(a=[3, 4])", "stability(then=mcp)"],
    *(f"{name}_threshold(wide_init=ridge(tune=gcv))" for name in ["hard", "soft"]),
    *(f"lasso(tune={name})" for name in ["gcv", "aic", "bic", "ebic", "validation", "oracle_tuned"]),
    *(f"lasso(solver={name})" for name in ["coordinate_descent", "lla", "lqa"]),
]


def own_generator(rng):
    return rng.standard_normal((20, 3)), rng.standard_normal(20) + np.random.standard_normal(20)


def own_method(X, y, folds, rng):
    return rng.standard_normal(X.shape[1])


def checksums(array):
    """Sensitive to every cell and to their order, but not to another machine's rounding."""
    cells = np.ravel(array)
    return [float(cells.sum()), float(cells @ np.cos(np.arange(len(cells))))]


def drawn(scenario):
    [planned] = plan_from_specs("ols", scenario, INPUTS, seed=7).job.scenarios
    replicate = draw(planned.generator, wb.Streams(planned.entropy, 3))
    parts = [data for data in (replicate.train, replicate.validation, replicate.test) if data is not None]
    inner = replicate.train.folds(5)[0].train
    tests = [np.concatenate([test for _, test in data.splits(5)]) for data in (replicate.train, inner)]
    truth = [] if replicate.truth is None else [replicate.truth.beta]
    arrays = [*truth, *(array for data in parts for array in (data.X, data.y)), *tests]
    return [value for array in arrays for value in checksums(array)]


def stream(method):
    return plan_from_specs(method, "linear(n=20)").job.methods[0].stream


def name(spec):
    return getattr(spec, "__name__", spec)


if __name__ == "__main__":
    pinned = {
        "scenarios": {name(spec): drawn(spec) for spec in [*SCENARIOS, own_generator]},
        "methods": {name(spec): stream(spec) for spec in [*METHODS, own_method]},
    }
    json.dump(pinned, sys.stdout, ensure_ascii=False, indent=1)
