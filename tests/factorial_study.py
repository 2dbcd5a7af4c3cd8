"""False and recovered rules, and the errors of regrets and shares: ``python tests/factorial_study.py``."""

from itertools import product

import made_up
import msgspec
import numpy as np
import polars as pl

import workbench as wb
from workbench.analysis import records as r

GRID = {"n": [50, 100, 200], "true": [5, 10, 20, 40], "snr": [0.5, 1, 2, 4], "rho": [0, 0.5]}
CORNER = "true at most 10 and snr at least 2"


def crossed(**levels):
    return [dict(zip(levels, values, strict=True)) for values in product(*levels.values())]


def results_of(design, values, metric="rpe", methods=None, **study):
    """``values`` are scenarios x methods x replicates. NaN is a failed fit, and infinity is none."""
    methods = methods or list("abcdefgh"[: values.shape[1]])
    infos = [
        msgspec.structs.replace(made_up.scenario(**own), reps=int((~np.isinf(block[0])).sum()))
        for own, block in zip(design, values, strict=True)
    ]
    s, m, rep = np.nonzero(~np.isinf(values))
    fits = pl.DataFrame(
        {
            "scenario": pl.Series([info.label for info in infos])[s],
            "method": pl.Series(methods)[m],
            "rep": rep,
            "value": values[s, m, rep],
        }
    ).with_columns(
        metric=pl.lit(metric),
        seconds=0.01,
        status=pl.when(pl.col("value").is_nan()).then(pl.lit("failed")).otherwise(pl.lit("ok")),
    )

    def shaped(frame, schema):
        return (
            pl.concat([pl.DataFrame(schema=schema), frame], how="diagonal_relaxed")
            .select(*schema)
            .cast(schema)
            .lazy()
        )

    info = r.StudyInfo(
        **{"title": "Made up", "seed": 1} | study,
        scenarios=infos,
        methods=[r.MethodInfo(label=m, spec=m, role=made_up.ROLES.get(m, "contestant")) for m in methods],
        metrics=[made_up.metric_info(metric)],
    )
    empty = (pl.LazyFrame(schema=schema) for schema in (r.TRUTHS, r.TRACES, r.PREDICTIONS, r.FINALS))
    return wb.Results(
        r.Records(info, shaped(fits.filter(status="ok"), r.SCORES), shaped(fits, r.FITS), *empty)
    )


def noise(rng, shape, spread=0.3, *, shared=False):
    """Skewed factors of mean 1. Methods share a replicate's difficulty, and ``shared`` scenarios its luck."""
    scenarios, methods, reps = shape
    luck = rng.normal(size=shape)
    if shared:
        # The same luck helps a method in one half of the design and harms it in the other.
        luck = (
            0.6 * luck
            + 0.8
            * rng.normal(size=(methods, reps))
            * np.sign(np.arange(scenarios) - scenarios / 2 + 0.5)[:, None, None]
        )
    return np.exp(spread * luck - spread**2 / 2) * rng.lognormal(-0.125, 0.5, (scenarios, 1, reps))


DESIGN = crossed(**GRID)
IN_CORNER = np.array([own["true"] <= 10 and own["snr"] >= 2 for own in DESIGN])
LEVELS = np.array([own["true"] / own["n"] for own in DESIGN])[:, None, None]


def planted(gap=1.2, methods=6):
    """Means in which a is best in the corner and b elsewhere. All the others are ``gap`` times worse."""
    means = np.full((len(DESIGN), methods, 1), gap)
    means[IN_CORNER, 0] = means[~IN_CORNER, 1] = 1
    return means * LEVELS


def tied(rng, reps, case, methods=6):
    shape = len(DESIGN), methods, reps
    if case == "yes/no":
        return results_of(DESIGN, 1.0 * (noise(rng, shape) > 1), "exact")
    values = LEVELS * noise(rng, shape, shared=case == "shared")
    if case == "heavy":
        values *= 1 + 0.1 * rng.pareto(1.1, shape)
    if case == "skewed":
        values[IN_CORNER, 0] *= rng.lognormal(-0.5, 1, (IN_CORNER.sum(), reps))
        values[~IN_CORNER, 1] *= rng.lognormal(-0.5, 1, ((~IN_CORNER).sum(), reps))
    if case == "one best":
        values[:, 0] *= 0.97
    return results_of(DESIGN, values, common_random_numbers=case == "shared")


def false_rules(case, reps, studies):
    rng = np.random.default_rng(1)
    return np.mean(
        [
            tied(rng, reps, case).winners("exact" if case == "yes/no" else "rpe").height > 1
            for _ in range(studies)
        ]
    )


def recovery(reps, studies, gap=1.2):
    """How often the corner is found exactly, and how often there is a rule too many."""
    rng = np.random.default_rng(2)
    found = [
        results_of(DESIGN, planted(gap) * noise(rng, (len(DESIGN), 6, reps)))
        .winners("rpe")["where", "method"]
        .rows()
        for _ in range(studies)
    ]
    return np.mean([own == [(CORNER, "a"), ("otherwise", "b")] for own in found]), np.mean(
        [len(own) > 2 for own in found]
    )


def split_twins(reps, studies):
    """How often the rules use both of two equal methods, beside a real rule."""
    rng, means = np.random.default_rng(4), planted()
    means[:, 2] = means[:, 1]
    runs = (results_of(DESIGN, means * noise(rng, (len(DESIGN), 6, reps))) for _ in range(studies))
    return np.mean([{"b", "c"} <= set(results.winners("rpe")["method"]) for results in runs])


def regret_errors(means, reps, studies, spread=0.3):
    """Of method a: its true regret, the mean estimate, that against the least mean, and the coverage."""
    rng, found = np.random.default_rng(3), []
    truth = np.expm1(np.log(means[:, 0] / means.min(axis=1)).mean())
    for _ in range(studies):
        values = means * noise(rng, (*means.shape[:2], reps), spread)
        row = results_of(DESIGN, values).regrets("rpe").row(by_predicate=pl.col("method") == "a", named=True)
        naive = np.expm1(np.log(values[:, 0].mean(axis=1) / values.mean(axis=2).min(axis=1)).mean())
        found.append((row["regret"], naive, row["low"] <= truth <= row["high"]))
    return truth, *np.mean(found, axis=0)


def smooth(methods=6):
    """Means whose gaps change gradually with every setting, so that no few rules describe them."""
    x = np.array(
        [[np.linspace(-1, 1, len(GRID[k]))[GRID[k].index(v)] for k, v in own.items()] for own in DESIGN]
    )
    return np.exp(x @ np.random.default_rng(0).normal(0, 0.08, (len(GRID), methods)))[..., None] * LEVELS


def rough(methods=6):
    """Means whose gaps follow no pattern."""
    return np.random.default_rng(0).lognormal(0, 0.12, (len(DESIGN), methods, 1)) * LEVELS


if __name__ == "__main__":
    import sys

    STUDIES, REPS = int(sys.argv[1]) if sys.argv[1:] else 200, (4, 10, 50)
    print("replications", *REPS, sep=" | ")
    for case in ("light", "heavy", "yes/no", "skewed", "shared", "one best"):
        print(
            f"false rules, {case}", *(f"{false_rules(case, reps, STUDIES):.1%}" for reps in REPS), sep=" | "
        )
    print(
        "corner found, rule too many",
        *("{:.0%}, {:.1%}".format(*recovery(reps, STUDIES)) for reps in REPS),
        sep=" | ",
    )
    print(
        "false rules, beside a real one", *(f"{split_twins(reps, STUDIES):.1%}" for reps in REPS), sep=" | "
    )
    for name, means in {
        "ties": planted(1.0),
        "corner": planted(),
        "smooth": smooth(),
        "rough": rough(),
    }.items():
        cells = (
            "{:.1%}, {:.1%}, {:.1%}, {:.0%}".format(*regret_errors(means, reps, STUDIES)) for reps in REPS
        )
        print(f"regret, {name}: true, estimate, against the least mean, coverage", *cells, sep=" | ")
