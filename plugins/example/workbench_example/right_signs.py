from dataclasses import dataclass
from typing import Any

import workbench as wb


@dataclass(frozen=True)
class RightSigns(wb.Section):
    """How often each method gets every sign right, in studies that score sign_errors."""

    name = "right_signs"
    title = "Every sign right"

    def blocks(self, results: "wb.Results") -> list[Any]:
        import altair as alt
        import polars as pl

        scores = results.frame.filter(metric="sign_errors")
        shares = results.estimates(scores.with_columns(value=pl.col("value") == 0))
        if shares.is_empty():
            return []
        shares = shares.with_columns(pl.col("low", "high").clip(0, 1).fill_null(pl.col("value")))
        rows = alt.Chart(width=480).encode(
            alt.X("value:Q", title="Share of replications").scale(domain=[0, 1]),
            alt.Y("method:N", title=None, sort=None),
            results.palette.color(shares["method"], legend=False),
        )
        bars = rows.mark_rule().encode(x=alt.X("low:Q", title="Share of replications"), x2="high")
        chart = rows.mark_point() + bars

        def one_scenario(scenario: "wb.ScenarioInfo") -> list[Any]:
            own = shares.filter(scenario=scenario.label)
            figure = wb.Figure("Fits with no sign error", chart, "Bars are 95% intervals.", own)
            return [figure, own.select("method", share="value", se="se")] if len(own) else []

        return ["A sign is right if it is that of the true coefficient.", *results.by_scenario(one_scenario)]
