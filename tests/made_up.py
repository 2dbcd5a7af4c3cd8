"""Records with chosen scores, for testing the analysis and the report without fitting anything."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from workbench import records as r

BETTER = {"rpe": "lower", "seconds": "lower", "objective": "lower", "model_size": None}
ROLES = {"oracle": "reference", "mean": "baseline"}


def scenario(label: str = "", *, overlap: float = 0.0, swept=(), **parameters) -> r.ScenarioInfo:
    spec = f"linear({', '.join(f'{name}={value}' for name, value in parameters.items())})"
    sizes = {"n": 50, "p": 4} | {key: parameters[key] for key in ("n", "p") if key in parameters}
    return r.ScenarioInfo(
        label=label or spec,
        spec=spec,
        generator="linear",
        parameters=parameters,
        swept=list(swept or parameters),
        reps=0,
        overlap=overlap,
        **sizes,
    )


def records(
    values: list[tuple[r.ScenarioInfo, Mapping[str, np.ndarray]]],
    metric: str = "rpe",
    **study,
) -> r.Records:
    """From (scenario, {method: values}) pairs. NaN is a failed fit; "oracle" and "mean" do not compete."""
    scores, fits = [], []
    for info, by_method in values:
        for method, column in by_method.items():
            for rep, value in enumerate(np.asarray(column, dtype=float)):
                cell = {"scenario": info.label, "method": method, "rep": rep}
                if np.isnan(value):
                    fits.append(cell | {"status": "failed", "message": "ValueError: no"})
                else:
                    fits.append(cell | {"status": "ok", "seconds": 0.01, "columns": [0], "values": [value]})
                    scores.append(cell | {"metric": metric, "value": value})
    methods = dict.fromkeys(method for _, by_method in values for method in by_method)
    info = r.StudyInfo(
        **{"title": "Made up", "seed": 1} | study,
        scenarios=[info for info, _ in values],
        methods=[r.MethodInfo(label=m, spec=m, role=ROLES.get(m, "contestant")) for m in methods],
        metrics=[r.MetricInfo(label=metric, better=BETTER.get(metric, "higher"))],
    )
    empty = (pl.LazyFrame(schema=schema) for schema in (r.TRUTHS, r.TRACES, r.PREDICTIONS, r.FINALS))
    return r.Records(info, pl.LazyFrame(scores, r.SCORES), pl.LazyFrame(fits, r.FITS), *empty)


def one_scenario(overlap: float = 0.0, metric: str = "rpe", **by_method) -> r.Records:
    return records([(scenario(n=50, overlap=overlap), by_method)], metric)
