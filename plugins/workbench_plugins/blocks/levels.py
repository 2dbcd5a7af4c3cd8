"""What a fit predicts for a level of a factor that its training rows lack."""

import numpy as np

import workbench as wb

ROUNDING = 1e-9


def may_lack_levels(data: wb.Data) -> bool:
    """A quick look: whether a column is constant, or a block's means add up to 1."""
    if data.blocks is None:
        return False
    problem = wb.prepare(data)
    return not problem.spread.all() or bool(_lacks_reference(data, problem).any())


def with_unseen_levels(path: wb.Path, data: wb.Data) -> wb.Path:
    """The same fits of the training rows, which give each unseen level the factor's mean effect.

    Left at 0, it would be predicted as the reference level, whichever that happens to be.
    """
    if not may_lack_levels(data):
        return path
    problem, labels = wb.prepare(data), data.variables
    usable = np.ones(data.p, dtype=bool) if data.penalty_weights is None else data.penalty_weights < np.inf
    unseen, lacks_reference = (
        usable & ~problem.varies & (problem.x_mean == 0),
        _lacks_reference(data, problem),
    )
    suspects = (lacks_reference | (np.bincount(labels, unseen) > 0)).nonzero()[0]
    for label in np.intersect1d(suspects, labels[path.columns]) if len(suspects) else ():
        columns = (usable & (labels == label)).nonzero()[0]
        if not _are_indicators(problem, columns):
            continue
        covered = np.union1d(path.columns, columns)
        values, intercepts = np.zeros((len(path), len(covered))), path.intercepts
        values[:, covered.searchsorted(path.columns)] = path.values
        places = covered.searchsorted(columns)
        mean_effect = values[:, places] @ problem.x_mean[columns]
        values[:, places[unseen[columns]]] = mean_effect[:, None]
        if lacks_reference[label]:
            values[:, places] -= mean_effect[:, None]
            intercepts = intercepts + mean_effect * data.family.has_intercept
        path = path.replace(coefs=values, intercepts=intercepts, columns=covered)
    return path


def _lacks_reference(data: wb.Data, problem: wb.Problem) -> wb.BoolArray:
    """For each block, were it a factor."""
    weights = data.penalty_weights
    means = problem.x_mean if weights is None else problem.x_mean * (weights < np.inf)
    return np.abs(np.bincount(data.variables, means) - 1) < ROUNDING


def _are_indicators(problem: wb.Problem, columns: wb.IntArray) -> bool:
    """Whether each row is shared out among these columns and a reference. A filled cell is a fraction."""
    cells = problem.columns(columns)[problem.weights > 0] * problem.x_scale[columns] + problem.x_mean[columns]
    return bool(cells.min() > -ROUNDING and cells.sum(axis=1).max() < 1 + ROUNDING)
