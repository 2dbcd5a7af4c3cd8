"""Late entry, strata and probabilities of survival, against R and against the formulas written out.

``start_stop.json`` has what coxph, survfit, concordance and glmnet give on the simulated ``start_stop.csv``.
glmnet 4.1 has a wrong gradient for a row that enters after its stratum's last event. The one such row was
given to it as censored before the first event, which leaves it in no risk set too.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from partial_likelihood import draw, textbook
from typer.testing import CliRunner

import workbench as wb
from workbench import specs
from workbench.cli import fit as fit_command
from workbench.cli import predict as predict_command
from workbench_plugins.families.cox import Cox
from workbench_plugins.methods.screening import deviance_gains
from workbench_plugins.sections import survival as section

FILE = Path(__file__).parents[1] / "data" / "reference" / "start_stop.csv"
R, FRAME = json.loads(FILE.with_suffix(".json").read_text()), pl.read_csv(FILE)
X = FRAME["a", "b", "z", "dose"].to_numpy()
ID, START, STOP, DEAD, SITE, W, OFFSET = (column.to_numpy() for column in FRAME[:, :7])
CASES = {"entry": {"entry": START}, "strata": {"strata": SITE}, "both": {"entry": START, "strata": SITE}}
NEW = np.sort(np.unique(SITE, return_index=True)[1])
COLUMNS = {
    "status": "dead",
    "entry": "start",
    "strata": "site",
    "groups": "id",
    "weights": "w",
    "offset": "off",
}


def score(metric, fit, train, test):
    return specs.one("metric", metric).score(fit, wb.Replicate(train, draw_test=lambda: test))


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("case", CASES)
def test_fits_survival_and_concordance_agree_with_r(case, ties):
    given, expected = (
        {"family": Cox(ties), "status": DEAD, "offset": OFFSET, **CASES[case]},
        R[f"{case} {ties}"],
    )
    fit = wb.fit(X, STOP, "ols", sample_weights=W, **given)
    assert_allclose(fit.coef, expected["coef"], atol=1e-7)
    strata = SITE[NEW] if "strata" in given else None
    found = fit.survival(X[NEW], R["times"], strata=strata, offset=OFFSET[NEW])
    assert_allclose(found, expected["survival"], atol=1e-7)
    data = wb.Data(X, STOP, weights=W, **given)
    assert_allclose(score("concordance", fit, data, data), expected["concordance"])
    if ties == "breslow":
        path = wb.path(X, STOP, "lasso", lambdas=[0.15, 0.08, 0.02], sample_weights=W, **given)
        assert_allclose(path.coefs, expected["lasso"], atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_the_derivatives_are_the_textbook_ones_though_risks_differ_vastly(seed):
    rng, n = np.random.default_rng(seed), 330 if seed == 0 else 50
    X, time, status = draw(seed, n, levels=12 if seed % 2 else None)
    entry = np.where(rng.random(n) < 0.3, -1, time * rng.random(n) ** 0.2 - 1e-4)
    strata = rng.integers(20 if seed > 5 else 3, size=n)
    given = [{"entry": entry}, {"strata": strata}, {"entry": entry, "strata": strata}][seed % 3]
    weights, eta, ties = (
        rng.integers(4, size=n),
        30 * rng.normal(size=n),
        "breslow" if seed % 4 == 3 else "efron",
    )
    loss = wb.Data(X, time, family=Cox(ties), status=status, weights=weights, **given).loss
    value, gradient, hessian = textbook(time, status, eta, loss.weights, ties, **given)
    null = textbook(time, status, 0 * eta, loss.weights, ties, **given)[0]
    assert_allclose(loss.value(eta) - loss.value(0 * eta), null - value)
    assert_allclose(loss.weights * loss.neg_gradient(eta), gradient, atol=1e-13)
    assert_allclose(loss.weights * loss.curvature(eta), hessian.diagonal(), atol=1e-13)
    assert_allclose(loss.hessian(eta, X), X.T @ hessian @ X, atol=1e-10)


def test_a_fold_is_scored_by_what_it_adds_within_risk_sets():
    data = wb.Data(X, STOP, family="cox(ties=breslow)", status=DEAD, **CASES["both"])
    fold, path = data.folds(3)[0], wb.Path(np.array([[0, 0, 0, 0], [0.5, 0, 0, 0.4]]), np.zeros(2))

    def gain(rows):
        own = {"ties": "breslow", "entry": START[rows], "strata": SITE[rows]}
        return np.diff([textbook(STOP[rows], 1.0 * DEAD[rows], X[rows] @ b, **own)[0] for b in path.coefs])

    expected = -2 * (gain(slice(None)) - gain(data.splits(3)[0].train))
    assert_allclose(np.diff(data.fold_deviance(path, fold)), expected)


def test_cutting_a_subjects_follow_up_changes_no_interval():
    X, time, status = draw(3, n=60, p=3)
    cut = {"status": np.r_[0 * status, status], "entry": np.r_[0 * time, time / 3]}
    whole = wb.infer(X, time, "ols", status=status).frame
    pieces = wb.infer(np.vstack([X, X]), np.r_[time / 3, time], "ols", **cut).frame
    assert_allclose(pieces["estimate", "se"], whole["estimate", "se"], rtol=1e-6)


def test_entry_times_that_differ_from_an_event_by_rounding_are_tied_with_it():
    fits = [
        wb.fit(X, STOP * 0.1, "ols", status=DEAD, entry=entry).coef
        for entry in (START * 0.1, START / 10 - 1e-15)
    ]
    assert_array_equal(*fits)
    with pytest.raises(wb.UsageError, match=r"row 1 .* has entry 0.3 and y 0.3"):
        wb.fit(X[:2], [1, 0.1 + 0.2], status=[1, 1], entry=[0, 0.3])


@pytest.mark.parametrize("shuffled", [False, True])
def test_rows_that_continue_one_another_stay_together_though_no_groups_are_named(shuffled):
    rows = np.random.default_rng(0).permutation(len(X)) if shuffled else np.arange(len(X))
    data = wb.Data(X[rows], STOP[rows], family="cox", status=DEAD[rows], entry=START[rows])
    for train, test in data.splits(5):
        assert not set(ID[rows][train]) & set(ID[rows][test])
    last = np.append(np.diff(ID) > 0, True)
    assert wb.Data(X[last], STOP[last], family="cox", status=DEAD[last], entry=START[last]).groups is None


def test_searches_see_what_a_column_adds_within_strata():
    shifted = X + 20 * np.outer(SITE == "west", [1, 0, 1, 0]) + 9 * np.outer(SITE == "east", [0, 1, 0, 1])
    given = {"status": DEAD, "strata": SITE}
    for method in ("forward(size=2)", "stepwise", "backward", "bh"):
        assert_array_equal(*(wb.fit(cells, STOP, method, **given).support for cells in (X, shifted)))
    problems = (wb.prepare(wb.Data(cells, STOP, family="cox", **given)) for cells in (X, shifted))
    assert_allclose(*(deviance_gains(problem, np.array([0])) for problem in problems), atol=1e-5)


@pytest.mark.parametrize("method", ["ols", "ridge(lam=0.1)", "lasso(lam=0)"])
def test_a_column_that_no_risk_set_varies_in_is_left_out(method):
    fit = wb.fit(np.column_stack([X, SITE == "west"]), STOP, method, status=DEAD, strata=SITE)
    assert fit.coef[4] == 0
    assert any("left out: column 4" in notice for notice in fit.notices)


@pytest.mark.parametrize("case", CASES)
def test_a_likelihood_that_is_monotone_within_risk_sets_is_noticed(case):
    trend = np.where(SITE == "west", 5, 0) if "strata" in CASES[case] else 0
    fit = wb.fit(np.column_stack([X[:, 0], trend - STOP]), STOP, "ridge(lam=1)", status=DEAD, **CASES[case])
    assert any("monotone in column 1:" in notice for notice in fit.notices)


@pytest.mark.parametrize("feature", ["entry", "strata"])
def test_what_was_written_without_them_is_refused(feature):
    @dataclass(frozen=True)
    class Earlier(Cox):
        def bind(self, y, weights, status, offset):
            return super().bind(y, weights, status, offset)

    def earlier(X, y, status):
        return np.zeros(4)

    def later(X, y, status, entry, strata):
        assert_array_equal({"entry": entry, "strata": strata}[feature], CASES[feature][feature])
        return np.ones(4)

    assert wb.fit(X, STOP, "ols", family=Earlier(), status=DEAD).converged
    with pytest.raises(wb.UsageError, match=f"family does not support .*{feature}"):
        wb.fit(X, STOP, family=Earlier(), status=DEAD, **CASES[feature])
    with pytest.raises(wb.NotApplicable, match=f"no argument '{feature}'"):
        wb.fit(X, STOP, earlier, status=DEAD, **CASES[feature])
    assert wb.fit(X, STOP, later, status=DEAD, **CASES[feature]).coef.all()


def test_survival_says_what_it_cannot_know():
    fit = wb.fit(X, STOP, "ols", status=DEAD, strata=SITE)
    end = STOP[SITE == "east"].max()
    with pytest.warns(UserWarning, match=f"beyond {end} in stratum 'east'"):
        found = fit.survival(X[:1], [end, end + 1], strata="east")[0]
    assert np.isnan(found).tolist() == [False, True]
    assert fit.survival(X[:1], end + 1, strata="east", extend=True) == found[0]
    for strata, times, message in (
        ("south", 1, "'south' has no"),
        (None, 1, "give strata="),
        ("east", -1, "0 or"),
    ):
        with pytest.raises(wb.UsageError, match=message):
            fit.survival(X, times, strata=strata)
    with pytest.raises(wb.NotApplicable, match="needs survival times"):
        wb.fit(X, STOP, "ols").survival(X, 1)


def test_a_table_its_saved_model_and_the_commands_give_survfits_probabilities(tmp_path):
    expected, fitted = R["both efron"]["survival"], wb.fit_table(FILE, "stop", "ols", **COLUMNS)
    FRAME[NEW].drop("start", "stop", "dead").write_csv(new := tmp_path / "new.csv")
    model = wb.load_model(saved := fitted.save(tmp_path / "model.json"))
    for each in (fitted, model):
        assert_allclose(each.survival(new, R["times"]), expected, atol=1e-7)
    assert model.predict(FRAME.drop("site")).columns[-1] == "risk score"
    options = [word for name, column in COLUMNS.items() for word in (f"--{name}", column)]
    fitting = [FILE, "-t", "stop", "-m", "ols", *options, "--predict", new]
    for command, words in ((predict_command, [saved, new]), (fit_command, fitting)):
        result = CliRunner().invoke(command.app, [*map(str, words), "--at", "7.5", "--at", "999"])
        printed = pl.read_csv(result.stdout.encode())
        assert_allclose(printed["survival at 7.5"], np.array(expected)[:, 2], atol=1e-7)
        assert printed["survival at 999"].is_null().all()
        assert "No training row was followed beyond" in result.stderr
    content = json.loads(saved.read_text())
    del content["model"]["baselines"]
    saved.write_text(json.dumps(content))
    with pytest.raises(wb.NotApplicable, match="fit and save it again"):
        wb.load_model(saved).survival(new, 1)


def test_a_tables_rows_need_time_at_risk():
    def read(start):
        return wb.read_table(FRAME.with_columns(start=np.r_[start, START[1:]]), "stop", **COLUMNS)

    assert read(STOP[0]).data.n == len(X) - 1
    with pytest.raises(wb.UsageError, match=f"but the row ends at {STOP[0]}"):
        read(STOP[0] + 1)


@pytest.mark.parametrize("at", [2, 7.5, 14])
def test_the_brier_score_weights_by_the_chance_of_not_being_censored(at):
    data = wb.Data(X, STOP, family="cox", status=DEAD, strata=SITE, weights=W)
    train, test = data.subset(ID % 2 == 0), data.subset(ID % 2 == 1)
    fit = specs.one("method", "ols").fit(train, np.random.default_rng(0))
    y, event, w = test.y, test.status > 0, test.weights

    def uncensored(moments):
        """An event comes before a censoring at the same time."""
        return np.prod(
            [1 - w[(y == t) & ~event].sum() / w[(y > t) | (y == t) & ~event].sum() for t in moments]
        )

    ends = np.unique(y[~event])
    chances = np.array([uncensored(ends[ends <= at] if t > at else ends[ends < t]) for t in y])
    errors = np.square((y > at) - fit.survival(test.X, at, strata=test.strata)[:, 0])
    expected = np.average(errors * ((y > at) | event) / chances, weights=w)
    assert_allclose(score(f"brier(at={at})", fit, train, test), expected)
    assert_allclose(score(f"brier(at={at})", wb.Fit.of_candidate(fit.path, 0, train), train, test), expected)
    assert score("brier(at=999)", fit, train, test) is None
    assert "needs a time" in specs.one("metric", "brier").unsupported(data.features)


def test_a_curve_has_survfits_intervals_and_numbers_at_risk():
    estimate = section._estimate(pl.DataFrame({"y": STOP, "entry": START, "event": DEAD > 0}))
    curve = section._curve(estimate, np.array([0.0, 3, 10, 20]), np.ones(4, dtype=bool))
    assert curve["at_risk"][0] == (START == 0).sum()
    for name, expected in R["curve"].items():
        assert_allclose(curve[name][1:], expected)


def test_a_pages_curves_count_each_subject_once():
    table = wb.table(FILE, "stop", **COLUMNS)
    (figure,) = section.blocks(wb.compare(["ols"], table, reps=7, workers=0, progress=False))
    assert figure.data.filter(time=0, method="ols")["at_risk"].sum() == (START == 0).sum()
    assert "within each stratum" in figure.note
