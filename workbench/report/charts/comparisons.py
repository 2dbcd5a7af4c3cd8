"""Ranks across scenarios, paired differences, and distances from published values."""

import altair as alt
import polars as pl

from workbench.analysis.published import AGREEMENT
from workbench.analysis.records import Stat
from workbench.report.charts.common import (
    PAGE_WIDTH,
    ROW_HEIGHT,
    SHADE,
    category,
    method_tip,
    number_tip,
    reused,
    text_width,
)
from workbench.report.charts.layout import Panels, lay_out
from workbench.report.context import Context
from workbench.report.figure import Figure
from workbench.report.palette import ACCENT, INK, Palette
from workbench.report.text import FAILED

MOST_POINTS = 2000
UNRANKED = "Not ranked"
STANDINGS = {
    "best": "Best",
    "tied": "Not significantly worse",
    "noisy": "Too noisy to place",
    "behind": "Clearly behind",
}
FILLS = dict(
    zip([*STANDINGS.values(), UNRANKED], [ACCENT, "#9cc4e4", "#e6dcf2", "#eceef1", "#fbe5d8"], strict=True)
)
STANDING = pl.col("standing").replace_strict(STANDINGS, default=UNRANKED)


def _fill(present: frozenset[str]) -> alt.Fill:
    domain = [name for name in FILLS if name in present]
    colours = alt.Scale(domain=domain, range=[FILLS[name] for name in domain])
    return alt.Fill("standing:N", scale=colours, legend=alt.Legend(title=None))


def _contestants(context: Context, metric: str, stat: Stat) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Their estimates, and their labels from most to least often best or not significantly worse."""
    ranked = context.analysis.ranked(metric, stat).filter(
        pl.col("method").is_in(context.analysis.contestants)
    )
    record = ranked.group_by("method", maintain_order=True).agg(
        top=pl.col("standing").is_in(["best", "tied"]).sum(), rank=pl.col("rank").mean()
    )
    ordered = record.sort("top", "rank", descending=[True, False], nulls_last=True, maintain_order=True)
    return ranked, tuple(ordered["method"])


def rank_chart(context: Context, metric: str, stat: Stat) -> Figure:
    ranked, methods = _contestants(context, metric, stat)
    sign = pl.when("left_out").then(pl.lit(FAILED)).otherwise(pl.lit("–"))
    data = ranked.select(
        "method",
        "value",
        "se",
        standing=pl.when(pl.col("rank").is_null()).then(pl.lit(UNRANKED)).otherwise(STANDING),
        scenario=pl.col("scenario").replace(context.names),
        place=pl.col("rank").cast(pl.String).fill_null(sign),
    )
    note = "Methods are ordered by how often they are at the top."
    if "–" in data["place"]:
        note += " – Too few results, or no ranked rival."
    chart = _ranks(methods, tuple(context.names.values()), frozenset(data["standing"]))
    return Figure(f"Ranks by {stat} {context.words[metric]}", chart, note, data)


@reused
def _ranks(methods: tuple[str, ...], scenarios: tuple[str, ...], standings: frozenset[str]) -> alt.LayerChart:
    margin = text_width(scenarios) + 20
    step = narrowest_step = min(100, (PAGE_WIDTH - margin - 60) // len(methods))
    top = alt.Axis(orient="top", labelAngle=0)
    if text_width(methods) + 6 > step:
        top = alt.Axis(orient="top", labelAngle=-35, labelAlign="left")
        step, narrowest_step, margin = min(step, 56), 24, margin + 50
    cells = alt.Chart().encode(
        alt.X("method:N", title=None, scale=category(methods), axis=top),
        alt.Y("scenario:N", title=None, scale=category(scenarios)),
        tooltip=[
            method_tip(),
            alt.Tooltip("scenario:N", title="Scenario"),
            number_tip("value", "Value"),
            number_tip("se", "Standard error"),
        ],
    )
    ink = alt.when(alt.datum.standing == "Best").then(alt.value("white")).otherwise(alt.value(INK))
    return alt.LayerChart(
        layer=[
            cells.mark_rect(stroke="white", strokeWidth=2).encode(_fill(standings)),
            cells.mark_text(fontSize=12).encode(text="place:N", color=ink),
        ],
        width=step * len(methods),
        height=alt.Step(28 if len(scenarios) < 10 else ROW_HEIGHT),
        usermeta={"margin": margin, "least": narrowest_step * len(methods)},
    )


def standings_chart(context: Context, metric: str, stat: Stat) -> Figure:
    ranked, methods = _contestants(context, metric, stat)
    data = ranked.group_by("method", standing=STANDING, maintain_order=True).len("scenarios")
    data = data.with_columns(order=pl.col("standing").cast(pl.Enum(list(FILLS))).to_physical())
    chart = _standings(methods, frozenset(data["standing"]))
    return Figure(f"Standing by {stat} {context.words[metric]}, over all scenarios", chart, data=data)


@reused
def _standings(methods: tuple[str, ...], standings: frozenset[str]) -> alt.Chart:
    bars: alt.Chart = (
        alt.Chart(width=560, height=alt.Step(ROW_HEIGHT), usermeta={"margin": text_width(methods) + 24})
        .mark_bar()
        .encode(
            alt.X("scenarios:Q", title="Scenarios").axis(tickMinStep=1, grid=False).scale(nice=False),
            alt.Y("method:N", title=None, scale=category(methods)),
            _fill(standings),
            alt.Order("order:Q"),
            tooltip=[
                method_tip(),
                alt.Tooltip("standing:N", title="Standing"),
                number_tip("scenarios", "Scenarios"),
            ],
        )
    )
    return bars


def z_chart(context: Context, compared: pl.DataFrame) -> Figure:
    data = compared.filter(pl.col("z").is_finite()).select(
        *("method", "z", "published", "ours", "metric"),
        pl.col("scenario").replace(context.names),
        panel=pl.lit(""),
    )
    methods = tuple(context.palette.among(data["method"]))
    note = "By chance alone, about one figure in twenty falls outside the band."
    if data.height > MOST_POINTS:
        note += f" A random {MOST_POINTS:,} of the {data.height:,} are drawn."
        data = data.sample(MOST_POINTS, seed=0)
    data, panels = lay_out(data, [""], margin=text_width(methods) + 24)
    return Figure(
        "Distance from the published figures", _z_scores(context.palette, methods, panels), note, data
    )


@reused
def _z_scores(palette: Palette, methods: tuple[str, ...], panels: Panels) -> alt.typing.ChartType:
    band = (
        alt.Chart(alt.InlineData([{}]))
        .mark_rect(color=SHADE, opacity=0.1)
        .encode(x=alt.datum(-AGREEMENT), x2=alt.datum(AGREEMENT))
    )
    points = (
        alt.Chart()
        .mark_point(opacity=0.7)
        .encode(
            alt.X("z:Q", title="z: ours minus published, in standard errors").scale(nice=False, padding=12),
            alt.Y("method:N", title=None, scale=category(methods)),
            palette.color(methods, legend=False),
            palette.shape(methods, legend=False),
            tooltip=[
                method_tip(),
                alt.Tooltip("scenario:N", title="Scenario"),
                alt.Tooltip("metric:N", title="Metric"),
                number_tip("published", "Published"),
                number_tip("ours", "Ours"),
                number_tip("z", "z"),
            ],
        )
    )
    return panels.draw(band, points, height=alt.Step(24))
