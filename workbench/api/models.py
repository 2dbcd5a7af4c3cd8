"""A fit to a table without its rows: predicting from it, and its JSON file."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from workbench import specs
from workbench.arrays import FloatArray
from workbench.contracts.baseline import Baseline, probabilities
from workbench.contracts.fit import Fit
from workbench.contracts.loss import Loss
from workbench.contracts.predictor import LinearPredictor
from workbench.errors import UsageError, shorten, suggest
from workbench.report.files import write_text
from workbench.tables import imputation
from workbench.tables.coding import Coding
from workbench.tables.formulas.terms import design
from workbench.tables.options import TableOptions, as_source
from workbench.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

FORMAT = "varsel-workbench model"
VERSION = 1
"""Raise it when a field changes its meaning. A new field needs only a default: earlier releases refuse it."""
LARGEST_FILE = 256 * 2**20
READING_OPTIONS = (
    "sheet",
    "transpose",
    "join",
    "on",
    "na",
    "header",
    "separator",
    "decimal",
    "encoding",
    "summaries",
)
UPGRADE = "Upgrade varsel-workbench to read it"


class Prediction(NamedTuple):
    frame: pl.DataFrame
    notices: tuple[str, ...]

    def with_warnings(self) -> pl.DataFrame:
        for notice in self.notices:
            warnings.warn(notice, stacklevel=3)
        return self.frame


def survival_of(frame: pl.DataFrame, times: ArrayLike) -> FloatArray:
    """A prediction's probabilities, in the order of the times that it was asked for."""
    return np.column_stack([frame[_survival_heading(time)] for time in np.ravel(times)])


def _survival_heading(time: Any) -> str:
    return f"survival at {float(time):.15g}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Model:
    """What ``wb.load_model`` returns: all that prediction needs of a fit to a table, and no training row.

    Args:
        target: the column that it predicts, or what a formula computes from columns, such as log(price).
        method: the spec of the method that fitted it, for the record.
        family: the family's spec.
        classes: the two values of a binary target. The second is the event.
        intercept: the constant term.
        coefficients: by name, for each column of the variables, or of a formula's terms, that it uses.
        coding: how those variables are read: their levels and units, what fills their missing cells, and
            how any terms are computed from them.
        baselines: for survival times, each stratum's baseline hazard. It discloses the times of the events.

    Example:
        >>> model = wb.load_model(fitted.save("model.json"))
        >>> model.target, model.coefficients
    """

    target: str
    method: str
    family: str
    classes: tuple[str, str] | None
    intercept: float
    coefficients: dict[str, float]
    coding: Coding
    baselines: tuple[Baseline, ...] = ()

    def __post_init__(self) -> None:
        columns = self.coding.columns
        if sorted(self.coding.predictors) != sorted(self.coefficients) or len(columns) != len(
            self.coding.means
        ):
            raise ValueError("its variables, coefficients and means do not match")
        auxiliary = self.coding.auxiliary or Coding((), ())
        regressed = {name for each in self.coding.regressions for name in each.columns}
        if len(auxiliary.columns) != len(auxiliary.means) or not regressed <= {*columns, *auxiliary.columns}:
            raise ValueError("its variables and regressions do not match")
        if not np.isfinite([self.intercept, *self.coefficients.values(), *self.coding.means]).all():
            raise ValueError("it holds a number that is not finite")
        known = {variable.name for variable in self.coding.variables}
        try:
            design(self.coding.terms, columns, np.array([self.coding.means]))
            is_sound = all(term.variables and known.issuperset(term.variables) for term in self.coding.terms)
        except (LookupError, ArithmeticError, ValueError):
            is_sound = False
        if not is_sound:
            raise ValueError("its terms cannot be computed from its variables")

    def predict(
        self, source: object, *, id: str | None = None, at: ArrayLike | None = None, **options: Any
    ) -> pl.DataFrame:
        """A prediction for every row of a table. Notices about the rows are issued as warnings.

        Args:
            source: a file or a frame that has the model's variables, in any order.
            id: a column to copy beside the predictions; by default the training table's identifier.
            at: for survival times, one or more times. Each gets a column of probabilities of survival.
            **options: those file options that say how to read it, such as ``sheet`` or ``decimal``.

        Example:
            >>> wb.load_model(fitted.save("model.json")).predict("new_patients.csv")["predicted"]
        """
        return predict_saved(self, source, id, options, at).with_warnings()

    def survival(self, source: object, times: ArrayLike, **options: Any) -> FloatArray:
        """As ``Fit.survival``, for a table that also has any columns of strata and offset.

        Args:
            source: a file or a frame, as for ``predict``.
            times: on the scale of the target.
            **options: as for ``predict``.

        Example:
            >>> cox = wb.fit_table("trial.csv", "days", status="dead")
            >>> wb.load_model(cox.save("model.json")).survival("trial.csv", [30, 90])
        """
        return survival_of(predict_saved(self, source, None, options, times).with_warnings(), times)

    def __repr__(self) -> str:
        return f"Model({self.target!r}, family={self.family}, {len(self.coding.variables)} variables)"


def coding_of(fit: Fit, table: Table) -> Coding:
    """Only the variables that it uses, or fills them from, are kept. Nothing is disclosed of the others."""
    whole = table.coding
    # A predictor may read more than its method calls selected.
    read = (
        fit.coef if fit.is_linear else np.isin(range(fit.p), fit.path.columns if fit.path else range(fit.p))
    )
    coding = whole.needed_for(set(compress(whole.predictors, read)))
    regressions = imputation.learn(table.inputs or table.data, np.isin(whole.columns, coding.columns))
    others = {name for each in regressions for name in each.columns} - set(coding.columns)
    return replace(coding, regressions=regressions, auxiliary=whole.only(others) if others else None)


def model_of(fit: Fit, table: Table, method: str) -> Model:
    if not fit.is_linear:
        raise UsageError(
            "a saved model holds coefficients and no code, so a fit that is not linear in X cannot be saved. "
            "Predict from the fit itself, with --predict or .predict()"
        )
    coding, by_name = (
        coding_of(fit, table),
        dict(zip(table.coding.predictors, fit.coef.tolist(), strict=True)),
    )
    return Model(
        target=str(table.target),
        method=method,
        family=specs.identity(fit.family),
        classes=table.classes,
        intercept=float(fit.intercept),
        coefficients={name: by_name[name] for name in coding.predictors},
        coding=coding,
        baselines=fit.baselines,
    )


class Predicting(NamedTuple):
    """All that turns a table's new rows into predictions."""

    coding: Coding
    eta: Callable[[FloatArray], FloatArray]
    """Of a matrix with the coding's predictors."""
    family: Loss
    classes: tuple[str, str] | None
    baselines: tuple[Baseline, ...]

    @staticmethod
    def of_fit(fit: Fit, table: Table) -> Predicting:
        coding = coding_of(fit, table)
        used = np.isin(table.coding.predictors, coding.predictors)

        def eta(X: FloatArray) -> FloatArray:
            wide = np.zeros((len(X), fit.p))
            wide[:, used] = X
            return fit.eta(wide)

        linear = LinearPredictor(fit.coef[used], fit.intercept).eta if fit.is_linear else None
        return Predicting(coding, linear or eta, fit.family, table.classes, fit.baselines)

    @staticmethod
    def of_model(model: Model) -> Predicting:
        coef = np.array([model.coefficients[name] for name in model.coding.predictors])
        eta = LinearPredictor(coef, model.intercept).eta
        return Predicting(
            model.coding, eta, specs.one("family", model.family), model.classes, model.baselines
        )


def predict(
    model: Predicting,
    source: object,
    options: TableOptions,
    id: str | None,
    at: ArrayLike | None,
    *,
    further: bool,
) -> Prediction:
    """``further`` says that the options describe the training file, so that this one's layout is detected."""
    import polars as pl

    from workbench.tables.reading import new_rows

    coding = model.coding if id is None else replace(model.coding, identifier=id)
    coding = replace(coding, strata=()) if at is None else coding
    rows = new_rows(coding, as_source(source), options, further=further)
    if id is not None and id not in rows.labels:
        raise UsageError(f"the rows to predict have no column {id!r} (--id)")
    eta, notices = model.eta(rows.X) + rows.offset, list[str]()
    expected = model.family.mean(eta)
    heading = "predicted" if coding.scale is None else f"predicted {coding.scale}"
    columns: dict[str, Any] = {"risk score" if model.family.is_censored else heading: expected}
    if (classes := model.classes) is not None:
        columns = {heading: [classes[event] for event in (expected > 0.5).tolist()]}
        columns[f"probability of {classes[1]}"] = expected
    if at is not None:
        found, notices = probabilities(model.family, model.baselines, eta, at, rows.strata)
        for time, column in zip(np.ravel(at), found.T, strict=True):
            columns[_survival_heading(time)] = pl.Series(column, nan_to_null=True)
    labels = {
        f"{name} (identifier)" if name in columns else name: cells for name, cells in rows.labels.items()
    }
    return Prediction(pl.DataFrame(labels | columns), (*rows.notices, *notices))


def predict_saved(
    model: Model, source: object, id: str | None, given: Mapping[str, Any], at: ArrayLike | None
) -> Prediction:
    for name in given:
        if name not in READING_OPTIONS:
            raise UsageError(f"{name!r} is no option for reading new rows. {suggest(name, READING_OPTIONS)}")
    trained = replace(model.coding.options(), transpose=False)
    options = replace(trained, **given)
    # The marks of a missing cell that the model was trained with still hold.
    options = replace(options, na=tuple(dict.fromkeys([*trained.na, *options.na])))
    return predict(Predicting.of_model(model), source, options, id, at, further=False)


def save(model: Model, family: Loss, path: str | Path) -> Path:
    try:
        is_installed = specs.one("family", model.family) == family
    except UsageError:
        is_installed = False
    if not is_installed:
        raise UsageError(
            f"a saved model holds only its family's name, so {type(family).__name__} must first be offered "
            "by a plugin, under a name of its own"
        )
    header = {"format": FORMAT, "version": VERSION, "written_by": version("varsel-workbench")}
    content = msgspec.json.encode(header | {"model": model})
    return write_text(path, msgspec.json.format(content).decode() + "\n")


def load_model(path: str | Path) -> Model:
    """Read a model that ``TableFit.save`` or ``workbench fit --save`` wrote. The file holds no code.

    Args:
        path: the JSON file.

    Example:
        >>> path = wb.fit_table("clinic.csv", "pressure").save("model.json")
        >>> wb.load_model(path).predict("new_patients.csv")
    """
    file = Path(path).expanduser()
    content = _read(file)
    if isinstance(found := content.get("version"), int) and found > VERSION:
        raise UsageError(
            f"{file} has model format {found}, and this release reads up to {VERSION}. {UPGRADE}"
        )
    if found != VERSION:
        raise UsageError(f"{file} is damaged: it has no valid version")
    try:
        model = msgspec.convert(content.get("model"), Model)
    except (msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"{file} is damaged: {error}") from None
    # To ignore a field that a later release added would give wrong predictions.
    for name in _unknown_fields(content["model"], msgspec.to_builtins(model)):
        raise UsageError(
            f"{file} has the field {shorten(name)!r}, which this release does not know. {UPGRADE}"
        )
    try:
        specs.one("family", model.family)
    except UsageError as error:
        raise UsageError(f"{file} needs a family that is not installed, or is damaged: {error}") from None
    return model


def _read(file: Path) -> dict[str, Any]:
    not_a_model = f"{file} is not a model that workbench fit --save wrote"
    try:
        if file.stat().st_size > LARGEST_FILE:
            raise UsageError(f"{not_a_model}: it is larger than {LARGEST_FILE >> 20} MB")
        raw = file.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    try:
        # Unlike msgspec, json takes the byte-order marks and UTF-16 that Windows programs write.
        content = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{not_a_model}, or is damaged: it is not valid JSON ({error})") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise UsageError(not_a_model)
    return content


def _unknown_fields(given: Any, understood: Any) -> Iterator[str]:
    if isinstance(given, dict):
        for name, value in given.items():
            yield from _unknown_fields(value, understood[name]) if name in understood else [name]
    elif isinstance(given, list):
        for value, other in zip(given, understood, strict=True):
            yield from _unknown_fields(value, other)
