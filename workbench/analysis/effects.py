"""How much of the change in the gaps between methods, from scenario to scenario, each setting explains.

This is a sequential analysis of variance, so that it also suits unbalanced and nested designs. Each sum of
squares is made of products of different batches of replicates, in which Monte Carlo error cancels.
"""

from itertools import combinations, permutations

import numpy as np
import polars as pl

from workbench.analysis.contest import ALL, Contest
from workbench.analysis.settings import binned, groups, same_groups
from workbench.analysis.uncertainty import TIE, margin, overlap_factor
from workbench.arrays import FloatArray, IntArray

MOST_LEVELS = 12
PAIRED, MOST_PAIRS = 5, 3
"""Interactions are sought among the first five settings, and three are named."""
REST, NOISE = "other combinations", "Monte Carlo error"
EFFECTS = {
    "setting": pl.String(),
    **dict.fromkeys(("share", "se", "noise"), pl.Float64()),
    "clear": pl.Boolean(),
    "settings": pl.List(pl.String),
}


def effects(contest: Contest, settings: pl.DataFrame) -> pl.DataFrame:
    """A row per term, in the order of entry. No rows if the gaps never change."""
    # A method that is absent from some scenarios is left out, or else those scenarios are.
    methods = ~contest.absent.any(axis=0)
    methods |= methods.sum() < 2
    inside = ~contest.absent[:, methods].any(axis=1)
    if inside.sum() < 2:
        return pl.DataFrame(schema=EFFECTS)
    losses = _batch_losses(contest)[:, inside][:, :, methods]
    gaps = losses - losses.mean(axis=2, keepdims=True)
    gaps -= gaps.mean(axis=1, keepdims=True)
    if np.abs(gaps.mean(axis=0)).max() <= TIE * np.abs(losses).max():
        return pl.DataFrame(schema=EFFECTS)

    terms = _terms(gaps.mean(axis=0), settings.filter(inside) if settings.width else settings)
    products = [_products(basis.T @ gaps) for _, _, basis in terms]
    whole, names = _products(gaps), [(name, parts) for name, parts, _ in terms]
    if sum(basis.shape[1] for _, _, basis in terms) < inside.sum() - 1:
        names, products = [*names, (REST, [])], [*products, whole - sum(products)]
    batches, total = len(gaps), whole.mean()
    noise = total - _signal(whole)
    others = [np.delete(np.arange(batches), k) for k in range(batches)] if batches > 2 else []
    rows = []
    for (name, parts), own in zip(names, products, strict=True):
        jackknife = [_signal(own[np.ix_(k, k)]) / (_signal(whole[np.ix_(k, k)]) + noise) for k in others]
        se = np.std(jackknife) * np.sqrt(batches - 1) if others else np.nan
        se *= overlap_factor(contest.counts.sum(axis=2).max(), contest.overlap)
        share = _signal(own) / total
        clear = bool(share > max(float(margin(se, batches - 1)), TIE))
        rows.append((name, max(0.0, share), se, own.mean() / total - share, clear, parts))
    rows.append((NOISE, min(1.0, noise / total), np.nan, np.nan, None, []))  # type: ignore[arg-type]
    return pl.DataFrame(rows, EFFECTS, orient="row").fill_nan(None)


def _batch_losses(contest: Contest) -> FloatArray:
    """Batches x scenarios x methods, with the most batches that leave none empty."""
    for batches in (12, 10, 8, 6, 5, 4, 3, 2):
        counts = np.array([contest.counts[..., k::batches].sum(axis=2) for k in range(batches)])
        if counts.all():
            break
    means = np.array([contest.sums[..., k::batches].sum(axis=2) for k in range(batches)]) / counts
    return contest.scaled(means, contest.means(ALL))


def _products(batches: FloatArray) -> FloatArray:
    flat = batches.reshape(len(batches), -1)
    return flat @ flat.T


def _signal(products: FloatArray) -> float:
    """The sum of squares of the expected values, without bias: the mean product of two different batches."""
    return float((products.sum() - products.trace()) / (len(products) * (len(products) - 1)))


def _terms(gaps: FloatArray, settings: pl.DataFrame) -> list[tuple[str, list[str], FloatArray]]:
    """Each term's name and settings, and an orthonormal basis of what it adds to the terms before it."""
    together: dict[str, list[str]] = {}
    for column in settings:
        if column.n_unique() > 1:
            twin = next((name for name in together if same_groups(settings[name], column)), column.name)
            together.setdefault(twin, []).append(column.name)
    columns = {name: binned(settings[name], MOST_LEVELS) for name in together}
    parents = _parents(list(columns.values()))
    terms: list[tuple[str, list[str], FloatArray]] = []

    def enter(candidates: list[list[str]], most: int) -> None:
        """The one that explains most goes first. One that adds nothing is left out."""
        cells = [(parts, groups(*(columns[name] for name in parts))) for parts in candidates]
        for _ in range(most):
            known = np.hstack([np.full((len(gaps), 1), len(gaps) ** -0.5), *(basis for _, _, basis in terms)])
            added = [(parts, basis) for parts, own in cells if (basis := _added(own, known)).size]
            if not added:
                return
            waiting = {parts[0] for parts, _ in added if len(parts) == 1}
            ready = [pair for pair in added if parents.get(pair[0][0]) not in waiting]
            parts, basis = max(ready, key=lambda pair: ((pair[1].T @ gaps) ** 2).sum())
            cells = [pair for pair in cells if pair[0] != parts]
            name = " × ".join(parts)
            if len(parts) == 1 and (twins := together[name][1:]):
                name += f" (with {', '.join(twins)})"
            terms.append((name, parts, basis))

    # A setting that only some scenarios have must wait for the one that decides which those are.
    for nested in (False, True):
        enter([[name] for name, column in columns.items() if column.has_nulls() == nested], len(columns))
    leading = sorted(terms, key=lambda term: -((term[2].T @ gaps) ** 2).sum())[:PAIRED]
    enter([[*first[1], *second[1]] for first, second in combinations(leading, 2)], MOST_PAIRS)
    return terms


def _parents(columns: list[pl.Series]) -> dict[str, str]:
    """Settings that have a stand-in value just where another is 0, as a block's size may where rho is."""
    found = {}
    for first, second in permutations(columns, 2):
        if first.dtype != pl.String and first.name not in found and (zero := first.eq_missing(0)).any():
            stand_in = second.filter(zero)
            if stand_in.n_unique() == 1 and second.eq_missing(stand_in[0]).sum() == zero.sum():
                found[second.name] = first.name
    return found


def _added(cells: IntArray, known: FloatArray) -> FloatArray:
    indicators = np.eye(cells.max() + 1)[cells]
    residuals = indicators - known @ (known.T @ indicators)
    values, vectors = np.linalg.eigh(residuals.T @ residuals)
    return np.asarray(residuals @ (vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])))
