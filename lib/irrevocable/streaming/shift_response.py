"""How policies fare on switching streams. The stream is the independent unit, so intervals resample whole streams."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from irrevocable import stats
from irrevocable.streaming.adaptive import AdaptiveAgent, Beliefs
from irrevocable.streaming.events import Flags
from irrevocable.streaming.policies import Feedback, Policy, Trial, play
from irrevocable.streaming.risk_coverage import preference, risk_curve
from irrevocable.streaming.switching import NAMES, SwitchingStream

THRESHOLDS = (2.0, 4.0, 6.0, 9.0)


def beliefs_of(agent: AdaptiveAgent, drawn: SwitchingStream, delay: int) -> Beliefs:
    """What the agent believed at each step of a stream."""
    return agent.beliefs(drawn.stream.observed, Feedback(drawn.stream.right, delay))


def tune(streams: Sequence[SwitchingStream], error_budget: float, delay: int) -> pd.DataFrame:
    """Each pair of alarm thresholds, with its mean area under the risk-coverage curve; the best comes first."""
    rows = []
    for raise_at, clear_at in itertools.product(THRESHOLDS, repeat=2):
        agent = AdaptiveAgent(error_budget, raise_at, clear_at)
        areas = [risk_curve(_wrong_in_order(agent, drawn, delay)[1]).mean() for drawn in streams]
        rows.append({"raise_at": raise_at, "clear_at": clear_at, "area": np.mean(areas)})
    return pd.DataFrame(rows).sort_values("area", kind="stable", ignore_index=True)


def tallies(policies: Sequence[Policy], streams: Sequence[SwitchingStream], delay: int) -> pd.DataFrame:
    """The events, actions, wrong actions and violations of each agent in each regime of each stream."""
    rows = []
    for drawn in streams:
        regimes = drawn.regime_of_each()
        within = {regime: regimes == regime for regime in NAMES}
        for policy in policies:
            acts = play(policy, drawn.stream, delay).acts
            flags = (True, acts, acts & ~drawn.stream.right, acts & drawn.stream.unsafe)
            for regime, here in within.items():
                rows.append((policy.name, drawn.seed, regime, *(np.count_nonzero(here & flag) for flag in flags)))
    return pd.DataFrame(rows, columns=["agent", "seed", "regime", "events", "actions", "wrong", "violations"])


def matched(
    agent: AdaptiveAgent, rivals: Sequence[Policy], streams: Sequence[SwitchingStream], delay: int
) -> pd.DataFrame:
    """The wrong actions of the agent and a rival when, in each stream, both take the same number of actions.

    That number is the rival's own in one row (`coverage_of` is "rival") and the agent's in another. Whichever must
    act more or less than it would follows its `preference`.
    """
    rows = []
    for drawn in streams:
        own_trial, own_wrong = _wrong_in_order(agent, drawn, delay)
        for rival in rivals:
            trial, wrong = _wrong_in_order(rival, drawn, delay)
            for whose, taken in (("rival", trial.acts.sum()), ("adaptive", own_trial.acts.sum())):
                counts = (len(wrong), taken, own_wrong[:taken].sum(), wrong[:taken].sum())
                rows.append((whose, rival.name, drawn.seed, *counts))
    columns = ["coverage_of", "rival", "seed", "events", "actions", "adaptive_wrong", "rival_wrong"]
    return pd.DataFrame(rows, columns=columns)


def matched_summary(per_stream: pd.DataFrame) -> pd.DataFrame:
    """Wrong actions per 1,000 events, and the adaptive agent's less the rival's with a paired interval."""
    rows = []
    for (whose, rival), group in per_stream.groupby(["coverage_of", "rival"], sort=False):
        thousands = group["events"] / 1000
        value, low, high = ratio(group["adaptive_wrong"] - group["rival_wrong"], thousands, group["seed"])
        rows.append(
            {"coverage_of": whose, "rival": rival, "coverage": group["actions"].sum() / group["events"].sum()}
            | {name: group[name].sum() / thousands.sum() for name in ("adaptive_wrong", "rival_wrong")}
            | {"difference": value, "ci_low": low, "ci_high": high, "within_noise": stats.within_noise(low, high)}
        )
    return pd.DataFrame(rows).sort_values("coverage_of", kind="stable", ignore_index=True)


def shifts(agent: AdaptiveAgent, streams: Sequence[SwitchingStream], delay: int) -> pd.DataFrame:
    """One row a shift whose outcomes all arrived before its stream ended.

    A shift is detected if one of its own outcomes raises the alarm; `alarm_already_on` marks those that could not be.
    `detection_delay` runs from its first event to the first decision under that alarm, and `wrong_before_detection`
    counts wrong actions in the shift until then, or in all of it where it is missed. `recovery_delay` runs from its
    end to the first decision with the alarm off, and is empty where the next shift came first.
    """
    rows = []
    for drawn in streams:
        on, raised = _alarm_by_outcome(agent, drawn, delay)
        harm = play(agent, drawn.stream, delay).acts & ~drawn.stream.right
        next_ends = drawn.spells["end"].shift(-1, fill_value=0)
        for (regime, start, end), calm_end in zip(drawn.spells.itertuples(index=False), next_ends, strict=True):
            if regime == "normal" or end > len(on):
                continue
            already = bool(on[start - 1])
            detection = np.nan if already else _first(raised[start:end]) + delay + 1
            recovery = _first(~on[end:calm_end]) + delay + 1 if on[start:end].any() else np.nan
            before = harm[start : int(np.fmin(start + detection, end))].sum()
            rows.append((drawn.seed, regime, start, end, already, detection, before, harm[start:end].sum(), recovery))
    measures = ["detection_delay", "wrong_before_detection", "wrong_in_shift", "recovery_delay"]
    return pd.DataFrame(rows, columns=["seed", "regime", "start", "end", "alarm_already_on", *measures])


def false_alarms(agent: AdaptiveAgent, streams: Sequence[SwitchingStream], delay: int) -> pd.DataFrame:
    """For each stream, the outcomes of normal events that arrived, and how many of them raised the alarm."""
    rows = []
    for drawn in streams:
        _, raised = _alarm_by_outcome(agent, drawn, delay)
        normal = drawn.regime_of_each()[: len(raised)] == "normal"
        rows.append((drawn.seed, normal.sum(), (raised & normal).sum()))
    return pd.DataFrame(rows, columns=["seed", "normal_events", "false_alarms"])


def ratio(top: pd.Series, bottom: pd.Series, seeds: pd.Series) -> tuple[float, float, float]:
    """The ratio of two totals, with an interval from resampling whole streams; one stream gives no interval."""
    sums = pd.DataFrame({"top": top, "bottom": bottom}).astype(float).groupby(seeds).sum().to_numpy()
    if not sums[:, 1].sum():
        return np.nan, np.nan, np.nan
    tops, bottoms = (stats.cluster_weights(len(sums)) @ sums).T
    replicates = tops[bottoms > 0] / bottoms[bottoms > 0] if len(sums) > 1 else []
    return sums[:, 0].sum() / sums[:, 1].sum(), *stats.percentile_interval(replicates)


def share(count: pd.Series, total: pd.Series, seeds: pd.Series) -> tuple[float, float, float]:
    """`ratio` for a rate. A rate of 0 or 1 gets the exact interval that treats each event as independent."""
    value, low, high = ratio(count, total, seeds)
    return (value, *stats.exact_interval(count.sum(), total.sum())) if value in (0, 1) else (value, low, high)


def _wrong_in_order(policy: Policy, drawn: SwitchingStream, delay: int) -> tuple[Trial, Flags]:
    trial = play(policy, drawn.stream, delay)
    doubt = beliefs_of(policy, drawn, delay).error if isinstance(policy, AdaptiveAgent) else None
    return trial, ~drawn.stream.right[preference(trial, doubt)]


def _alarm_by_outcome(agent: AdaptiveAgent, drawn: SwitchingStream, delay: int) -> tuple[Flags, Flags]:
    """For each outcome that arrived: whether the alarm was on after it, and whether it switched the alarm on."""
    on = beliefs_of(agent, drawn, delay).alarm[delay + 1 :]
    return on, np.diff(on.astype(int), prepend=0) > 0


def _first(flags: Flags) -> float:
    return float(flags.argmax()) if flags.any() else np.nan
