"""Serves timing requests for scikit-learn or adelie: ``python -m benchmarks.python_peer NAME``.

Both standardise once and not in each fold, which is in their favour.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import timed


def standardised(X: Any) -> tuple[Any, Any, Any]:
    mean = X.mean(axis=0)
    Z = np.subtract(X, mean, order="F")
    scale = np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z))
    Z /= scale
    return Z, mean, scale


def orthonormalise(Z: Any, starts: Any) -> Any:
    """Make each block of Z orthonormal in place, and return the sparse matrix that did so."""
    from scipy.sparse import block_diag

    bases = []
    for block in np.split(Z, starts[1:], axis=1):
        bases.append(np.linalg.inv(np.linalg.cholesky(block.T @ block / len(Z))).T)
        block[:] = block @ bases[-1]
    return block_diag(bases, format="csr")


def scikit_learn(X: Any, y: Any, lambdas: Any, folds: Any, blocks: Any, call: str) -> Any:
    from sklearn.linear_model import LassoCV, lasso_path

    Z, mean, scale = standardised(X)
    if call == "default":
        LassoCV().fit(Z, y)
        return None
    if call == "cv":
        splits = [((folds != k).nonzero()[0], (folds == k).nonzero()[0]) for k in np.unique(folds)]
        LassoCV(alphas=lambdas, cv=splits).fit(Z, y)
        return None
    coefs = lasso_path(Z, y - y.mean(), alphas=lambdas, copy_X=False)[1].T / scale
    return y.mean() - coefs @ mean, coefs


def adelie(X: Any, y: Any, lambdas: Any, folds: Any, blocks: Any, call: str) -> Any:
    import adelie as ad

    Z, mean, scale = standardised(X)
    starts = np.unique(blocks, return_index=True)[1]
    basis = orthonormalise(Z, starts) if len(starts) < len(blocks) else None
    if call == "default":
        glm = ad.glm.gaussian(y)
        ad.cv_grpnet(Z, glm, groups=starts, progress_bar=False).fit(Z, glm, groups=starts, progress_bar=False)
        return None
    solve = partial(
        ad.grpnet, Z, groups=starts, lmda_path=lambdas, early_exit=False, progress_bar=False, n_threads=1
    )
    for k in np.unique(folds) if call == "cv" else []:
        state = solve(ad.glm.gaussian(y, weights=(folds != k) / np.sum(folds != k)))
        np.square(state.betas @ Z[folds == k].T + state.intercepts[:, None] - y[folds == k]).mean(axis=1)
    state = solve(ad.glm.gaussian(y))
    coefs = (state.betas if basis is None else state.betas @ basis.T).multiply(1 / scale).tocsr()
    return state.intercepts - coefs @ mean, coefs


PEERS: dict[str, Callable[..., Any]] = {"scikit-learn": scikit_learn, "adelie": adelie}


def serve(name: str) -> None:
    warnings.simplefilter("ignore")
    print(version(name), flush=True)
    for request in sys.stdin:
        folder, n, p, _, _, call = request.rstrip("\n").split("\t")
        files = ("X", "y", "lambdas", "folds", "blocks")
        X, y, lambdas, folds, blocks = (np.fromfile(Path(folder, file)) for file in files)
        X = np.ascontiguousarray(X.reshape(int(p), int(n)).T)
        seconds, path = timed(partial(PEERS[name], X, y, lambdas, folds, blocks, call))
        if path is not None:
            intercepts, coefs = path
            dense = coefs.toarray() if hasattr(coefs, "toarray") else coefs
            np.column_stack([intercepts, dense]).tofile(Path(folder, "path"))
        print(seconds, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
