"""The order in which a list is written plays no part."""

from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from optimality import draw

import workbench as wb
from workbench import specs

ONE_SE = "tune=cv(folds=5, rule=one_se)"
LISTS = {
    "forward(size={}, {})": [1, 2, 3, 4, 5, 6],
    "forward(max_size={}, {})": [2, 4, 6],
    "best_subset(size={}, {})": [0, 2, 4, 6],
    "best_subset(max_size={}, {})": [2, 4, 6],
    "sis(keep={}, then=ols, {})": [1, 3, 5, None],
    "sis(keep={}, {})": [2, 4, 6],
    "isis(keep={}, then=ols, {})": [2, 4, 6],
    "sis(keep=[6, 5], then=forward(size={}), {})": [1, 2, 3, 4, 5],
    "lasso(lam={}, {})": [1, 0.3, 0.1, 0.01],
    "relaxed_lasso(gamma={}, {})": [1, 0.5, 0],
    "scad(a={}, {})": [3, 4, 9],
    "elastic_net(lam=0.1, l1_ratio={}, {})": [1, 0.5, 0.1],
}


@pytest.mark.parametrize("template", LISTS)
@settings(max_examples=4)
@given(seed=st.integers(0, 100), tuner=st.sampled_from([ONE_SE, "tune=bic"]), choices=st.data())
def test_any_order_gives_the_same_fit(template, seed, tuner, choices):
    X, y = draw(seed, 40, 8)
    values = LISTS[template]
    expected = wb.fit(X, y, template.format(values, tuner))
    for order in (values[::-1], choices.draw(st.permutations(values))):
        fit = wb.fit(X, y, template.format(order, tuner))
        assert fit.params == expected.params
        assert_array_equal(fit.coef, expected.coef)


@pytest.mark.parametrize("seed", range(3))
def test_falling_sizes_give_the_fit_of_the_whole_path(seed):
    X, y = draw(seed, 40, 8)
    listed = wb.fit(X, y, f"forward(size=[6, 5, 4, 3, 2, 1, 0], {ONE_SE})")
    assert_allclose(listed.coef, wb.fit(X, y, f"forward(max_size=6, {ONE_SE})").coef)


def test_a_tie_goes_to_the_smallest_size():
    X, _ = draw(0, 40, 8)
    assert wb.fit(X, X[:, 0] - X[:, 1], "forward(size=[5, 4, 3, 2, 1], tune=bic)").params == {"size": 2}


def test_order_changes_no_identity_and_so_no_random_stream():
    rising, falling = (specs.one("method", f"sis(keep={keep})") for keep in ([2, 4], [4, 2]))
    assert specs.identity(rising) == specs.identity(falling)


PLUGIN = """
@dataclass(frozen=True)
class Shrunk(wb.Method):
    "Larger numbers give simpler fits, and it states no degrees of freedom."
    name = "shrunk"
    cutoff: float = 0.0
    damping: float = 0.0
    use: str = "all"

    def path(self, data, rng, grid=None):
        slopes = np.linalg.lstsq(data.X - data.X.mean(axis=0), data.y)[0]
        slopes[np.abs(slopes) < self.cutoff] = 0
        slopes[{"one": 1, "half": data.p // 2, "all": data.p}[self.use] :] = 0
        slopes /= 1 + self.damping
        return wb.Path(slopes, np.mean(data.y - data.X @ slopes))

@wb.hookimpl
def workbench_methods():
    return [Shrunk]
"""


@pytest.mark.parametrize(
    ("name", "simplest_first"),
    [("cutoff", [9, 0.1, 0]), ("damping", [3, 0.01, 0]), ("use", ["one", "half", "all"])],
)
def test_the_fits_say_which_end_of_a_plugins_list_is_simplest(site, xy, name, simplest_first):
    site.install("shrunk", PLUGIN)
    for order in permutations(simplest_first):
        fit = wb.fit(*xy, f"shrunk({name}={list(order)}, {ONE_SE})")
        assert fit.tuning[name].to_list() == simplest_first
        score, best = fit.choice.score, fit.choice.score.argmin()
        assert fit.params[name] == simplest_first[(score <= score[best] + fit.choice.se[best]).argmax()]


def test_each_of_two_lists_runs_in_its_own_direction(site, xy):
    site.install("shrunk", PLUGIN)
    path = wb.path(*xy, "shrunk(damping=[0, 1], use=['all', 'one'])")
    assert list(zip(*path.params.values(), strict=True)) == [(1, "one"), (1, "all"), (0, "one"), (0, "all")]
