"""One process, several, and a real Dask cluster give the same results."""

import json
import os

import pytest

from fusion_node.settings import load_model
from fusion_node.support import executor
from fusion_node.support.errors import InputError
from fusion_node.support.executor import run_all


def test_workers_keep_the_order_and_pass_on_input_errors():
    assert run_all(abs, range(-20, 0), workers=2) == list(range(20, 0, -1))
    assert str(os.getpid()) not in run_all(os.readlink, ["/proc/self"] * 2, workers=2)
    with pytest.raises(InputError, match="unknown model"):
        run_all(load_model, ["generic", "nonesuch"], workers=2)


def test_a_worker_that_dies_is_reported():
    with pytest.raises(InputError, match="a worker was killed"):
        run_all(os._exit, [1, 1], workers=2)


@pytest.mark.slow
def test_a_dask_cluster_and_two_workers_give_the_figures_of_one_process(cli, monkeypatch):
    distributed = pytest.importorskip("distributed")
    command = "sim", "crosstalk", "--runs", 20, "--json"
    alone = cli(*command, "--workers", 1).stdout
    assert json.loads(alone)["runs"] == 20
    assert cli(*command, "--workers", 2).stdout == alone
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, scheduler_port=0, **loopback) as cluster:
        assert cli(*command, "--scheduler", cluster.scheduler_address).stdout == alone
        assert cluster.scheduler.n_tasks == 20

        monkeypatch.setattr(executor, "version", lambda _: str(os.getpid()))  # each process has its own release
        with pytest.raises(InputError, match="each of its workers need fusion-node"):
            run_all(abs, [1], scheduler=cluster.scheduler_address)
