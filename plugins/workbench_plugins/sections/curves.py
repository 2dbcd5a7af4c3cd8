"""ROC and calibration curves from held-out probabilities."""

import numpy as np
import polars as pl

import workbench as wb

FALSE_POSITIVE_RATES = np.array([0, 0.01, 0.025, *np.linspace(0.05, 1, 20)])
BINS = 8
BAND = dict.fromkeys(("value", "low", "high"), pl.Float64())


def roc_curves(predictions: pl.DataFrame, overlap: float) -> pl.DataFrame:
    """Of one scenario: each method's true-positive rate at fixed false-positive rates, over replications."""
    parts = [pl.DataFrame(schema={"method": pl.String(), "rate": pl.Float64(), **BAND})]
    for (method,), fits in predictions.partition_by("method", as_dict=True).items():
        held_out = [(y.to_numpy(), p.to_numpy()) for y, p in zip(fits["y"], fits["predicted"], strict=True)]
        curves = np.array([_roc(y > 0, predicted) for y, predicted in held_out if 0 < y.mean() < 1])
        if reps := len(curves):
            se = curves.std(axis=0, ddof=1) / np.sqrt(reps) if reps > 1 else np.full(curves.shape[1], np.nan)
            band = _band(curves.mean(axis=0), wb.margin_of_error(se, reps, overlap))
            parts.append(pl.DataFrame({"method": method, "rate": FALSE_POSITIVE_RATES, **band}))
    return pl.concat(parts).fill_nan(None)


def _roc(event: np.ndarray, predicted: wb.FloatArray) -> wb.FloatArray:
    """Rows with equal predictions enter together, so a constant prediction gives the diagonal."""
    _, level = np.unique(-predicted, return_inverse=True)
    true_positives, false_positives = (
        np.append(0, np.bincount(level, rows).cumsum()) / rows.sum() for rows in (event, ~event)
    )
    # Adding 1e-12 takes the top of a vertical step that lies exactly on a rate.
    return np.asarray(np.interp(FALSE_POSITIVE_RATES + 1e-12, false_positives, true_positives))


def calibration(predictions: pl.DataFrame, overlap: float) -> pl.DataFrame:
    """Of one scenario: the share of events in about equally full bins of predicted probability.

    The rows of one replication share a fit, so the error comes from the variation between replications.
    """
    predicted, y = pl.col("predicted").cast(pl.Float64), pl.col("y").cast(pl.Float64)
    place = ((predicted.rank("min") - 1) * BINS // pl.len()).over("method")
    rows = predictions.explode("y", "predicted").drop_nulls(["y", "predicted"]).with_columns(bin=place)
    by_rep = rows.group_by("method", "bin", "rep").agg(
        rows=pl.len(), events=y.sum(), expected=predicted.sum()
    )
    total, share = pl.col("rows").sum(), pl.col("events").sum() / pl.col("rows").sum()
    squares = ((pl.col("events") - share * pl.col("rows")) ** 2).sum() * pl.len() / (pl.len() - 1)
    bins = (
        by_rep.group_by("method", "bin")
        .agg(
            predicted=pl.col("expected").sum() / total,
            value=share,
            se=squares.sqrt() / total,
            reps=pl.len(),
            rows=total,
        )
        .sort("method", "bin")
    )
    observed, reps = bins["value"].to_numpy(), bins["reps"].to_numpy()
    band = _band(observed, wb.margin_of_error(bins["se"].to_numpy(), reps, overlap))
    # A bin's rows may all agree by chance, so the interval is at least Wilson's. Splits of one table hold
    # out the same rows again and again, and so count for fewer.
    distinct = bins["rows"].to_numpy() / (1 + reps * overlap)
    low, high = wb.share_interval(observed, distinct)
    band |= {"low": np.fmin(band["low"], low), "high": np.fmax(band["high"], high)}
    return bins.select("method", "predicted", **band).fill_nan(None)


def _band(share: wb.FloatArray, margin: wb.FloatArray) -> dict[str, wb.FloatArray]:
    return {"value": share, "low": np.clip(share - margin, 0, 1), "high": np.clip(share + margin, 0, 1)}
