"""One wild method, or the wild end of a path, flattens no panel."""

import made_up
import numpy as np
import polars as pl
import pytest

import workbench as wb
from workbench.analysis.traces import chosen_branches
from workbench.report.charts.common import CUT_OFF
from workbench.report.charts.estimates import interval_chart
from workbench.report.charts.paths import OFF_SCALE, path_chart, tuning_chart


@pytest.mark.parametrize(
    ("means", "cut"),
    [
        ([0.5, 0.4, -0.1, -900], ["m3"]),
        ([0, 8, 9, 7000], ["m3"]),
        ([0, 0.001, 0.001, 0.9], []),
        ([-0.1, 50], []),
    ],
)
def test_only_a_method_that_dwarfs_most_others_is_cut_off(means, cut):
    scores = {f"m{i}": mean * np.array([0.99, 1, 1.01]) for i, mean in enumerate(means)}
    context = wb.Results(made_up.one_scenario(metric="r2", **scores))._context
    figure = interval_chart(context, context.analysis.ranked("r2", "mean"), "r2", "mean")
    assert figure.data.filter(pl.col("at") != pl.col("value"))["method"].to_list() == cut
    assert sorted(figure.data["value"]) == pytest.approx(sorted(means))
    assert (CUT_OFF in figure.note) == bool(cut)


@pytest.mark.parametrize("chart", [path_chart, tuning_chart])
def test_a_path_stops_before_its_wild_end(chart):
    records = made_up.full_study(["lasso", "scad"], scenarios=1, reps=2, p=6)
    # Most of the path is wild, as when a fit separates the outcomes.
    wild = (pl.col("method") == "scad") & (pl.col("candidate") >= 45)
    factor = pl.when(wild).then(1e4).otherwise(1)
    traces = records.traces.with_columns(pl.col("values") * factor, pl.col("score") * factor).collect()
    branches = chosen_branches(traces, 100)
    figure = chart(branches, wb.Palette(["lasso", "scad"]))
    ends = dict(figure.data.group_by("method").agg(pl.col("x").max()).rows())
    last = {"lasso": branches["x"].max(), "scad": branches.filter(candidate=44)["x"][0]}
    assert ends == pytest.approx(last, rel=1e-3)
    assert figure.data.filter("cut")["method"].to_list() == ["scad"]
    assert OFF_SCALE in figure.note
