"""A user's table in Python: ``wb.read_table``, ``wb.table`` and ``wb.fit_table``."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from workbench import registry, specs
from workbench.adapters.base import Adapter
from workbench.api import models
from workbench.api.single import default_family
from workbench.arrays import FloatArray
from workbench.contracts.data import Data
from workbench.contracts.fit import Fit
from workbench.contracts.generator import Generator, Replicate, method_rng
from workbench.contracts.method import Method
from workbench.errors import NotApplicable, UsageError
from workbench.system.terminal import printable
from workbench.tables import imputation
from workbench.tables.formulas.cautions import cautions
from workbench.tables.options import TableOptions, as_source, check_option_names
from workbench.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

    from workbench.analysis.inference import Inference
    from workbench.report.fit_page import FitView


def _options(given: dict[str, Any], *others: str) -> dict[str, Any]:
    check_option_names(given, *others)
    family = given.get("family")
    return given if family is None else {**given, "family": specs.one("family", family)}


def _read(source: object, options: TableOptions) -> Table:
    from workbench.tables.reading import read

    return read(as_source(source), options, default_family)


def read_table(source: object, target: str | None = None, **options: Any) -> Table:
    """Read a table into numbers, with notices of whatever was dropped, filled or encoded.

    Args:
        source: the path of a CSV, Excel or Parquet file, or a polars or pandas frame.
        target: the column to predict. Without it, y is all zero.
        **options: the file options, which ``wb.TableOptions`` lists.

    Example:
        >>> table = wb.read_table("clinic.csv", "pressure", drop=["ward"])
        >>> table.data.names
        ('age', 'weight', 'dose')
    """
    return _read(source, TableOptions(target=target, **_options(options)))


def table(source: object, target: str | None = None, **options: Any) -> Generator:
    """A table as the ``data`` of ``wb.compare``, which splits it repeatedly into training and test rows.

    Args:
        source: the path of a CSV, Excel or Parquet file, or a polars or pandas frame.
        target: the column to predict, unless the option ``formula`` has it.
        **options: the file options, which ``wb.TableOptions`` lists; and ``folds``, the number of outer
            folds, 5 by default.

    Example:
        >>> wb.compare(["lasso", "scad"], wb.table("clinic.csv", "pressure", keep=["age"]), reps=5)
    """
    generator: Generator = table_generator()(source, target=target, **_options(options, "folds"))
    return generator


def table_generator() -> Any:
    """The class that splits a user's table: the first default generator that takes the file options."""
    return next(cls for cls in registry.defaults("generator") if issubclass(cls, TableOptions))


def fit_table(
    source: object, target: str | None = None, method: Any = None, *, seed: int = 1, **options: Any
) -> TableFit:
    """Read a table, and fit one method to all its rows.

    Args:
        source: the path of a CSV, Excel or Parquet file, or a polars or pandas frame.
        target: the column to predict, unless the option ``formula`` has it.
        method: the method, as for ``wb.fit``. By default the lasso; or the group lasso, which selects a
            term whole, if a formula has a spline or an interaction of several columns.
        seed: for drawing folds and for the method's own randomness.
        **options: the file options, which ``wb.TableOptions`` lists.

    Example:
        >>> fitted = wb.fit_table("clinic.csv", "pressure", "scad(tune=bic)", keep=["age"])
        >>> fitted.fit.selected
    """
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise UsageError(f"the seed must be a whole number, 0 or more, not {seed!r}")
    settings = TableOptions(target=target, **_options(options))
    if settings.target is None:
        raise UsageError("say which column to predict")
    # A mistake in the method should not wait for a large file.
    resolved: Method | None = None if method is None else specs.one("method", method)
    read = _read(source, settings)
    if resolved is None:
        method = "group_lasso" if any(term.is_block for term in read.terms) else "lasso"
        resolved = specs.one("method", method)
    (entry,) = specs.resolve("method", method)
    read = replace(read, data=read.data.with_seed(seed))
    if reason := resolved.why_not(read.data):
        raise NotApplicable(f"{entry.label}: {reason}")
    fit = resolved.fit(read.data, method_rng(seed))
    fit = replace(fit, notices=(*fit.notices, *cautions(read.terms, fit)))
    return TableFit(read, settings, resolved, entry.label, seed, fit)


@dataclass(frozen=True, eq=False, repr=False)
class TableFit:
    """What ``wb.fit_table`` returns: a fit, and how its table was read, so that new rows are read alike.

    Args:
        table: the table as it was read.
        options: the file options that were used.
        method: the method, with its tuner and solver filled in.
        label: the method's name for display.
        seed: the seed of the folds, and of the split in ``intervals``.
        fit: the fit to all the rows.

    Example:
        >>> fitted = wb.fit_table("clinic.csv", "pressure")
        >>> fitted.fit.coef, fitted.notices
    """

    table: Table
    options: TableOptions
    method: Method
    label: str
    seed: int
    fit: Fit

    @property
    def notices(self) -> tuple[str, ...]:
        """What was dropped, filled or encoded in the table, and any cautions about the fit."""
        return (*self.table.notices, *self.fit.cautions)

    @property
    def coefficients(self) -> pl.DataFrame:
        """Any intercept, and the selected variables: coefficient, per_sd, and any odds or other ratio."""
        return self.view().coefficients().frame

    def predict(self, source: object, *, id: str | None = None, at: ArrayLike | None = None) -> pl.DataFrame:
        """A prediction for every row of a table. Notices about the rows are issued as warnings.

        Args:
            source: a file or a frame that has the selected columns, in any order.
            id: a column to copy beside the predictions; by default the training table's identifier.
            at: for survival times, one or more times. Each gets a column of probabilities of survival.

        Example:
            >>> fitted.predict("new_patients.csv")["predicted"]
        """
        return self.prediction(source, id=id, at=at).with_warnings()

    def survival(self, source: object, times: ArrayLike) -> FloatArray:
        """As ``Fit.survival``, for a table that also has any columns of strata and offset.

        Args:
            source: a file or a frame, as for ``predict``.
            times: on the scale of the target.

        Example:
            >>> wb.fit_table("trial.csv", "days", status="dead").survival("trial.csv", [30, 90])
        """
        return models.survival_of(self.prediction(source, at=times).with_warnings(), times)

    def prediction(
        self, source: object, *, id: str | None = None, at: ArrayLike | None = None
    ) -> models.Prediction:
        """Like ``predict``, but returns the notices with the frame and issues no warning.

        Args:
            source: a file or a frame that has the selected columns, in any order.
            id: a column to copy beside the predictions; by default the training table's identifier.
            at: for survival times, one or more times. Each gets a column of probabilities of survival.

        Example:
            >>> frame, notices = fitted.prediction("new_patients.csv")
        """
        predicting = models.Predicting.of_fit(self.fit, self.table)
        return models.predict(predicting, source, self.options, id, at, further=True)

    def save(self, path: str | Path) -> Path:
        """Write the model as JSON, for ``wb.load_model`` and ``workbench predict``, and return its path.

        The file has the coefficients, levels, means and rough ranges of the selected variables, any knots,
        and the regressions that fill their missing cells. It has no row, but a baseline hazard lists the
        times of the events. A fit that is not linear is refused.

        Args:
            path: the file to write.

        Example:
            >>> fitted.save("model.json")
        """
        return models.save(models.model_of(self.fit, self.table, self._spec()), self.fit.family, path)

    def _spec(self) -> str:
        """Without a tuner that had nothing to choose, as with an estimator that makes a single fit."""
        is_untuned = isinstance(self.method, Adapter) and not self.fit.has_path
        return specs.identity(replace(self.method, tune=None) if is_untuned else self.method)

    def test_scores(self) -> dict[str, float | None]:
        """The family's default metrics on the rows of the file option ``test``. Empty if there are none.

        Example:
            >>> wb.fit_table("clinic.csv", "pressure", test="new_patients.csv").test_scores()["test_mse"]
        """
        test: Data | None = self.table.test
        if test is None:
            return {}
        if test.rows.incomplete:
            # As ``predict`` and a saved model would fill them.
            coding, derived = self.table.coding, test.rows.derived
            regressions = models.coding_of(self.fit, self.table).regressions
            cells = (derived.inputs if derived else test.rows).source
            cells = imputation.fill(cells, coding.columns, coding.means, regressions)
            cells = derived.compute(cells) if derived else cells
            test = test._replace(rows=replace(test.rows, source=cells, incomplete=False, cache={}))
        replicate = Replicate(self.table.data, draw_test=lambda: test)
        names = test.family.default_metrics(None)
        return {name: specs.one("metric", name).score(self.fit, replicate) for name in names}

    def intervals(self, level: float = 0.95) -> Inference:
        """Valid intervals and p-values: the method selects again on half the rows, and the rest estimate.

        A method that selects nothing, such as "ols", uses all the rows and keeps all its terms.

        Args:
            level: the confidence level.

        Example:
            >>> fitted.intervals(level=0.9).frame
        """
        from workbench.api.inference import intervals

        return intervals(self.method, self.table.data, method_rng(self.seed), level)

    def view(self, inference: Inference | None = None) -> FitView:
        """The fit laid out for display, with the methods ``text()`` and ``html()``.

        Args:
            inference: the result of ``intervals``, to show as well.

        Example:
            >>> print(fitted.view(fitted.intervals()).text())
        """
        from workbench.report.fit_page import FitView

        method, scores = self.method, self.test_scores()
        return FitView(self.fit, self.label, self.table, scores, inference, method.selects, method.guarantee)

    def report(self, path: str | Path, inference: Inference | None = None) -> Path:
        """Write an HTML page with the coefficients, the path and the tuning curve, and return its path.

        Args:
            path: the file to write.
            inference: the result of ``intervals``, to show as well.

        Example:
            >>> fitted.report("fit.html")
        """
        import polars as pl

        from workbench.analysis.records import TRACES
        from workbench.study.workers.traces import trace

        traces = None
        if candidates := trace(self.fit, Replicate(self.table.data)):
            traces = pl.DataFrame(json.loads(candidates), TRACES).with_columns(method=pl.lit(self.label))
        given = {
            name: value
            for name, value in self.options.file_options().items()
            if value != getattr(TableOptions, name)
        }
        settings = {"method": self._spec(), "seed": self.seed, **given}
        lines = [f"{name}: {value}" for name, value in settings.items()]
        return (
            self.view(inference)
            .page(traces, "\n".join([*lines, f"varsel-workbench {version('varsel-workbench')}"]))
            .write(path)
        )

    def _repr_html_(self) -> str:
        return self.view().html()

    def __repr__(self) -> str:
        return printable(self.view().text())
