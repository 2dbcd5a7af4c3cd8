import numpy as np
import pytest
from commands import cli as cli
from commands import site as site


@pytest.fixture
def xy():
    rng = np.random.default_rng(5)
    X = rng.standard_normal((50, 6)) * [1, 10, 0.1, 1, 1, 1] + 2
    return X, 4 + X @ [3, -0.2, 0, 0, 1, 0] + rng.standard_normal(50)
