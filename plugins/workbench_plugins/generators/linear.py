from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

import numpy as np

import workbench as wb
from workbench_plugins.generators.covariances import Autoregressive, Blocks, Design, Independent, Matrix
from workbench_plugins.generators.margins import Copula, Margins
from workbench_plugins.generators.simulation import Simulation


@dataclass(frozen=True)
class Linear(Simulation):
    """A linear model on correlated predictors of mean 0 and variance 1.

    ``beta`` is a list, padded with zeros to ``p``, or ``random``, ``spaced``, ``falling``, ``decaying`` or
    ``clustered`` of a count.
    Those smaller than ``beta_floor`` do not count as true. Set the noise by ``sigma`` (1 by
    default) or by ``snr``; it is normal, t, contaminated, Cauchy, lognormal or heteroscedastic.
    ``family=binomial``, ``poisson`` or ``cox`` draws other outcomes. Counts may have ``overdispersion``, and
    ``censoring`` is the share of survival times that are censored. ``correlation`` is ``ar`` (rho^|i-j|),
    ``equal``, ``block`` (rho inside blocks of ``block_size``), or a matrix as a list of rows. It is that of
    normal columns, which ``margins=lognormal`` or ``binary(share)`` then transforms. ``columns_per_block``
    makes each run of so many columns one variable, for the group penalties and the selection metrics.
    """

    name = "linear"
    stream_parameters = frozenset({"rho", "correlation", "block_size"})
    _: KW_ONLY
    rho: Annotated[float, wb.Range(gt=-1, lt=1)] = 0.0
    correlation: Literal["ar", "equal", "block"] | tuple[tuple[float, ...], ...] = "ar"
    block_size: Annotated[int, wb.Range(ge=1)] = 5
    margins: Literal["normal"] | Margins = "normal"

    def __post_init__(self) -> None:
        if self.p is None and isinstance(self.correlation, tuple):
            object.__setattr__(self, "p", len(self.correlation))
        super().__post_init__()
        if self.correlation != "block" and self.block_size != Linear.block_size:
            raise ValueError("block_size needs correlation=block")
        if isinstance(self.correlation, tuple):
            self._check_matrix(self.correlation)
        elif self.correlation != "ar" and self.rho * (self._block_size - 1) <= -1:
            size = self._block_size
            raise ValueError(f"{size} equally correlated columns need rho above {-1 / (size - 1):.4g}")

    def _check_matrix(self, rows: tuple[tuple[float, ...], ...]) -> None:
        if self.rho:
            raise ValueError("give rho or a correlation matrix, not both")
        if len(rows) != self.p or any(len(row) != self.p for row in rows):
            raise ValueError(f"the correlation matrix must have {self.p} rows of {self.p} values")
        matrix = np.array(rows)
        if np.abs(matrix - matrix.T).max() > 1e-12 or np.abs(matrix.diagonal() - 1).max() > 1e-12:
            raise ValueError("the correlation matrix must be symmetric, with 1 on its diagonal")
        if (smallest := np.linalg.eigvalsh(matrix)[0]) <= 1e-12:
            raise ValueError(
                f"the correlation matrix must be positive definite, but has the eigenvalue {smallest:.3g}"
            )

    @property
    def _block_size(self) -> int:
        return self.width if self.correlation == "equal" else min(self.block_size, self.width)

    def cluster_size(self) -> int | None:
        return self.block_size if self.correlation == "block" else super().cluster_size()

    def build_design(self) -> Design:
        normal = self._normal_design()
        return normal if self.margins == "normal" else Copula(normal, self.margins, self.width)

    def _normal_design(self) -> Design:
        if isinstance(self.correlation, tuple):
            return Matrix(np.array(self.correlation, dtype=float))
        if not self.rho:
            return Independent()
        if self.correlation == "ar":
            return Autoregressive(self.rho)
        return Blocks.equal(self.width, self._block_size, self.rho)
