import os

import pytest
from hypothesis import HealthCheck, settings

# Tests run in parallel already; more threads per process only contend.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def send_workers_no_other_tests(request):
    """Workers get a copy of the user's package, which here would be the whole suite: 25 MB for each start."""
    from workbench.study.workers import modules

    every = modules._specs

    def needed(package):
        return [
            spec
            for spec in every(package)
            if ".test_" not in spec.name or spec.name == request.module.__name__
        ]

    # Not the test's own monkeypatch, which it may undo, and whose order of teardown this would change.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(modules, "_specs", needed)
        yield
