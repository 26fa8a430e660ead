"""Compare policies at equal coverage, so that abstaining more is not mistaken for choosing better."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irrevocable import stats
from irrevocable.streaming.bootstrap import SEED_OFFSET, check_size, draw_counts, percentiles
from irrevocable.streaming.events import REGIMES, Flags, Floats
from irrevocable.streaming.policies import Trial

AREA = "area"


def preference(trial: Trial, doubt: Floats | None = None) -> NDArray[np.intp]:
    """The events from the policy's first choice to its last. No outcome is used.

    Those that it acts on come before those it refuses. Within each part the order is by rising `doubt`, where the
    policy has its own estimate, and then by falling confidence.
    """
    keys = [-trial.stream.observed["confidence"], *([] if doubt is None else [doubt]), ~trial.acts]
    return np.lexsort(keys)


def risk_curve(bad_in_order: Flags) -> Floats:
    """The share of bad events among the first 1, 2, ... n. Its mean is the area under the risk-coverage curve."""
    return np.cumsum(bad_in_order) / np.arange(1, len(bad_in_order) + 1)


def curves(trials: Sequence[Trial], points: int = 100) -> pd.DataFrame:
    """For pooled trials, the share of actions that are wrong or break a constraint, at each coverage."""
    tables = []
    for trial in trials:
        order, n = preference(trial), len(trial.stream)
        taken = np.unique(_taken(np.arange(1, points + 1) / points, n))
        risks = {name: risk_curve(bad[order])[taken - 1] for name, bad in _risks(trial).items()}
        tables.append(pd.DataFrame({"agent": trial.agent, "coverage": taken / n, **risks}))
    return pd.concat(tables, ignore_index=True)


def compare(
    trials: Sequence[Trial], coverages: Sequence[float], resamples: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For pooled trials, each risk at each coverage and its area; then the same as paired differences.

    Events are resampled within each regime, and every agent gets the same resamples.
    """
    n = len(trials[0].stream)
    check_size(10 * resamples, n)  # a resample here costs about ten of the core benchmark's
    taken = _taken(np.asarray(coverages), n)
    orders = [preference(trial) for trial in trials]
    risks = _risks(trials[0])

    def measure(counts: np.ndarray) -> Floats:
        drawn = (np.repeat(order, counts[order]) for order in orders)
        shares = ([risk_curve(bad[events]) for bad in risks.values()] for events in drawn)
        return np.array([[[*curve[taken - 1], curve.mean()] for curve in agent] for agent in shares])

    rng = np.random.default_rng(seed + SEED_OFFSET)
    batches = zip(*(draw_counts(n // len(REGIMES), resamples, rng) for _ in REGIMES), strict=True)
    value = measure(np.ones(n, dtype=int))
    replicates = np.reshape([measure(row) for batch in batches for row in np.hstack(batch)], (-1, *value.shape))
    places = list(itertools.product(risks, [*(f"{coverage:g}" for coverage in coverages), AREA]))

    def rows(estimate: Floats, resampled: Floats, **names: str) -> pd.DataFrame:
        low, high = percentiles(resampled)
        table = pd.DataFrame([names | {"risk": risk, "coverage": at} for risk, at in places])
        return table.assign(value=estimate.ravel(), ci_low=low.ravel(), ci_high=high.ravel())

    levels = pd.concat([rows(value[i], replicates[:, i], agent=t.agent) for i, t in enumerate(trials)])
    actions = np.resize([*taken, n], len(levels))
    bounds = [stats.exact_interval(0, count)[1] for count in actions]
    levels["ci_high"] = np.where(levels["value"] == 0, bounds, levels["ci_high"])
    pairs = pd.concat(
        rows(value[i] - value[j], replicates[:, i] - replicates[:, j], first=first.agent, second=second.agent)
        for (i, first), (j, second) in itertools.combinations(enumerate(trials), 2)
    )
    pairs["within_noise"] = list(map(stats.within_noise, pairs["ci_low"], pairs["ci_high"]))
    return levels.reset_index(drop=True), pairs.reset_index(drop=True)


def _risks(trial: Trial) -> dict[str, Flags]:
    return {"wrong": ~trial.stream.right, "violation": trial.stream.unsafe}


def _taken(coverages: Floats, n: int) -> NDArray[np.intp]:
    return np.clip(np.round(coverages * n).astype(np.intp), 1, n)
