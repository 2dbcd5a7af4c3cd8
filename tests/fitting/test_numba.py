"""Each use of numba's internals still does what it is there for. A failure here means that numba changed."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import workbench as wb
import workbench_plugins
from workbench.compiling import numba_internals


def test_internals_are_used_in_one_file_only():
    roots = [Path(package.__file__).parent for package in (wb, workbench_plugins)]
    private = re.compile(r"numba\.core|llvmlite import|intrinsic|\.targetoptions|\.enable_caching|\b_nrt\b")
    found = {f.name for root in roots for f in root.rglob("*.py") if private.search(f.read_text("utf-8"))}
    assert found == {"numba_internals.py"}


def test_a_subroutine_has_neither_a_wrapper_nor_reference_counts():
    first = wb.subroutine(lambda values: values[1:][0])
    assert numba.njit(lambda values: first(values))(np.arange(3.0)) == 1
    assert not re.search(r"NRT_(in|de)cref|cpython|cfunc", first.inspect_llvm(first.signatures[0]))
    allocating = wb.subroutine(lambda count: np.zeros(count)[0])
    with pytest.raises(numba.NumbaError, match="NRT"):
        numba.njit(lambda: allocating(1))()


def first_cell(values):
    return values[1:][0]


def zero(count):
    return np.zeros(count)[0]


def test_a_kernel_that_makes_no_arrays_cannot():
    values = np.arange(3.0)
    references = sys.getrefcount(values)
    assert wb.kernel(first_cell, makes_arrays=False)(values) == 1
    assert sys.getrefcount(values) == references
    with pytest.raises(numba.NumbaError):
        wb.kernel(zero, makes_arrays=False)(1)
    assert numba.njit(zero)(1) == 0


def test_a_dispatchers_settings_can_be_read():
    options, types = numba_internals.settings_of(
        numba.njit(fastmath=True, locals={"a": numba.int8})(lambda: 0)
    )
    assert options["fastmath"] is True
    assert types == {"a": numba.int8}


def doubled(x):
    return 2 * x


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cache_file_that_was_cut_short_is_replaced(tmp_path, monkeypatch, suffix, share):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    first, damaged, again = dispatchers = [numba.njit(doubled) for _ in range(3)]
    for dispatcher in dispatchers:
        numba_internals.cache_under(dispatcher, lambda _: "a")
    first(2)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert damaged(2) == again(2) == 4
    assert again.stats.cache_hits


def test_the_cache_is_filed_under_the_digest_and_only_compiling_is_announced(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    announced = []
    numba_internals.on_compiling(announced.append)
    first, again, changed = dispatchers = [numba.njit(doubled) for _ in range(3)]
    for dispatcher, digest in zip(dispatchers, ["a", "a", "b"], strict=True):
        numba_internals.cache_under(dispatcher, lambda _, digest=digest: digest)
        assert dispatcher(2) == 4
    assert announced == [first, changed]
    assert again.stats.cache_hits


def test_built_in_kernels_load_without_the_compiler_which_still_works_afterwards():
    script = """if True:
        import sys, numba, numpy as np, workbench as wb
        X = np.random.default_rng(0).normal(size=(30, 4))
        print(wb.fit(X, X[:, 0] + X[:, 1] ** 2, "lasso").coef.tolist())
        print("numba.np.arraymath" in sys.modules)
        print(numba.njit(lambda x: np.median(x))(np.arange(3.0)))
    """
    X = np.random.default_rng(0).normal(size=(30, 4))
    expected = wb.fit(X, X[:, 0] + X[:, 1] ** 2, "lasso").coef.tolist()
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed.splitlines() == [str(expected), "False", "1.0"]


def test_a_kernel_has_an_address_also_when_it_is_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    for loaded in (0, 1):
        compiled = wb.kernel(doubled)
        address = wb.kernel_address(compiled, numba.float64(numba.float64))
        assert ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(address)(1.5) == 3
        assert len(compiled.stats.cache_hits) == loaded


def test_reordered_sums_have_the_same_bits_whether_compiled_or_loaded(tmp_path):
    (tmp_path / "sums.py").write_text("""if True:
        import numpy as np, workbench as wb
        from workbench_plugins.solvers.kernels.cholesky import backward, forward
        from workbench_plugins.solvers.kernels.vectors import products

        @wb.subroutine
        def solve(R, v, out):
            forward(R, len(R), v)
            backward(R, len(R), v, out)

        @wb.kernel
        def solve_and_multiply(R, v, out):
            solve(R, v, out)
            products(R, out, v)

        R, out = np.random.default_rng(0).normal(size=(75, 75)) + 30 * np.eye(75), np.empty(75)
        v = R[0].copy()
        solve_and_multiply(R, v, out)
        print(len(solve_and_multiply.stats.cache_hits), v.tobytes().hex())
    """)
    compiled, loaded = (
        subprocess.run(
            [sys.executable, tmp_path / "sums.py"], capture_output=True, text=True, check=True
        ).stdout.split()
        for _ in range(2)
    )
    assert (compiled[0], loaded[0]) == ("0", "1")
    assert compiled[1] == loaded[1]
