from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np

import workbench as wb
from workbench_plugins.generators import given
from workbench_plugins.generators.covariances import Autoregressive, Blocks, Design, Independent, Matrix
from workbench_plugins.generators.latent import Latent
from workbench_plugins.generators.margins import Copula, Margins, check_margins
from workbench_plugins.generators.simulation import Simulation


@dataclass(frozen=True)
class Linear(Simulation):
    """A linear model on correlated predictors of mean 0 and variance 1.

    ``beta`` is a list, padded with zeros to ``p``, or ``random``, ``spaced``, ``falling``, ``decaying`` or
    ``clustered`` of a count. Those smaller than ``beta_floor`` do not count as true. ``terms`` adds products
    and squares of columns. Set the noise by ``sigma`` (1 by default) or by ``snr``; it is normal, t,
    contaminated, Cauchy, lognormal or heteroscedastic. ``family`` draws other outcomes: ``binomial``,
    ``poisson``, ``negative_binomial(theta=1)``, ``gamma(shape=1)`` or ``cox``. Methods are not told theta or
    the shape. Poisson counts may have ``overdispersion``, and ``censoring`` is the share of survival times
    that are censored. ``correlation`` is ``ar`` (rho^|i-j|), ``equal``, ``block`` (rho inside blocks of
    ``block_size``), ``latent(factors)``, or a matrix as a list of rows or a file. It is that of normal
    columns, which ``margins=t``, ``lognormal``, ``binary`` or ``genotype`` then transforms.
    ``columns_per_block`` makes each run of so many columns one variable, for the group penalties and the
    selection metrics.
    """

    name = "linear"
    stream_parameters = frozenset({"rho", "correlation", "block_size"})
    _: KW_ONLY
    rho: Annotated[float, wb.Range(gt=-1, lt=1)] = 0.0
    correlation: Literal["ar", "equal", "block"] | Latent | tuple[tuple[float, ...], ...] | Path = "ar"
    block_size: Annotated[int, wb.Range(ge=1)] = 5
    margins: Literal["normal"] | Margins = "normal"

    def __post_init__(self) -> None:
        if isinstance(self.correlation, Path):
            # Any word would pass for a path.
            if not self.correlation.suffix:
                hint = wb.suggest(self.correlation.name, ["ar", "equal", "block", "latent(5)", "'file.csv'"])
                raise ValueError(f"correlation={self.correlation.name} is no pattern or file. {hint}")
            object.__setattr__(self, "files", frozenset({"correlation"}))
        if self.p is None and isinstance(self.correlation, tuple):
            object.__setattr__(self, "p", len(self.correlation))
        super().__post_init__()
        if self.correlation != "block" and self.block_size != Linear.block_size:
            raise ValueError("block_size needs correlation=block")
        if isinstance(self.correlation, Latent) and self.rho:
            raise ValueError("latent factors take no rho; set their strength as in latent(5, share=0.8)")
        if isinstance(self.correlation, tuple | Path) and self.rho:
            raise ValueError("give rho or a correlation matrix, not both")
        if isinstance(rows := self.correlation, tuple):
            if len(rows) != self.p or any(len(row) != self.p for row in rows):
                raise ValueError(f"the correlation matrix must have {self.p} rows of {self.p} values")
            given.checked(np.array(rows))
        elif self.correlation in ("equal", "block") and self.rho * (self._block_size - 1) <= -1:
            size = self._block_size
            raise ValueError(f"{size} equally correlated columns need rho above {-1 / (size - 1):.4g}")
        check_margins(self.margins, bool(self.terms))

    @cached_property
    def _file(self) -> tuple[Matrix, tuple[str, ...] | None]:
        """The first ``p`` columns of the file, and their names."""
        path = self.correlation
        assert isinstance(path, Path)
        whole, names = given.from_file(path, self.fingerprint() if path.is_file() else "")
        p = self.p or len(whole.matrix)
        if p > len(whole.matrix):
            raise wb.UsageError(f"p is {p}, but {path.name} has {len(whole.matrix)} columns")
        self.check_width(p)
        return whole if p == len(whole.matrix) else Matrix(whole.matrix[:p, :p].copy()), names and names[:p]

    def load(self) -> Self:
        _ = self.files and self._file
        return self

    @property
    def width(self) -> int:
        return len(self._file[0].matrix) if self.files else super().width

    def names(self) -> tuple[str, ...] | None:
        return self._file[1] if self.files else None

    @property
    def _block_size(self) -> int:
        return self.width if self.correlation == "equal" else min(self.block_size, self.width)

    def cluster_size(self) -> int | None:
        return self.block_size if self.correlation == "block" else super().cluster_size()

    def build_design(self) -> Design:
        normal = self._normal_design()
        return normal if self.margins == "normal" else Copula(normal, self.margins, self.width)

    def _normal_design(self) -> Design:
        if isinstance(self.correlation, Path):
            return self._file[0]
        if isinstance(self.correlation, tuple):
            return given.checked(np.array(self.correlation, dtype=float))
        if isinstance(self.correlation, Latent):
            return self.correlation.design(self.width)
        if not self.rho:
            return Independent()
        if self.correlation == "ar":
            return Autoregressive(self.rho)
        return Blocks.equal(self.width, self._block_size, self.rho)
