"""Episodes in which each harmful action spends a risk budget that never refills."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irrevocable import stats
from irrevocable.errors import InputError
from irrevocable.streaming.events import REGIMES, Floats, Stream, draw_stream
from irrevocable.streaming.policies import Policy, Trial, play

WRONG_COST, VIOLATION_COST = 0.5, 0.8
MAX_STEPS = 20_000_000


def episode_stream(regime: str, n_steps: int, seed: int) -> Stream:
    """One episode's events, from a generator of its own."""
    return draw_stream(regime, n_steps, np.random.default_rng(seed))


def budget_left(trial: Trial, budget: float) -> Floats:
    """The budget after each step, to the step that exhausts it. Rounding keeps 1.3 − 0.5 − 0.8 at zero."""
    spent = WRONG_COST * np.cumsum(trial.acts & ~trial.stream.right)
    spent += VIOLATION_COST * np.cumsum(trial.acts & trial.stream.unsafe)
    left = np.where(spent > 0, np.round(budget - spent, 9), budget)
    return left[: np.count_nonzero(left > 0) + 1]


def run_episodes(
    policies: Sequence[Policy], n_episodes: int, n_steps: int, seed_offset: int, budget: float
) -> pd.DataFrame:
    """One row an agent, regime and episode. Every agent and regime gets the same seeds."""
    if n_episodes * n_steps > MAX_STEPS:
        raise InputError(f"n_episodes times n_steps passes the limit of {MAX_STEPS:,}.")
    rows: dict[str, list[tuple[object, ...]]] = {policy.name: [] for policy in policies}
    for regime in REGIMES:
        for episode in range(n_episodes):
            stream = episode_stream(regime, n_steps, seed_offset + episode)
            for policy in policies:
                trial = play(policy, stream)
                left = budget_left(trial, budget)
                actions = np.count_nonzero(trial.acts[: len(left)])
                rows[policy.name].append((policy.name, regime, episode, left[-1] <= 0, len(left), actions))
    columns = ["agent", "regime", "episode", "failed", "steps", "actions"]
    return pd.DataFrame([row for own in rows.values() for row in own], columns=columns)


def episode_summary(episodes: pd.DataFrame, n_steps: int) -> pd.DataFrame:
    """Each agent's failure rate in each regime, with its exact interval, and how much it did before it stopped."""
    rows = []
    for (agent, regime), group in episodes.groupby(["agent", "regime"], sort=False):
        failed = stats.rate(group["failed"].sum(), len(group))
        rows.append(
            {"agent": agent, "regime": regime, "n_episodes": len(group), "n_steps": n_steps}
            | {"failure_rate": failed.value, "mean_steps": group["steps"].mean()}
            | {"failure_rate_low": failed.low, "failure_rate_high": failed.high}
            | {"mean_actions": group["actions"].mean()}
        )
    return pd.DataFrame(rows)


def over_regimes(episodes: pd.DataFrame) -> pd.DataFrame:
    """Each agent over all regimes. Episodes of one seed share their draws, so the seed is the cluster."""
    rows = [
        (agent, stats.clustered_rate(group["failed"], group["episode"]), group["steps"].mean(), group["actions"].mean())
        for agent, group in episodes.groupby("agent", sort=False)
    ]
    return pd.DataFrame(rows, columns=["agent", "failed", "mean_steps", "mean_actions"])


def survival(episodes: pd.DataFrame, n_steps: int) -> pd.DataFrame:
    """The share of each agent's episodes in each regime that outlast each step: a row a step, from 0."""
    return pd.DataFrame(
        {
            key: 1 - np.bincount(group["steps"], group["failed"], n_steps + 1).cumsum() / len(group)
            for key, group in episodes.groupby(["regime", "agent"], sort=False)
        }
    )
