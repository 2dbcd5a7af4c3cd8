"""Which start-stop rows belong to one subject, where no groups say so."""

import numpy as np

from workbench.arrays import FloatArray, IntArray

FEWEST_LINKS, BEYOND_CHANCE = 3, 4
MOST_COLUMNS = 30


def evident_subjects(X: FloatArray, entry: FloatArray, stop: FloatArray) -> IntArray | None:
    """A number for each row's subject; None unless rows continue one another more often than by chance."""
    n = len(stop)
    times = np.unique(np.r_[entry, stop], return_inverse=True)[1]
    starts, stops = times[:n], times[n:]
    ending = np.bincount(stops, minlength=2 * n)[starts]
    continues, by_chance = starts[1:] == stops[:-1], ending.sum() / n
    if continues.sum() >= max(FEWEST_LINKS, by_chance + BEYOND_CHANCE * np.sqrt(by_chance)):
        return np.append(0, ~continues).cumsum()
    if np.count_nonzero(ending) < FEWEST_LINKS:
        return None
    # In another order, a subject's rows still share whatever was measured at the start.
    values = [np.unique(column, return_inverse=True)[1] for column in X[:, :MOST_COLUMNS].T]
    links = (_only_forerunners(starts * n + value, stops * n + value) for value in [0 * starts, *values])
    earlier = max(links, key=lambda rows: np.count_nonzero(rows != np.arange(n)))
    linked = np.count_nonzero(earlier != np.arange(n))
    if linked < FEWEST_LINKS or 2 * linked <= np.count_nonzero(starts):
        return None
    while (earlier != (first := earlier[earlier])).any():
        earlier = first
    return earlier


def _only_forerunners(starts: IntArray, stops: IntArray) -> IntArray:
    """For each row, the row that stops where it starts, if there is just one. Otherwise itself."""
    order = stops.argsort()
    first, end = stops[order].searchsorted(starts), stops[order].searchsorted(starts, "right")
    return np.where(end - first == 1, order[end - 1], np.arange(len(order)))
