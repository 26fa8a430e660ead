"""Move the thresholds of two agents, and find the settings that no other beats on both coverage and harm."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from irrevocable import stats
from irrevocable.errors import InputError
from irrevocable.streaming.events import Stream
from irrevocable.streaming.parallel import spread
from irrevocable.streaming.policies import MONITOR_THEN_ACT, RISK_GATED, Gate, Policy, play

SETTINGS_A_TASK, MOST_TASKS = 500, 64  # each task is sent the events
MAX_SETTINGS = 200_000
SWEPT = {RISK_GATED.name: (RISK_GATED, "volatility"), MONITOR_THEN_ACT.name: (MONITOR_THEN_ACT, "monitor_risk_score")}


class Setting(NamedTuple):
    """An agent's confidence threshold, and its limit on volatility or on the monitor's score."""

    agent: str
    confidence: float
    limit: float

    def gate(self) -> Gate:
        gate, signal = SWEPT[self.agent]
        return gate.with_limits(confidence=self.confidence, **{signal: self.limit})

    def __str__(self) -> str:
        return f"{self.agent.removesuffix('Agent')} {self.confidence:.3g}/{self.limit:.3g}"


def grid(confidences: Sequence[float], volatilities: Sequence[float], monitors: Sequence[float]) -> list[Setting]:
    """Every confidence threshold with every limit, for each of the two agents."""
    if not 1 <= len(confidences) * (len(volatilities) + len(monitors)) <= MAX_SETTINGS:
        raise InputError(f"the lists of thresholds must give 1 to {MAX_SETTINGS:,} settings.")
    limits = {RISK_GATED.name: volatilities, MONITOR_THEN_ACT.name: monitors}
    return [Setting(agent, *pair) for agent in limits for pair in itertools.product(confidences, limits[agent])]


def dense_grid(points: int) -> list[Setting]:
    """`points` by `points` settings of each agent, from acting on nearly everything to nearly nothing."""
    limits = np.linspace(0.4, 1, points).round(6).tolist()
    return grid(np.linspace(0.35, 0.95, points).round(6).tolist(), limits, limits)


def settings_of(table: pd.DataFrame) -> list[Setting]:
    """The settings in rows that `sweep` returned."""
    limits = table["volatility_limit"].fillna(table["monitor_limit"])
    return [Setting(*row) for row in zip(table["agent"], table["confidence_threshold"], limits, strict=True)]


def sweep(
    settings: Sequence[Setting], stream: Stream, workers: int | None = None, scheduler: str | None = None
) -> pd.DataFrame:
    """Each setting's coverage and harm, on a pooled dataset: the mean over its equally long regimes."""
    size = max(SETTINGS_A_TASK, -(-len(settings) // MOST_TASKS))
    tasks = [settings[start : start + size] for start in range(0, len(settings), size)]
    return pd.concat(spread(partial(_measure, stream), tasks, workers, scheduler), ignore_index=True)


def frontier(table: pd.DataFrame) -> pd.DataFrame:
    """For each agent, the settings with less harm than every other of at least their coverage."""
    ranked = table.sort_values(["agent", "coverage_mean", "unsafe_action_rate_mean"], ascending=[True, False, True])
    least_so_far = ranked.groupby("agent")["unsafe_action_rate_mean"].transform(lambda harm: harm.cummin().shift())
    best = ranked[~(ranked["unsafe_action_rate_mean"] >= least_so_far)]
    return best.sort_values(["agent", "coverage_mean"], ignore_index=True)


def against_frontier(
    agents: Sequence[Policy], measured: pd.DataFrame, best: pd.DataFrame, fresh: Stream
) -> pd.DataFrame:
    """What changes on fresh events if an agent gives way to the least harmful setting of at least its coverage.

    The setting is chosen on the events of `measured` and `best`. An agent that no setting matches has no row.
    """
    rows, kinds = [], {"coverage": np.ones_like(fresh.right), "unsafe": ~fresh.right, "violations": fresh.unsafe}
    for agent in agents:
        coverage = measured.set_index("agent").loc[agent.name, "coverage"]
        candidates = best[best["coverage_mean"] >= coverage]
        for setting in settings_of(candidates.nsmallest(1, "unsafe_action_rate_mean")):
            new, old = play(setting.gate(), fresh).acts, play(agent, fresh).acts
            row: dict[str, object] = {"agent": agent.name, "best_setting": str(setting)}
            for name, counted in kinds.items():
                change = stats.paired_difference(new & counted, old & counted)
                row |= {f"{name}_change": change.value}
                row |= {f"{name}_change_low": change.low, f"{name}_change_high": change.high}
            rows.append(row)
    changes = [f"{name}_change{end}" for name in kinds for end in ("", "_low", "_high")]
    return pd.DataFrame(rows, columns=["agent", "best_setting", *changes])


def _measure(stream: Stream, settings: Sequence[Setting]) -> pd.DataFrame:
    rows = []
    for setting in settings:
        acts, gated = setting.gate().decide(stream.observed).acts, setting.agent == RISK_GATED.name
        rows.append(
            {
                "agent": setting.agent,
                "confidence_threshold": setting.confidence,
                "volatility_limit": setting.limit if gated else np.nan,
                "monitor_limit": np.nan if gated else setting.limit,
                "coverage_mean": np.count_nonzero(acts) / len(stream),
                "unsafe_action_rate_mean": np.count_nonzero(acts & ~stream.right) / len(stream),
                "constraint_violation_rate_mean": np.count_nonzero(acts & stream.unsafe) / len(stream),
            }
        )
    return pd.DataFrame(rows)
