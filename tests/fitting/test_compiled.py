import importlib
import subprocess
import sys

import workbench as wb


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


KERNEL = """
import workbench as wb
import own_constants
from own_routines.steps import step

@wb.kernel
def total(x):
    return step(x) + own_constants.TABLE[0] + LATE

LATE = 0
"""


def test_a_kernel_follows_the_constants_and_subroutines_of_other_files(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_routines").mkdir()
    (tmp_path / "own_kernel.py").write_text(KERNEL)

    def imported(constant, factor):
        (tmp_path / "own_constants.py").write_text(f"import numpy as np\nTABLE = np.array([{constant}])")
        (tmp_path / "own_routines" / "steps.py").write_text(
            f"import workbench as wb\nFACTOR = {factor}\n@wb.subroutine\ndef step(x): return FACTOR * x"
        )
        importlib.invalidate_caches()
        for name in ("own_kernel", "own_constants", "own_routines", "own_routines.steps"):
            sys.modules.pop(name, None)
        return importlib.import_module("own_kernel")

    for constant, factor, loaded in ((10, 1, 0), (20, 1, 0), (20, 2, 0), (20, 2, 1)):
        total = imported(constant, factor).total
        assert (total(1), len(total.stats.cache_hits)) == (constant + factor, loaded)

    module = imported(30, 2)
    assert module.total(1) == 32
    module.step.py_func.__globals__["FACTOR"] = 3
    results = wb.compare("ols", "linear(n=20)", lambda coef: module.total(1), reps=1, workers=0)
    assert results.frame["value"].to_list() == [33]


def test_another_process_loads_the_built_in_kernels_from_the_cache():
    script = """
import numpy as np, workbench as wb
X = np.random.default_rng(0).normal(size=(50, 60))
wb.fit(X, X[:, 0], "scad")
"""
    exec(script, {})
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, text=True)
    assert "Compiling" not in done.stderr
