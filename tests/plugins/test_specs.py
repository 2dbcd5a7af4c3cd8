import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from workbench import registry, specs
from workbench.registry.kinds import KINDS, REQUIRED, parameters_of
from workbench.specs import notation


def identity(spec, kind="method", **options):
    return specs.identity(specs.one(kind, spec, **options))


def labels(spec, kind="method"):
    return [entry.label for entry in specs.resolve(kind, spec)]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (" lasso() ", ["lasso"]),
        ("scad( a = 3,\n tune=bic , )", ["scad(a=3, tune=bic)"]),
        ("lasso(lam=(.5, 1E-7))", ["lasso(lam=[0.5, 1e-7])"]),
        ("each(lasso, scad(each(3, 4)))", ["lasso", "scad(3)", "scad(4)"]),
        ("scad(label='<b>血压 {x}')", ["<b>血压 {x}"]),
        ("sis(then=scad(a=each(3, 4)), label='a is {a}')", ["a is 3", "a is 4"]),
        (
            "mcp(gamma=each(2, 3), tune=each(aic, bic))",
            [f"mcp(gamma={gamma}, tune={tune})" for gamma in (2, 3) for tune in ("aic", "bic")],
        ),
    ],
)
def test_labels(spec, expected):
    assert labels(spec) == expected


@pytest.mark.parametrize(
    ("kind", "spec", "same"),
    [
        ("method", "scad", 'scad(3.70, tune=cv(folds=10.0, rule="min"), solver=active_set, label="S")'),
        ("method", "scad(a=3)", "scad(standardize=true, a=[3.0, 3], lam=None)"),
        ("method", "sis(then=scad(tune=bic))", "sis(tune=bic)"),
        ("method", "sis(keep=[3, 4], then=scad(a=[3, 4], tune=bic))", "sis(scad([3, 4]), [3, 4], tune=bic)"),
        ("generator", "linear(n=100, beta=[1, 1, 1, 2])", "linear(n=1e2, beta=[repeat(1.0, 3), 2])"),
        ("generator", "linear(beta=[1, 2, 1, 2])", "linear(beta=repeat([1, 2], 2))"),
        ("generator", "linear(p=9, beta=random(8))", "linear(p=9, beta=random(count=8, floor=0))"),
    ],
)
def test_identity_is_the_resolved_parameters(kind, spec, same):
    assert identity(spec, kind) == identity(same, kind)
    assert specs.one(kind, spec) == specs.one(kind, same)


def test_every_difference_shows_in_the_identity():
    texts = ["scad", "scad(a=3)", "scad(a=3.0000001)", "scad(a=[3, 4])", "scad(tune=bic)", "scad(solver=lla)"]
    texts += ["scad(lam=0.1)", "scad(tune=cv(folds=5))", "sis", "sis(then=scad(a=3))", "mcp"]
    assert len({identity(spec) for spec in texts}) == len(texts)


def test_an_identity_is_a_spec_for_the_same_component():
    texts = [
        (kind, name)
        for kind in KINDS
        for name, cls in registry.available(kind).items()
        if all(each.default is not REQUIRED for each in parameters_of(cls).values())
    ]
    texts += [
        ("method", "elastic_net(l1_ratio=[0, 0.5])"),
        ("method", "sis(keep=[None, 3], then=mcp([2, 3]))"),
    ]
    texts += [("generator", "linear(p=99, beta=[repeat(0, 50), 1e-9, -2e20])")]
    for kind, spec in texts:
        component = specs.one(kind, spec)
        assert specs.one(kind, specs.identity(component)) == component
        assert pickle.loads(pickle.dumps(component)) == component


def test_a_built_in_object_is_the_same_as_its_spec():
    scad = registry.available("penalty")["scad"]
    assert identity(scad(a=3)) == identity("scad(a=3)")
    assert identity(scad) == identity(specs.one("method", "scad")) == identity("scad")
    assert labels(scad(a=3)) == ["scad(a=3)"]
    assert labels(scad) == labels(scad()) == ["scad"]
    assert identity(registry.available("method")["sis"](then=scad(a=3))) == identity("sis(scad(3))")
    with pytest.raises(wb.UsageError, match="a must be a number > 2"):
        specs.one("method", scad(a=2))


def test_the_default_tuner_goes_only_where_there_is_something_to_tune():
    def built(spec):
        return specs.one("method", spec, tune=five)

    five, bic = specs.one("tuner", "cv(folds=5)"), specs.one("tuner", "bic")
    assert specs.one("method", "lasso").tune == specs.one("tuner", "cv")
    assert built("lasso").tune == five
    assert built("ols").tune is built("lasso(lam=0.1)").tune is built("sis(then=ols)").tune is None
    assert built("scad(lam=0.1, a=[3, 4])").tune == five
    adaptive = built("adaptive_lasso(tune=bic)")
    assert (adaptive.tune, adaptive.init.tune) == (bic, five)
    adaptive = built("adaptive_lasso(init=lasso(tune=bic))")
    assert (adaptive.tune, adaptive.init.tune) == (five, bic)
    assert built("sis(then=sis(then=scad(tune=bic)))").tune == bic


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("method", "laso", "Did you mean 'lasso'"),
        ("method", "SCAD", "Did you mean 'scad'"),
        ("method", "cv", "is a tuner, not a method"),
        ("penalty", "sis", "is a method, not a penalty"),
        ("method", "mcp(gama=2)", "Did you mean 'gamma'"),
        ("method", "lasso(tune=cv(rule=onese))", "Did you mean 'one_se'"),
        ("method", "lasso(lambda=0.1)", "write lam="),
        ("method", "elastic-net", "names use _"),
        ("method", "scad(a=2)", "a must be a number > 2, not 2"),
        ("method", "scad(a=[3, 2])", "a must be a number > 2, not 2"),
        ("method", "scad(a=True)", "not True"),
        ("method", "scad(a=1e999)", "not inf"),
        ("method", "scad(a=nan)", "not nan"),
        ("method", f"scad(a={'9' * 400})", "a must be"),
        ("method", "scad(a=[])", "needs 1 to"),
        ("method", "scad(3, a=4)", "twice"),
        ("method", "scad(a=3, a=4)", "twice|repeated"),
        ("method", "lasso(0.1)", "write name=value"),
        ("method", "lasso(lam=0.1, tune=bic)", "only one of them"),
        ("method", "sis(then=lasso(lam=0.1), tune=bic)", "only one of them"),
        ("method", "sis(keep=[2, 3], then=lasso(lam=0.1, tune=bic))", "only one of them"),
        ("method", "ols(tune=cv)", "nothing to choose"),
        ("method", "sis(then=scad(tune=bic), tune=aic)", "one tuner"),
        ("method", "scad(a=each())", "one or more values"),
        ("method", "scad(a=each(3, 3))", "labelled"),
        ("method", "scad(a=each(3, 4), label='S')", "labelled 'S'"),
        ("method", "scad(label='')", "label"),
        ("method", "sis(then=scad(label='S'))", "outermost"),
        ("method", "lasso(tune=cv(folds=[5, 10]))", "write each"),
        ("method", "lasso(tune=cv(folds=2.5))", "whole number"),
        ("method", "lasso, scad", "its own spec"),
        ("method", "", "empty"),
        ("method", "lasso(", "never closed"),
        ("method", 3, "not 3"),
        ("generator", "linear(rho=1.2)", "> -1 and < 1"),
        ("generator", "linear(n=0)", ">= 2"),
        ("generator", "linear(n=[50, 100])", "write each"),
        ("generator", "linear(sigma=1, snr=2)", "linear: give sigma or snr"),
        ("generator", "linear(beta=randm(3))", "Did you mean 'random'"),
        ("generator", "linear(beta=repeat(1, -1))", "whole number"),
        ("generator", "table", "needs path"),
        ("generator", "table(data.csv)", "quotes"),
        ("generator", "linear(beta=repeat(repeat(1, 1e6), 1e6))", "at most 2,000,000 values"),
        ("generator", f"linear(beta=[{'each(1, 2), ' * 99}])", "at most 10,000 combinations"),
        ("method", "sis(" * 30 + ")" * 30, "20 levels"),
        ("method", "sis(" * 9000 + ")" * 9000, "nested"),
        ("method", f"scad(a={'-' * 50_000}3)", "nested"),
        ("method", "x" * 200_001, "200,000 characters"),
        ("method", "sis(keep=[1, 2, 3], then=" * 12 + "scad" + ")" * 12, "at most 1,000 combinations"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_mistakes_are_refused_briefly(kind, spec, message):
    with pytest.raises(wb.UsageError, match=message) as refusal:
        specs.resolve(kind, spec)
    assert len(str(refusal.value)) < 500


def test_one_refuses_each():
    with pytest.raises(wb.UsageError, match="makes 2"):
        specs.one("method", "scad(a=each(3, 4))")


def test_nothing_is_evaluated(tmp_path):
    marker = tmp_path / "marker"
    for spec in (
        f"scad(a=open({str(marker)!r}, 'w'))",
        f"open({str(marker)!r}, 'w').close()",
        "scad(a=abs(3))",
    ):
        with pytest.raises(wb.UsageError):
            specs.resolve("method", spec)
    assert not marker.exists()


@dataclass(frozen=True)
class Everything(wb.Metric):
    name = "everything"
    file: Path | None = None
    word: str = ""
    words: tuple[str, ...] = ()
    pair: tuple[int, float] = (1, 2)
    few: Annotated[tuple[int, ...], wb.Range(min_length=1, max_length=2)] = (1,)
    size: int | Literal["auto"] = "auto"
    count: Annotated[int, wb.Range(gt=0.5, le=1e6)] = 1
    even: Annotated[int, wb.Range(multiple_of=2)] = 2
    code: Annotated[str, wb.Range(pattern="^[A-Z]+$")] = "A"
    either: Annotated[float | str | None, wb.Range(gt=0), wb.Range(max_length=2)] = 1.0
    sloppy: float = None
    cap: float = float("inf")
    inner: wb.Penalty = field(default=wb.named("scad(a=3)"))

    def score(self, fit, replicate):
        return 0


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"file": "a/b.csv"}, {"file": Path("a/b.csv")}),
        ({"count": 1e6, "either": None}, {"count": 1_000_000, "either": None}),
        ({"even": 4, "code": "AB", "either": "ab"}, {"even": 4, "code": "AB", "either": "ab"}),
        ({"word": "lasso", "words": "id"}, {"word": "lasso", "words": ("id",)}),
        ({"pair": [3.0, 4], "size": 2.0}, {"pair": (3, 4.0), "size": 2, "sloppy": None, "cap": float("inf")}),
    ],
)
def test_values_take_their_annotated_types(given, expected):
    component = specs.one("metric", Everything(**given))
    assert repr({name: getattr(component, name) for name in expected}) == repr(expected)
    assert component.inner.a == 3


@pytest.mark.parametrize(
    "given", [{"pair": (1,)}, {"few": ()}, {"few": (1, 2, 3)}, {"word": 3}, {"size": "x"}]
)
def test_values_of_other_types_are_refused(given):
    with pytest.raises(wb.UsageError, match=f"{next(iter(given))} must be"):
        specs.one("metric", Everything(**given))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"count": 0}, "count must be a whole number > 0.5 and <= 1,000,000.0, not 0$"),
        ({"count": 1_000_001}, "count must be a whole number > 0.5"),
        ({"even": 3}, "even must be .* multiple of 2"),
        ({"code": "a"}, "code must be .* matching regex"),
        ({"either": 0}, "either must be a number > 0"),
        ({"either": "abc"}, "either must be"),
    ],
)
def test_values_out_of_range_are_refused_with_the_range(given, message):
    with pytest.raises(wb.UsageError, match=message):
        specs.one("metric", Everything(**given))


def test_a_bare_word_keeps_its_letters():
    assert notation.parse("f(µ_血压)").args[0].name == "µ_血压"


NAMES = st.sampled_from(["lasso", "scad", "sis", "cv", "a", "keep", "then", "tune", "lam", "label", "none"])
TREES = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(-3, 9), st.floats(allow_nan=False), st.text(max_size=4))
    | st.builds(notation.Call, NAMES),
    lambda inner: (
        st.lists(inner, max_size=3).map(tuple)
        | st.builds(notation.Call, st.sampled_from(["each", "repeat"]), st.tuples(inner, inner))
        | st.builds(
            notation.Call,
            NAMES,
            st.lists(inner, max_size=1).map(tuple),
            st.dictionaries(NAMES, inner, max_size=2).map(lambda pairs: tuple(pairs.items())),
        )
    ),
    max_leaves=6,
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(TREES)
def test_any_tree_reads_back_and_is_built_or_refused(tree):
    text = notation.render(tree)
    assert notation.parse(text) == tree
    try:
        entries = specs.resolve("method", text)
    except wb.UsageError:
        return
    assert all(isinstance(entry.component, wb.Method) for entry in entries)
