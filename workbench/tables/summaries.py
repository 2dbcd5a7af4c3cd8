"""Rows that summarise other rows. They are known by arithmetic, so their labels may be any or none.

A row's evidence is in powers of ten: how unlikely an observation is to equal the statistic in those columns,
plus any signs that the row is no observation. Arithmetic alone never drops a row, since an observation may
lie at the mean: without such signs, reading stops.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from workbench.contracts.arrays import BoolArray, FloatArray, IntArray
from workbench.contracts.errors import UsageError
from workbench.tables.sheet import SAMPLE_COLUMNS, Sheet

DOUBTFUL, CERTAIN = 6.0, 7.0
SIGN = 3.0
"""The evidence of a label unlike the others, of a value that its column cannot hold, or of a neighbour."""
IN_SERIES, UNUSUAL, UNLIKE = -1, 1, 2
"""Labels: like P41 after P40; blank or unique where others are not; text that breaks a series or numbers."""
FAR = 2.2
"""Values this many times the largest other are out of range. Doubling doses are not."""
EDGE, WINDOW, MOST_COLUMNS, MOST_SUSPECTS, FEW_VALUES = 12, 5_000, 24, 30, 12
ORDER_STATISTICS = {"minimum", "lower quartile", "median", "upper quartile", "maximum"}


class Match(NamedTuple):
    statistic: str
    evidence: float
    signs: float


def without_summaries(sheet: Sheet, choice: str | None) -> Sheet:
    """``choice`` is what to do with doubtful rows: "skip", "keep", or None to stop."""
    sample = sheet.cells.values[:: len(sheet) // 500 + 1, :SAMPLE_COLUMNS]
    distinct = (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(axis=0) * (
        np.isfinite(sample).mean(axis=0) > 0.5
    )
    columns = [
        j for j in np.argsort(-distinct, kind="stable") if distinct[j] and not sheet.columns[j].categorical
    ]
    if len(sheet) < 4 or not columns:
        return sheet
    search = Search(sheet, np.sort(columns[:MOST_COLUMNS]))
    for step in (1, -1):
        search.scan(step)
    found = search.found
    certain = {match.statistic for match in found.values() if match.signs and match.evidence >= CERTAIN}
    doubts = {
        row: f"the {match.statistic} of other rows"
        for row, match in found.items()
        if match.statistic not in certain
    }
    doubts |= search.unexplained()
    if doubts and choice is None:
        row = min(doubts)
        label = next(text for text in sheet.row(row) if text)
        raise UsageError(
            f"{sheet.source}, {sheet.place(row)}, which starts with {label[:60]!r}, could be {doubts[row]}. "
            "Give --summaries skip if so, or --summaries keep if it is an observation"
        )
    rows = np.zeros(len(sheet), dtype=bool)
    rows[list(found)], rows[list(doubts)] = True, choice == "skip"
    statistics = dict.fromkeys(found[row].statistic for row in sorted(found) if rows[row])
    return sheet.skipping(
        rows, "a summary of other rows" + (f" ({', '.join(statistics)})" if statistics else "")
    )


class Search:
    """Goes through the rows in either direction, comparing suspects with the rows that came before."""

    def __init__(self, sheet: Sheet, columns: IntArray) -> None:
        self.cells, self.columns, self.n = sheet.cells, columns, len(sheet)
        self.labels, self.groups = _labels(sheet)
        self.found: dict[int, Match] = {}
        self.sample = self.values(np.arange(0, self.n, self.n // 1_000 + 1))
        self.unit = np.nanmedian(_last_place(self.sample), axis=0)

    def values(self, rows: IntArray) -> FloatArray:
        return self.cells.values[np.ix_(rows, self.columns)]

    def scan(self, step: int) -> None:
        order = np.delete(np.arange(self.n), list(self.found))[::step]
        start = int((self.labels[order[:EDGE]] <= 0).argmax())
        starts, place, tried = sorted({0, start}), start + 2, 0
        suspects = self._suspects(order, starts[-1])
        while (later := suspects[suspects >= place]).size:
            place, tried = int(later[0]), tried + 1
            if tried > MOST_SUSPECTS and place < len(order) - EDGE:
                place = len(order) - EDGE
                continue
            if count := self._try_rows(order, place, starts):
                order = np.delete(order, slice(place, place + count))
                starts, tried = [*starts, place], 0
                suspects = self._suspects(order, place)
            place += 1

    def _suspects(self, order: IntArray, start: int) -> IntArray:
        """Places with an odd label, at the running sum or mean, or at the end of the table."""
        values = self.values(order[start : start + WINDOW])
        total = np.nancumsum(values, axis=0)[:-1]
        mean = total / np.maximum(np.cumsum(np.isfinite(values), axis=0)[:-1], 1)
        gap = np.minimum(np.abs(values[1:] - total) - np.abs(total) / 500, np.abs(values[1:] - mean))
        running = ((gap <= self.unit / 1.99) & (values[1:] != 0)).sum(axis=1) > len(self.columns) / 2
        last = np.arange(max(len(order) - EDGE, 0), len(order))
        if self.n > WINDOW:
            # Comparing with all rows is slow, so pass over those that are neither central nor extreme.
            rank = (self.sample[:, None] < self.values(order[last])).sum(axis=0) / np.isfinite(
                self.sample
            ).sum(axis=0)
            last = last[(np.abs(np.abs(rank - 0.5) - 0.27) > 0.22).mean(axis=1) > 0.5]
        return np.unique(
            [*(start + 1 + np.flatnonzero(running)), *np.flatnonzero(self.labels[order] > 0), *last]
        ).astype(np.intp)

    def _try_rows(self, order: IntArray, place: int, starts: list[int]) -> int:
        """Record the summaries that begin at this place, and return their number."""
        at_end = place >= len(order) - EDGE
        if place - starts[-1] > WINDOW and not at_end:
            return 0
        # A subtotal covers its own group, and a total all groups or the last few.
        firsts = sorted(
            {*starts[:2], *starts[-EDGE:]} if at_end else {starts[-1], *starts[:2][: len(starts) < 3]}
        )
        blocks = [order[first:place] for first in firsts[::-1]]
        grouped = [
            blocks[-1][group[blocks[-1]]] for group in self.groups if at_end and self.labels[order[place]] > 0
        ]
        # The more rows could have matched, the less a match says.
        unlike = self.labels == UNLIKE
        chances = 0.0 if at_end else np.log10(unlike.sum() if unlike[order[place]] else self.n)
        blocks = [rows for rows in blocks + grouped if len(rows) > (len(starts) < 3)]
        run: dict[int, Match] = {}
        summaries: dict[int, Block] = {}
        used = set()
        for row in order[place : place + 4 * EDGE].tolist():
            for number, rows in enumerate(blocks):
                block = summaries.get(number) or summaries.setdefault(
                    number, Block(self.values(rows), self.unit)
                )
                match = block.match(
                    self.values(np.array([row]))[0], self.labels[row], bool(run), chances * (not run)
                )
                if match is not None:
                    break
            else:
                break
            # Of two rows at the mean, the first is an observation.
            if (
                (number, match.statistic) in used
                and self.labels[order[place]] < UNLIKE
                and match.statistic == "mean"
            ):
                return 0
            used.add((number, match.statistic))
            run[row] = match
        statistics = {match.statistic for match in run.values()}
        # Some observation is always the smallest.
        if statistics <= ORDER_STATISTICS and not any(match.signs for match in run.values()):
            return 0
        if len(statistics) > 1:
            run = {row: Match(match.statistic, match.evidence + SIGN, SIGN) for row, match in run.items()}
        self.found |= run
        return len(run)

    def unexplained(self) -> dict[int, str]:
        """Rows that look like summaries although their arithmetic fails, as when rows were deleted."""
        rest = np.delete(np.arange(self.n), list(self.found))
        odd = np.union1d(rest[self.labels[rest] == UNLIKE][: 10 * EDGE], rest[[0, -1]])
        usual = np.setdiff1d(rest[:WINDOW], odd)
        doubts: dict[int, str] = {}
        if len(usual) < 4:
            return doubts
        block = Block(self.values(usual), self.unit)
        total, mean, sd = (block.statistics[name] for name in ("sum", "mean", "SD"))
        for row, cells in zip(odd.tolist(), self.values(odd), strict=True):
            known, label = np.isfinite(cells), self.labels[row]
            excess = (np.abs(cells) / np.where(block.largest > 0, block.largest, np.inf))[known]
            if label == UNLIKE and known.any():
                last, first = (self.labels[row:] > 0).all(), (self.labels[:row] > 0).all()
                central = known.sum() > 1 and (np.abs(cells - mean) < sd / 5)[known].all()
                follows = row - 1 in self.found or row - 1 in doubts
                suspect = (
                    (excess > 2 * FAR).mean() > 0.5 or (last and follows) or (central and (last or first))
                )
            else:
                near_total = (np.abs(cells - total) < np.abs(total) / 2)[known].all()
                suspect = label != IN_SERIES and known.sum() > 1 and near_total and (excess > 2 * FAR).all()
            if suspect:
                doubts[row] = "a summary of other rows, though its arithmetic is not exact"
        return doubts


class Block:
    """The statistics of some rows."""

    def __init__(self, values: FloatArray, unit: FloatArray) -> None:
        self.values, self.unit = values, unit
        count = np.isfinite(values).sum(axis=0)
        ordered, size, total = np.sort(values, axis=0), np.maximum(count, 1), np.nansum(values, axis=0)
        squares = np.nansum((values - total / size) ** 2, axis=0)
        mean, sd = total / size, np.sqrt(squares / np.maximum(count - 1, 1))
        place = np.outer([0, 0.25, 0.5, 0.75, 1], size - 1)
        low, high = (
            np.take_along_axis(ordered, side(place).astype(np.intp), 0) for side in (np.floor, np.ceil)
        )
        least, lower, median, upper, most = low + (high - low) * (place % 1)
        self.size, self.largest = size, np.fmax(-least, most)
        self.discrete = (np.diff(ordered, axis=0) > 0).sum(axis=0) < np.minimum(FEW_VALUES, count / 2)
        self.finest = np.fmin.reduce(_last_place(values[:WINDOW]), axis=0)
        self.statistics = {
            "sum": total, "mean": mean, "SD": sd, "SEM": sd / np.sqrt(size), "count": count,
            "variance": sd**2, "population SD": np.sqrt(squares / size),
            "population variance": squares / size,
            "minimum": least, "maximum": most, "median": median, "lower quartile": lower,
            "upper quartile": upper, "range": most - least, "IQR": upper - lower,
        }  # fmt: skip

    def match(self, cells: FloatArray, label: int, follows: bool, chances: float) -> Match | None:
        """The statistic that the row may be. ``follows``: the row before it is a summary."""
        known, last_place, of = np.isfinite(cells), _last_place(cells), self.statistics
        same = (self.values == cells) | (~known & np.isnan(self.values))
        if not known.any() or (same.all(axis=1).any() and label < UNLIKE and not (follows and label >= 0)):
            return None
        far = (np.abs(cells) > FAR * self.largest) & (self.largest > 0)
        finer = (last_place < self.finest) & (len(self.values) >= FEW_VALUES)
        # A discrete column's own values, and the centre of a designed experiment, agree with anything.
        silent = self.discrete & (same.any(axis=0) | (2 * cells == of["minimum"] + of["maximum"]))
        expected = np.array([np.broadcast_to(value, len(cells)) for value in of.values()])
        gap = np.abs(cells - expected)
        tolerance = np.tile(last_place / 1.99, (len(gap), 1))
        if label > 0 or far.any():
            # The summary may have been computed before the rows were rounded.
            tolerance += self.unit * np.where(self.unit < 1, 1 / np.sqrt(self.size), 0)
            tolerance[0] += self.unit * np.sqrt(self.size) * (~self.discrete)
        agrees = gap <= tolerance
        spread = np.maximum(2.5 * of["SD"], np.abs(expected - of["mean"]))
        chance = np.maximum(
            np.maximum(2 * gap, last_place) / np.maximum(spread, last_place), same.mean(axis=0)
        )
        evidence = np.where(agrees & ~silent, -np.log10(np.minimum(chance, 1)), 0)
        # A row of totals may give the mean of some columns, and a ratio in others.
        if agrees[0].any() and (agrees[0] & far).any():
            agrees[0], evidence[0] = agrees[0] | agrees[1], np.maximum(evidence[0], evidence[1])
        far = far & (evidence > 1)
        share = agrees[:, known].mean(axis=1)
        partly = (share >= 0.5) & (agrees.sum(axis=1) > 1) & ((label == UNLIKE) | far.any(axis=1))
        enough = (share == 1) | (partly & (label >= 0))
        best = int(np.argmax(np.where(enough, evidence.sum(axis=1) + share, -1)))
        out_of_range = min(far[best].sum(), 2)
        if not enough[best] or (label == IN_SERIES and not out_of_range):
            return None
        signs = SIGN * (out_of_range + (finer & agrees[best] & ~silent).any() + (label == UNLIKE) + follows)
        total = evidence[best].sum() + signs + (label == UNUSUAL) - chances - (known & ~agrees[best]).sum()
        if list(of)[best] in ORDER_STATISTICS and not follows:
            total -= 1
        # A count has few digits, but is the same number in every column.
        total += SIGN * (list(of)[best] == "count" and known.sum() > 2 and len(self.values) >= FEW_VALUES)
        if total < DOUBTFUL and not (follows and (label == UNLIKE or total > SIGN + 1)):
            return None
        return Match(list(of)[best], float(total), 0.0 if label == IN_SERIES else float(signs))


def _last_place(values: FloatArray) -> FloatArray:
    """The value of each number's last decimal: 0.01 for 47.88, 1 for a whole number, NaN for NaN."""
    place = np.abs(values) * 1e-9
    for decimals in range(8, -1, -1):
        scaled = values * 10.0**decimals
        whole = (np.abs(scaled - np.rint(scaled)) <= 1e-13 * np.abs(scaled)) & (np.abs(scaled) < 1e10)
        place[whole] = 10.0**-decimals
    return place


def _labels(sheet: Sheet) -> tuple[IntArray, list[BoolArray]]:
    """How each row's text compares with the other rows', and the rows of each level of some columns."""
    rows = np.union1d(
        np.arange(min(len(sheet), WINDOW)), np.arange(max(len(sheet) - 4 * EDGE, 0), len(sheet))
    )
    part = sheet.take(rows)
    odd, in_series = np.zeros(len(rows), dtype=np.intp), np.zeros(len(rows), dtype=bool)
    groups: list[BoolArray] = []
    number = np.isfinite(part.cells.values[:, :SAMPLE_COLUMNS])
    word = part.non_numeric(slice(SAMPLE_COLUMNS))
    odd[(~number & ~word)[:, number.mean(axis=0) > 0.9].any(axis=1)] = UNUSUAL
    for column in np.flatnonzero(word.any(axis=0))[:FEW_VALUES]:
        at, text = part.cells.at[:, column], part.text(column)
        unique = text.is_unique().to_numpy()
        shape = text.str.replace_all(r"\d+", "0").str.replace_all(r"\p{L}+", "a")
        usual = (shape == shape.mode().sort()[0]).to_numpy() & shape.str.contains("0").to_numpy()
        if number[:, column].mean() > 0.5:
            odd[word[:, column] & unique] = UNLIKE
        elif (usual & unique).mean() > 0.5:
            # The quartiles Q1 and Q3 are not in the series P01, P02.
            stem = text.str.replace_all(r"\d+", "0").to_frame().select(pl.len().over(pl.first()))
            common = stem.to_series().to_numpy() > 2
            in_series |= usual & common
            # Identifiers of a second form are not unlike the others, nor are many blanks.
            second_form = (common & unique) | (~usual & (np.mean(~usual) > 0.1) & ~word[:, column])
            odd[~usual] = np.maximum(odd, np.where(second_form, UNUSUAL, UNLIKE))[~usual]
        elif unique.mean() < 0.5 and word[:, column].mean() > 0.7:
            odd = np.maximum(odd, UNUSUAL * (unique | ~word[:, column]))
            if len(levels := np.unique(at[~unique])) <= FEW_VALUES and len(groups) < FEW_VALUES:
                groups += [sheet.cells.at[:, column] == level for level in levels]
        elif word[:, column].mean() > 0.7:
            odd = np.maximum(odd, UNUSUAL * ~word[:, column])
    labels = np.zeros(len(sheet), dtype=np.intp)
    labels[rows] = np.where(in_series, IN_SERIES, odd)
    return labels, groups
