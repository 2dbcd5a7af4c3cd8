"""A caller's sparse matrix, in the one format that the rest of the code knows."""

from typing import Any

import numpy as np

from workbench.errors import UsageError
from workbench.inputs.labels import is_pandas
from workbench.sparse import is_sparse


def by_rows(X: Any) -> Any:
    """A CSR copy in float64, sorted, with no duplicate and no stored zero. None unless X is sparse."""
    if (
        is_pandas(X)
        and X.ndim == 2
        and X.shape[1]
        and all(getattr(t, "fill_value", 1) == 0 for t in X.dtypes)
    ):
        X = X.sparse.to_coo()
    if not is_sparse(X):
        return None
    from scipy.sparse import csr_array

    if X.ndim > 2 or X.dtype.kind not in "biuf":
        raise UsageError(f"X must be a table of real numbers, not {X.dtype} of shape {X.shape}")
    copy: Any = X.copy()
    if hasattr(copy, "check_format"):
        try:
            # SciPy lets indices point outside the matrix, and kernels would follow them.
            copy.check_format(full_check=True)
        except ValueError as error:
            raise UsageError(f"X is not a valid sparse matrix: {error}") from None
    matrix = csr_array(copy if X.ndim == 2 else copy.reshape(-1, 1))
    # In the caller's own type, so that the cells are those of its ``toarray``.
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix.astype(np.float64, copy=False)
