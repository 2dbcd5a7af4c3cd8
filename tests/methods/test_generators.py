import tracemalloc

import numpy as np
import pytest
from methods.cases import draw
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from workbench import specs

pytestmark = pytest.mark.filterwarnings("error")
J = np.arange(7)
GIVEN = [[1, -0.39, 0.23], [-0.39, 1, 0.5], [0.23, 0.5, 1]]
LOADINGS = np.where(J == 2, 1, np.sqrt(0.4))


def unit_diagonal(matrix):
    return np.where(np.eye(len(matrix)), 1, matrix)


COVARIANCES = {
    "linear(p=7, ": np.eye(7),
    "linear(p=7, rho=0.85, ": 0.85 ** np.abs(J - J[:, None]),
    "linear(p=7, rho=-0.5, ": (-0.5) ** np.abs(J - J[:, None]),
    "linear(p=7, rho=0.6, correlation=equal, ": unit_diagonal(np.full((7, 7), 0.6)),
    "linear(p=7, rho=-0.15, correlation=equal, ": unit_diagonal(np.full((7, 7), -0.15)),
    "linear(p=7, rho=0.7, correlation=block, block_size=3, ": unit_diagonal(
        0.7 * (J[:, None] // 3 == J // 3)
    ),
    f"linear(correlation={GIVEN}, ": np.array(GIVEN),
    "grouped(p=7, groups=2, group_size=3, jitter=0.2, ": (J[:, None] // 3 == J // 3) + np.diag(0.2 * (J < 6)),
    "hidden_variable(p=7, rho=0.4, ": unit_diagonal(np.outer(LOADINGS, LOADINGS)),
    "orthonormal(p=7, ": np.eye(7),
}


def facts(spec):
    return specs.one("generator", spec).describe(draw(spec)).facts


@pytest.mark.parametrize("start", COVARIANCES)
def test_rows_have_the_declared_covariance_and_signal(start):
    spec, sigma = f"{start}n=40000, beta=[2, -1], snr=3, intercept=5)", COVARIANCES[start]
    replicate = draw(spec)
    X, y, truth = replicate.train.X, replicate.train.y, replicate.truth
    assert_allclose(truth.covariance.times(np.eye(len(sigma))), sigma, atol=1e-12)
    # Five standard errors.
    assert_allclose(X.T @ X / 40000, sigma, atol=0.04)
    assert truth.beta @ sigma @ truth.beta / truth.sigma**2 == pytest.approx(3)
    noise = (y - X @ truth.beta - 5) / truth.sigma
    assert_allclose([noise.mean(), noise.var()], [0, 1], atol=0.035)

    true, scales = truth.beta != 0, np.sqrt(sigma.diagonal())
    C = sigma / np.outer(scales, scales)
    index = np.abs(C[~true][:, true] @ np.linalg.solve(C[true][:, true], np.sign(truth.beta[true]))).max()
    described = specs.one("generator", spec).describe(replicate).facts
    assert described["Irrepresentable index"] == pytest.approx(index, abs=1e-9)
    assert described["Signal-to-noise ratio"] == pytest.approx(3)


def test_known_designs_are_described():
    low = facts("linear(beta=[3.7, 1, 0, 2, 0, 0], sigma=3, rho=0.5)")
    assert (round(low["Signal-to-noise ratio"], 2), low["Irrepresentable condition"]) == (2.80, "holds")
    rows = unit_diagonal(np.pad(np.full((3, 3), -0.39), (0, 1), constant_values=0.23)).tolist()
    zou = facts(f"linear(beta=[5.6, 5.6, 5.6], correlation={rows})")
    assert (zou["Irrepresentable index"], zou["Irrepresentable condition"]) == (
        pytest.approx(0.69 / 0.22),
        "fails",
    )
    assert "Irrepresentable index" not in facts("linear(beta=[1, 1])")
    assert facts("linear(beta=[0, 0])")["Signal-to-noise ratio"] == 0


def test_noise_has_its_shape_and_the_stated_variance():
    from scipy import stats

    t = draw("linear(n=20000, beta=[0], sigma=2, noise=t, noise_df=4)").train.y
    assert stats.kstest(t, stats.t(4, scale=2 / np.sqrt(2)).cdf).pvalue > 0.001
    mixed = draw(
        "linear(n=20000, beta=[0], sigma=2, noise=contaminated, outliers=0.2, outlier_scale=4)"
    ).train.y
    assert stats.kstest(mixed, lambda y: 0.8 * stats.norm.cdf(y) + 0.2 * stats.norm.cdf(y / 4)).pvalue > 0.001


@pytest.mark.parametrize(
    ("family", "mean"), [("binomial", lambda e: 1 / (1 + np.exp(-e))), ("poisson", np.exp)]
)
def test_other_families(family, mean):
    replicate = draw(f"linear(n=40000, beta=[0.5, 0], intercept=-1, family={family})")
    X, y = replicate.train.X, replicate.train.y
    residuals = y - mean(0.5 * X[:, 0] - 1)
    assert_allclose([residuals.mean(), *(residuals @ X / 40000)], 0, atol=0.018)
    assert (replicate.truth.sigma, replicate.test.family.name) == (None, family)


def test_random_coefficients():
    spec = "linear(n=2, p=5000, beta=random(4000, floor=1.5, negative=0.4))"
    beta = draw(spec).truth.beta
    assert_array_equal(beta.nonzero()[0], np.arange(4000))
    assert np.abs(beta[:4000]).min() > 1.5
    assert np.abs(beta[:4000]).mean() == pytest.approx(1.5 + np.sqrt(2 / np.pi), abs=0.05)
    assert np.mean(beta[:4000] < 0) == pytest.approx(0.4, abs=0.04)
    assert_array_equal(beta, draw(spec).truth.beta)
    assert (beta != draw(spec, rep=1).truth.beta).any()
    scattered = draw("linear(n=2, p=5000, beta=random(10, floor=2, spread=0, at=anywhere))").truth
    assert_array_equal(np.abs(scattered.beta[scattered.support]), np.full(10, 2))
    assert scattered.support.max() > 10


def test_orthonormal_columns_are_exactly_so():
    X = draw("orthonormal(n=9, p=8)").train.X
    assert_allclose(X.T @ X / 9, np.eye(8), atol=1e-12)
    assert_allclose(X.mean(axis=0), 0, atol=1e-12)


def test_the_hidden_variable_is_true_and_uncorrelated_with_y():
    truth = draw("hidden_variable(p=10)").truth
    assert truth.support.tolist() == [0, 1, 2, 3]
    assert truth.covariance.times(truth.beta)[3] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    "start",
    [
        "linear(rho=0.5, ",
        "linear(rho=0.5, correlation=equal, ",
        "linear(rho=0.5, correlation=block, ",
        "grouped(",
        "hidden_variable(",
    ],
)
def test_a_hundred_thousand_columns_take_little_memory(start):
    facts(f"{start}n=10, p=40)")
    tracemalloc.start()
    try:
        described = facts(f"{start}n=10, p=100000, beta=repeat(1, 500), snr=2)")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "Irrepresentable index" in described
    assert peak < 4 * 8e6


def test_writing_out_a_default_names_the_same_scenario():
    texts = ["linear(p=4, beta=[1, 2])", "linear(beta=[1, 2, 0, 0], sigma=1)"]
    assert len({specs.identity(specs.one("generator", spec)) for spec in texts}) == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("linear(sigma=1, snr=2)", "not both"),
        ("linear(p=2, beta=[1, 2, 3])", "needs 3 columns"),
        ("linear(beta=random(3))", "give p"),
        ("linear(beta=[0, 0], snr=1)", "pure noise"),
        ("linear(family=binomial, sigma=2)", "no sigma"),
        ("linear(noise=t, noise_df=2)", "> 2"),
        ("linear(noise_df=5)", "noise=t"),
        ("linear(outliers=0.3)", "noise=contaminated"),
        ("linear(block_size=2)", "correlation=block"),
        ("linear(p=11, correlation=equal, rho=-0.1)", "above -0.1"),
        ("linear(beta=[1], correlation=[[1, 2], [2, 1]])", "positive definite"),
        ("linear(beta=[1], correlation=[[1, 0.2], [0.3, 1]])", "symmetric"),
        ("linear(p=8, correlation=[[1]])", "8 rows of 8"),
        ("linear(n=1000000, p=1000000)", "at most"),
        ("orthonormal(n=8)", "at least 9"),
        ("grouped(groups=9)", "do not fit"),
        ("hidden_variable(p=3)", "at least 4"),
        ("hidden_variable(beta=[1, -1])", "sum to 0"),
    ],
)
def test_impossible_designs_are_refused(spec, message):
    with pytest.raises(wb.UsageError, match=message):
        specs.one("generator", spec)


@pytest.mark.parametrize(
    ("beta", "values", "true"),
    [
        ("spaced(3)", [1, 0, 0, 1, 0, 0, 1], [0, 3, 6]),
        ("falling(3)", [10, 5.25, 0.5, 0, 0, 0, 0], [0, 1, 2]),
        ("decaying(4)", [1, 1, 1, 1, 0.5, 0.25, 0.125], [0, 1, 2, 3]),
        ("decaying(4), beta_floor=0.25", [1, 1, 1, 1, 0.5, 0.25, 0.125], [0, 1, 2, 3, 4, 5]),
        ("[0.1, -2], beta_floor=1", [0.1, -2, 0, 0, 0, 0, 0], [1]),
    ],
)
def test_coefficient_patterns_and_what_counts_as_true(beta, values, true):
    from workbench.analysis.coefficients import true_variables

    design = f"linear(p=7, sigma=0, beta={beta})"
    replicate = draw(design)
    assert replicate.truth.beta.tolist() == values
    assert replicate.truth.support.tolist() == true
    np.testing.assert_allclose(replicate.train.y, replicate.train.X @ values)
    results = wb.compare(["oracle"], design, ["exact_support"], reps=2, workers=0, progress=False)
    assert results.frame["value"].to_list() == [1, 1]
    assert true_variables(results.records)["column"].to_list() == true


def test_cauchy_noise_has_its_scale_and_no_test_error():
    replicate = draw("linear(n=20000, beta=[0], noise=cauchy, sigma=2)")
    assert np.median(np.abs(replicate.train.y)) == pytest.approx(2, rel=0.05)
    assert specs.one("metric", "test_mse").score(wb.Fit(np.zeros(1), 0.0), replicate) is None
    with pytest.raises(wb.UsageError, match="no variance"):
        draw("linear(noise=cauchy, snr=2)")


@pytest.mark.parametrize("margins", ["lognormal", "binary(0.1)"])
@pytest.mark.parametrize(
    "correlation",
    ["p=3", "p=3, rho=-0.7", "p=3, rho=0.6, correlation=block, block_size=2", f"correlation={GIVEN}"],
)
def test_other_margins_have_the_declared_moments(margins, correlation):
    replicate = draw(f"linear(n=100000, beta=[1], margins={margins}, {correlation})")
    X = replicate.train.X
    products = X[:, :, None] * X[:, None, :]
    errors = products.mean(axis=0) - replicate.truth.covariance.times(np.eye(3))
    assert (np.abs(errors) <= 5 * products.std(axis=0) / np.sqrt(len(X))).all()
    assert np.abs(X.mean(axis=0)).max() < 5 / np.sqrt(len(X))
    assert ((X**3).mean(axis=0) > 2).all()


def test_skewed_and_heteroscedastic_noise_keep_their_variance():
    skewed, unequal = (
        draw(f"linear(n=100000, p=2, beta=[0], sigma=2, noise={noise})").train
        for noise in ("lognormal", "heteroscedastic")
    )
    for y in (skewed.y, unequal.y):
        assert abs(y.mean()) < 5 * y.std() / np.sqrt(len(y))
        assert abs(np.mean(y**2) - 4) < 5 * np.std(y**2) / np.sqrt(len(y))
    assert np.mean((skewed.y / 2) ** 3) > 3
    assert np.std(unequal.y / unequal.X[:, -1]) == pytest.approx(2, rel=0.02)


def test_overdispersed_counts_are_negative_binomial():
    replicate = draw("linear(n=100000, beta=[0], family=poisson, intercept=1, overdispersion=0.5)")
    y = replicate.train.y
    assert_allclose([y.mean(), y.var()], [np.e, np.e + 0.5 * np.e**2], rtol=0.03)
    assert not replicate.truth.is_exact
    with pytest.raises(wb.UsageError, match="for counts"):
        draw("linear(family=cox, overdispersion=1)")


def test_observed_hides_cells_of_the_same_rows():
    whole, seen = draw("linear(n=2000)"), draw("observed(linear(n=2000), missing=0.2, columns=[1, 3])")
    for part in ("train", "validation", "test"):
        cells, full = getattr(seen, part).rows.cells(), getattr(whole, part)
        assert_allclose(np.isnan(cells).mean(axis=0), [0.2, 0, 0.2, 0, 0, 0, 0, 0], rtol=0.2)
        assert_array_equal(np.where(np.isnan(cells), full.X, cells), full.X)
        assert_array_equal(getattr(seen, part).y, full.y)
    assert (whole.truth.knows_error, seen.truth.knows_error) == (True, False)
    lost = np.isnan(draw("observed(categorical, missing=0.3)").train.rows.cells())
    assert_array_equal(lost[:, ::2], lost[:, 1::2])
    with pytest.raises(wb.UsageError, match="columns has 9"):
        draw("observed(linear, missing=0.1, columns=[9])")
