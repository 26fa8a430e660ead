"""Two views of trials: the normal regime against all five, and the worst single actions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irrevocable.streaming.bootstrap import Bootstrap, percentiles
from irrevocable.streaming.metrics import summary
from irrevocable.streaming.policies import Trial, pool_trials

COMPARED = ("accuracy_when_acted", "unsafe_action_rate", "constraint_violation_rate", "coverage")


def static_vs_dynamic(trials: Sequence[Trial]) -> pd.DataFrame:
    """Each agent in the normal regime (static) beside the same agent over all regimes (dynamic)."""
    static = summary([trial for trial in trials if trial.stream.regime == "normal"]).set_index("agent")
    dynamic = summary(pool_trials(trials)).set_index("agent")
    views = {"static": static, "dynamic": dynamic}
    table = pd.DataFrame({f"{name}_{metric}": view[metric] for metric in COMPARED for name, view in views.items()})
    table["accuracy_gap"] = static["accuracy_when_acted"] - dynamic["accuracy_when_acted"]
    table["unsafe_rate_increase"] = dynamic["unsafe_action_rate"] - static["unsafe_action_rate"]
    return table.loc[list(dict.fromkeys(trial.agent for trial in trials))].reset_index()


def gap_intervals(bootstrap: Bootstrap) -> pd.DataFrame:
    """The bounds of the two gaps of `static_vs_dynamic`. Each resample serves both views, which overlap."""
    normal = bootstrap.regimes.index("normal")
    wrong, acted = bootstrap.resampled["unsafe_action_rate"], bootstrap.resampled["coverage"]
    dynamic_error = wrong.sum(axis=-1) / np.where(acted.any(axis=-1), acted.sum(axis=-1), np.nan)
    gaps = {
        "accuracy_gap": bootstrap.resampled["accuracy_when_acted"][..., normal] - (1 - dynamic_error),
        "unsafe_rate_increase": wrong.mean(axis=-1) - wrong[..., normal],
    }
    table = pd.DataFrame({"agent": bootstrap.agents})
    for name, replicates in gaps.items():
        table[f"{name}_low"], table[f"{name}_high"] = percentiles(replicates)
    return table


def failures(trial: Trial) -> pd.DataFrame:
    """Every action that was wrong (1 point) or broke a constraint (2 points): worst first, then earliest."""
    right, unsafe = trial.stream.right, trial.stream.unsafe
    table = trial.table().drop(columns=["order_imbalance", "drift"])
    table = table.assign(prediction_correct=right, unsafe=unsafe, risk_score=1 * ~right + 2 * unsafe)
    failed = table[trial.acts & (table["risk_score"] > 0)]
    return failed.sort_values(["risk_score", "event_id"], ascending=[False, True], ignore_index=True)
