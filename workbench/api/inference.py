"""Intervals and p-values after selection: select on one half of the rows, and estimate on the other.

Refitting on the rows that did the selecting gives intervals that are far too short, so it is not offered.
A method that does not select needs no split.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.analysis.inference import Inference, ratios
from workbench.analysis.joint import Joint
from workbench.api import block_tests, jackknife, single
from workbench.arrays import FloatArray, IntArray
from workbench.contracts.component import FEATURES
from workbench.contracts.data import Data
from workbench.contracts.dispersion import DispersedFamily
from workbench.contracts.family import Family
from workbench.contracts.fit import Fit
from workbench.contracts.method import Method
from workbench.contracts.path import Grid
from workbench.errors import NotApplicable, UsageError
from workbench.fitting.estimates import Estimates
from workbench.fitting.problem import prepare
from workbench.fitting.refit import refit
from workbench.observations.splits import Split
from workbench.sparse import MatrixLike
from workbench.tables.outer import draw_folds
from workbench.tables.wording import counted, listed

if TYPE_CHECKING:
    import polars as pl

FEWEST_UNITS = 10
ROWS_PER_VARIABLE = 3
EVENTS_PER_VARIABLE = 5
TIME_BLOCKS = 8
RANK_TOLERANCE = 1e-7
FLAT = 1e-12
MOST_STEPS = 100
SMALLEST_VARIANCE = 1e-10
"""Fitted variances below this indicate separation: the likelihood has no maximum."""


def infer(
    X: MatrixLike,
    y: ArrayLike,
    method: Any = "lasso",
    *,
    level: float = 0.95,
    **options: Unpack[single.FitOptions],
) -> Inference:
    """Valid intervals and p-values after selection: select on half of the rows, and estimate on the rest.

    A method that selects nothing, such as "ols", uses all the rows and keeps all its terms.

    Args:
        X: the predictors, n x p: an array, or a polars or pandas frame.
        y: the outcome, a number for each row.
        method: the method that selects, as for ``wb.fit``.
        level: the confidence level of the intervals.
        **options: the keywords of ``wb.path``. ``seed`` also draws the split; choosing it by the results
            makes the inference invalid.

    Example:
        >>> wb.infer(X, y, "lasso", level=0.9).frame
    """
    resolved, data, rng, grid = single.set_up(X, y, method, options)
    if grid is not None:
        grid = {"lam": np.unique(grid["lam"])[::-1]}
    return intervals(resolved, data, rng, level, grid)


def intervals(
    method: Method, data: Data, rng: np.random.Generator, level: float = 0.95, grid: Grid | None = None
) -> Inference:
    import polars as pl

    if not 0 < level < 1:
        raise UsageError(f"the level of an interval lies between 0 and 1, such as 0.95, not {level}")
    is_glm = data.family.is_canonical or isinstance(data.family, DispersedFamily)
    if data.status is None and (data.family.link_name == "other" or not is_glm):
        raise NotApplicable(
            "intervals are for survival times, and for an identity, logit or log link that is canonical or "
            f"has a dispersion, not for {data.family.name}"
        )
    if (loss := method.own_loss) is not None and not loss.is_least_squares:
        raise NotApplicable(
            f"intervals rest on least squares, so they would not be for what loss={loss.name} estimates"
        )
    if constraints := data.with_constraints(method.own_constraints).constraints:
        raise NotApplicable(
            "intervals rest on a refit with an intercept and slopes of either sign, "
            f"so they would not be for what {FEATURES[min(constraints)]} estimates"
        )
    first, second = _halves(data, rng) if method.selects else (np.arange(0), np.arange(data.n))
    selecting = data.subset(first) if method.selects else data
    if reason := method.why_not(selecting):
        raise NotApplicable(f"{method.name}{', on half of the rows' if method.selects else ''}: {reason}")
    selection = method.fit(selecting, rng, grid)
    if not selection.is_linear:
        raise NotApplicable(f"intervals are for coefficients, and {method.name} fits a model that has none")
    if method.selects:
        columns, notices = _estimable_columns(selection, selecting)
    else:
        # Not the support, which lacks a term whose estimate happens to be exactly 0.
        columns, notices = selection.support if selection.path is None else selection.path.columns, []

    # Imputed values are not observations, so rows with a missing cell are left out.
    cells = data.rows.cells()[np.ix_(second, columns)]
    usable = np.asarray(~np.isnan(cells).any(axis=1))
    if not usable.all():
        notices.append(f"Left out {counted(int((~usable).sum()), 'estimating row')} with a missing cell.")
        if not method.selects and usable.any() and not method.why_not(complete := data.subset(usable)):
            selection = method.fit(complete, rng, grid)
    if data.weights is not None:
        usable &= data.weights[second] > 0
    variables = data.variables[columns]
    if data.blocks is not None and usable.any():
        decided = block_tests.in_decided_levels(cells[usable], data.subset(second[usable]), variables)
        if 0 < decided.sum() < len(decided):
            usable[usable] = ~decided
            notices.append(
                f"Left out {counted(int(decided.sum()), 'estimating row')} of levels in which the outcome "
                "never varies. Their effects have no finite estimate, and no part in their factor's test."
            )
    statistics, reason = _estimate(cells[usable], data.subset(second[usable]), variables, level)
    p, spread = statistics["p"], statistics.pop("covariances", None)
    joint = None if spread is None else Joint(columns, statistics["estimate"], spread)
    if data.family.ratio_name is not None:
        for name, source in (("ratio", "estimate"), ("ratio_low", "low"), ("ratio_high", "high")):
            statistics[name] = ratios(statistics[source])
    names = [data.column_name(column) for column in columns]
    if reason:
        notices.append(f"There are no intervals: {reason}.")
    elif np.isnan(p).any():
        inestimable = listed(name for name, value in zip(names, p, strict=True) if np.isnan(value))
        notices.append(
            f"The effect of {inestimable} is not estimable from the estimating rows: too rare, constant, "
            f"{'' if data.status is None else 'without events, '}or a combination of others."
        )
    variable = pl.Series(columns) if data.names is None else pl.Series(names, dtype=pl.String)
    if data.names and data.column_labels and all(type(label) is int for label in data.column_labels):
        variable = pl.Series(data.column_labels).gather(columns)
    frame = _by_variable(pl.DataFrame({"variable": variable, **statistics}), data, columns)
    return Inference(frame.fill_nan(None), level, selection, first, second[usable], tuple(notices), joint)


def _by_variable(frame: pl.DataFrame, data: Data, columns: IntArray) -> pl.DataFrame:
    """With a row for each block's joint test above its columns. Holm's method counts a block once."""
    import polars as pl

    from workbench.analysis.uncertainty import holm

    members = block_tests.members(data.variables[columns])
    if len(members) == len(columns):
        return frame.with_columns(p_holm=holm(frame["p"].to_numpy())).drop("p_block")
    frame = frame.with_columns(variable=pl.Series([data.column_name(column) for column in columns]))
    parts = []
    for places in members:
        if len(places) > 1:
            name, p = data.block_name(columns[places[0]]), frame["p_block"][int(places[0])]
            parts.append(pl.DataFrame({"variable": name, "p": p, "p_holm": p}))
        parts.append(frame[places].with_columns(p_holm=pl.col("p") if len(places) == 1 else np.nan))
    joined = pl.concat(parts, how="diagonal").select(frame.columns).drop("p_block")
    return joined.with_columns(p_holm=holm(joined["p_holm"].to_numpy()))


def _halves(data: Data, rng: np.random.Generator) -> Split:
    """The selecting and the estimating rows: by whole groups, or else by time, or else at random."""
    labels, unit = (data.time, "times") if data.groups is None else (data.groups, "groups")
    count, unit = (data.n, "rows") if labels is None else (len(np.unique(labels)), unit)
    if count < FEWEST_UNITS:
        raise NotApplicable(f"intervals need at least {FEWEST_UNITS} {unit} to split, not {count}")
    if data.groups is None and data.time is not None:
        later = np.unique(data.time, return_inverse=True)[1] >= count // 2
        return Split((~later).nonzero()[0], later.nonzero()[0])
    return draw_folds(data, 2, rng)[0]


def _estimable_columns(selection: Fit, selecting: Data) -> tuple[IntArray, list[str]]:
    """Whole selected variables, cut to what half the rows can estimate. It uses only the selecting rows."""
    limit = selecting.n // ROWS_PER_VARIABLE
    if selecting.family.link_name == "logit":
        limit = int(min(selecting.y.sum(), (1 - selecting.y).sum())) // EVENTS_PER_VARIABLE
    elif selecting.status is not None:
        limit = int(selecting.status.sum()) // EVENTS_PER_VARIABLE
    whole = np.isin(selecting.variables, selecting.variables[selection.support])
    weights = np.ones(selecting.p) if selecting.penalty_weights is None else selecting.penalty_weights
    columns, problem = (whole & (weights < np.inf)).nonzero()[0], prepare(selecting)
    blocks = [columns[places] for places in block_tests.members(selecting.variables[columns])]
    scaled = selection.coef * problem.x_scale
    effects = [
        scaled[own] @ problem.gram(own) @ scaled[own] if weights[own].all() else np.inf for own in blocks
    ]
    room, chosen = max(limit, 1), []
    for at in np.argsort(-np.array(effects), kind="stable"):
        if len(blocks[at]) <= room or effects[at] == np.inf:
            room -= len(blocks[at])
            chosen.append(blocks[at])
    if len(chosen) == len(blocks):
        return columns, []
    notice = (
        f"Of {len(blocks):,} selected variables, half the rows can estimate only the {len(chosen):,} with "
        f"the largest effects{'' if len(blocks) == len(columns) else ' among those with few enough levels'}."
    )
    return np.sort(np.concatenate([columns[:0], *chosen])), [notice]


def _clusters(rows: Data) -> NDArray[Any]:
    """Rows whose errors may be related: a group, or a run of neighbouring times."""
    if rows.groups is not None:
        return np.unique(rows.groups, return_inverse=True)[1]
    if rows.time is not None:
        times, time_index = np.unique(rows.time, return_inverse=True)
        return time_index * min(TIME_BLOCKS, len(times)) // len(times)
    return np.arange(rows.n)


def _estimate(
    cells: FloatArray, rows: Data, variables: IntArray, level: float
) -> tuple[dict[str, FloatArray], str | None]:
    """Each column's statistics, NaN where it is not estimable, and the reason if no column is."""
    from scipy import linalg, special

    names = ("estimate", "se", "low", "high", "p", "p_holm", "p_block")
    statistics = {name: np.full(cells.shape[1], np.nan) for name in names}
    if not cells.shape[1]:
        return statistics, None
    clusters = _clusters(rows) if rows.status is None else _clusters(rows) % jackknife.MOST_CLUSTERS
    size = rows.n if rows.status is None else int(rows.status.sum())
    count = len(np.unique(clusters))
    if rows.n < cells.shape[1] + 3 or count < 2:
        return statistics, "too few estimating rows are complete"
    if size < cells.shape[1] + 3:
        return statistics, "the estimating rows have too few events"
    if np.ptp(rows.y) == 0 and (rows.offset is None or not rows.y[0] or rows.family.is_binary):
        return statistics, "the outcome is the same in all estimating rows"
    varies = np.ptp(cells, axis=0) > 1e-12 * np.abs(cells).max(axis=0)
    scale = np.where(varies, cells.std(axis=0), np.inf)
    design = np.column_stack([np.ones(rows.n), (cells - cells.mean(axis=0)) / scale])
    # Collinear columns stay in the model, through a basis of their span, but get no estimates of their own.
    basis, singular, directions = linalg.svd(design, full_matrices=False)
    rank = int((singular > RANK_TOLERANCE * singular[0]).sum())
    fitted = (_jackknife if rows.status is None else jackknife.by_newton_steps)(
        basis[:, :rank], rows, clusters
    )
    if fitted is None:
        return statistics, "the variables separate the outcomes of the estimating rows"
    to_columns = (directions[:rank].T / singular[:rank])[1:] / scale[:, None]
    estimate, changes, unidentified = (to_columns @ array for array in fitted)
    estimable = np.square(directions[:rank, 1:]).sum(axis=0) > 1 - RANK_TOLERANCE
    estimable &= np.abs(unidentified).sum(axis=1) <= 1e-6 * np.linalg.norm(to_columns, axis=1)
    se = np.sqrt(np.square(changes).sum(axis=1) * (count - 1) / count)
    df = min(count - 1, size - rank)
    tested, pooled = _tests(basis[:, :rank], fitted[0], to_columns, rows, se)
    low, high = tested.intervals(level).T
    covariances = np.array([changes @ changes.T * (count - 1) / count, pooled])
    statistics["covariances"] = special.stdtrit(df, (1 + level) / 2) ** 2 * covariances
    found = {"estimate": estimate, "se": se, "low": low, "high": high, "p": tested.p_values}
    for own in (places for places in block_tests.members(variables) if len(places) > 1):
        spanned = directions[:rank, 1:][:, own]
        # In standardised coefficients, where the directions outside the design's span have length 1.
        unit = np.where(varies, scale, 0.0)[own, None]
        spare = np.eye(len(own)) - spanned.T @ spanned
        unknown = np.hstack(
            [spare, unit * unidentified[own] / (np.linalg.norm(unit * to_columns[own]) or 1.0)]
        )
        statistics["p_block"][own] = block_tests.joint_p(
            unit[:, 0] * estimate[own],
            unit * changes[own] * np.sqrt((count - 1) / count),
            unit * pooled[np.ix_(own, own)] * unit.T,
            unknown,
            df,
        )
    return statistics | {name: np.where(estimable, values, np.nan) for name, values in found.items()}, None


def _tests(
    design: FloatArray, coefs: FloatArray, to_columns: FloatArray, rows: Data, errors: FloatArray
) -> tuple[Estimates, FloatArray]:
    """Of ``to_columns @ coefs``, and their covariance if all rows vary alike.

    The jackknife's errors alone are too small where a rare column's few rows happen to be similar.
    """
    loss, eta = rows.loss, design @ coefs
    root, curvature = np.sqrt(rows.n * loss.weights), loss.expected_curvature(eta)
    expected = (design.T * (loss.weights * curvature)) @ design
    hessian = expected if rows.status is None else loss.hessian(eta, design)
    inverse = np.linalg.pinv(rows.n * hessian, FLAT, hermitian=True)
    weighted = loss.contrasts(eta, design) * root[:, None]
    covariance = to_columns @ inverse @ to_columns.T
    tested = Estimates.robust(
        to_columns @ coefs,
        covariance.diagonal(),
        weighted @ inverse @ to_columns.T,
        root * loss.neg_gradient(eta),
        curvature,
        np.minimum(curvature * np.vecdot(weighted @ inverse, weighted), 1.0),
        clusters=None if rows.groups is None and rows.time is None else _clusters(rows),
        errors=errors,
    )
    pooled, _ = tested.tests
    return tested, covariance * np.fmin.reduce(np.square(pooled.errors) / covariance.diagonal())


def _most_likely(design: FloatArray, rows: Data, weights: FloatArray) -> tuple[FloatArray, bool]:
    """By reweighted least squares, and whether they settled. Separated outcomes drive them on and on."""
    loss, coefs = rows.loss, np.zeros(design.shape[1])
    eta = cast(Family, rows.family).link((rows.y + rows.y.mean()) / 2) - loss.with_offset(np.zeros(rows.n))
    if not rows.family.is_canonical:
        # From afar, full steps can diverge.
        problem = prepare(
            Data(design, rows.y, family=rows.family, weights=weights, offset=rows.offset), False
        )
        eta = refit(problem, np.arange(design.shape[1])).linear_predictor(problem)[0]
    for _ in range(MOST_STEPS):
        variance = np.maximum(loss.curvature(eta), np.finfo(float).eps)
        root, working = np.sqrt(weights * variance), eta + loss.neg_gradient(eta) / variance
        last, coefs = coefs, np.linalg.lstsq(design * root[:, None], working * root)[0]
        if np.allclose(last, coefs, rtol=1e-9, atol=1e-8):
            return coefs, True
        eta = design @ coefs
    return coefs, False


def _jackknife(
    design: FloatArray, rows: Data, clusters: IntArray
) -> tuple[FloatArray, FloatArray, FloatArray] | None:
    """The coefficients, their change on leaving out each cluster, and the directions of leverage 1.

    A selected model is seldom the true one, so the standard errors must be robust. For single rows they are
    HC3. The cluster-robust errors of statsmodels are too small when there are few clusters.
    """
    weights = np.ones(rows.n) if rows.weights is None else rows.weights / rows.weights.mean()
    coefs, converged = _most_likely(design, rows, weights)
    eta = design @ coefs
    variance = rows.loss.expected_curvature(eta)
    if not rows.family.is_least_squares and (not converged or (variance < SMALLEST_VARIANCE).all()):
        return None
    root = np.sqrt(weights * np.maximum(variance, SMALLEST_VARIANCE**2))
    orthonormal, triangle = np.linalg.qr(design * root[:, None])
    residuals = weights * rows.loss.neg_gradient(eta) / root
    if len(np.unique(clusters)) == rows.n:
        one_minus_leverage = 1 - np.square(orthonormal).sum(axis=1)
        full_leverage = one_minus_leverage < RANK_TOLERANCE
        changes, unidentified = (
            orthonormal[~full_leverage].T
            * (residuals / np.where(full_leverage, 1, one_minus_leverage))[~full_leverage],
            orthonormal[full_leverage].T,
        )
    else:
        order = np.argsort(clusters, kind="stable")
        steps, fixed = [], []
        for members in np.split(order, np.flatnonzero(np.diff(clusters[order])) + 1):
            left, singular, right = np.linalg.svd(orthonormal[members], full_matrices=False)
            full_leverage = 1 - singular**2 < RANK_TOLERANCE
            steps.append(
                right[~full_leverage].T
                @ (singular / np.where(full_leverage, 1, 1 - singular**2) * (left.T @ residuals[members]))[
                    ~full_leverage
                ]
            )
            fixed.append(right[full_leverage].T)
        changes, unidentified = np.column_stack(steps), np.hstack(fixed)
    return coefs, np.linalg.solve(triangle, changes), np.linalg.solve(triangle, unidentified)
