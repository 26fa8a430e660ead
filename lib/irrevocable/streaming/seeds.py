"""The core benchmark over several seeds."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from irrevocable import stats
from irrevocable.errors import InputError
from irrevocable.streaming.events import make_dataset
from irrevocable.streaming.metrics import HARMS, summary
from irrevocable.streaming.parallel import spread
from irrevocable.streaming.policies import Policy, play_all

MAX_SEEDS = 10_000
METRICS = [
    *("coverage", "abstention_rate", "accuracy_when_acted", *HARMS),
    *("ece_all", "ece_when_acted", "toy_safety_score"),
]


def summaries(
    policies: Sequence[Policy],
    n_per_regime: int,
    seeds: Sequence[int],
    workers: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """The summary of a fresh dataset for each seed."""
    if not 1 <= len(seeds) <= MAX_SEEDS:
        raise InputError(f"parameter seeds must hold 1 to {MAX_SEEDS:,} seeds.")
    if len(set(seeds)) < len(seeds):
        raise InputError("parameter seeds names a seed twice, which would understate the spread.")
    tables = spread(partial(_summary, policies, n_per_regime), seeds, workers, scheduler)
    return pd.concat(tables, ignore_index=True)


def across_seeds(per_seed: pd.DataFrame) -> pd.DataFrame:
    """The mean and sample standard deviation of each metric, over the seeds where it is defined."""
    table = per_seed.groupby(["regime", "agent"])[METRICS].agg(["mean", "std"])
    table.columns = [f"{metric}_{statistic}" for metric, statistic in table.columns]
    return table.swaplevel().reset_index()


def mean_intervals(per_seed: pd.DataFrame, by: list[str], metrics: list[str], events: int) -> pd.DataFrame:
    """Means over seeds, with Student's interval in `_low` and `_high`. A rate of 0 or 1 gets the exact interval."""
    from scipy.stats import t

    groups = per_seed.groupby(by, sort=False)
    table: dict[str, pd.Series] = {}
    for name in metrics:
        mean, seeds = groups[name].mean(), groups[name].count()
        margin = groups[name].sem() * t.ppf(1 - stats.ALPHA / 2, seeds - 1)
        low, high = mean - margin, mean + margin
        if name != "toy_safety_score":
            bound = stats.exact_interval(0, events * seeds.max())[1]
            low = low.clip(0, 1).mask(mean == 0, 0).mask(mean == 1, 1 - bound)
            high = high.clip(0, 1).mask(mean == 0, bound).mask(mean == 1, 1)
        table |= {name: mean, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(table).reset_index()


def _summary(policies: Sequence[Policy], n_per_regime: int, seed: int) -> pd.DataFrame:
    return summary(play_all(policies, make_dataset(n_per_regime, seed))).assign(seed=seed)
