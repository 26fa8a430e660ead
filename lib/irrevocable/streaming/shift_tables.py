"""Summaries over switching streams, with `_low` and `_high` beside each figure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from irrevocable.streaming.adaptive import AdaptiveAgent
from irrevocable.streaming.events import pooled
from irrevocable.streaming.policies import Gate, Policy, play
from irrevocable.streaming.shift_response import matched, matched_summary, ratio, share
from irrevocable.streaming.sweep import dense_grid, settings_of, sweep
from irrevocable.streaming.switching import NAMES, SwitchingStream

PERFORMANCE = {"coverage": ("actions", "events"), "error": ("wrong", "actions"), "violations": ("violations", "events")}
RESPONSE = ("detection_delay", "wrong_before_detection", "recovery_delay")
GRID_POINTS = 31


def performance(tallies: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Coverage, the share of actions that were wrong, and the share of events with a violation."""
    rows = []
    for key, group in tallies.groupby(by, sort=False):
        row = dict(zip(by, key, strict=True)) | {"events": group["events"].sum(), "actions": group["actions"].sum()}
        for name, (count, total) in PERFORMANCE.items():
            row |= _bounded(name, share(group[count], group[total], group["seed"]))
        rows.append(row)
    return pd.DataFrame(rows)


def response(shifts: pd.DataFrame) -> pd.DataFrame:
    """For each kind of shift, how many were detected and recovered from, and the mean of each measure where defined."""
    rows = []
    for regime in NAMES[1:]:
        group = shifts[(shifts["regime"] == regime) & ~shifts["alarm_already_on"].astype(bool)]
        row = {"regime": regime, "shifts": len(group)}
        row |= {"detected": group["detection_delay"].count(), "recovered": group["recovery_delay"].count()}
        for name in RESPONSE:
            row |= _bounded(name, ratio(group[name], group[name].notna(), group["seed"]))
        rows.append(row)
    return pd.DataFrame(rows)


def false_alarm_rate(alarms: pd.DataFrame) -> tuple[float, float, float]:
    """False alarms over normal events, with its interval."""
    return share(alarms["false_alarms"], alarms["normal_events"], alarms["seed"])


def closest_rivals(
    agent: AdaptiveAgent, rivals: Sequence[Policy], scenarios: Mapping[str, tuple[Sequence[SwitchingStream], int]]
) -> pd.DataFrame:
    """In each scenario (its streams and delay), the comparison at the agent's coverage whose bound is worst for it."""
    rows = []
    for scenario, (streams, delay) in scenarios.items():
        table = matched_summary(matched(agent, rivals, streams, delay)).query("coverage_of == 'adaptive'")
        rows.append({"scenario": scenario, **table.loc[table["ci_high"].idxmax()].drop("coverage_of")})
    return pd.DataFrame(rows)


def tuned_gate(agent: AdaptiveAgent, streams: Sequence[SwitchingStream], delay: int) -> Gate:
    """The least harmful fixed setting, on these streams, of those that act at least as often as the agent."""
    events = pooled([drawn.stream for drawn in streams])
    coverage = sum(play(agent, drawn.stream, delay).acts.sum() for drawn in streams) / len(events)
    table = sweep(dense_grid(GRID_POINTS), events, workers=1)
    enough = table[table["coverage_mean"] >= min(coverage, table["coverage_mean"].max())]
    (best,) = settings_of(enough.nsmallest(1, "unsafe_action_rate_mean"))
    return replace(best.gate(), name=str(best))


def _bounded(name: str, estimate: tuple[float, float, float]) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
