"""Paired differences from a reference that the reader chooses, with their figures beside them."""

import altair as alt
import polars as pl

from workbench.analysis.records import Stat
from workbench.analysis.uncertainty import ALPHA
from workbench.report import text
from workbench.report.charts.common import (
    CUT_OFF,
    ENDS,
    ROW_HEIGHT,
    TICKS,
    cut_off_marks,
    layered,
    method_tip,
    number_tip,
    only_if,
    reused,
    text_width,
    wild_limit,
)
from workbench.report.context import Context
from workbench.report.figure import Figure
from workbench.report.palette import ACCENT, GREY, INK, WARNING, Palette

BEST = ""
"""The reference that stands for each scenario's best method."""
FINDINGS = ["no clear difference", "better", "worse", "higher", "lower", "too few to test"]
FIGURES_WIDTH, PLOT_WIDTH = 525, 310
DOWNLOADED = (
    "method",
    "other",
    "difference",
    "low",
    "high",
    "above",
    "ties",
    "below",
    "p_adjusted",
    "finding",
)


def with_findings(pairs: pl.DataFrame, sign: int) -> pl.DataFrame:
    """Add ``wins``, ``losses``, and ``finding`` as a place in FINDINGS."""
    ahead = pl.col("difference") * (sign or 1) > 0
    clear = pl.when(ahead).then(1).otherwise(2) + (0 if sign else 2)
    finding = pl.when(pl.col("reps") < 2).then(5).when(pl.col("p_adjusted") < ALPHA).then(clear).otherwise(0)
    wins, losses = ("below", "above") if sign < 0 else ("above", "below")
    return pairs.with_columns(finding=finding, wins=wins, losses=losses)


def difference_chart(
    context: Context, pairs: pl.DataFrame, best: pl.DataFrame | None, metric: str, stat: Stat
) -> Figure:
    """``pairs`` are rows of ``against_each``. With no ``best``, the first method is the default reference."""
    one_sided = context.metrics[metric].side is not None
    sign = 0 if one_sided else context.analysis.signs[metric]
    if ranked := best is not None and not best.is_empty():
        first = best.filter(pl.col("reps") > 0, other=best["other"][0])
    else:
        first = pairs.filter(other=context.palette.among(pairs["other"])[0])
    rows = pl.concat([first.with_columns(reference=pl.lit(BEST)), pairs.with_columns(reference="other")])
    decimals = pl.Series([text.decimals_for(se) for se in rows["se"]], dtype=pl.Int32)
    # Figures are rounded to one more digit than is shown, which makes the page much smaller.
    unit = 10.0 ** (pl.col("decimals").fill_null(6) + 1)
    half_width = (pl.col("high") - pl.col("difference")).fill_null(0)
    data = (
        with_findings(rows, sign)
        .with_columns(decimals=decimals)
        .sort("reference", -(sign or 1) * pl.col("difference"), maintain_order=True)
        .select(
            *("reference", "method", "other"),
            difference=(pl.col("difference") * unit).round() / unit,
            margin=(half_width * unit).round() / unit,
            **{name: name for name in ("above", "ties", "below", "decimals")},
            found="finding",
            p_adjusted=pl.col("p_adjusted").round_sig_figs(3),
            limit=wild_limit(pl.col("difference").abs() + half_width, "reference").round_sig_figs(2),
        )
    )
    note = "Each 95% interval stands alone, while the p-values are adjusted for these comparisons."
    if stat == "mean" and not context.resplit:
        note += " A few wild values widen an interval, but do not blind the test, which flips signs."
    if context.resplit:
        note += " Both are corrected for the overlap between splits."
    if one_sided:
        note += " This is one side of a trade-off: a gain here may be paid for on the other."
    if not ranked:
        note += " No method is the best here, so that choice shows the first."
    quantity = context.quantity(metric, stat)
    # Titles are data, so that every metric shares one chart, which is slow to build.
    data = data.with_columns(
        axis=pl.lit(f"Difference in {quantity[0].lower()}{quantity[1:]}"),
        counts=pl.lit("Wins / ties / losses" if sign else "Above / equal / below"),
        sign=sign,
    )
    title = f"Paired differences in {stat} {context.words[metric]}"
    return Figure(title, _differences(context.palette), note, data)


@reused
def _differences(palette: Palette) -> alt.LayerChart:
    reference = alt.param("Reference", value=BEST)

    def shown(number: str) -> str:
        fixed = f"format({number}, '.' + datum.decimals + 'f')"
        ordinary = f"isValid(datum.decimals) && datum.decimals < 7 && abs({number}) < 1e7"
        return f"({ordinary} ? {fixed} : format({number}, '.3~g'))"

    def within(number: str) -> str:
        return f"isValid(datum.limit) ? clamp({number}, -datum.limit, datum.limit) : {number}"

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=None).scale(zero=True, nice=False, padding=12).axis(format=TICKS)

    rows = alt.Chart().encode(alt.Y("method:N", title=None, sort=None))
    coloured = rows.encode(palette.color(palette.labels, legend=False))
    tips = [method_tip(), alt.Tooltip("other:N", title="Minus"), number_tip("difference", "Difference")]
    once = alt.Chart().transform_aggregate(cuts="sum(cut)", groupby=["other", "axis", "counts"])
    heading = {"baseline": "bottom", "fontSize": 12, "fontWeight": "bold", "y": -5, "color": INK}
    layers = [
        once.mark_rule(color=GREY).encode(alt.XDatum(0)),
        once.transform_calculate(text=f"datum.cuts ? [datum.axis, {CUT_OFF!r}] : datum.axis")
        .mark_text(x=alt.ExprRef("width / 2"), y=alt.ExprRef("height + 32"), fontSize=12, color=INK)
        .encode(alt.Text("text:N")),
        once.transform_calculate(text="'Each method minus ' + datum.other")
        .mark_text(**heading, x=alt.ExprRef("width"), align="right")  # type: ignore[arg-type]
        .encode(alt.Text("text:N")),
        coloured.mark_rule(strokeWidth=1.8).encode(x("start"), alt.X2("end")).properties(name="table"),
        coloured.mark_point().encode(
            x("at"),
            palette.shape(palette.labels, legend=False),
            only_if("datum.at == datum.difference", alt.SizeValue, 60),
            tooltip=tips,
        ),
        *cut_off_marks(coloured.encode(tooltip=tips), x, *ENDS),
    ]
    ink = alt.Fill("finding:N", legend=None).scale(
        domain=FINDINGS, range=[GREY, ACCENT, WARNING, INK, INK, GREY]
    )
    interval = f"datum.margin ? ' (' + {shown('datum.low')} + ' to ' + {shown('datum.high')} + ')' : ''"
    counts = "[datum.above, datum.ties, datum.below]"
    p = "datum.p_adjusted"
    p_text = f"{p} < 0.001 ? '<0.001' : format({p}, {p} < 0.1 ? '.3f' : '.2f')"
    # The right edge of each column, its heading and its text.
    figures = [
        (210, "'Difference (95% interval)'", f"{shown('datum.difference')} + ({interval})"),
        (340, "datum.counts", f"join(datum.sign < 0 ? reverse({counts}) : {counts}, ' / ')"),
        (413, "'Adjusted p'", f"!isValid({p}) ? '{text.MISSING}' : {p_text}"),
        (FIGURES_WIDTH, "'Finding'", "datum.finding"),
    ]
    texts, columns = {"minus": "'Minus ' + datum.other"}, [("minus", "method", "l")]
    for j, (right, name, expression) in enumerate(figures):
        texts |= {f"heading{j}": name, f"text{j}": expression}
        columns.append((f"heading{j}", f"text{j}", "r"))
        place = {"x": alt.ExprRef(f"width + {right}"), "align": "right"}
        column = rows.mark_text(**place, fontSize=12, color=INK)  # type: ignore[arg-type]
        layers += [
            once.transform_calculate(text=name).mark_text(**heading, **place).encode(alt.Text("text:N")),  # type: ignore[arg-type]
            column.encode(*([ink] if right == FIGURES_WIDTH else []), alt.Text(f"text{j}:N")),
        ]
    margin = text_width(palette.labels) + 24 + FIGURES_WIDTH
    # Made apart, because each method of a layered chart copies all its layers.
    prepared = (
        alt.Chart()
        .transform_filter(alt.datum.reference == reference)
        .transform_calculate(
            low="datum.difference - datum.margin",
            high="datum.difference + datum.margin",
            start=within("datum.low"),
            at=within("datum.difference"),
            end=within("datum.high"),
            cut="datum.start != datum.low || datum.end != datum.high ? 1 : 0",
            finding=f"{FINDINGS}[datum.found]",
            **texts,
        )
    )
    return layered(
        layers,
        transform=prepared.transform,
        params=[reference.param],
        width=PLOT_WIDTH,
        height=alt.Step(ROW_HEIGHT),
        usermeta={"margin": margin, "table": {"fields": DOWNLOADED, "columns": columns}},
    )
