"""From stored pieces to the records that the analysis reads."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from workbench.analysis import records
from workbench.analysis.records import Records
from workbench.study.store import pieces as stored
from workbench.study.store.manifest import Manifest
from workbench.study.store.migration import migrated
from workbench.study.store.pieces import StoredPiece
from workbench.study.store.status import RunStatus, has_fault, read_status
from workbench.study.workers.job import ALL_ROWS, TRUTH_KEY
from workbench.study.workers.stored_selection import INFINITY, PER_COLUMN

LARGEST_HELD = 32e6
"""A run of up to this many bytes is read into memory, and then no longer depends on its folder."""
ORDER = ("scenario_order", "method_order", "rep")


def read_records(manifest: Manifest, pieces: Sequence[StoredPiece], folder: Path | None) -> Records:
    status = read_status(manifest, pieces)
    study = replace(manifest.study, folder=folder and str(folder), partial=not status.is_complete)
    rows = _current_rows(status)
    held = sum(stored.size(piece) for piece, _ in status.current) <= LARGEST_HELD
    if held:
        rows = rows.collect().lazy()
    scenario_labels = [info.label for info in study.scenarios]
    rows = _labelled(rows, "scenario", [scenario.key for scenario in manifest.scenarios], scenario_labels)
    truths = rows.filter(pl.col("method") == TRUTH_KEY, pl.col("status") == "ok")
    rows = _labelled(rows, "method", manifest.methods, [info.label for info in study.methods])
    rows = _with_faults(rows, manifest.metrics)
    fits = rows.filter(pl.col("rep") != ALL_ROWS)
    candidate = pl.Struct({name: dtype for name, dtype in records.TRACES.items() if name not in records.CELL})
    traces = fits.filter(pl.col("trace").is_not_null()).sort(ORDER)
    traces = traces.select(*records.CELL, pl.col("trace").str.json_decode(pl.List(candidate)))

    def finish(frame: pl.LazyFrame, schema: Mapping[str, pl.DataType]) -> pl.LazyFrame:
        chosen = frame.select(pl.col(name).cast(dtype) for name, dtype in schema.items())
        return chosen.collect().lazy() if held else chosen

    found = Records(
        study,
        scores=finish(_scores(fits, manifest, status.metric_lists), records.SCORES),
        fits=finish(fits.sort(ORDER) if held else fits, records.FITS),
        truths=finish(truths.sort("scenario_order", "rep"), records.TRUTHS),
        traces=finish(traces.explode("trace").unnest("trace"), records.TRACES),
        predictions=finish(fits.filter(pl.col("predicted").is_not_null()).sort(ORDER), records.PREDICTIONS),
        finals=finish(rows.filter(pl.col("rep") == ALL_ROWS).sort(ORDER), records.FINALS),
    )
    return migrated(found)


def _current_rows(status: RunStatus) -> pl.LazyFrame:
    frames = [stored.take(piece, rows) for piece, rows in status.current if rows is not None]
    if whole := [piece for piece, rows in status.current if rows is None]:
        frames.append(stored.scan(whole))
    return pl.concat(frames) if frames else pl.LazyFrame(schema=stored.COLUMNS)


def _labelled(rows: pl.LazyFrame, name: str, keys: Sequence[str], labels: Sequence[str]) -> pl.LazyFrame:
    """Labels in place of keys. Specs that mean the same share a key, so its rows may appear again."""
    layers: list[dict[str, int]] = []
    for order, key in enumerate(keys):
        if all(key in layer for layer in layers):
            layers.append({})
        next(layer for layer in layers if key not in layer)[key] = order
    column = pl.col(name)
    return pl.concat(
        rows.filter(column.is_in(list(layer))).with_columns(
            column.replace_strict(layer, default=None, return_dtype=pl.UInt32).alias(f"{name}_order"),
            column.replace_strict({key: labels[i] for key, i in layer.items()}, default=None).alias(name),
        )
        for layer in layers
    )


def _with_faults(rows: pl.LazyFrame, metrics: Sequence[str]) -> pl.LazyFrame:
    """A fit counts as failed while the study has a metric that failed on it."""
    faults = (pl.col("faults").str.json_path_match(f"$['{key}']") for key in metrics)
    return rows.with_columns(
        pl.col("notices", "columns", "values").fill_null([]),
        pl.col(PER_COLUMN).list.eval(pl.element().replace([-INFINITY, INFINITY], [-math.inf, math.inf])),
        pl.col("at_edge", "at_cap").fill_null(False),
        status=pl.when(has_fault(metrics)).then(pl.lit("failed")).otherwise("status"),
        message=pl.coalesce("message", *faults),
    )


def _scores(fits: pl.LazyFrame, manifest: Manifest, metric_lists: set[str]) -> pl.LazyFrame:
    """A row's ``scores`` follow its own list of metrics, which may have more or fewer than the study."""
    if not metric_lists:
        return pl.LazyFrame(schema=records.SCORES)
    positions, labels = {}, {}
    for text in metric_lists:
        keys = text.split()
        found = [
            (key, info)
            for key, info in zip(manifest.metrics, manifest.study.metrics, strict=True)
            if key in keys
        ]
        positions[text] = [keys.index(key) for key, _ in found]
        labels[text] = [info.label for _, info in found]
    column = pl.col("metrics")
    scored = fits.filter(column.is_in([text for text, found in positions.items() if found]))
    return (
        scored.select(*records.CELL, *ORDER, "metrics", "scores")
        .sort(ORDER)
        .with_columns(
            metric=column.replace_strict(labels, return_dtype=pl.List(pl.String)),
            value=pl.col("scores").list.gather(
                column.replace_strict(positions, return_dtype=pl.List(pl.Int64))
            ),
        )
        .explode("metric", "value")
    )
