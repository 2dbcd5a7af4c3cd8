"""The search through all variables' selection shares."""

from dataclasses import replace

import numpy as np
import polars as pl

from workbench.analysis.own_data import DENSE
from workbench.analysis.records import ScenarioInfo
from workbench.report.context import Context
from workbench.report.page import Block, Details, ExportOnly, Search
from workbench.report.sections.terms import final_fits, terms
from workbench.report.table import FormattedTable

MOST_SHARES = 400_000
"""Over all the scenarios of a page."""
FINAL_NOTE = (
    "A search adds the coefficient per unit, and any p-value or score, from each method's fit to the whole "
    "table: see the notes of Final models and Evidence. A dash means not selected, or not given."
)


def share_blocks(context: Context, scenario: ScenarioInfo, charted: int) -> list[Block]:
    """Every variable if there is room, and otherwise those that some method selects most often.

    The table is folded away if the ``charted`` variables are all there are.
    """
    finished = context.selecting_fits.filter(scenario=scenario.label)
    fits = {m: n for m, n in finished["method", "reps"].rows() if m not in context.analysis.baselines}
    if not fits:
        return []
    finals = final_fits(context, scenario.label)
    # A forest scores the variables without selecting any.
    fits |= {m: 0 for m in finals.drop_nulls("variable_scores")["method"] if m not in fits}
    shares = context.frequency[scenario.label].filter(pl.col("method").is_in(list(fits)))
    table = np.zeros((scenario.p, len(fits)))
    places = shares["method"].cast(pl.Enum(list(fits))).to_physical().to_numpy()
    table[shares["column"].to_numpy(), places] = shares["share"].to_numpy()
    # A method that keeps every variable, as ridge does, would put them all first.
    selective = table[:, table.mean(axis=0) < DENSE]
    highest = selective.max(axis=1, initial=0)
    order = np.lexsort((-selective.sum(axis=1).round(9), -highest))
    room = max(1, MOST_SHARES // (len(context.scenarios) * len(fits)))
    note = ""
    if scenario.p > room:
        order, left_out = np.split(order, [min(room, int(np.count_nonzero(highest)))])
        most = highest[left_out[0]]
        rest = f"at most {most:.1%} of the time" if most else "never"
        note = (
            f"The page holds {len(order):,} of {scenario.p:,} variables. Methods that leave any out "
            f"select the others {rest}. workbench export -f csv and results.selection() give all."
        )
    times = (table[order] * list(fits.values())).round().astype(int)
    search = Search(
        f"Selection shares of all variables, % of {context.replication}s",
        list(scenario.variable_names(order.tolist()).values()),
        [context.method_cell(method) for method in fits],
        times.T.tolist(),
        list(fits.values()),
        terms(context, scenario.label, finals, order.tolist()),
        f"{FINAL_NOTE if finals.height else ''} {note}".strip(),
    )
    return [
        search if charted < scenario.p else Details("Find a variable", [search]),
        _all_shares(context, scenario),
    ]


def _all_shares(context: Context, scenario: ScenarioInfo) -> Block:
    def tables() -> list[FormattedTable]:
        frame = context.selection(scenario).drop("column")
        highest = frame.drop("scenario").sort("share", descending=True, maintain_order=True)
        note = f"Of the {context.replication}s, highest first, with 95% intervals."
        return [replace(FormattedTable.from_frame(highest, "Selection shares", note), frame=frame)]

    return ExportOnly(tables)
