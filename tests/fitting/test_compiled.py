import subprocess
import sys

import numpy as np

import workbench as wb
from workbench_plugins.solvers.kernels.lanes import dots


@wb.kernel
def products(rows, x):
    return dots((rows[0],), x) + dots((rows[0], rows[1], rows[2], rows[3]), x)


def test_dots_of_every_length():
    rows = np.random.default_rng(0).normal(size=(5, 40))
    for length in range(40):
        expected = rows[[0, 0, 1, 2, 3], :length] @ rows[4, :length]
        np.testing.assert_allclose(products(rows, rows[4, :length]), expected, atol=1e-13)


def test_the_bits_of_a_fit_do_not_depend_on_which_kernels_were_loaded_first():
    script = """
import sys, zlib, numpy as np, workbench as wb
X = np.random.default_rng(0).normal(size=(50, 60))
y = 1.0 * (X[:, :9].sum(axis=1) > 0)
found = {family: zlib.crc32(wb.path(X, y, "lasso", family=family).coefs) for family in sys.argv[1:]}
print(sorted(found.items()))
"""
    families = ["gaussian", "binomial"]
    first, second = (
        subprocess.run([sys.executable, "-c", script, *order], capture_output=True, check=True).stdout
        for order in (families, families[::-1])
    )
    assert first == second
