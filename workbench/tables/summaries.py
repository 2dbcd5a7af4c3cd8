"""Rows that summarise other rows. They are known by arithmetic, so their labels may be any or none.

An observation can equal a statistic too. So a summary is certain only with two of these signs, of which one
is the first or second: it agrees too closely for chance; it is a sum far beyond the rows that it adds up;
its label is unlike the others; it stands beside another statistic, or each of several groups has one.
"""

from collections.abc import Iterator

import numpy as np

from workbench.arrays import BoolArray, FloatArray, IntArray
from workbench.tables.row_labels import row_labels
from workbench.tables.sheet import SAMPLE_COLUMNS, Sheet
from workbench.tables.wording import listed, places, quoted

COMMON, UNLIKELY, BEYOND_CHANCE = 1 / 12, 1e-3, 1e-6
"""The chance that an observation would agree so closely: for a number, for a match, and for a sign."""
INEXACT = "a total or mean whose arithmetic is not confirmed"
LONGEST_RUN, LONGEST_GROUP, MOST_SUSPECTS, MOST_COLUMNS = 12, 5_000, 30, 12
Block = tuple[FloatArray, dict[str, FloatArray]]
"""The numbers of some rows, and those of their statistics that no row has matched yet."""


def without_summaries(sheet: Sheet, choice: str | None, *, ask: bool) -> Sheet:
    """With the ``choice`` "skip", doubtful rows are skipped too. With "keep", no row is."""
    if choice == "keep" or len(sheet) < 4:
        return sheet
    search = Search(sheet)
    for step in (1, -1) if len(search.columns) else ():
        search.scan(np.delete(np.arange(len(sheet)), list(search.certain))[::step])
    doubts = sorted(search.doubtful.keys() - search.certain.keys())
    if doubts and ask and choice is None:
        sheet.ask(
            f"{sheet.source}, {places(sheet.unit, sheet.lines[doubts])}, starting with "
            f"{quoted(next(filter(None, sheet.row(doubts[0])), ''))}, could be {search.doubtful[doubts[0]]}. "
            "Give --summaries skip if so, or --summaries keep to use every row"
        )
    found = search.doubtful | search.certain if ask or choice else search.certain
    what = listed(dict.fromkeys(found[row] for row in sorted(found)), quote=False)
    return sheet.skipping(np.isin(np.arange(len(sheet)), list(found)), f"a summary (--summaries), {what}")


class Search:
    """Compares rows with the statistics of those before them. Finds ``certain`` and ``doubtful`` ones."""

    def __init__(self, sheet: Sheet) -> None:
        self.cells, self.labels = sheet.cells.values, row_labels(sheet)
        sample = np.sort(self.cells[:: len(sheet) // 1_000 + 1, :SAMPLE_COLUMNS], axis=0)
        distinct = (np.diff(sample, axis=0) > 0).sum(axis=0) * (np.isfinite(sample).mean(axis=0) > 0.5)
        distinct[self.labels.columns] = 0
        self.columns = np.argsort(-distinct, kind="stable")[: min(np.count_nonzero(distinct), MOST_COLUMNS)]
        self.sample = sample[:, self.columns]
        self.highest = np.fmax.reduce(self.sample)
        self.unit = np.nanmedian(_last_place(self.sample), axis=0)
        self.certain: dict[int, str] = {}
        self.doubtful: dict[int, str] = {}

    def values(self, rows: IntArray, columns: int | None = None) -> FloatArray:
        return self.cells[np.ix_(rows, self.columns[:columns])]

    def scan(self, rows: IntArray) -> None:
        """Go through these rows, group by group."""
        starts, runs = [0], []
        while found := next(self._runs(rows, starts), None):
            place, run, signs = found
            runs.append((run, signs))
            rows, starts = np.delete(rows, slice(place, place + len(run))), [*starts, place]
        # Real summaries leave no group out, so the last ones end the table. What follows them is doubtful.
        rest = rows[starts[-1] :]
        at_end = bool(runs) and len(rest) < (LONGEST_RUN if runs[-1][1] > 1 else 1)
        for run, own_signs in runs:
            signs = own_signs + (at_end and len(runs) > 2)
            if signs > 1 or at_end:
                (self.certain if signs > 1 and at_end else self.doubtful).update(run)
        after = rest[~self.labels.in_series[rest]] if at_end else ()
        self.doubtful = dict.fromkeys([*self._inexact(rows), *after], INEXACT) | self.doubtful

    def _suspects(self, rows: IntArray, start: int) -> IntArray:
        """Places with an odd label, at the running sum, mean or count of two columns, or near the end."""
        suspect, is_long = self.labels.odd[rows], len(rows) > LONGEST_GROUP
        unit = np.maximum(self.unit, (self.highest - self.sample[0]) / 300)[:2]
        for first in [start, len(rows) - LONGEST_RUN] if is_long and not start else [start]:
            part = slice(first, first + LONGEST_GROUP)
            before, values = self.values(rows[start:first], 2), self.values(rows[part], 2)
            total = np.nansum(before, axis=0) + np.nancumsum(values, axis=0) - np.nan_to_num(values)
            count = np.isfinite(before).sum(axis=0) + np.isfinite(values).cumsum(axis=0) - 1
            at_sum = np.abs(values - total) <= 0.51 * unit + np.abs(total) / 500
            at_mean = np.abs(values - total / np.maximum(count, 1)) <= 0.51 * unit
            suspect[part] |= (at_sum | at_mean | (values == count)).all(axis=1)
        suspect[-LONGEST_RUN:] |= not is_long
        found = start + 1 + np.flatnonzero(suspect[start + 1 :])
        return np.union1d(found[:MOST_SUSPECTS], found[found >= len(rows) - LONGEST_RUN])

    def _runs(self, rows: IntArray, starts: list[int]) -> Iterator[tuple[int, dict[int, str], int]]:
        """Each place where summaries begin, what each of them is, and the number of signs."""
        in_series, odd, levels = self.labels.in_series, self.labels.odd, self.labels.levels
        fewest = 2 if len(starts) == 1 else 1
        for place in self._suspects(rows, starts[-1]).tolist():
            # A subtotal covers its own group or the last few, and a total all rows or those of one level.
            at_end = place >= len(rows) - LONGEST_RUN
            groups = LONGEST_RUN if at_end or odd[rows[place + 1]] else 1
            blocks = [rows[start:place] for start in starts[-groups:]]
            blocks += [rows[:place]] if at_end and len(starts) > LONGEST_RUN else []
            blocks += [block[~odd[block]] for block in blocks if odd[block].any()]
            blocks += [rows[:place][level[rows[:place]]] for level in levels if at_end and odd[rows[place]]]
            compared: list[Block] = [(self.values(block), {}) for block in blocks if len(block) >= fewest]
            run: dict[int, str] = {}
            chance, is_far = 1.0 if at_end else len(rows), False
            for row in rows[place:]:
                matches = (self._match(self.cells[row, self.columns], *each, bool(run)) for each in compared)
                if (match := next(filter(None, matches), None)) is None:
                    break
                run[row], chance, is_far = match[0], chance * match[1], is_far or match[2]
            is_close, continues = chance < BEYOND_CHANCE, in_series[list(run)].any()
            if is_far or (is_close and not continues):
                signs = [is_close, is_far, all(odd[list(run)]), len(set(run.values())) > 1]
                yield place, run, 0 if continues else sum(signs)

    def _match(
        self, cells: FloatArray, block: FloatArray, unused: dict[str, FloatArray], follows: bool
    ) -> tuple[str, float, bool] | None:
        """The statistic that the row equals, which is then used up; the chance of that; whether it is far."""
        known, last_place = np.isfinite(cells), _last_place(cells)
        spread = np.fmax(self.highest, cells) - np.fmin(self.sample[0], cells)
        share = ((self.sample == cells).sum(axis=0) - 1) / len(self.sample)
        chances = np.maximum(last_place / spread, share)
        # Common values go together, as the top answers of a questionnaire do, so they say nothing.
        chances[~(chances < COMMON)] = 1
        is_repeat = len(block) > 1 and ((block == cells) | ~known).all(axis=1).any()
        if chances.prod() > UNLIKELY or (is_repeat and not follows):
            return None
        unused |= {} if unused else _statistics(block)
        for name, value in unused.items():
            # A summary may have been computed before the rows were rounded.
            slack = np.where(self.unit < 1, self.unit, 0) * len(block) ** (0.5 if name == "sum" else -0.5)
            agrees = np.abs(cells - value) <= 0.51 * last_place + slack
            is_far = name == "sum" and (agrees & _beyond(cells, block, 2)).sum() >= min(2, known.sum())
            # A row of totals may give a mean or a ratio in some columns.
            is_match = (agrees == known).all() or (is_far and 2 * agrees.sum() >= known.sum())
            if is_match and chances[agrees].prod() < UNLIKELY:
                del unused[name]
                return f"the {name} of other rows", float(chances[agrees].prod()), bool(is_far)
        return None

    def _inexact(self, rows: IntArray) -> IntArray:
        """Rows that look like summaries whose arithmetic fails, as after rows were deleted. One is last."""
        odd = self.labels.odd[rows]
        block = self.values(rows[:-1][~odd[:-1]][:LONGEST_GROUP])
        if len(block) < 3:
            return rows[:0]
        like = self.labels.says_total[rows]
        like[odd] |= _beyond(self.values(rows[odd]), block, 4).mean(axis=1) > 0.5
        if not self.labels.in_series[rows[-1]] and len(cells := self.values(rows[-1:])[0]) > 1:
            total = np.nansum(block, axis=0)
            like[-1] |= (_beyond(cells, block, 4) & (np.abs(cells - total) < np.abs(total) / 2)).all()
        last = np.arange(len(rows)) >= len(rows) - max(int(odd[::-1].argmin()), 1)
        return rows[like | last] if like[last].any() else rows[:0]


def _beyond(cells: FloatArray, block: FloatArray, times: float) -> BoolArray:
    largest = np.fmax.reduce(np.abs(block))
    return np.asarray((np.abs(cells) > times * largest) & (largest > 0))


def _statistics(values: FloatArray) -> dict[str, FloatArray]:
    count, total = np.isfinite(values).sum(axis=0), np.nansum(values, axis=0)
    size = np.maximum(count, 1)
    squares = np.nansum((values - total / size) ** 2, axis=0)
    sd = np.sqrt(squares / np.maximum(count - 1, 1))
    # np.nanquantile is many times slower.
    place, ordered = np.outer([0, 0.25, 0.5, 0.75, 1], size - 1), np.sort(values, axis=0)
    low, high = (np.take_along_axis(ordered, side(place).astype(np.intp), 0) for side in (np.floor, np.ceil))
    least, lower, median, upper, most = low + (high - low) * (place % 1)
    return {
        "sum": total, "mean": total / size, "SD": sd, "SEM": sd / np.sqrt(size), "count": count,
        "variance": sd**2, "population SD": np.sqrt(squares / size), "population variance": squares / size,
        "minimum": least, "maximum": most, "median": median, "lower quartile": lower, "upper quartile": upper,
        "range": most - least, "IQR": upper - lower,
    }  # fmt: skip


def _last_place(values: FloatArray) -> FloatArray:
    """The value of each number's last decimal: 0.01 for 47.88, 1 for a whole number, NaN for NaN."""
    scales = 10.0 ** np.arange(9)
    scaled = values[..., None] * scales
    whole = (np.abs(scaled - np.rint(scaled)) <= 1e-13 * np.abs(scaled)) & (np.abs(scaled) < 1e10)
    return np.where(whole.any(axis=-1), 1 / scales[whole.argmax(axis=-1)], np.abs(values) * 1e-9)
