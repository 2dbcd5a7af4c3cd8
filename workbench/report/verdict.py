"""The report's answer in words. Every sentence is computed from the results."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import get_args

import polars as pl

from workbench.analysis.fits import notices
from workbench.analysis.own_data import leak_caution
from workbench.analysis.published import agreement
from workbench.analysis.standings import Standing
from workbench.analysis.trade_offs import opposed
from workbench.analysis.uncertainty import ALPHA
from workbench.contracts.selection import REFITTED, SHRUNK
from workbench.report import advice, left_out, text
from workbench.report.averaged import Averaged
from workbench.report.context import Context
from workbench.report.text import count, listing, number

MOST_SCENARIOS_NAMED = 3
MOST_OTHER_METRICS = 3
MOST_PROMISES = 3
MOST_SOURCES_NAMED = 2
AT_THE_TOP = pl.col("standing").is_in(["best", "tied"])
UNBEATEN = pl.col("standing").ne_missing("behind")


def verdict(context: Context) -> list[str]:
    """The answer, and then the sentences that back and qualify it."""
    metric = context.headline
    if metric is None:
        finished = context.analysis.counts["finished"].sum()
        return ["No metric is defined for these fits." if finished else "No fit has finished."]
    trade_offs = _trade_offs(context)
    advised = advice.advised(context)
    metric = advised[0] if advised else metric
    if context.metrics[metric].side and metric in context.directed:
        sentences = trade_offs.pop(context.metrics[metric].measures, None) or [_one_side(context, metric)]
    else:
        comparison = advice.advice(context, metric) if metric in advised else _comparison(context, metric)
        judged = _judged(context, metric) if context.analysis.baselines else context
        beaten, baselines = _baselines(judged, metric)
        baselines = _said_of(judged, baselines)
        sentences = comparison[:1] + baselines + comparison[1:] if beaten else baselines + comparison
    others = [
        other for other in context.ranking if other != metric and context.metrics[other].measures != "time"
    ]
    for other in others[:MOST_OTHER_METRICS]:
        if other in advised:
            sentences.append(f"On {context.words[other]}, {advice.choice(context.factorial.regrets(other))}.")
        elif found := _finding(context, other, _estimates(context, other)):
            sentences.append(f"On {context.words[other]}, {found}.")
    sentences += [sentence for said in trade_offs.values() for sentence in said]
    leaks = dict.fromkeys(filter(None, map(leak_caution, context.study.scenarios)))
    return [*leaks, *sentences, *_untuned(context), *_refitted(context), *_claims_and_published(context)]


def warnings(context: Context) -> list[str]:
    """What a reader must know before trusting any figure."""
    found = []
    counts = context.analysis.counts
    if context.study.partial:
        done = counts.select(pl.sum_horizontal("finished", "failed", "skipped").sum()).item()
        planned = sum(scenario.reps for scenario in context.study.scenarios) * len(context.study.methods)
        found.append(f"Partial run: {done:,} of {planned:,} fits are done. The figures may still change.")
    said = []
    if (failed := context.analysis.failures).height:
        said.append(
            f"{count(failed.height, 'fit')} of {listing(context.palette.among(failed['method']))} failed."
        )
    if (skipped := counts.filter(pl.col("skipped") > 0, pl.col("finished") > 0)).height:
        methods = listing(context.palette.among(skipped["method"]))
        said.append(f"{count(int(skipped['skipped'].sum()), 'fit')} of {methods} could not be made.")
    if context.analysis.missed.height and advice.advised(context):
        said.append(f"In regrets, a missing score counts as the worst of its {context.replication}.")
    elif context.analysis.missed.height:
        said.append(
            f"A method is not ranked where it missed {context.replication}s that a rival completed, as they "
            "may be the hard ones. Pairs are compared on those that both completed."
        )
    return [*found, " ".join(said)] if said else found


def _estimates(context: Context, metric: str) -> pl.DataFrame:
    return context.analysis.ranked(metric, context.stat(metric))


def _quantity(context: Context, metric: str) -> str:
    return f"{context.stat(metric)} {context.words[metric]}"


def _extreme(context: Context, metric: str) -> str:
    return f"the {'highest' if context.analysis.signs[metric] > 0 else 'lowest'} {_quantity(context, metric)}"


def _comparison(context: Context, metric: str) -> list[str]:
    estimates = _estimates(context, metric)
    if not (finding := _finding(context, metric, estimates, brief=False)):
        return [_without_ranking(context, metric)]
    ranked = estimates.drop_nulls("rank")
    compared = estimates.filter(pl.col("rank").is_not_null() | pl.col("left_out"))
    scenarios = compared["scenario"].unique(maintain_order=True).to_list()
    answer = f"On {context.words[metric]}, {finding}."
    if len(context.scenarios) == 1 and ranked.height:
        lead = answer if estimates["left_out"].any() else f"{finding}."
        return [lead, *_margins(context, scenarios[0], metric)]
    if len(context.scenarios) == 1 or (ranked.is_empty() and len(scenarios) > MOST_SCENARIOS_NAMED):
        return [answer]
    if len(scenarios) > MOST_SCENARIOS_NAMED:
        wins = (
            ranked.filter(rank=1)["method"].value_counts().sort("count", "method", descending=[True, False])
        )
        wins_text = listing([f"{method} in {times}" for method, times in wins.rows()], most=6)
        which = "a ranked method" if estimates["left_out"].any() else "a method"
        return [answer, f"Scenarios in which {which} has {_extreme(context, metric)}: {wins_text}."]
    found = {s: _finding(context, metric, estimates.filter(scenario=s)) for s in scenarios}
    return [answer, *(f"{context.names[scenario]}: {clause}." for scenario, clause in found.items())]


def _without_ranking(context: Context, metric: str) -> str:
    estimates = _contestants_or_all(context, metric)
    if estimates.height == 1:
        return f"{estimates['method'][0]} has a {_quantity(context, metric)} of {_with_interval(estimates)}."
    span = f"{_quantity(context, metric)} {_span(estimates)}"
    if estimates["reps"].max() == 1:
        return f"One {context.replication} supports no comparison. The {span}."
    if estimates["method"].n_unique() == 1:
        return f"For {estimates['method'][0]}, the {span}."
    return f"No method is ranked. The {span}."


def _with_interval(row: pl.DataFrame) -> str:
    value, se, low, high = row["value", "se", "low", "high"].row(0)
    decimals = text.decimals_for(se)
    return number(value, decimals) + (f" (95% interval {text.interval(low, high, decimals)})" if se else "")


def _best_in(context: Context, metric: str, ranked: pl.DataFrame, *, brief: bool) -> str:
    """From one scenario's rows of ``Analysis.ranked`` that have a rank."""
    ordered = ranked.sort("rank", maintain_order=True)
    best, tied, noisy, behind = (ordered.filter(standing=s)["method"].to_list() for s in get_args(Standing))
    several = len(best) > 1
    if brief:
        sentence = f"{listing(best)} {_be(best)} best, at {text.estimate(*ordered['value', 'se'].row(0))}"
    else:
        sentence = f"{listing(best)} {'share' if several else 'has'} {_extreme(context, metric)}"
    if len(tied) > 2 and not behind and not noisy:
        sentence += ", but no method is clearly worse"
    elif tied:
        sentence += f", but {listing(tied)} {_be(tied)} not significantly worse"
    elif behind:
        sentence += f", clearly ahead of {listing(behind) if len(behind) < 3 else f'{len(behind)} others'}"
    if noisy:
        sentence += f"; {listing(noisy)} {_be(noisy)} too noisy to place"
    pairs = context.analysis.against_best(ranked["scenario"][0], metric, context.stat(metric))
    tested = [] if pairs is None else pairs.drop_nulls("p")["method"].to_list()
    if ahead := ordered.filter(pl.col("method").is_in(tested), pl.col("standing").is_null())[
        "method"
    ].to_list():
        sentence += f"; {listing(ahead)} did better on the {context.replication}s where both are defined"
    return sentence


def _margins(context: Context, scenario: str, metric: str) -> list[str]:
    stat, sign = context.stat(metric), context.analysis.signs[metric]
    estimates = context.analysis.ranked(metric, stat)
    leader = estimates.filter(rank=1).head(1)
    sentence = f"The {_quantity(context, metric)} of {leader['method'][0]} is {_with_interval(leader)}"
    references = estimates.filter(~pl.col("method").is_in(context.analysis.contestants)).drop_nulls("value")
    if beside := [
        f"{text.estimate(value, se)} for {name}"
        for name, value, se in references["method", "value", "se"].rows()
    ]:
        sentence += f", against {listing(beside)}"
    pairs = context.analysis.against_best(scenario, metric, stat)
    following = estimates.filter(pl.col("rank") > 1).sort("rank")["method"]
    if pairs is None or following.is_empty():
        return [f"{sentence}."]
    pair = pairs.filter(method=following[0]).row(0, named=True)
    if not pair["se"]:
        return [f"{sentence}."]
    decimals = text.decimals_for(pair["se"])
    low, high = sorted(-sign * pair[end] for end in ("low", "high"))
    lead = f"{number(-sign * pair['difference'], decimals)} ({text.interval(low, high, decimals)})"
    wins = f"{pair['below' if sign > 0 else 'above']:,} of {count(pair['reps'], context.replication)}"
    return [f"{sentence}.", f"It leads the next method, {following[0]}, by {lead}, and beats it in {wins}."]


def _over_scenarios(ranked: pl.DataFrame, scenarios: int) -> str:
    """One clause over all scenarios. A noisy method counts neither as beaten nor as tied."""
    if "behind" not in ranked["standing"]:
        noisy = ranked.filter(standing="noisy")["method"].unique(maintain_order=True).to_list()
        caution = f"; {listing(noisy)} {_be(noisy)} too noisy to place in some" if noisy else ""
        return f"no method is significantly worse than the best in any scenario{caution}"
    total = ranked["scenario"].n_unique()
    everywhere = {1: "the one scenario", 2: "both scenarios"}.get(total, f"all {total} scenarios")
    everywhere += " with ranks" if total < scenarios else ""
    by_method = ranked.group_by("method", maintain_order=True)
    record = by_method.agg(top=AT_THE_TOP.sum(), best=(pl.col("rank") == 1).sum(), rank=pl.col("rank").mean())
    leaders = record.filter(pl.col("top") == pl.col("top").max()).sort("rank", maintain_order=True)
    if always := leaders.filter(best=total)["method"].to_list():
        not_clear = ranked.filter(UNBEATEN, ~pl.col("method").is_in(always))["scenario"].n_unique()
        shared = ranked.filter(~pl.col("method").is_in(always), rank=1).height
        finding = f"{'best or equal best' if shared else 'best'} in {everywhere}"
        if not not_clear:
            finding = f"clearly {finding}"
        elif not_clear < total:
            finding += f", clearly so in {total - not_clear}"
        else:
            finding += ", but nowhere clearly ahead of all the rest"
        return f"{listing(always)} {_be(always)} {finding}"
    names, top = leaders["method"].to_list(), leaders["top"][0]
    beaten = ranked.filter(standing="behind")["method"].unique(maintain_order=True).to_list()
    wins = record.filter(pl.col("best") == pl.col("best").max())
    winners = wins["method"].to_list()
    if names[0] not in winners:
        # With few replications, a method can escape every test by its noise and yet never win.
        each = "is" if len(winners) == 1 else "are each"
        finding = (
            f"{listing(winners)} {each} best most often, in {wins['best'][0]} of {count(total, 'scenario')}"
        )
        unbeaten = f"; {listing(names)} {_be(names)} never clearly beaten" if top == total else ""
        return f"no method wins everywhere: {finding}{unbeaten}"
    if top == total and "noisy" in ranked["standing"]:
        return f"{listing(names)} {_be(names)} best or not clearly behind in {everywhere}"
    if top == total and len(names) > max(2, len(beaten)):
        return f"most methods are close: only {listing(beaten)} {_be(beaten)} ever clearly beaten"
    if top == total:
        only = "is the only method that is" if len(names) == 1 else "are the only methods that are"
        return f"{listing(names)} {only} never clearly beaten"
    subject = f"{listing(names)} {'is' if len(names) == 1 else 'are each'}"
    finding = f"{subject} best or not clearly behind in {top} of {total} scenarios"
    return f"no method wins everywhere: {finding}"


def _be(names: Sequence[str]) -> str:
    return "is" if len(names) == 1 else "are"


def _finding(context: Context, metric: str, estimates: pl.DataFrame, *, brief: bool = True) -> str | None:
    """A clause about these rows of ``Analysis.ranked``, if any has a rank or is left out of the ranks."""
    ranked, others = estimates.drop_nulls("rank"), left_out.clauses(context, metric, estimates)
    if ranked.is_empty():
        reason = f"no method is ranked, as fewer than two completed every {context.replication}"
        return "; ".join([reason, *others]) if others else None
    scenarios = estimates["scenario"].n_unique()
    found = (
        _over_scenarios(ranked, scenarios)
        if scenarios > 1
        else _best_in(context, metric, ranked, brief=brief)
    )
    return (
        "; ".join([f"among the methods that missed no {context.replication}, {found}", *others])
        if others
        else found
    )


def _trade_offs(context: Context) -> dict[str | None, list[str]]:
    """Sentences for each kind of thing that is measured from two sides, or with a promised level."""
    said: dict[str | None, list[str]] = defaultdict(list)
    infos = [context.metrics[metric] for metric in context.directed]
    for (metric,), checks in context.analysis.level_checks.partition_by("metric", as_dict=True).items():
        said[context.metrics[metric].measures] += _levels(context, metric, checks)
    for power, error in opposed(infos):
        kind = context.metrics[power].measures
        judged = _judged(context, power, error)
        found = _power(judged, power) if said[kind] else _both_sides(judged, power, error)
        said[kind] += _said_of(judged, found)
    return said


def _judged(context: Context, *metrics: str) -> Context:
    """Scenarios that are too many to test one by one are judged by their average."""
    return context if context.sample is context else Averaged(context, [], metrics)


def _said_of(judged: Context, sentences: list[str]) -> list[str]:
    return [
        f"Averaged over all scenarios: {own}" if isinstance(judged, Averaged) else own for own in sentences
    ]


def _levels(context: Context, metric: str, checks: pl.DataFrame) -> list[str]:
    several, sign = len(context.scenarios) > 1, context.analysis.signs[metric]
    keepers, clauses = [], []
    for (method,), own in checks.partition_by("method", as_dict=True).items():
        if (broken := own.filter(~pl.col("kept")).sort(sign * pl.col("mean"))).is_empty():
            keepers.append(method)
            continue
        where = f" in {broken.height} of {count(own.height, 'scenario')}" if several else ""
        worst, level = broken["mean", "level"].row(0)
        clauses.append(f"{method} breaks its promise of {level:g}{where}, reaching {number(worst)}")
    if keepers:
        levels = checks.filter(pl.col("method").is_in(keepers))["level"].unique()
        promise = f"the promised level of {levels[0]:g}" if len(levels) == 1 else "their promised levels"
        # Not "keeps": a claim that says so needs a mean that is significantly within the level.
        kept = f"{listing(keepers)} {_be(keepers)} not shown to break {promise}"
        clauses.append(f"{kept}{' in any scenario' if several else ''}{_nearest(context, metric, keepers)}")
    sentences = [
        f"On {context.words[metric]}, {'; '.join(clauses[:MOST_PROMISES] + clauses[MOST_PROMISES:][-1:])}."
    ]
    silent = [
        method for method in context.analysis.contestants if method not in context.analysis.levels[metric]
    ]
    others = context.analysis.estimates(metric).filter(pl.col("method").is_in(silent)).drop_nulls("value")
    if others.height:
        names = context.palette.among(others["method"])
        sentences.append(f"No level is promised for {listing(names)}: the mean {_span(others)}.")
    return sentences


def _nearest(context: Context, metric: str, methods: Sequence[str]) -> str:
    """The mean that comes nearest to its level, or goes furthest beyond it."""
    rows = context.analysis.estimates(metric).filter(pl.col("method").is_in(methods)).drop_nulls("value")
    margin = context.analysis.signs[metric] * (pl.col("value") - pl.col("level"))
    worst = rows.sort(margin, maintain_order=True).head(1)
    whose = f", of {worst['method'][0]}," if len(methods) > 1 else ""
    return f": the {'worst ' if rows.height > 1 else ''}mean{whose} is {_with_interval(worst)}"


def _power(context: Context, power: str) -> list[str]:
    sentences = []
    for (error, level), checks in list(context.analysis.promises(power).items())[:MOST_PROMISES]:
        rivals = _estimates(context, power).filter(pl.col("method").is_in(checks["method"].to_list()))
        if found := _finding(context, power, rivals):
            among = f"Among the methods not shown to break a promised {context.words[error]} of {level:g}"
            sentences.append(f"{among}, on {context.words[power]}, {found}.")
    return sentences


def _both_sides(context: Context, power: str, error: str) -> list[str]:
    found = [context.analysis.outdone(scenario, (power, error)) for scenario in context.scenarios]
    if not (compared := [outdone for outdone in found if outdone is not None]):
        return []
    start = f"Judged on {context.words[power]} and {context.words[error]} together"
    if not (times := Counter(method for outdone in compared for method in outdone)):
        return [f"{start}, no method is shown to be better than another on one and no worse on the other."]
    meaning = "another method is better on one and no worse on the other"
    if len(context.scenarios) == 1:
        cases = [f"{method} (by {listing(by, 3)})" for method, by in compared[0].items()]
        return [f"{start}, {listing(cases, 6)} {_be(cases)} outdone: {meaning}."]
    most, *fewer = sorted(set(times.values()), reverse=True)
    names = {n: [method for method in times if times[method] == n] for n in (most, *fewer[:2])}
    first = (
        f"{listing(names[most])} {_be(names[most])} outdone in {most} of {count(len(compared), 'scenario')}"
    )
    clauses = [first, *(f"{listing(names[n])} in {n}" for n in fewer[:2])]
    return [f"{start}, {'; '.join(clauses)}. That is, {meaning}."]


def _one_side(context: Context, metric: str) -> str:
    estimates = _contestants_or_all(context, metric)
    return (
        f"No method is ranked on {context.words[metric]} alone, as it is one side of a trade-off. "
        f"Its {context.stat(metric)} {_span(estimates)}."
    )


def _span(estimates: pl.DataFrame) -> str:
    least, most = (text.estimate(*estimates.sort("value")["value", "se"].row(end)) for end in (0, -1))
    return f"is {least}" if least == most else f"runs from {least} to {most}"


def _contestants_or_all(context: Context, metric: str) -> pl.DataFrame:
    estimates = _estimates(context, metric).drop_nulls("value")
    contestants = estimates.filter(pl.col("method").is_in(context.analysis.contestants))
    return contestants if contestants.height else estimates


def _baselines(context: Context, metric: str) -> tuple[bool, list[str]]:
    """Whether every baseline is beaten somewhere, and a sentence about each: the unbeaten ones first."""
    sign, stat = context.analysis.signs[metric], context.stat(metric)
    said = []
    for baseline in context.analysis.baselines if sign and context.analysis.contestants else []:
        tests = {s: context.analysis.against(baseline, s, metric, stat) for s in context.scenarios}
        if not (tests := {s: pairs for s, pairs in tests.items() if pairs["p"].is_not_null().any()}):
            continue
        clear = (pl.col("p_adjusted") < ALPHA) & (sign * pl.col("difference") > 0)
        winners = {s: pairs.filter(clear)["method"].to_list() for s, pairs in tests.items()}
        subject = f"the baseline, {baseline}, on {context.words[metric]}"
        if not any(winners.values()):
            said.append((False, f"No method is shown to beat {subject}."))
        elif len(tests) > 1:
            unbeaten = [context.names[s] for s, methods in winners.items() if not methods]
            exceptions = f", except in {listing(unbeaten)}, where none is shown to" if unbeaten else ""
            said.append((True, f"In every scenario some method beats {subject}{exceptions}."))
        else:
            (methods,), (pairs,) = winners.values(), tests.values()
            # One that was skipped has not failed to beat it.
            scored = pairs.drop_nulls("difference")["method"].to_list()
            said.append((True, _who_beats(methods, scored, subject)))
    return all(beaten for beaten, _ in said), [sentence for _, sentence in sorted(said, key=lambda s: s[0])]


def _who_beats(winners: Sequence[str], methods: Sequence[str], subject: str) -> str:
    rest = [method for method in methods if method not in winners]
    if not rest:
        return f"{winners[0] if len(winners) == 1 else 'Every method'} beats {subject}."
    if len(rest) < len(winners):
        others = f"{listing(rest)} {_be(rest)} not shown to"
        return f"{len(winners)} of {len(methods)} methods beat {subject}; {others}."
    return f"Only {listing(winners)} {_be(winners)} shown to beat {subject}."


def _untuned(context: Context) -> list[str]:
    """A study that names a tuner seems to promise that every method is tuned by it."""
    names = [
        method for method in context.untuned if context.study.tune and method in context.analysis.contestants
    ]
    return [f"The study's tuner did not tune {listing(names)}, which gave a single fit."] if names else []


def _refitted(context: Context) -> list[str]:
    """Otherwise the row of a forest that only screens would pass for the forest's own error."""
    if not any(info.measures in ("prediction", "estimation") for info in context.metrics.values()):
        return []
    refits = notices(context.records).filter(pl.col("notice").str.contains_any([REFITTED, SHRUNK]))
    names = [method for method in context.analysis.contestants if method in refits["methods"].explode()]
    return [f"For {listing(names)}, errors are those of a refit on the selected variables."] if names else []


def _claims_and_published(context: Context) -> list[str]:
    found = []
    if context.study.claims:
        verdicts = context.analysis.claims["verdict"].to_list()
        kinds = [kind for kind in ("supported", "contradicted", "undecided") if kind in verdicts]
        found.append(f"Claims: {listing([f'{verdicts.count(kind)} {kind}' for kind in kinds])}.")
    by_source = agreement(context.analysis.published.drop_nulls("agrees"), "source")
    if by_source.height > MOST_SOURCES_NAMED:
        by_source = by_source.select(pl.lit("Published").alias("source"), pl.col("agree", "figures").sum())
    for source, agree, figures in by_source["source", "agree", "figures"].rows():
        found.append(f"{source}: {agree} of {count(figures, 'figure')} within two standard errors of ours.")
    return found
