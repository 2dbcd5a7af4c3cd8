"""The study wang_2020 beside the paper's table, and beside the same loop in glmnet and ncvreg."""

import argparse
import io
import itertools
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.tenfold import processor_time
from workbench import registry

# Our names, and those of the paper's table.
METHODS = {
    "lasso": "lasso",
    "elastic net 0.6": "lenet",
    "elastic net 0.3": "henet",
    "ridge": "ridge",
    "scad": "scad",
    "ridge-adaptive lasso": "adalasso",
}
METRICS = {"test_rmse": "rmse", "sensitivity": "tpr", "ppv": "ppv", "partial_auc": "pauc"}
SETTINGS = ["n", "p", "true", "sd_ratio", "rho", "block_size", "true_per_block"]
PUBLISHED_REPS = 64
# The variance that rounding to three decimals adds.
ROUNDING = 0.001**2 / 12


def moments(value: pl.Expr) -> dict[str, pl.Expr]:
    return {"ours": value.mean(), "our_sd": value.std().fill_null(0), "reps": pl.len()}


def our_means(results: wb.Results) -> pl.DataFrame:
    """In the table's terms: independent columns have no blocks, and an empty model has a PPV of 0."""
    scores = results.frame.filter(
        pl.col("method").is_in(list(METHODS)), pl.col("metric").is_in(list(METRICS))
    )
    has_blocks = pl.col("rho") > 0
    value = pl.when(metric="ppv").then(pl.col("value").fill_null(0)).otherwise("value")
    return scores.group_by(
        "n",
        "p",
        "rho",
        pl.col("method").replace(METHODS),
        pl.col("metric").replace(METRICS),
        true="beta.count",
        sd_ratio=pl.col("snr").sqrt(),
        block_size=pl.col("block_size") * has_blocks,
        true_per_block=pl.col("beta.per_block") * has_blocks,
    ).agg(**moments(value))


def beside(means: pl.DataFrame, table: Path) -> pl.DataFrame:
    """With ``z``, from the pooled standard deviation: a few replications estimate their own poorly."""
    wide = pl.read_csv(table, infer_schema_length=None)
    published = pl.concat(
        wide.select(*SETTINGS, "method", metric=pl.lit(name), theirs=name, their_sd=f"{name}_sd")
        for name in METRICS.values()
    ).drop_nulls()
    reps = pl.col("reps")
    squares = (reps - 1) * pl.col("our_sd") ** 2 + (PUBLISHED_REPS - 1) * pl.col("their_sd") ** 2
    variance = squares / (reps + PUBLISHED_REPS - 2) * (1 / reps + 1 / PUBLISHED_REPS) + ROUNDING
    both = means.join(published, [*SETTINGS, "method", "metric"])
    return both.with_columns(z=(pl.col("ours") - pl.col("theirs")) / variance.sqrt())


def agreement(compared: pl.DataFrame) -> None:
    agrees = pl.col("z").abs() <= 3
    print(
        f"{compared.filter(agrees).height:,} of {compared.height:,} means agree within three standard errors."
    )
    cell = pl.format("{} of {} ({})", agrees.sum(), pl.len(), pl.col("z").mean().round(2))
    cells = compared.group_by("method", "metric").agg(cell=cell).sort("method", "metric")
    print("In brackets is the mean z, which is positive where our figures are higher.")
    print(cells.pivot("metric", index="method", values="cell").fill_null(""))
    print(compared.filter(~agrees).sort("method", "metric", "z").drop("our_sd", "their_sd", "reps"))


def sample() -> pl.DataFrame:
    """One scenario of each of the paper's twelve shapes, with the other settings drawn from its levels."""
    rng, rows = np.random.default_rng(1), []
    correlated = list(itertools.product((1, 2, 4), (0.5, 0.7, 0.9), (10, 100), (1, 2, 5)))
    others = [*((ratio, 0.0, 0, 0) for ratio in (0.5, 1, 2, 4)), *correlated]
    for n, p in itertools.product((100, 200, 300), (500, 1000, 2000, 4000)):
        possible = [(s, *rest) for s in (10, 20, 40) for rest in others if s * rest[2] <= p * rest[3]]
        rows.append((n, p, *possible[rng.integers(len(possible))]))
    return pl.DataFrame(rows, SETTINGS, orient="row", infer_schema_length=None)


def specs(scenarios: pl.DataFrame) -> list[str]:
    return [
        f"linear(n={n}, p={p}, snr={ratio**2}, correlation=block, block_size={size or 1}, rho={rho},"
        f" beta=clustered(count={true}, per_block={each or 1}, size=3))"
        for n, p, true, ratio, rho, size, each in scenarios.select(SETTINGS).rows()
    ]


def r_loop(scenarios: pl.DataFrame, reps: int, folds: int, *methods: str) -> pl.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        scenarios.write_csv(file := Path(folder, "scenarios.csv"))
        command = [
            "Rscript",
            str(Path(__file__).with_suffix(".R")),
            str(file),
            str(reps),
            str(folds),
            *methods,
        ]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return pl.read_csv(io.BytesIO(printed), infer_schema_length=None)


def rerun(compared: pl.DataFrame, table: Path, method: str, folds: int) -> None:
    """The three scenarios in which a method's RMSE differs most, fitted in R as the authors describe."""
    ours = compared.filter(method=method)
    worst = ours.filter(metric="rmse").top_k(3, by=pl.col("z").abs()).select(SETTINGS)
    keys = [*SETTINGS, "method", "metric"]
    scores = r_loop(worst, 24, folds, method).unpivot(
        list(METRICS.values()), index=keys[:-1], variable_name="metric"
    )
    scores = scores.cast({"rho": pl.Float64, "sd_ratio": pl.Float64})
    in_r = beside(scores.group_by(keys).agg(**moments(pl.col("value"))), table)
    both = ours.join(in_r.select(*keys, R="ours", z_of_R="z"), keys)
    print(both.select(*SETTINGS, "metric", "theirs", "ours", "z", "R", "z_of_R").sort("metric", *SETTINGS))


def speed() -> None:
    study = tomllib.loads(registry.study_files()["wang_2020"].read_text(encoding="utf-8"))
    scenarios, fits = sample(), []
    # The last method is not the paper's.
    settings = {"methods": study["methods"][:-1], "metrics": list(METRICS), "tune": study["tune"]}

    def run(data: list[str]) -> None:
        results = wb.compare(data=data, reps=1, workers=0, progress=False, **settings)
        fits.append(results.records.fits.collect())

    run(specs(scenarios[0]))  # This may compile.
    start = time.perf_counter()
    ours = processor_time(lambda: run(specs(scenarios)))
    # A study's seconds are wall time.
    share = ours / (time.perf_counter() - start)
    theirs = processor_time(lambda: fits.append(r_loop(scenarios, 1, 5, *METHODS.values())))
    rows = [
        (
            label,
            float(fits[1].filter(method=label)["seconds"].sum()) * share,
            fits[2].filter(method=name)["seconds"].sum(),
        )
        for label, name in METHODS.items()
    ]
    times = pl.DataFrame([*rows, ("whole loop", ours, theirs)], ["seconds", "ours", "R"], orient="row")
    print(times.with_columns(ratio=pl.col("R") / pl.col("ours")))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wang", description=__doc__)
    jobs = parser.add_subparsers(dest="job", required=True)
    jobs.add_parser("speed", help="processor time for twelve scenarios, here and in R")
    agree = jobs.add_parser("agree", help="every mean of a run against the published one")
    agree.add_argument("folder", type=Path, help="a run of wang_2020")
    columns = ", ".join([*SETTINGS, "method", *METRICS.values()])
    agree.add_argument("table", type=Path, help=f"a CSV file of {columns}, and rmse_sd and so on")
    agree.add_argument("--rerun", choices=METHODS.values(), help="run its three worst scenarios in R instead")
    agree.add_argument("--folds", type=int, default=5, help="for --rerun")
    given = parser.parse_args()
    style = pl.Config(
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=200,
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        float_precision=2,
    )
    with style, threadpool_limits(1):
        if given.job == "speed":
            speed()
            return
        compared = beside(our_means(wb.load(given.folder)), given.table)
        if given.rerun:
            rerun(compared, given.table, given.rerun, given.folds)
        else:
            agreement(compared)


if __name__ == "__main__":
    main()
