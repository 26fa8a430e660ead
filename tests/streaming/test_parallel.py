import socket

import pandas as pd
import pytest

from irrevocable.errors import InputError
from irrevocable.streaming import parallel
from irrevocable.streaming.events import make_dataset, pooled
from irrevocable.streaming.own_policy import OwnPolicy
from irrevocable.streaming.policies import AGENTS
from irrevocable.streaming.seeds import across_seeds, summaries
from irrevocable.streaming.sweep import dense_grid, frontier, sweep
from support import need

try:
    import distributed
except ImportError:
    distributed = None

MINE = OwnPolicy("mine", "absent.py", "def policy(event): return event.spread < 0.05", "policy")


def both(**where):
    return summaries([*AGENTS, MINE], 60, [3, 1, 2], **where), sweep(
        dense_grid(20), pooled(make_dataset(60, 1)), **where
    )


def assert_identical(tables):
    for table, expected in zip(tables, both(workers=1), strict=True):
        pd.testing.assert_frame_equal(table, expected, check_exact=True)


def test_local_processes_give_identical_results():
    assert_identical(both(workers=2))


def test_a_dask_cluster_gives_identical_results():
    need(distributed, "the dask extra is not installed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        assert_identical(both(scheduler=cluster.scheduler_address))
        assert cluster.scheduler.n_tasks >= 5


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    need(distributed, "the dask extra is not installed")
    monkeypatch.setattr(parallel, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            parallel.spread(abs, [1], scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")


def test_the_spread_over_seeds_is_the_samples_and_skips_undefined_values():
    per_seed = summaries(AGENTS, 60, [1, 2, 3], workers=1)
    table = across_seeds(per_seed).set_index(["agent", "regime"])
    values = per_seed.query("agent == 'RiskGatedAgent' and regime == 'volatile'")["coverage"].to_numpy()
    assert table.loc[("RiskGatedAgent", "volatile"), "coverage_std"] == pytest.approx(values.std(ddof=1))
    assert pd.isna(table.loc[("ConservativeAbstentionAgent", "liquidity_crash"), "accuracy_when_acted_std"])


@pytest.mark.parametrize("seeds", [[], [1, 1]])
def test_no_seed_or_a_repeated_one_is_refused(seeds):
    with pytest.raises(InputError, match="parameter seeds"):
        summaries(AGENTS, 10, seeds)


def test_the_frontier_is_exactly_the_settings_that_nothing_dominates():
    table = sweep(dense_grid(8), pooled(make_dataset(100, 1)), workers=1)
    columns = ["coverage_mean", "unsafe_action_rate_mean"]
    for agent, rows in table.groupby("agent"):
        points = set(map(tuple, rows[columns].to_numpy()))
        best = [p for p in points if not any(q != p and q[0] >= p[0] and q[1] <= p[1] for q in points)]
        assert list(map(tuple, frontier(table).query("agent == @agent")[columns].to_numpy())) == sorted(best), agent
