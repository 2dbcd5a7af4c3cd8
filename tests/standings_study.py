"""How often a method is called clearly behind the best: ``python tests/standings_study.py``."""

from itertools import combinations

import numpy as np
from scipy import stats

from workbench.analysis.paired import differences
from workbench.analysis.scores import ScoreMatrix
from workbench.analysis.uncertainty import ALPHA, against_best_adjusted, holm

METHODS = 8


def scores(rng, reps, tails):
    """Errors that are skewed and strongly correlated, and equal in distribution."""
    noise = {
        "light": lambda size: rng.lognormal(sigma=0.2, size=size),
        "heavy": lambda size: 1 + 0.1 * rng.pareto(1.1, size),
    }
    if tails == "yes/no":
        return 1.0 * (rng.normal(size=reps) + rng.normal(size=(METHODS, reps)) > 0.7)
    return rng.lognormal(sigma=0.5, size=reps) * noise[tails]((METHODS, reps))


CASES = {
    "equal, light tails": lambda rng, reps: scores(rng, reps, "light"),
    "equal, heavy tails": lambda rng, reps: scores(rng, reps, "heavy"),
    "equal, yes/no": lambda rng, reps: scores(rng, reps, "yes/no"),
    "equal means, one more skewed": lambda rng, reps: (
        scores(rng, reps, "light") * last(rng.lognormal(-0.5, 1, reps))
    ),
    "one 20% worse": lambda rng, reps: scores(rng, reps, "light") * last(np.full(reps, 1.2)),
    "one worse, and wild": lambda rng, reps: (
        scores(rng, reps, "light") * last(1 + 0.3 * rng.pareto(0.8, reps))
    ),
}


def last(factors):
    return np.vstack([np.ones((METHODS - 1, len(factors))), factors])


def behind_by_sign_flips(values):
    best = values.mean(axis=1).argmin()
    others = np.arange(len(values)) != best
    names = [str(i) for i in range(len(values))]
    tests = differences(
        ScoreMatrix(names, values), [(name, str(best)) for name in names if name != str(best)]
    )
    found = np.zeros(len(values), dtype=bool)
    found[others] = against_best_adjusted(tests["p"].to_numpy()) < ALPHA
    return found


def behind_by_t_tests(values):
    """For comparison: paired t tests with Holm's adjustment over all pairs."""
    first, second = np.transpose(list(combinations(range(len(values)), 2)))
    clear = np.zeros((len(values), len(values)), dtype=bool)
    clear[first, second] = holm(stats.ttest_rel(values[first], values[second], axis=1).pvalue) < ALPHA
    return (clear | clear.T)[values.mean(axis=1).argmin()]


def rate(case, rule=behind_by_sign_flips, studies=400, reps=50):
    """Of any alarm where the methods are equal, and otherwise of finding the one that is worse."""
    rng = np.random.default_rng(1)
    found = np.array([rule(CASES[case](rng, reps)) for _ in range(studies)])
    return found.any(axis=1).mean() if case.startswith("equal") else found[:, -1].mean()


if __name__ == "__main__":
    for case in CASES:
        rules = behind_by_sign_flips, behind_by_t_tests
        print(
            case, *(f"{rate(case, rule, 2000, reps):.1%}" for reps in (50, 10) for rule in rules), sep=" | "
        )
