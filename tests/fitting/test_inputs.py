from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from optimality import draw

import workbench as wb

X, y = draw(0, 30, 4)
FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [None] + ["a"] * 14 + ["b"] * 15}, "none missing"),
        ({"groups": pd.array([None] + ["a"] * 14 + ["b"] * 15, dtype="string")}, "none missing"),
        ({"folds": pd.Series([1, "a"] * 15)}, "one kind"),
        ({"groups": [[1, 2], [3]]}, "one kind"),
        ({"time": [f"{day}/1/2020" for day in range(1, 31)]}, "not text"),
        ({"time": pd.Series([str(day) for day in range(30)])}, "not text"),
        ({"seed": -1}, "seed"),
        ({"seed": None}, "seed"),
        ({"sample_weights": [10**400] * 30}, "real numbers"),
        ({"penalty_weights": {"a": 1, "b": 1, "c": 1}}, "no value for column 'd'"),
        ({"penalty_weights": pd.Series(1.0, index=list("abce"))}, "names 'e'"),
    ],
)
def test_unusable_options_are_refused(options, message):
    with pytest.raises(wb.UsageError, match=message):
        wb.fit(FRAME, y, **options)


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_labelled_penalty_weights_are_matched_by_name(container):
    labelled = wb.path(FRAME, y, penalty_weights=container({"d": np.inf, "c": 2, "b": 1, "a": 0}))
    np.testing.assert_array_equal(labelled.coefs, wb.path(X, y, penalty_weights=[0, 1, 2, np.inf]).coefs)


def test_a_first_stage_after_screening_copes_with_two_given_folds():
    assert wb.fit(X, y, "sis(then=adaptive_lasso)", folds=np.arange(30) % 2).selected


class LassoFormulas:
    def value(self, t, lam):
        return lam * t

    def derivative(self, t, lam):
        return lam


@dataclass(frozen=True)
class Inherited(LassoFormulas, wb.Penalty):
    name = "inherited"


@dataclass(frozen=True)
class Static(wb.Penalty):
    name = "static"
    value = np.multiply

    @staticmethod
    def derivative(t, lam):
        return lam


@pytest.mark.parametrize("penalty", [Inherited(), Static()])
def test_formulas_may_be_static_or_inherited(penalty):
    assert penalty.derivative(np.ones(3), 0.5).tolist() == [0.5] * 3
    np.testing.assert_allclose(wb.path(X, y, penalty).coefs, wb.path(X, y, "lasso").coefs, atol=1e-6)
