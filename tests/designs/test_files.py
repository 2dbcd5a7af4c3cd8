"""Designs that start from a file: a correlation matrix, or real predictors at a chosen size."""

import pickle

import numpy as np
import polars as pl
import pytest
from methods.cases import draw
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from workbench import specs
from workbench.study.run.replay import plan_from_specs

C = np.array([[1, 0.5, -0.125], [0.5, 1, 0.25], [-0.125, 0.25, 1]])
NAMES = ("a", "b", "c")
SAVED = {
    "bare": ("1,0.5,-0.125\n0.5,1,0.25\n-0.125,0.25,1\n", None),
    "savetxt": ("# made\n1.0e+00 5e-01 -1.25e-01\n5e-01 1.0e+00 2.5e-01\n-1.25e-01 2.5e-01 1.0e+00\n", None),
    "aligned": ("  1.000  0.500 -0.125\n  0.500  1.000  0.250\n -0.125  0.250  1.000\n", None),
    "header": ("a\tb\tc\n1\t0.5\t-0.125\n0.5\t1\t0.25\n-0.125\t0.25\t1\n", NAMES),
    "row names": ("a,1,0.5,-0.125\nb,0.5,1,0.25\nc,-0.125,0.25,1\n", NAMES),
    "write.csv": ('"","a","b","c"\n"a",1,0.5,-0.125\n"b",0.5,1,0.25\n"c",-0.125,0.25,1\n', NAMES),
    "write.table": ('"a" "b" "c"\n"a" 1 0.5 -0.125\n"b" 0.5 1 0.25\n"c" -0.125 0.25 1\n', NAMES),
    "write.table, numbered": ('"1" "2" "3"\n"1" 1 0.5 -0.125\n"2" 0.5 1 0.25\n"3" -0.125 0.25 1\n', None),
    "write.csv2": ("term;a;b;c\na;1,000;0,5;-0,125\nb;0,5;1;0,25\nc;-0,125;0,25;1\n", NAMES),
    "pandas": (",0,1,2\n0,1.0,0.5,-0.125\n1,0.5,1.0,0.25\n2,-0.125,0.25,1.0\n", None),
    "lower": ("1\n.5,1\n-.125,.25,1\n", None),
    "upper": (",a,b,c\r\na,1,0.5,−0.125\r\nb,,1,0.25\r\nc,NA,,1\r\n", NAMES),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("form", [*SAVED, "parquet"])
def test_a_matrix_is_read_as_people_save_it(folder, form):
    name, (text, names) = "c.parquet" if form == "parquet" else "c.txt", SAVED.get(form, ("", NAMES))
    (folder / name).write_bytes(text.encode())
    if form == "parquet":
        pl.DataFrame(C, schema=NAMES).write_parquet(name)
    replicate = draw(f"linear(beta=[1], correlation='{name}')")
    assert_array_equal(replicate.truth.covariance.times(np.eye(3)), C)
    assert replicate.train.names == names
    assert_array_equal(replicate.train.X, draw(f"linear(beta=[1], correlation={C.tolist()})").train.X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "not square"),
        ("1,0.5\n0.5,1\n0.1,0.1\n0.2,0.2\n", "not square"),
        ("1,0.5\n0.4,1\n", "symmetric, but row 1, column 2 has 0.5"),
        ("4,0.5\n0.5,1\n", "1 on its diagonal"),
        ("a,b\n1,high\n0.5,1\n", "line 2: column 'b' has 'high'"),
        ("a,b\n1,NA\nNA,1\n", "no correlation in row 1, column 2"),
        (",a,b\nb,1,0.5\na,0.5,1\n", "another order"),
        ("1,0.9,0.9\n0.9,1,0\n0.9,0,1\n", "positive definite.*by 0.785"),
        ("1,0.5\n0.5,1\n", "beta needs 3 columns"),
    ],
)
def test_a_bad_matrix_is_refused(folder, text, message):
    (folder / "c.csv").write_text(text)
    with pytest.raises(wb.UsageError, match=message):
        specs.one("generator", "linear(beta=[1, 1, 1], correlation='c.csv')").load()


@pytest.mark.parametrize("outer", ["{}", "observed({}, error=0.1)"])
def test_the_contents_of_the_file_identify_a_scenario_and_travel_with_it(folder, outer):
    def planned(name, n=30):
        spec = outer.format(f"linear(n={n}, p=2, beta=[1], correlation='{name}')")
        return plan_from_specs("ols", spec, folder / "study").job.scenarios[0]

    (folder / "study").mkdir()
    for name in ("c.csv", "copy.csv"):
        np.savetxt(folder / "study" / name, C)
    first, copy, larger = planned("c.csv"), planned("copy.csv"), planned("c.csv", 31)
    assert (first.key, first.entropy) == (copy.key, copy.entropy)
    assert first.entropy != larger.entropy
    np.savetxt(folder / "study" / "c.csv", (C + np.eye(3)) / 2)
    assert planned("c.csv").key != first.key
    (folder / "study" / "c.csv").unlink()
    sent = pickle.loads(pickle.dumps(first.generator)).replicate(wb.Streams(1, 0))
    assert_array_equal(sent.truth.covariance.times(np.eye(2)), C[:2, :2])


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    columns = {f"x{j}": 5 + (j + 1) * rng.lognormal(size=60) for j in range(12)}
    frame = pl.DataFrame({**columns, "site": rng.choice(list("abcd"), 60), "w": rng.uniform(1, 3, 60)})
    frame.write_csv("x.csv")
    return frame


def test_planted_takes_rows_and_columns_of_the_table(table):
    spec = "planted('x.csv', weights=w, keep=x3, variables=[x7], beta=[1], n={}, p={})"
    first, other, larger = draw(spec.format(20, 6)), draw(spec.format(20, 6), rep=1), draw(spec.format(30, 6))
    names = first.train.names
    assert (first.train.X.shape, first.validation.n, first.test.n) == ((20, 6), 20, 60)
    assert names == other.train.names
    assert {"x3", "x7"} <= set(names)
    assert [names[j] for j in first.truth.support] == ["x7"]
    drawn = [set(each.train.X[:, names.index("x7")]) for each in (first, other, larger)]
    assert drawn[1] != drawn[0] < drawn[2]
    rows = table.filter(pl.col("x7").is_in(drawn[0]))
    assert_array_equal(first.train.X[:, names.index("x3")], rows["x3"])
    assert_allclose(first.train.weights / first.train.weights.sum(), rows["w"] / rows["w"].sum())
    for p in range(2, 16):
        assert sum("site" in name for name in draw(spec.format(20, p)).train.names) in (0, 3)
    with pytest.raises(wb.UsageError, match="has 60 rows"):
        draw(spec.format(61, 6))


def test_terms_on_real_predictors(table):
    spec = "planted('x.csv', weights=w, variables=[x4, x2], beta=[1, 0], terms=[product(1, 2, 0.5)], n=30)"
    replicate = draw(spec)
    X, w, truth = replicate.test.X, table["w"].to_numpy() / table["w"].sum(), replicate.truth
    z = (X - w @ X) / np.sqrt(w @ (X - w @ X) ** 2)
    eta = z[:, 4] + 0.5 * z[:, 4] * z[:, 2]
    assert_allclose(truth.eta(X), eta, atol=1e-10)
    best, [misfit], *_ = np.linalg.lstsq(np.sqrt(w)[:, None] * np.c_[np.ones(60), X], np.sqrt(w) * eta)
    assert_allclose([truth.intercept, *truth.beta, truth.misfit], [*best, misfit], atol=1e-10)
    assert w @ (eta - w @ eta) ** 2 == pytest.approx(3 * truth.sigma**2)
    assert (truth.support.tolist(), truth.is_estimand) == ([2, 4], True)
    errors = draw(f"observed({spec}, error=0.5)").test.X - X
    assert (errors / np.sqrt(w @ (X - w @ X) ** 2)).std() == pytest.approx(0.5, rel=0.1)


def test_a_sweep_over_one_file_prints_only_what_its_scenarios_share(capsys):
    np.savetxt("c.txt", C)
    wb.compare("ols", "linear(beta=[1], correlation='c.txt', snr=each(1, 2))", reps=2, workers=0)
    printed = capsys.readouterr().err
    assert ("True variables: 1" in printed, "Signal-to-noise" in printed) == (True, False)
