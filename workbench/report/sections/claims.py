"""The study's claims, and published figures beside ours."""

from functools import partial

import polars as pl

from workbench.analysis.published import AGREEMENT, agreement
from workbench.analysis.records import Claim
from workbench.report import text
from workbench.report.charts.comparisons import z_chart
from workbench.report.context import Context
from workbench.report.page import Block, Details, PageSection, Text, Tone
from workbench.report.sections.bounded import bounded
from workbench.report.table import FormattedTable, TableCell

TONES: dict[str, Tone] = {"supported": "good", "contradicted": "bad", "undecided": "open"}
RULE = (
    "A claim is supported if every check of it is, and contradicted if any is. Undecided means that these "
    "replications cannot tell, not that there is no effect. Open a claim for its intervals."
)


def sections(context: Context) -> list[PageSection]:
    return [PageSection("Claims", _claims(context)), PageSection("Published figures", _published(context))]


def _claims(context: Context) -> list[Block]:
    if not context.study.claims:
        return []
    blocks: list[Block] = [Text(RULE, "note")]
    for claim, found in zip(context.study.claims, context.analysis.claims.iter_rows(named=True), strict=True):
        checks = context.analysis.claim_checks.filter(claim=found["claim"])
        aside = "Checks: " + text.listing([f"{found[kind]} {kind}" for kind in TONES if found[kind]])
        if checks.height == 1:
            difference, low, high = checks["difference", "low", "high"].row(0)
            decimals = _decimals(low, high)
            aside = f"Difference {text.number(difference, decimals)}, "
            aside += f"95% interval {text.interval(low, high, decimals)}"
        if missed := _missed(context, checks):
            aside += f". This leaves out {text.count(missed, 'failed or skipped fit')}, which may bias it"
        notable = pl.col("verdict").replace_strict({"supported": 0, "undecided": 1, "contradicted": 2})
        tables = bounded(context, checks, partial(_checks, context, claim), notable)
        blocks.append(Details(claim.text, tables, found["verdict"], TONES[found["verdict"]], aside))
    return blocks


def _missed(context: Context, checks: pl.DataFrame) -> int:
    cells = context.analysis.counts.filter(
        pl.col("scenario").is_in([*checks["scenario"], *checks["from_scenario"].drop_nulls()]),
        pl.col("method").is_in([*checks["method"], *checks["other"].drop_nulls()]),
    )
    return int((cells["failed"] + cells["skipped"]).sum())


def _decimals(low: float | None, high: float | None) -> int | None:
    return None if low is None or high is None else text.decimals_for((high - low) / 4)


def _checks(context: Context, claim: Claim, checks: pl.DataFrame) -> FormattedTable:
    quantity = f"{claim.stat.capitalize()} {context.words[claim.metric]}"
    if claim.better is not None:
        title, labels = f"{quantity} of {claim.better} minus the other method's", ["Other method", "Scenario"]
    elif claim.trend:
        title, labels = f"{quantity}: its change as {claim.over} rises", ["Method", "From", "To"]
    else:
        title, labels = f"{quantity} minus {claim.targets[0]:g}", ["Method", "Scenario"]
    rows = []
    for check in checks.iter_rows(named=True):
        scenarios = filter(None, (check["from_scenario"], check["scenario"]))
        decimals = _decimals(check["low"], check["high"])
        rows.append(
            [
                context.method_cell(check["other"] or check["method"]),
                *map(context.scenario_cell, scenarios),
                TableCell(text.number(check["difference"], decimals)),
                TableCell(text.interval(check["low"], check["high"], decimals)),
                TableCell(text.p_value(check["p_adjusted"])),
                TableCell(check["verdict"], mark=TONES[check["verdict"]]),
            ]
        )
    header = [TableCell(name) for name in (*labels, "Difference", "95% interval", "Adjusted p", "Verdict")]
    note = "Each interval stands alone; the verdicts use Holm's adjustment over this claim's checks."
    if claim.at_most is not None or claim.at_least is not None:
        note += " Support needs a figure significantly inside the limit, so one right at it stays undecided."
    return FormattedTable(title, header, rows, checks, "l" * len(labels) + "rrrl", note)


def _published(context: Context) -> list[Block]:
    if not context.study.published:
        return []
    compared = context.analysis.published
    blocks: list[Block] = [z_chart(context, compared)] if compared["z"].is_finite().any() else []
    keys = ("source", "metric", "stat")
    for source, metric, stat, figures, agree, beyond_chance in agreement(compared, *keys).rows():
        title = f"{source}: {stat} {context.words[metric]}"
        tone: Tone = "bad" if beyond_chance else "good" if agree == figures > 0 else "open"
        own = compared.filter(source=source, metric=metric, stat=stat)
        tables = bounded(context, own, partial(_published_table, context, title), pl.col("z").abs())
        blocks.append(Details(title, tables, f"{agree} of {figures} agree", tone, printed=True))
    return blocks


def _published_table(context: Context, title: str, compared: pl.DataFrame) -> FormattedTable:
    findings = {
        True: TableCell("agrees", mark="good"),
        False: TableCell("differs", mark="bad"),
        None: TableCell(text.MISSING),
    }
    printed = max(len(f"{value:.6f}".rstrip("0").partition(".")[2]) for value in compared["published"])
    rows = []
    for row, above in zip(compared.iter_rows(named=True), compared["scenario"].shift(), strict=True):
        decimals = text.decimals_for(row["ours_se"])
        theirs, ours = text.error(row["published_se"], printed), text.error(row["ours_se"], decimals)
        borrowed = "*" if theirs and not row["se_printed"] else ""
        rows.append(
            [
                context.scenario_cell(row["scenario"])._replace(repeated=row["scenario"] == above),
                context.method_cell(row["method"]),
                TableCell(text.number(row["published"], printed), theirs, flag=borrowed),
                TableCell(text.number(row["ours"], decimals), ours),
                TableCell(text.number(row["z"], 1)),
                findings[row["agrees"]],
            ]
        )
    note = (
        "Standard errors in brackets. z is ours minus the published figure, over the standard error of both "
        f"and of the rounding; they agree if it is within {AGREEMENT:g}."
    )
    unprinted = compared.filter(~pl.col("se_printed"))["published_se"]
    if unprinted.is_not_null().any():
        note += " * The source printed none, so this is ours, scaled to its number of replications."
    if unprinted.has_nulls():
        note += " Where the source has no standard error, z uses ours alone and overstates the distance."
    header = [TableCell(name) for name in ("Scenario", "Method", "Published", "Ours", "z", "Finding")]
    return FormattedTable(title, header, rows, compared, "llrrrl", note)
