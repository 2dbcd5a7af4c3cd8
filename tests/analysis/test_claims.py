import made_up
import numpy as np
import pytest

from workbench import UsageError
from workbench.analysis.checks import check_claims
from workbench.analysis.records import Claim, Published
from workbench.api.results import Results

NOISE = np.tile([0.1, -0.1], 25)
LEVELS = {
    "falling": (3, 2, 1),
    "rising": (1, 2.001, 3),
    "humped": (3, 5, 1),
    "flat": (2, 2, 2.001),
}


def study(**statements):
    values = []
    for i, n in enumerate((50, 100, 200)):
        by_method = {name: levels[i] + np.roll(NOISE, j) for j, (name, levels) in enumerate(LEVELS.items())}
        values.append((made_up.scenario(n=n, sigma=1), by_method | {"ones": np.ones(50)}))
    return made_up.records(values, **statements)


def claim(**form):
    return Claim(**{"text": "It holds", "metric": "rpe"} | form)


def published(**fields):
    return Published(
        **{"source": "A paper", "metric": "rpe", "where": {"n": 50}, "values": {"flat": 2}} | fields
    )


@pytest.mark.parametrize(
    ("form", "verdict"),
    [
        ({"better": "rising", "than": ["falling", "flat"], "where": {"n": 50}}, "supported"),
        ({"better": "rising", "than": ["falling"], "where": {"n": 50.0}, "stat": "median"}, "supported"),
        ({"better": "rising", "than": ["falling"], "where": {"n": [50, 100]}}, "undecided"),
        ({"better": "rising", "than": ["falling"]}, "contradicted"),
        ({"trend": "falls", "over": "n", "methods": ["falling"]}, "supported"),
        ({"trend": "rises", "over": "n", "methods": ["rising"]}, "supported"),
        ({"trend": "rises", "over": "n", "methods": ["flat", "ones"]}, "undecided"),
        ({"trend": "falls", "over": "n", "methods": ["humped"]}, "contradicted"),
        ({"trend": "falls", "over": "n", "methods": ["humped"], "where": {"n": [50, 200]}}, "supported"),
        ({"trend": "falls", "over": "n"}, "contradicted"),
        ({"equals": 1, "methods": ["ones"]}, "supported"),
        ({"equals": 2, "methods": ["flat"]}, "undecided"),
        ({"equals": 0, "methods": ["ones"]}, "contradicted"),
        ({"at_most": 2.1, "methods": ["flat", "ones"]}, "supported"),
        ({"at_most": 2, "methods": ["flat"]}, "undecided"),
        ({"at_most": 2.5, "methods": ["rising"]}, "contradicted"),
        ({"at_least": 1, "methods": ["ones", "flat"]}, "supported"),
        ({"at_least": 2.5, "methods": ["flat"], "stat": "median"}, "contradicted"),
        # 50 successes in 50 show a rate above 0.9, but not one above 0.99.
        ({"at_least": 0.9, "methods": ["ones"], "where": {"n": 50}}, "supported"),
        ({"at_least": 0.99, "methods": ["ones"], "where": {"n": 50}}, "undecided"),
    ],
)
def test_verdicts(form, verdict):
    records = study(claims=[claim(**form)])
    check_claims(records.study)
    assert Results(records).claims()["verdict"].to_list() == [verdict]


def test_claims_without_results_are_undecided():
    forms = [{"better": "rising", "than": ["flat"]}, {"trend": "falls", "over": "n"}, {"equals": 1}]
    records = study(claims=[claim(**form) for form in forms], published=[published(reps=10)])
    results = Results(type(records)(**vars(records) | {"scores": records.scores.head(0)}))
    assert results.claims()["verdict"].to_list() == ["undecided"] * 3
    assert results.published()["z", "agrees"].rows() == [(None, None)]


def test_a_flat_metric_rarely_gives_a_trend_either_way():
    rng = np.random.default_rng(1)
    values = [
        (made_up.scenario(n=n), {f"m{i}": rng.normal(size=15, scale=n) for i in range(400)})
        for n in (1, 2, 4)
    ]
    claims = [claim(trend="rises", over="n", methods=[f"m{i}"]) for i in range(400)]
    verdicts = Results(made_up.records(values, claims=claims)).claims()["verdict"]
    assert (verdicts == "supported").mean() < 0.05
    assert (verdicts == "contradicted").mean() < 0.08


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (claim(), "exactly one of"),
        (claim(equals=1, trend="falls", over="n"), "exactly one of"),
        (claim(at_most=1, at_least=0), "exactly one of"),
        (claim(better="flat"), "go together"),
        (claim(over="n"), "go together"),
        (claim(equals=1, metric="rpee"), "Did you mean 'rpe'"),
        (claim(better="flat", than=["risin"]), "Did you mean 'rising'"),
        (claim(better="flat", than=["flat"]), "twice"),
        (claim(better="flat", than=["ones"], methods=["rising"]), "`methods` goes with"),
        (claim(equals=1, where={"sigmaa": 1}), "Did you mean 'sigma'"),
        (claim(equals=1, where={"n": [50, 60]}), "no scenario has n = 60. The study has 50, 100, 200"),
        (claim(equals=1, where={"n": []}), "no scenario matches"),
        (claim(equals=float("nan")), "finite"),
        (claim(trend="falls", over="sigma"), "differ only in"),
        (published(where={}), "matches 3"),
        (published(values={"flatt": 1}), "Did you mean 'flat'"),
        (published(values={}), "at least one"),
        (published(se={"ones": 1}), "not in `values`"),
        (published(se={"flat": -1}), "not negative"),
        (published(reps=0), "at least 1"),
    ],
)
def test_statements_that_cannot_be_tested_are_refused(statement, message):
    key = "claims" if isinstance(statement, Claim) else "published"
    with pytest.raises(UsageError, match=message):
        check_claims(study(**{key: [statement]}).study)


def test_z_counts_both_errors_and_the_rounding():
    ours = NOISE.std(ddof=1) / np.sqrt(50)
    theirs = {"values": {"flat": 1.9}}
    blocks = [
        published(**theirs, se={"flat": 0.05}),
        published(**theirs, reps=10, decimals=1),
        published(**theirs),
    ]
    errors = [np.hypot(ours, 0.05), np.sqrt(6 * ours**2 + 0.01 / 12), ours]
    compared = Results(study(published=blocks)).published()
    assert compared["z"].to_list() == pytest.approx(0.1 / np.array(errors))
    assert compared["agrees"].to_list() == [True, False, False]


def test_a_share_of_one_does_not_make_any_other_share_impossible():
    blocks = [published(values={"ones": share}, reps=100) for share in (1, 0.98, 0.7)]
    assert Results(study(published=blocks)).published()["agrees"].to_list() == [True, True, False]
