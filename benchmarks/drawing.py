"""The time to draw one replicate of each kind of design, over that of its standard normal cells alone."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.timing import timed
from workbench import specs

SHAPES = ((50, 20), (300, 4000), (100, 100_000))
DESIGNS = (
    "linear({}, rho=0.5)",
    "linear({}, rho=0.5, correlation=block, block_size=10, beta=clustered(4, per_block=2))",
    "linear({}, correlation=latent(5))",
    *(f"linear({{}}, rho=0.5, margins={name})" for name in ("t", "lognormal", "binary", "genotype")),
    "linear({}, rho=0.5, terms=[product(1, 2), square(3)])",
    "observed(linear({}, rho=0.5), missing=0.2, error=0.3, outliers=0.05)",
)


def cell(design: str, n: int, p: int) -> str:
    draw = partial(specs.one("generator", design.format(f"n={n}, p={p}")).replicate, wb.Streams(1, 0))
    draw()
    seconds, normals = timed(draw)[0], timed(partial(np.random.default_rng(0).standard_normal, (n, p)))[0]
    return f"{1000 * seconds:.3g} ms ({seconds / normals:.1f})"


if __name__ == "__main__":
    print("| Design |", " | ".join(f"{n:,} x {p:,}" for n, p in SHAPES), "|")
    print("|---" * (len(SHAPES) + 1) + "|")
    with threadpool_limits(1):
        for design in DESIGNS:
            print(f"| `{design.format('...')}` |", " | ".join(cell(design, *shape) for shape in SHAPES), "|")
