"""Rows that summarise other rows. They are known by arithmetic, so their labels may be any or none.

An observation can equal a statistic too. So a summary is certain only with two of these signs, of which one
is the first or second: it agrees too closely for chance; it is a sum far beyond the rows that it adds up;
its label is unlike the others; it stands beside another statistic.
"""

from collections.abc import Iterator

import numpy as np

from workbench.contracts.arrays import BoolArray, FloatArray, IntArray
from workbench.tables.row_labels import row_labels
from workbench.tables.sheet import SAMPLE_COLUMNS, Sheet
from workbench.tables.wording import places, quoted

UNLIKELY, BEYOND_CHANCE = 1e-3, 1e-6
"""The chance that an observation would agree so closely: for a match, and for a sign."""
INEXACT = "arithmetic is not exact"
LONGEST_RUN, LONGEST_GROUP, MOST_SUSPECTS, MOST_COLUMNS = 12, 5_000, 30, 12


def without_summaries(sheet: Sheet, choice: str | None, *, ask: bool) -> Sheet:
    """With the ``choice`` "skip", doubtful rows are skipped too. With "keep", no row is."""
    if choice == "keep" or len(sheet) < 4:
        return sheet
    search = Search(sheet)
    if not len(search.columns):
        return sheet
    for step in (1, -1):
        search.scan(np.delete(np.arange(len(sheet)), list(search.certain))[::step])
    found = search.certain | search.doubtful if choice == "skip" else search.certain
    if ask and (doubts := sorted(search.doubtful.keys() - found.keys())):
        label = quoted(next(filter(None, sheet.row(doubts[0])), ""))
        statistic = search.doubtful[doubts[0]]
        what = f"a summary, though its {INEXACT}" if statistic == INEXACT else f"the {statistic} of other rows"
        others = f", as could {places(sheet.unit, sheet.lines[doubts[1:]])}" if doubts[1:] else ""
        sheet.ask(
            f"{sheet.source}, {sheet.place(doubts[0])}, which starts with {label}, could be "
            f"{what}{others}. "
            "Give --summaries skip if so, or --summaries keep if it is an observation"
        )
        found = found | search.doubtful
    rows = np.zeros(len(sheet), dtype=bool)
    rows[list(found)] = True
    statistics = ", ".join(dict.fromkeys(found[row] for row in sorted(found)))
    return sheet.skipping(rows, f"a summary of other rows ({statistics}; --summaries keep uses every row)")


class Search:
    """Compares rows with the statistics of those before them. Finds ``certain`` and ``doubtful`` ones."""

    def __init__(self, sheet: Sheet) -> None:
        self.cells, self.labels = sheet.cells.values, row_labels(sheet)
        sample = np.sort(self.cells[:: len(sheet) // 1_000 + 1, :SAMPLE_COLUMNS], axis=0)
        distinct = (np.diff(sample, axis=0) > 0).sum(axis=0) * (np.isfinite(sample).mean(axis=0) > 0.5)
        distinct[self.labels.columns] = 0
        self.columns = np.argsort(-distinct, kind="stable")[: min(np.count_nonzero(distinct), MOST_COLUMNS)]
        self.sample = sample[:, self.columns]
        self.unit = np.nanmedian(_last_place(self.sample), axis=0)
        self.certain: dict[int, str] = {}
        self.doubtful: dict[int, str] = {}

    def values(self, rows: IntArray, columns: int | None = None) -> FloatArray:
        return self.cells[np.ix_(rows, self.columns[:columns])]

    def scan(self, rows: IntArray) -> None:
        """Go through these rows, group by group."""
        starts, runs = [0], []
        while found := next(self._runs(rows, starts), None):
            place, run, is_certain = found
            runs.append((run, is_certain))
            rows = np.delete(rows, slice(place, place + len(run)))
            starts.append(place)
        # Real summaries leave no group out, so the last of them ends the table.
        rest = rows[starts[-1] :]
        for run, is_certain in runs:
            if is_certain or not len(rest):
                (self.certain if is_certain and len(rest) < LONGEST_RUN else self.doubtful).update(run)
        inexact = rest if len(rest) < LONGEST_RUN and runs and runs[-1][1] else self._inexact(rows)
        self.doubtful |= {row: INEXACT for row in inexact.tolist() if row not in self.doubtful}

    def _suspects(self, rows: IntArray, start: int) -> IntArray:
        """Places with an odd label, at the running sum, mean or count, or near the end."""
        values = self.values(rows[start : start + LONGEST_GROUP if start else None], 2)
        total, count = np.nancumsum(values, axis=0)[:-1], np.cumsum(values == values, axis=0)[:-1]
        later, unit = values[1:], self.unit[:2]
        gaps = [np.abs(later - total) - np.abs(total) / 500, np.abs(later - total / np.maximum(count, 1))]
        running = (np.minimum(*gaps) <= 0.51 * unit) | (later == count)
        suspect = self.labels.odd[rows]
        suspect[start + 1 : start + len(values)] |= running[:, 0] & running[:, -1]
        suspect[-LONGEST_RUN:] |= len(rows) <= LONGEST_GROUP
        suspect[: start + (1 if start else 2)] = False
        (found,) = suspect.nonzero()
        return np.union1d(found[:MOST_SUSPECTS], found[found >= len(rows) - LONGEST_RUN])

    def _runs(self, rows: IntArray, starts: list[int]) -> Iterator[tuple[int, dict[int, str], bool]]:
        """Each place where summaries begin, their statistics by row, and whether they are certain."""
        labels = self.labels
        for place in self._suspects(rows, starts[-1]).tolist():
            # Only the cheap test, first: most rows repeat values that any row could have.
            if self._chances(self.values(rows[place : place + 1])[0]).prod() > UNLIKELY:
                continue
            at_end = place >= len(rows) - LONGEST_RUN
            blocks = [
                rows[start:place] for start in sorted({*starts[-LONGEST_RUN:], 0 if at_end else starts[-1]})
            ]
            blocks += [block[~odd] for block in blocks if (odd := labels.odd[block]).any()]
            if at_end and labels.odd[rows[place]]:
                blocks += [rows[:place][level[rows[:place]]] for level in labels.levels]
            fewest = 1 if starts[-1] else 2
            blocks = [block for block in blocks if len(block) >= fewest]
            run, chance, is_far = self._run(rows[place : place + 4 * LONGEST_RUN], blocks)
            is_close = chance * (1 if at_end else len(rows)) < BEYOND_CHANCE
            if is_close or is_far:
                own = list(run)
                signs = sum([is_close, is_far, labels.odd[own].all(), len(set(run.values())) > 1])
                if not labels.in_series[own].any() or is_far:
                    yield place, run, signs > 1 and not labels.in_series[own].any()

    def _run(self, rows: IntArray, blocks: list[IntArray]) -> tuple[dict[int, str], float, bool]:
        """The first rows that each match another statistic, the chance of that, and whether one is far."""
        unused = [(values, _statistics(values)) for values in map(self.values, blocks)]
        run: dict[int, str] = {}
        chance, any_far = 1.0, False
        for row, cells in zip(rows.tolist(), self.values(rows), strict=True):
            matches = (self._match(cells, *block, follows=bool(run)) for block in unused)
            if (match := next(filter(None, matches), None)) is None:
                break
            run[row], chance, any_far = match[0], chance * match[1], any_far or match[2]
        return run, chance, any_far

    def _chances(self, cells: FloatArray) -> FloatArray:
        """For each number of a row, the chance that an observation has it, to as many decimals."""
        spread = np.fmax(np.fmax.reduce(self.sample), cells) - np.fmin(np.fmin.reduce(self.sample), cells)
        share = ((self.sample == cells).sum(axis=0) - 1) / len(self.sample)
        return np.fmin(np.maximum(_last_place(cells) / spread, share), 1)

    def _match(
        self, cells: FloatArray, block: FloatArray, statistics: dict[str, FloatArray], *, follows: bool
    ) -> tuple[str, float, bool] | None:
        """The statistic that the row equals, which is then used up; the chance of that; whether it is far."""
        known = np.isfinite(cells)
        if not follows and len(block) > 1 and ((block == cells) | ~known).all(axis=1).any():
            return None
        # A summary may have been computed before the rows were rounded.
        rounding, last_place = np.where(self.unit < 1, self.unit, 0), _last_place(cells)
        for name, value in statistics.items():
            slack = rounding * len(block) ** (0.5 if name == "sum" else -0.5)
            agrees = np.abs(cells - value) <= 0.51 * last_place + slack
            is_far = name == "sum" and (agrees & _beyond(cells, block, 2)).sum() >= min(2, known.sum())
            # A row of totals may give a mean or a ratio in some columns.
            if (agrees == known).all() or (is_far and 2 * agrees.sum() >= known.sum()):
                if (chance := float(self._chances(cells)[agrees].prod())) < UNLIKELY:
                    del statistics[name]
                    return name, chance, bool(is_far)
        return None

    def _inexact(self, rows: IntArray) -> IntArray:
        """Rows at the end that look like summaries whose arithmetic fails, as after rows were deleted."""
        odd = self.labels.odd[rows]
        count = int(odd[::-1].argmin())
        last, usual = rows[-max(count, 1) :], rows[:-1][~odd[:-1]][:LONGEST_GROUP]
        if len(usual) < 4 or count > LONGEST_RUN or self.labels.in_series[rows[-1]]:
            return rows[:0]
        block = self.values(usual)
        of = _statistics(block)
        for cells in self.values(last):
            known, is_far = np.isfinite(cells), _beyond(cells, block, 4)
            if count and 2 * is_far.sum() > known.sum():
                return np.union1d(
                    last, rows[odd][2 * _beyond(self.values(rows[odd]), block, 4).mean(axis=1) > 1]
                )
            near_sum = is_far & (np.abs(cells - of["sum"]) < np.abs(of["sum"]) / 2)
            near_mean = (np.abs(cells - of["mean"]) < of["SD"] / 5) & (count > 1)
            if known.sum() > 1 and (near_sum | near_mean)[known].all():
                return last
        return rows[:0]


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
