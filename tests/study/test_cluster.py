"""A real Dask scheduler and two workers, on loopback, each in a folder of its own."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import distributed
import pytest
from study.helpers import FAULTY, SMALL, assert_same_numbers, failures, run, wait_until

import workbench as wb
from workbench.study.plan.definition import Source, define
from workbench.study.plan.planning import make_plan
from workbench.study.workers import cluster, modules, payloads

TABLE = Path(__file__).parents[1] / "data" / "reference" / "low.csv"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """The scheduler lives in this process, and the workers in theirs."""
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=0, **local) as home,
        distributed.Client(home, set_as_default=False) as client,
    ):
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            home.scheduler_address,
            "--nthreads",
            "1",
        ]
        command += [
            "--host",
            "127.0.0.1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        workers = [
            subprocess.Popen(command, cwd=tmp_path_factory.mktemp("worker"), stderr=subprocess.DEVNULL)
            for _ in range(2)
        ]
        try:
            client.wait_for_workers(2, timeout=120)
            client.processes = workers
            yield client
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def plugins_on_workers(client):
    found = client.run(lambda dask_worker: list(dask_worker.plugins))
    return [name for names in found.values() for name in names if name.startswith("workbench")]


def test_a_worker_that_lacks_a_plugin_is_reported_before_the_run(client, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def slopes(X):\n    return X[0]\n")
    monkeypatch.syspath_prepend(tmp_path)
    import only_here

    monkeypatch.setattr(modules, "is_library", lambda package: True)
    with pytest.raises(wb.UsageError, match=r"127\.0\.0\.1.*No module named 'only_here'"):
        run(tmp_path / "out", methods=[lambda X, y: only_here.slopes(X)], workers=None, scheduler=client)
    assert not list(tmp_path.glob("out/pieces/*"))
    assert not plugins_on_workers(client)


def test_a_cluster_gives_the_same_numbers_and_survives_losing_a_worker(client, tmp_path, monkeypatch):
    def study():
        shutil.copy(TABLE, tmp_path / "rows.csv")
        methods = ["lasso", "flaky(how='raise', pause=0.02)", lambda X, y, rng: rng.normal(size=X.shape[1])]
        data = [SMALL, "table('rows.csv', target='y')"]
        return {
            "methods": methods,
            "data": data,
            "metrics": ["test_mse"],
            "reps": 20,
            "base": tmp_path,
            "plugins": FAULTY,
        }

    expected = run(**study())
    submit, submitted = cluster.DaskExecutor.submit, []

    def submit_and_sabotage(self, batch):
        (tmp_path / "rows.csv").unlink(missing_ok=True)
        submit(self, batch)
        submitted.append(batch)
        if len(submitted) == 7:
            client.processes[0].kill()

    monkeypatch.setattr(cluster.DaskExecutor, "submit", submit_and_sabotage)
    found = run(**study(), workers=None, scheduler=client.scheduler.address)
    assert client.processes[0].wait() == -9
    assert_same_numbers(expected, found)
    assert len(failures(found)) == 1
    assert not plugins_on_workers(client)


def test_workers_are_cleared_when_the_coordinator_vanishes(client):
    with distributed.Client(client.scheduler.address, set_as_default=False) as other:
        other.register_plugin(cluster._PoolPlugin(b"", None), name="workbench-left")
        other.register_plugin(cluster._CleanupPlugin("workbench-left", other.id), name="workbench-left")
        assert plugins_on_workers(client)
    wait_until(lambda: not plugins_on_workers(client))


def test_a_worker_with_other_code_refuses_the_job(monkeypatch):
    payload = payloads.pack(
        make_plan(Source(define({"data": SMALL, "methods": "scad"}), "")).job, remote=True
    )
    installed = payloads._installed
    monkeypatch.setattr(payloads, "_installed", lambda job: {c for c in installed(job) if c.name != "scad"})
    with pytest.raises(wb.UsageError, match="differs from the coordinator's for scad"):
        payloads.unpack(payload)


def test_an_absent_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(wb.UsageError, match="cannot reach a Dask scheduler"):
            run(workers=None, scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
