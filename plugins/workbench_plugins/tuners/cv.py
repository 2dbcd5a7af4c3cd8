from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Annotated, Literal, NamedTuple

import numpy as np

import workbench as wb
from workbench_plugins.tuners.outliers import outlier_notices
from workbench_plugins.tuners.scoring import TIE, Scoring, lowest
from workbench_plugins.tuners.stopping import RISE, Stopping, is_worth_trying
from workbench_plugins.words import deviance_in_words


class Curve(NamedTuple):
    """What one round of cross-validation says of each candidate."""

    score: wb.FloatArray
    variance: wb.FloatArray
    converged: wb.BoolArray
    """Folds x candidates."""
    deviance: wb.FloatArray
    """Folds x candidates."""

    @staticmethod
    def unscored(folds: int, candidates: int) -> "Curve":
        each, shape = np.full(candidates, np.nan), (folds, candidates)
        return Curve(each, each.copy(), np.zeros(shape, dtype=bool), np.full(shape, np.nan))

    def fill(self, candidates: wb.IntArray, part: "Curve") -> None:
        for own, given in zip(self, part, strict=True):
            own[..., candidates] = given


@dataclass(frozen=True)
class CV(Scoring):
    """Cross-validation: the best held-out score, the whole method being refitted in each fold.

    ``rule=one_se`` takes the simplest candidate within one standard error of the best.
    ``score`` is a metric of held-out rows, such as ``auc``, to use in place of the deviance.
    ``repeats`` averages over that many draws of the folds, so that the choice depends less on the seed.
    On the default grid it ends once the score has clearly turned up, unless ``early_stop=False``.
    With fewer rows than ``folds``, it leaves one out at a time.
    """

    name = "cv"
    default_order = 10
    stream_parameters = frozenset({"folds", "rule"})
    folds: Annotated[int, wb.Range(ge=2)] = 10
    rule: Literal["min", "one_se"] = "min"
    score: wb.Metric | None = None
    repeats: Annotated[int, wb.Range(ge=1, le=1000)] = 1
    early_stop: bool = True

    def __post_init__(self) -> None:
        # A spec or a function given from Python is made a metric later, and checked then.
        if not isinstance(self.score, wb.Metric):
            return
        if self.score.all_needs() != {"test"}:
            raise ValueError(f"score must be a metric of held-out rows alone, and {self.score.name} is not")
        if self.score.better is None:
            raise ValueError(f'{self.score.name} must say whether "lower" or "higher" is better, in .better')

    def refuses(self, data: wb.Data) -> str | None:
        if self.score is None:
            return None
        data = data.with_loss(None)
        if self.score.families is None or data.family.name in self.score.families:
            return self.score.unsupported(data.features)
        return f"cv cannot score by {self.score.name}, which is not for the {data.family.name} family"

    def choose(self, method: wb.Method, data: wb.Data, path: wb.Path, rng: np.random.Generator) -> wb.Choice:
        folds = data.folds(self.folds)
        if len(folds) < 2:
            raise wb.NotApplicable("cross-validation needs at least two folds with rows of positive weight")
        # A wild candidate's loss may overflow. It is then never chosen, which is all that matters.
        with np.errstate(over="ignore", invalid="ignore"):
            curve = None
            # Another score, such as the AUC, can improve long after the deviance has turned up.
            if self.early_stop and self.score is None and is_worth_trying(method, data, path):
                curve = self._up_to_the_turn(method, data, path, folds, rng)
            if curve is None:
                draws = chain([folds], self._other_draws(data, folds))
                curve = _averaged([self._in_one_go(method, data, path, each, rng) for each in draws])
            choice = self.best(curve, path, data)
            means = curve.deviance[: len(folds)] / _sizes(folds)[:, None]
            notices = outlier_notices(data, folds, means, choice.index)
        return replace(choice, notices=notices) if notices else choice

    def best(self, curve: Curve, path: wb.Path, data: wb.Data) -> wb.Choice:
        score, variance, converged, deviance = curve
        index, se = lowest(score), np.sqrt(variance)
        if self.score is not None:
            # Ranks and error counts often tie, and the simplest of those fits may be shrunken to nothing.
            tied = score <= score[index] + TIE * abs(score[index])
            index = lowest(np.where(tied, deviance.sum(axis=0), np.nan))
        if self.rule == "one_se":
            branch = path.branch(index)
            margin = se[index] if self.score else min(se[index], _largest_error(data))
            index = int(branch[(score[branch] <= score[index] + margin).argmax()])
        negated = self.score is not None and self.score.better == "higher"
        words = self.score.title or self.score.name if self.score else deviance_in_words(data.family)
        settled = all(converged[:, index].tolist())
        return wb.Choice(
            index, score, se, converged=settled, negated=negated, title=f"cross-validated {words}"
        )

    def _other_draws(self, data: wb.Data, first: list[wb.Fold]) -> Iterator[list[wb.Fold]]:
        for repeat in range(1, self.repeats):
            folds = data.folds(self.folds, repeat)
            # Given folds, folds in time and leave-one-out are the same every time.
            if _held_out_rows(folds) != _held_out_rows(first):
                yield folds

    def _up_to_the_turn(
        self, method: wb.Method, data: wb.Data, path: wb.Path, folds: list[wb.Fold], rng: np.random.Generator
    ) -> Curve | None:
        """The first draw of the folds says how far the others go. None if their mean has not turned there."""
        stopping, depth, curve = Stopping(data, path), 0, Curve.unscored(len(folds), len(path))
        refits = method.stretches([fold.train for fold in folds], rng)
        # With a margin, the mean of several draws seldom falls short.
        rise = RISE if self.repeats == 1 else 2 * RISE
        while (further := stopping.next_depth(depth, curve.score, curve.deviance, rise)) > depth:
            rows, depth = ((depth <= stopping.depths) & (stopping.depths < further)).nonzero()[0], further
            grid = {name: column[rows] for name, column in path.params.items()}
            curve.fill(rows, self._curve(method, data, refits(grid), len(rows), folds))
        rows, curves = (stopping.depths < depth).nonzero()[0], [curve]
        for others in self._other_draws(data, folds):
            curves.append(Curve.unscored(len(others), len(path)))
            curves[-1].fill(rows, self._in_one_go(method, data, path.take(rows), others, rng))
        mean = _averaged(curves)
        return mean if stopping.next_depth(depth, mean.score, mean.deviance, RISE) == depth else None

    def _in_one_go(
        self, method: wb.Method, data: wb.Data, path: wb.Path, folds: list[wb.Fold], rng: np.random.Generator
    ) -> Curve:
        refits = method.paths([fold.train for fold in folds], rng, path.params)
        return self._curve(method, data, refits, len(path), folds)

    def _curve(
        self, method: wb.Method, data: wb.Data, refits: Iterator[wb.Path], length: int, folds: list[wb.Fold]
    ) -> Curve:
        sizes = _sizes(folds)
        scores: list[wb.FloatArray] = []
        if self.score is not None:
            refits = _scoring(self.score, refits, data, folds, scores)
        deviance, converged = data.fold_deviances(refits, folds)
        if (count := deviance.shape[1]) != length:
            raise ValueError(f"method {method.name!r} returned {length} candidates, but {count} in a fold")
        totals = deviance
        if self.score is not None:
            means = np.array(scores)
            # Such as the AUC of a fold that holds one class.
            defined = ~np.isnan(means).all(axis=1)
            means, sizes = means[defined], sizes[defined]
            if len(means) < 2 or np.isnan(means).any(axis=0).all():
                raise wb.NotApplicable(
                    f"cv cannot score by {self.score.name}, which is undefined in too many of the "
                    f"{len(folds)} folds; try fewer folds, or another score"
                )
            totals = means * sizes[:, None]
        return Curve(*mean_and_variance(totals, sizes), converged, deviance)


def _largest_error(data: wb.Data) -> float:
    """Outliers set the folds apart, but hardly the candidates. So a scaled loss has that of normal noise."""
    if not isinstance(data.family, wb.ScaledLoss):
        return np.inf
    return data.family.variance * float(np.linalg.norm(data.loss.weights)) * 2**0.5


def _sizes(folds: list[wb.Fold]) -> wb.FloatArray:
    return np.array([len(fold.y) if fold.weights is None else fold.weights.sum() for fold in folds], float)


def mean_and_variance(totals: wb.FloatArray, sizes: wb.FloatArray) -> tuple[wb.FloatArray, wb.FloatArray]:
    """From folds x candidates of total scores, the mean score of a row, and the variance of that mean."""
    mean, variance = np.zeros(totals.shape[1]), np.zeros(totals.shape[1])
    _add_moments(np.ascontiguousarray(totals, float), sizes, mean, variance)
    return mean, variance


@wb.kernel
def _add_moments(
    totals: wb.FloatArray, sizes: wb.FloatArray, mean: wb.FloatArray, variance: wb.FloatArray
) -> None:
    count, size = len(sizes), 0.0
    for fold in range(count):
        size += sizes[fold]
    for fold in range(count):
        for candidate in range(len(mean)):
            mean[candidate] += totals[fold, candidate] / size
    for fold in range(count):
        own = sizes[fold]
        weight = own / size / (count - 1)
        for candidate in range(len(mean)):
            deviation = totals[fold, candidate] / own - mean[candidate]
            variance[candidate] += weight * deviation * deviation


def _averaged(curves: list[Curve]) -> Curve:
    if len(curves) == 1:
        return curves[0]
    scores, variances, converged, deviances = zip(*curves, strict=True)
    # Repeats reuse the same rows, so their number does not shrink the error.
    return Curve(
        np.mean(scores, axis=0), np.mean(variances, axis=0), np.vstack(converged), np.vstack(deviances)
    )


def _scoring(
    metric: wb.Metric,
    refits: Iterator[wb.Path],
    data: wb.Data,
    folds: list[wb.Fold],
    scores: list[wb.FloatArray],
) -> Iterator[wb.Path]:
    """Adds each path's scores to ``scores`` as it passes, so that large paths are not all held at once."""
    for fold, refit in zip(folds, refits, strict=True):
        scores.append(
            _metric_scores(metric, refit, fold.train.with_loss(None), data.with_loss(None).held_out(fold))
        )
        yield refit


def _held_out_rows(folds: list[wb.Fold]) -> set[bytes]:
    return {fold.test.tobytes() for fold in folds}


def _metric_scores(metric: wb.Metric, path: wb.Path, train: wb.Data, test: wb.Data) -> wb.FloatArray:
    """Each candidate's score, negated if higher is better, and NaN where it is undefined."""
    replicate = wb.Replicate(train, draw_test=lambda: test)
    scores = [metric.score(wb.Fit.of_candidate(path, index, train), replicate) for index in range(len(path))]
    values = np.array(scores, dtype=float)
    return -values if metric.better == "higher" else values
