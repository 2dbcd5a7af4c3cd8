"""Records with chosen scores, for testing the analysis and the report without fitting anything."""

import dataclasses
from collections.abc import Mapping

import msgspec
import numpy as np
import polars as pl

from workbench.analysis import records as r
from workbench_plugins.metrics.selection import FDR, Sensitivity, Specificity

BETTER = {"rpe": "lower", "seconds": "lower", "objective": "lower", "model_size": None}
ROLES = {"oracle": "reference", "mean": "baseline"}
SIDES = {"fdr": FDR, "sensitivity": Sensitivity, "specificity": Specificity}
MEASURES = {"seconds": "time", "objective": "objective"}


def metric_info(label: str) -> r.MetricInfo:
    if label in SIDES:
        return r.MetricInfo.of(label, SIDES[label], "")
    return r.MetricInfo(
        label=label, better=BETTER.get(label, "higher"), measures=MEASURES.get(label, "other")
    )


def scenario(label: str = "", *, overlap: float = 0.0, swept=(), **parameters) -> r.ScenarioInfo:
    spec = f"linear({', '.join(f'{name}={value}' for name, value in parameters.items())})"
    sizes = {"n": 50, "p": 4} | {key: parameters[key] for key in ("n", "p") if key in parameters}
    return r.ScenarioInfo(
        label=label or spec,
        spec=spec,
        generator="linear",
        parameters=parameters,
        swept=list(swept or parameters),
        link="identity",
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
                    fits.append(
                        cell
                        | {
                            "status": "ok",
                            "seconds": 0.01,
                            "intercept": 0.0,
                            "columns": [0],
                            "values": [value],
                        }
                    )
                    scores.append(cell | {"metric": metric, "value": value})
    methods = dict.fromkeys(method for _, by_method in values for method in by_method)
    info = r.StudyInfo(
        **{"title": "Made up", "seed": 1} | study,
        scenarios=[info for info, _ in values],
        methods=[r.MethodInfo(label=m, spec=m, role=ROLES.get(m, "contestant")) for m in methods],
        metrics=[metric_info(metric)],
    )
    empty = (pl.LazyFrame(schema=schema) for schema in (r.TRUTHS, r.TRACES, r.PREDICTIONS, r.FINALS))
    return r.Records(info, pl.LazyFrame(scores, r.SCORES), pl.LazyFrame(fits, r.FITS), *empty)


def several_metrics(
    values: list[tuple[r.ScenarioInfo, Mapping]], promises: Mapping | None = None
) -> r.Records:
    """From (scenario, {method: {metric: values}}) pairs. ``promises`` are guarantees by method."""
    metrics = list(next(iter(values[0][1].values())))
    parts = [
        records([(info, {m: own[metric] for m, own in methods.items()}) for info, methods in values], metric)
        for metric in metrics
    ]
    study = msgspec.structs.replace(
        parts[0].study,
        metrics=[metric_info(metric) for metric in metrics],
        methods=[
            msgspec.structs.replace(m, guarantee=(promises or {}).get(m.label))
            for m in parts[0].study.methods
        ],
    )
    return dataclasses.replace(parts[0], study=study, scores=pl.concat(part.scores for part in parts))


def one_scenario(overlap: float = 0.0, metric: str = "rpe", **by_method) -> r.Records:
    return records([(scenario(n=50, overlap=overlap), by_method)], metric)


def full_study(methods: list[str], scenarios: int, reps: int, p: int = 30, names=None) -> r.Records:
    """Every kind of record, with a few fits failed, skipped and unconverged. Scenarios cross n and sigma."""
    rng = np.random.default_rng(0)
    grid = [
        scenario(n=50 * 2 ** (i % 5), sigma=1 + i // 5, p=p, swept=["n", "sigma"]) for i in range(scenarios)
    ]
    infos = [
        msgspec.structs.replace(info, reps=reps, names=names, family="binomial", link="logit")
        for info in grid
    ]
    metrics = ["rpe", "sensitivity", "specificity", "model_size", "seconds"]
    true, width = min(5, p // 2), min(p, 40)
    beta = np.append(np.linspace(3, 1, true), np.zeros(width - true))
    frames: dict[str, list[pl.DataFrame]] = {"scores": [], "fits": [], "truths": [], "traces": [], "held": []}

    def add(kind: str, schema: dict, **columns) -> None:
        frame = pl.select(
            **{key: pl.lit(v) if isinstance(v, str) else pl.lit(pl.Series(v)) for key, v in columns.items()}
        )
        frames[kind].append(
            frame.select(
                pl.col(k).cast(t) if k in columns else pl.lit(None, t).alias(k) for k, t in schema.items()
            )
        )

    def sparse(dense: np.ndarray) -> dict:
        return {"columns": np.tile(np.arange(width) * (p // width), (len(dense), 1)), "values": dense}

    rep = np.arange(reps)
    for i, info in enumerate(infos):
        add("truths", r.TRUTHS, scenario=info.label, rep=rep, **sparse(np.tile(beta, (reps, 1))))
        frames["truths"][-1] = frames["truths"][-1].with_columns(pl.col(*r.SPARSE).list.head(true))
        difficulty = rng.lognormal(size=reps, sigma=0.5) * info.parameters["sigma"] / np.sqrt(info.n)
        for j, method in enumerate(methods):
            cell = {"scenario": info.label, "method": method}
            status = np.full(reps, "skipped" if (i, j) == (1, 1) else "ok", dtype="U11")
            status[:1] = {(0, 2): "failed", (0, 0): "unconverged"}.get((i, j), status[0])
            done = np.isin(status, ["ok", "unconverged"])
            noisy = beta + rng.normal(size=(reps, width)) * 6 / np.sqrt(info.n)
            coefs = np.where(np.abs(noisy) > 0.4 + 0.08 * j, noisy, 0)
            seconds = rng.lognormal(j / 2 - 7, 0.2, reps)
            messages = np.where(done, "", f"ValueError: {method} gave up")
            outcome = {"status": status, "message": messages, "at_edge": done & (rng.random(reps) < 0.02)}
            add(
                "fits",
                r.FITS,
                **cell,
                rep=rep,
                seconds=seconds,
                intercept=np.zeros(len(rep)),
                **outcome,
                **sparse(coefs),
            )
            if not done.any():
                continue
            rpe = difficulty * rng.lognormal(0.3 * np.cos(j + i / 6), 0.3, reps)
            chosen = coefs != 0
            values = [rpe, chosen[:, :true].mean(1), 1 - chosen[:, true:].mean(1), chosen.sum(1), seconds]
            for metric, value in zip(metrics, values, strict=True):
                add("scores", r.SCORES, **cell, rep=rep[done], metric=metric, value=value[done])
            lam = np.geomspace(3, 0.003, 100)
            path = np.sign(noisy[0]) * np.maximum(np.abs(noisy[0]) - lam[:, None], 0)
            curve = {
                "score": 1 + np.log10(lam * 5) ** 2,
                "se": np.full(100, 0.2),
                "maximised": np.zeros(100, bool),
                "chosen": np.arange(100) == 39,
            }
            place = {"candidate": np.arange(100), "parameter": "lam", "position": lam, "branch": ""}
            add("traces", r.TRACES, **cell, **place, **curve, size=(path != 0).sum(1), **sparse(path))
            risk = rng.random((min(reps, 10), 50))
            add(
                "held",
                r.PREDICTIONS,
                **cell,
                rep=rep[:10],
                y=1.0 * (rng.random(risk.shape) < risk),
                predicted=risk,
            )
    study = r.StudyInfo(
        title="Made up",
        seed=2**63 + 1,
        scenarios=infos,
        methods=[r.MethodInfo(label=m, spec=m, role=ROLES.get(m, "contestant")) for m in methods],
        metrics=[metric_info(metric) for metric in metrics],
        folder="my run",
    )
    return r.Records(
        study, *(pl.concat(parts).lazy() for parts in frames.values()), pl.LazyFrame(schema=r.FINALS)
    )
