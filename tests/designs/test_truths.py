"""What a design says of itself is what a large sample of it shows."""

import numpy as np
import pytest
from methods.cases import draw
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import workbench as wb
from workbench import specs

pytestmark = pytest.mark.filterwarnings("error")
N = 100_000
TERMS = "terms=[product(1, 3, 0.8), square(4, -0.5), product(2, 3)]"
DESIGNS = [
    "linear(p=6, rho=0.7",
    "linear(p=6, rho=0.7, margins=t(12)",
    "linear(p=6, rho=-0.6, margins=binary(0.2)",
    "linear(p=6, rho=0.8, correlation=block, block_size=3, margins=genotype(0.2)",
    "linear(p=6, correlation=latent(2, share=0.8)",
    "linear(p=6, correlation=latent(2, share=0.8), margins=genotype(0.5), noise=heteroscedastic",
    "grouped(p=6, groups=2, group_size=2, jitter=0.3",
    "grouped(p=6, groups=2, group_size=2, jitter=0.1, margins=binary(0.3)",
    "hidden_variable(p=6",
    "categorical(factors=3, rho=0.7",
]


def assert_mean(values, expected):
    """Within five standard errors, for each of its columns."""
    error = np.abs(values.mean(axis=0) - expected)
    assert (error <= 5 * values.std(axis=0) / np.sqrt(len(values)) + 1e-12).all()


def described(spec):
    return specs.one("generator", spec).describe(draw(spec))


@pytest.mark.parametrize("start", DESIGNS)
def test_the_stated_truth_is_that_of_a_large_sample(start):
    replicate = draw(f"{start}, n={N}, beta=[1, -0.5], {TERMS}, snr=3, intercept=2)")
    X, y, truth = replicate.train.X, replicate.train.y, replicate.truth
    centred = X if truth.x_mean is None else X - truth.x_mean
    assert_mean(centred, 0)
    assert_mean(centred[:, :, None] * centred[:, None], truth.covariance.times(np.eye(6)))
    x = X.T
    eta = 2 + x[0] - 0.5 * x[1] + 0.8 * x[0] * x[2] - 0.5 * x[3] ** 2 + x[1] * x[2]
    if "hidden" in start:
        eta -= np.sqrt(0.5) * 0.5 * x[2]
    assert_allclose(truth.eta(X), eta, atol=1e-10)
    assert_mean((y - eta) ** 2, truth.sigma**2)
    assert_mean((eta - eta.mean()) ** 2, 3 * truth.sigma**2)
    # The normal equations, which define the best linear coefficients.
    left = eta - truth.intercept - X @ truth.beta
    assert_mean(left[:, None] * np.column_stack([np.ones(N), X]), 0)
    assert_mean(left**2, truth.misfit)
    assert truth.support.tolist() == [0, 1, 2, 3]
    fit = wb.Fit(np.full(6, 0.3), 1.0)
    errors = fit.eta(X) - eta
    assert_mean((errors - errors.mean()) ** 2, specs.one("metric", "model_error").score(fit, replicate))
    assert_mean((fit.eta(X) - y) ** 2, specs.one("metric", "test_mse").score(fit, replicate))
    assert "test" not in vars(replicate)


def test_tails_too_heavy_for_a_sample_agree_with_closed_forms():
    truth = draw("linear(p=3, beta=[0], terms=[square(1)], margins=t(5))").truth
    assert (truth.intercept, truth.misfit) == pytest.approx((1, stats.t(5).stats("k") + 2), rel=2e-4)

    C = 0.6 ** np.abs(np.arange(5) - np.arange(5)[:, None])

    def moment(*columns):
        """A product of shifted lognormals is a sum of lognormals."""
        signs = np.array(list(np.ndindex((2,) * len(columns))))
        inner = C[np.ix_(columns, columns)] - np.eye(len(columns))
        means = np.exp(((signs @ inner) * signs).sum(axis=1) / 2)
        return (-1.0) ** (len(columns) - signs.sum(axis=1)) @ means / (np.e - 1) ** (len(columns) / 2)

    pairs = [(0, 1), (2, 3), (3, 3)]
    spec = (
        "linear(p=5, rho=0.6, beta=[0], margins=lognormal, terms=[product(1, 2), product(3, 4), square(4)])"
    )
    truth = draw(spec).truth
    with_columns = np.array([sum(moment(*pair, k) for pair in pairs) for k in range(5)])
    slopes = np.linalg.solve(np.expm1(C) / (np.e - 1), with_columns)
    variance = sum(moment(*a, *b) - moment(*a) * moment(*b) for a in pairs for b in pairs)
    assert_allclose(truth.beta, slopes, atol=1e-6)
    assert truth.misfit == pytest.approx(variance - slopes @ with_columns, rel=1e-7)
    # A variable with no effect may help a linear fit, and still is not true.
    assert (truth.beta[4] != 0, truth.support.tolist()) == (True, [0, 1, 2, 3])


def test_margins_have_their_distributions():
    z = np.linspace(-7, 7, 1001)
    t = specs.one("generator", "linear(margins=t(3))").margins
    assert_allclose(t.of(z), -np.sign(z) * stats.t(3).ppf(stats.norm.sf(abs(z))) / np.sqrt(3), 1e-6, 1e-7)
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    products = t.of(nodes)[:, None] * t.of(0.8 * nodes[:, None] + 0.6 * nodes)
    assert t.correlation(np.array(0.8)) == pytest.approx(weights @ products @ weights / (2 * np.pi), 1e-5)
    x = draw(f"linear(n={N}, beta=[1], margins=genotype(0.1))").train.X
    assert_mean(np.isclose(x * np.sqrt(0.18) + 0.2, [0, 1, 2]), [0.81, 0.18, 0.01])


def test_latent_factors_beyond_one_period_of_loadings():
    spec = "linear(n=2, p=600, beta=[1], correlation=latent(3, 0.7), margins={})"
    normal, binary = (draw(spec.format(m)).truth.covariance for m in ("normal", "binary"))
    C, root = normal.times(np.eye(600)), normal.correlate(np.eye(600))
    assert_allclose(root.T @ root, C, atol=1e-12)
    assert_allclose(np.linalg.eigvalsh(C)[:-3], 0.3)
    assert_allclose(binary.times(np.eye(600)), 2 / np.pi * np.arcsin(C.clip(-1, 1)), atol=1e-7)


@pytest.mark.parametrize(
    "family", ["binomial", "poisson", "poisson, overdispersion=0.5", "cox, censoring=0.3"]
)
def test_terms_act_in_every_family(family):
    spec = f"linear(n=20000, p=3, beta=[0.4], terms=[product(2, 3, 0.3)], margins=genotype, family={family})"
    replicate = draw(spec)
    data, x = replicate.train, replicate.train.X.T
    residuals = data.loss.neg_gradient(0.4 * x[0] + 0.3 * x[1] * x[2])
    assert_mean(residuals[:, None] * np.column_stack([*x, x[1] * x[2]]), 0)
    fit = wb.Fit(replicate.truth.beta, 0.0)
    scores = [
        specs.one("metric", name).score(fit, replicate) for name in ("l2_error", "shrinkage", "model_error")
    ]
    assert scores == [None, None, pytest.approx(0.09)]
    assert any("does not aim" in notice for notice in described(spec.replace("20000", "50")).notices)


@pytest.mark.parametrize(
    ("data", "headline"),
    [
        ("linear(terms=[square(1)])", "rpe"),
        ("observed(linear, outliers=0.1)", "rpe"),
        ("observed(linear, error=each(0, 0.3))", "test_mse"),
        ("linear(beta=[0.2, 0], family=each(binomial, cox))", "deviance"),
        ("observed(linear(beta=[0.2, 0], family=cox), error=0.5)", "concordance"),
        ("linear(beta=[0.2, 0], family=poisson, margins=t)", "model_error"),
        ("linear(beta=[0.2, 0], family=poisson, terms=[square(1, 0.5)])", "model_error"),
        ("linear(beta=[0.2, 0], family=poisson, terms=[product(1, 2, 0.9)])", "deviance"),
    ],
)
def test_the_default_headline_has_a_meaning(data, headline):
    results = wb.compare("mean_only", data, reps=2, workers=0, progress=False)
    assert results.records.study.metrics[0].label == headline
    assert results.frame.filter(metric=headline)["value"].null_count() == 0


def test_clusters_fill_the_first_blocks():
    beta = "beta=clustered(5, per_block=2, size=3)"
    for start in (
        "linear(p=12, correlation=block, block_size=4",
        "grouped(group_size=4",
        "categorical(levels=5",
    ):
        truth = draw(f"{start}, {beta})").truth
        assert (truth.support.tolist(), set(truth.beta)) == ([0, 1, 4, 5, 8], {0, 3})


def test_measurement_error_and_outliers():
    base = f"linear(n={N}, beta=[1, 1, 0])"
    clean, noisy = draw(base), draw(f"observed({base}, error=0.3, columns=[1, 3])")
    gross = draw(f"observed({base}, outliers=0.05, outlier_scale=4)")
    for part in ("train", "test"):
        errors = getattr(noisy, part).X - getattr(clean, part).X
        assert_mean(errors**2, [0.09, 0, 0.09])
        assert_mean(errors * getattr(clean, part).X, 0)
        assert_array_equal(getattr(noisy, part).y, getattr(clean, part).y)
    errors = gross.train.X - clean.train.X
    assert_mean(errors != 0, 0.05)
    assert_mean(errors[errors.any(axis=1)] ** 2, 16)
    assert_array_equal(gross.test.X, clean.test.X)
    assert (gross.truth.knows_error, noisy.truth.knows_error) == (True, False)


def test_sweeps_keep_common_random_numbers():
    def noise(settings):
        replicate = draw(f"linear(p=8, {settings})")
        return replicate.train.y - replicate.truth.eta(replicate.train.X)

    for settings in ("margins=t", "margins=genotype", "correlation=latent(3)", "terms=[square(1)]"):
        assert_allclose(noise(settings), noise("rho=0"), atol=1e-12)
    few, many = (draw(f"observed(error=0.3, outliers={share})").train.X for share in (0.1, 0.3))
    base = draw("observed(error=0.3)").train.X
    assert_array_equal(few[few != base], many[few != base])
    assert 0 < (few != base).sum() < (many != base).sum()
    alone, both = (draw(f"observed(missing=0.2, error={error})").train.rows.cells() for error in (0, 0.3))
    assert_array_equal(np.isnan(alone), np.isnan(both))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("linear(terms=[square(9)])", "column 9"),
        ("linear(terms=[product(1, 2), product(2, 1)])", "same columns"),
        ("linear(terms=[square(1)], margins=t(4))", "5 degrees"),
        ("linear(terms=[square(1)], margins=binary)", "constant"),
        ("categorical(terms=[product(1, 2)])", "constant"),
        ("orthonormal(terms=[square(1)])", "no terms"),
        ("linear(correlation=latent(2), rho=0.5)", "share="),
        ("linear(correlation=blok)", "Did you mean 'block'"),
        ("linear(p=20, beta=clustered(3))", "needs blocks"),
        ("linear(p=20, beta=clustered(5), correlation=block)", "needs 5 blocks"),
        ("linear(p=20, beta=clustered(6, 6), correlation=block)", "a block has 5"),
        ("grouped(beta=clustered(4))", "3 groups"),
        ("observed(categorical, error=0.1)", "only levels"),
    ],
)
def test_impossible_designs_are_refused(spec, message):
    with pytest.raises(wb.UsageError, match=message):
        draw(spec)


def test_no_bias_is_shown_where_no_linear_fit_aims_at_the_truth():
    design = "linear(n=60, beta=[1, 0], terms=[square(1, 0.5)], family=each(gaussian, binomial))"
    results = wb.compare("ols", design, "sensitivity", reps=2, workers=0)
    numeric, yes_no = (scenario.label for scenario in results.records.study.scenarios)
    assert set(results.coefficients().frame["scenario"]) == {numeric}
    assert results.frame.filter(scenario=yes_no)["value"].null_count() == 0
