import numpy as np

import workbench as wb
from workbench.testing import check


def test_everything_offered_keeps_its_contract():
    check("varsel-workbench-example")


def test_omp_recovers_a_noiseless_model():
    X = np.random.default_rng(0).standard_normal((60, 100))
    beta = np.zeros(100)
    beta[[4, 50, 99]] = 3, -2, 1
    np.testing.assert_allclose(wb.fit(X, X @ beta, "omp").coef, beta, atol=1e-8)
