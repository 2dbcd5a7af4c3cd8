"""Rows that summarise other rows are skipped, and observations never are."""

import numpy as np
import polars as pl
import pytest
from table_files import says, written

import workbench as wb

STATISTICS = {
    "sum": lambda X: X.sum(axis=0),
    "mean": lambda X: X.mean(axis=0),
    "sd": lambda X: X.std(axis=0, ddof=1),
    "sem": lambda X: X.std(axis=0, ddof=1) / np.sqrt(len(X)),
    "n": lambda X: np.full(X.shape[1], len(X)),
    "min": lambda X: X.min(axis=0),
    "max": lambda X: X.max(axis=0),
    "median": lambda X: np.median(X, axis=0),
}


def observations(n=40, seed=0):
    return np.random.default_rng(seed).normal([50, 5, 150], [10, 8, 20], (n, 3)).round(1)


def numbered(X, first=0):
    return [[f"P{first + i:02}", *row] for i, row in enumerate(X)]


def summary(X, *names, label="Σ {}"):
    return [[label.format(name), *STATISTICS[name](X).round(2)] for name in names]


def read(tmp_path, rows, *, labels=True, **options):
    lines = (",".join(map(str, row[not labels :])) for row in [["who", "a", "b", "y"], *rows])
    return wb.read_table(written(tmp_path, "\n".join(lines)), "y", **options)


def layouts(X, label):
    rows, halves = numbered(X), [X[:17], X[17:]]
    total, *parts = (summary(part, "sum", label=label) for part in (X, *halves))
    means = [summary(half, "mean", "sd", label=label) for half in halves]
    return {
        "total": rows + total,
        "total first": total + rows,
        "mean and spread": rows + summary(X, "mean", "sd", "sem", label=label),
        "count first": rows + summary(X, "n", "mean", "sd", "min", "median", "max", label=label),
        "block first": summary(X, "mean", "sd", label=label) + rows,
        "subtotals": rows[:17] + parts[0] + rows[17:] + parts[1],
        "subtotals and total": rows[:17] + parts[0] + rows[17:] + parts[1] + total,
        "subtotals first": parts[0] + rows[:17] + parts[1] + rows[17:],
        "group means": rows[:17] + means[0] + rows[17:] + means[1],
    }


@pytest.mark.parametrize("label", ["Yhteensä {}", "", None])
@pytest.mark.parametrize("layout", layouts(observations(), ""))
def test_summaries_are_skipped_under_any_label_or_none(layout, label, tmp_path):
    X = observations()
    table = read(tmp_path, layouts(X, label or "")[layout], labels=label is not None)
    np.testing.assert_array_equal(np.column_stack([table.data.X, table.data.y]), X)
    assert says(table.notices, "Skipped", "summary")


def test_summaries_at_both_ends_and_by_group(tmp_path):
    X = observations()
    assert read(tmp_path, summary(X, "sum") + numbered(X) + summary(X, "mean")).data.n == 40
    rows = [["fm"[i % 2], *row] for i, row in enumerate(X)]
    by_group = summary(X[::2], "mean", label="women") + summary(X[1::2], "mean", label="men")
    assert read(tmp_path, rows + by_group).data.n == 40


def test_totals_of_frames_long_tables_and_decimal_commas(tmp_path):
    X = observations(12_000)
    assert wb.read_table(pl.DataFrame(np.vstack([X, X.sum(axis=0)]), ["a", "b", "y"]), "y").data.n == 12_000
    assert read(tmp_path, numbered(X) + summary(X, "mean", "sd")).data.n == 12_000
    text = "\n".join(";".join(map(str, row)) for row in ["waby", *layouts(X[:40], "x")["subtotals"]])
    assert wb.read_table(written(tmp_path, text.replace(".", ",")), "y").data.n == 40


def test_an_observation_at_the_mean_is_never_dropped(tmp_path):
    X = observations()
    X = np.vstack([X, X.mean(axis=0).round(1)])
    assert read(tmp_path, numbered(X)).data.n == 41
    assert read(tmp_path, numbered(X) + summary(X, "mean", "sd")).data.n == 41
    with pytest.raises(wb.UsageError, match=r"line 42.*the mean of other rows.*--summaries"):
        read(tmp_path, numbered(X), labels=False)
    assert read(tmp_path, numbered(X), labels=False, summaries="keep").data.n == 41
    assert read(tmp_path, numbered(X), labels=False, summaries="skip").data.n == 40


@pytest.mark.parametrize("labels", [True, False])
def test_a_total_that_no_longer_adds_up_stops_the_reading(labels, tmp_path):
    X = observations() + 20
    with pytest.raises(wb.UsageError, match=r"line 37.*arithmetic is not confirmed"):
        read(tmp_path, numbered(X[5:]) + summary(X, "sum"), labels=labels)


def ordinary_table(seed):
    """Numbers of many kinds, often sorted or collinear, with labels and gaps; and the expected columns."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([6, 12, 25, 60, 200]))
    common = rng.normal(size=n)
    kinds = [
        lambda: rng.normal(size=n),
        lambda: (50 + 10 * common + rng.choice([0, 1, 9]) * rng.normal(size=n)).round(rng.integers(3)),
        lambda: np.exp(2 * common + rng.normal(size=n) / 2).round(2),
        lambda: rng.poisson(rng.choice([0.3, 3, 300]), n),
        lambda: np.clip(3 + common + rng.normal(size=n) / 2, 1, 5).round(),
        lambda: rng.choice([100, 150, 200], n),
        lambda: 1000 + np.cumsum(rng.poisson(4, n)),
    ]
    pool = rng.choice(len(kinds), rng.integers(1, 4))
    X = np.column_stack([kinds[rng.choice(pool)]() for _ in range(rng.choice([2, 3, 5, 15]))]).astype(float)
    if rng.random() < 0.4:
        X = X[np.argsort(X[:, 0] * rng.choice([-1, 1]))]
    if n > 12 and rng.random() < 0.4:
        X[:, 1:][rng.random((n, X.shape[1] - 1)) < 0.05] = np.nan
    frame = pl.DataFrame(X, ["y", *(f"x{j}" for j in range(1, X.shape[1]))], orient="row").fill_nan(None)
    if rng.random() < 0.5:
        frame = frame.with_columns(site=np.resize(["total", "mean", "total", "Max"], n))
    used = frame.columns[1:]
    if rng.random() < 0.5:
        forms = rng.choice(["P{}", "ctl-{}", ""], n, p=[[1, 0, 0], [0.8, 0.2, 0], [0.93, 0, 0.07]][seed % 3])
        frame = frame.insert_column(
            0, pl.Series("patient_id", [form.format(i) for i, form in enumerate(forms)])
        )
    return frame, used


def test_ordinary_tables_lose_no_row_and_no_column(tmp_path):
    for seed in range(80):
        frame, used = ordinary_table(seed)
        frame.write_csv(tmp_path / "table.csv", separator=",\t"[seed % 2])
        table = wb.read_table(tmp_path / "table.csv", "y", family="gaussian")
        assert table.data.y.tolist() == frame["y"].to_list(), seed
        assert [variable.name for variable in table.variables] == used, seed


def test_the_top_answers_of_a_questionnaire_are_observations():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = np.clip(3 + rng.normal(size=(30, 1)) + rng.normal(size=(30, 15)) / 2, 1, 5).round()
        frame = pl.DataFrame(X[np.argsort(X.sum(axis=1))], orient="row")
        frame = frame.with_columns(site=pl.Series(["east", *["north", "south"] * 14, "west"]))
        assert wb.read_table(frame).data.n == 30, seed


@pytest.mark.parametrize("names", [["Mean", "SD"], ["Min", "Max"], ["Total"]], ids=str)
def test_a_row_that_is_called_a_summary_is_asked_about_though_its_arithmetic_fails(names, tmp_path):
    X = observations()
    rows = numbered(X) + [[name, *cells] for name, cells in zip(names, X + 0.3, strict=False)]
    with pytest.raises(wb.UsageError, match=rf"42.*starting with '{names[0]}'.*--summaries skip"):
        read(tmp_path, rows)
    assert read(tmp_path, rows, summaries="skip").data.n == 40
    assert read(tmp_path, rows, summaries="keep").data.n == len(rows)


def test_a_total_that_is_numbered_like_the_rows_is_asked_about(tmp_path):
    X = observations()
    with pytest.raises(wb.UsageError, match=r"line 42, starting with 'P40', could be the sum"):
        read(tmp_path, numbered(np.vstack([X, X.sum(axis=0).round(1)])))


def test_rows_to_predict_lose_only_certain_summaries():
    X = observations()
    fitted = wb.fit_table(pl.DataFrame(X, ["a", "b", "y"]), "y", "ols")
    for last, rows in ((X.sum(axis=0), 40), (X.mean(axis=0), 41)):
        assert len(fitted.prediction(pl.DataFrame(np.vstack([X, last]), ["a", "b", "y"])).frame) == rows


@pytest.mark.parametrize("labels", [True, False])
def test_many_subtotals_and_their_total(labels, tmp_path):
    X = observations(120).round() + 30
    groups = [numbered(X[at : at + 4], at) + summary(X[at : at + 4], "sum") for at in range(0, 120, 4)]
    table = read(tmp_path, [*(row for group in groups for row in group), *summary(X, "sum")], labels=labels)
    np.testing.assert_allclose(table.data.y, X[:, 2])
