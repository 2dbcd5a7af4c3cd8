"""Which method to use where, and which settings matter: in sentences and in tables."""

import math

import polars as pl

from workbench.analysis.effects import NOISE
from workbench.analysis.regret import OTHERWISE, Regrets
from workbench.report import text
from workbench.report.context import Context
from workbench.report.table import FormattedTable, TableCell
from workbench.report.text import count, listing

MOST_RULES_SPELLED = 3
MOST_EFFECTS_NAMED = 4
FEW_REPS = 10


def advised(context: Context) -> list[str]:
    """In a factorial, the metrics by which a method can be recommended. The report leads with the first."""
    metrics = context.ranking if context.is_factorial else []
    meant = (m for m in metrics if m == context.headline or context.metrics[m].measures != "time")
    return [metric for metric in meant if not context.factorial.why_not(metric)]


def advice(context: Context, metric: str) -> list[str]:
    """The rules, what they cost, the safest method, and the settings that matter."""
    regrets = context.factorial.regrets(metric)
    sentences = [f"On {context.words[metric]}, {choice(regrets, above_rules=True)}."]
    if regrets.by_method["se"].is_null().all():
        return [*sentences, f"With so few {context.replication}s, regrets are rough and have no errors."]
    sentences += [_cost(regrets), _safest(regrets)]
    if len(regrets.rules) == 1 and (reason := _why_no_rule(regrets)):
        sentences.append(reason)
    if left := len(context.scenarios) - len(regrets.contest.labels):
        sentences.append(f"This leaves out {count(left, 'scenario')} with too few values.")
    return sentences + _what_matters(context.factorial.effects(metric))


def choice(regrets: Regrets, *, above_rules: bool = False) -> str:
    """``above_rules`` if a table or list of them follows."""
    *exceptions, (_, default) = regrets.winners["where", "method"].rows()
    if above_rules and len(exceptions) >= MOST_RULES_SPELLED:
        methods = listing(regrets.winners["method"].unique(maintain_order=True).to_list(), 6)
        return f"no method wins everywhere: {len(exceptions) + 1} rules choose between {methods}"
    if exceptions:
        first = "; else ".join(f"{method} with {where}" for where, method in exceptions)
        return f"use {first}; otherwise {default}"
    close = [regrets.contest.methods[m] for m in regrets.close]
    if len(close) == len(regrets.contest.methods) - 1:
        return "no method is clearly best on average, and no rule for choosing one is confirmed"
    if close:
        return (
            f"{default} is best on average, but not clearly ahead of {listing(close)}; no rule is confirmed"
        )
    return f"use {default}: it is best on average, and no rule for using another is confirmed"


def _amount(regrets: Regrets, value: float, se: float | None) -> str:
    factor, unit = (100, "%") if regrets.contest.ratio else (1, "")
    return text.number(factor * value, _decimals(factor * value, se and factor * se)) + unit


def _decimals(value: float, se: float | None) -> int | None:
    """Two significant digits are enough for advice, and fewer if the error is large."""
    return text.decimals_for(max(abs(value), 10 * (se or 0)))


def _estimate(
    regrets: Regrets, regret: float, se: float | None, low: float | None, high: float | None
) -> str:
    if low is None or high is None or math.isnan(high):
        return _amount(regrets, regret, None)
    span = f"{_amount(regrets, low, se)} to {_amount(regrets, high, se)}"
    # The estimate lies near the lower end until the replications suffice to find each scenario's best.
    return span if high > 2 * regret else f"{_amount(regrets, regret, se)} ({span})"


def rule_lines(context: Context, metric: str) -> list[str]:
    """The rules as a list, for a terminal. Empty if there are none."""
    regrets = context.factorial.regrets(metric)
    lines: list[str] = []
    for where, method, scenarios, *figures, _, _, _ in (
        regrets.winners.rows() if len(regrets.rules) > 1 else ()
    ):
        start = "Otherwise" if where == OTHERWISE else f"{'Else with' if lines else 'With'} {where}"
        lines.append(
            f"  {start}: {method}. {count(scenarios, 'scenario')}, regret {_estimate(regrets, *figures)}"
        )
    return lines


def _cost(regrets: Regrets) -> str:
    contest = regrets.contest
    subject = "Following the rules" if len(regrets.rules) > 1 else f"Using {contest.methods[regrets.leader]}"
    cost = _estimate(regrets, *regrets.regret(regrets.policy, contest.everywhere))
    return f"{subject} has a mean regret of {cost}: how far it falls behind the best method of each scenario."


def _safest(regrets: Regrets) -> str:
    methods = regrets.by_method.filter(scenarios=len(regrets.contest.labels))
    if methods.is_empty():
        return "No single method has results in every scenario."

    def figures(row: pl.DataFrame) -> str:
        mean, worst = (
            _amount(regrets, *row[pair].row(0)) for pair in (["regret", "se"], ["worst", "worst_se"])
        )
        error = f" (standard error {_amount(regrets, se, se)})" if (se := row["worst_se"][0]) else ""
        return f"{mean} on average, and {worst} where it does worst{error}"

    by_mean, by_worst = methods.head(1), methods.sort("worst", maintain_order=True).head(1)
    first, second = by_mean["method"][0], by_worst["method"][0]
    errors = (by_mean["worst_se"][0], by_worst["worst_se"][0])
    # The least of many noisy worst cases is named only if it stands out.
    if (
        None not in errors
        and by_mean["worst"][0] - by_worst["worst"][0] > 2 * sum(e**2 for e in errors) ** 0.5
    ):
        return (
            f"The safest single method is {second} by its worst regret: {figures(by_worst)}. "
            f"By its mean regret it is {first}: {figures(by_mean)}."
        )
    close = [regrets.contest.methods[m] for m in regrets.close]
    if len(close) == len(regrets.contest.methods) - 1:
        return f"No single method is clearly the safest. The regret of {first} is {figures(by_mean)}."
    rivals = f"; {listing(close)} {'is' if len(close) == 1 else 'are'} not clearly worse" if close else ""
    return f"The safest single method is {first}, with a regret of {figures(by_mean)}{rivals}."


def _why_no_rule(regrets: Regrets) -> str | None:
    if regrets.contest.overlap:
        return "Splits of one table share its rows, so they cannot confirm a rule."
    if regrets.contest.counts.sum(axis=2).max() < FEW_REPS:
        return "With so few replications, a real rule can go unconfirmed."
    return None


def _what_matters(effects: pl.DataFrame) -> list[str]:
    if effects.height < 2:
        return []
    named = effects.filter("clear", pl.col("settings").list.len() > 0).sort("share", descending=True)
    noise = f"Monte Carlo error makes up {_percent(effects.filter(setting=NOISE)['share'].item())}"
    if named.is_empty():
        return [f"No setting clearly changes the gaps between methods; {noise} of their variation."]
    (first, share), *others = named["setting", "share"].head(MOST_EFFECTS_NAMED).rows()
    then = f", then {listing([f'{name} ({_percent(own)})' for name, own in others])}" if others else ""
    start = f"The gaps between methods depend most on {first} ({_percent(share)} of their variation)"
    return [f"{start}{then}; {noise}."]


def _percent(share: float) -> str:
    return "under 1%" if share < 0.005 else f"{share:.0%}"


def _figure(factor: float, value: float, se: float | None) -> TableCell:
    decimals = text.decimals_for(10 * factor * se) if se else _decimals(factor * value, None)
    return TableCell(text.number(factor * value, decimals), text.error(se and factor * se, decimals))


def _regret_table(
    context: Context,
    metric: str,
    title: str,
    frame: pl.DataFrame,
    columns: dict[str, list[TableCell]],
    note: str,
) -> FormattedTable:
    """``columns`` are of text, and come before the figures."""
    contest = context.factorial.contest(metric)
    factor, unit = (100, ", %") if contest.ratio else (1, "")
    align = "l" * len(columns)
    columns["Scenarios"] = [TableCell(f"{number:,}") for number in frame["scenarios"]]
    columns[f"Mean regret{unit}"] = [_figure(factor, *pair) for pair in frame["regret", "se"].rows()]
    columns["95% interval"] = [
        TableCell(
            text.interval(
                low and factor * low, high and factor * high, _decimals(factor * v, se and factor * se)
            )
        )
        for v, se, low, high in frame["regret", "se", "low", "high"].rows()
    ]
    if "gain" in frame.columns:
        leader = contest.methods[context.factorial.regrets(metric).leader]
        columns[f"Lead over {leader}{unit}"] = [
            _figure(factor, gain, se) if method != leader else TableCell("")
            for method, gain, se in frame["method", "gain", "gain_se"].rows()
        ]
    if "worst" in frame.columns:
        columns[f"Worst regret{unit}"] = [
            _figure(factor, *pair) for pair in frame["worst", "worst_se"].rows()
        ]
    words = context.words[metric]
    if contest.ratio:
        meaning = f"the percentage by which mean {words} exceeds a scenario's best, averaged geometrically"
    else:
        meaning = f"how far mean {words} falls behind that of a scenario's best method"
        meaning += "; as it reaches 0 or less, this is a difference" if contest.is_error else ""
    note = f"{note} Regret is {meaning}. Standard errors in brackets."
    if (contest.missed * ~contest.absent).any():
        note += " A missing score counts as the worst of its replicate."
    return FormattedTable(
        f"{title}, by {words}",
        list(map(TableCell, columns)),
        [list(row) for row in zip(*columns.values(), strict=True)],
        frame.with_columns(
            metric=pl.lit(metric), scale=pl.lit("relative" if contest.ratio else "difference")
        ),
        align.ljust(len(columns), "r"),
        note,
    )


def rules_table(context: Context, metric: str) -> list[FormattedTable]:
    """Empty if no rule is confirmed."""
    winners = context.factorial.regrets(metric).winners
    columns = {
        "First that applies": list(map(TableCell, winners["where"])),
        # No rule can be hidden, since those below it apply only where it does not.
        "Use": [context.method_cell(method)._replace(method="") for method in winners["method"]],
    }
    note = "Half of the replications suggested the rules, and the other half confirmed and measured them."
    return [_regret_table(context, metric, "Winners", winners, columns, note)] if len(winners) > 1 else []


def methods_table(context: Context, metric: str, most: int | None = None) -> FormattedTable:
    frame = context.factorial.regrets(metric).by_method
    note = (
        "Half of the replications pick each scenario's best and the other half measure, so with few of them "
        "a regret can be far too low: quote its interval. Worst regret is that of the worst scenarios that "
        "can be told apart."
    )
    columns = {"Method": list(map(context.method_cell, frame["method"]))}
    table = _regret_table(context, metric, "Regret of each method alone", frame, columns, note)
    return table.cut_to(most or len(frame), len(frame), "best")


def effects_table(context: Context, metric: str) -> list[FormattedTable]:
    """Empty if the gaps between methods never change, or cannot be computed."""
    if (
        context.factorial.why_not(metric, ranking=False)
        or (found := context.factorial.effects(metric)).is_empty()
    ):
        return []
    rows = [
        [
            TableCell(setting),
            TableCell(
                f"{100 * share:.1f}", "" if se is None else f"{100 * se:.1f}", "" if clear else "muted"
            ),
            TableCell("" if noise is None else text.number(100 * noise, 2)),
            TableCell({True: "yes", False: "no", None: ""}[clear]),
        ]
        for setting, share, se, noise, clear, _ in found.rows()
    ]
    header = ["Setting", "Share, %", "From noise alone, %", "Clear"]
    note = (
        "Shares of how the gaps between methods' means vary over the scenarios, with Monte Carlo error taken "
        "out, and standard errors in brackets. Each row has what it adds to those above it; a × b is what "
        "two settings do only together."
    )
    contest = context.factorial.contest(metric)
    if partly := [
        method for method, gap in zip(contest.methods, contest.absent.any(axis=0), strict=True) if gap
    ]:
        few = len(contest.methods) - len(partly) < 2
        note += f" This leaves out {'the scenarios that lack ' if few else ''}{listing(partly)}."
    title = f"Effects of the settings on the gaps in {context.words[metric]}"
    frame = found.drop("settings").with_columns(metric=pl.lit(metric))
    return [FormattedTable(title, list(map(TableCell, header)), rows, frame, "lrrr", note)]
