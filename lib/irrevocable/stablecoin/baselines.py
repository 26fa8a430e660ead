"""Forecasts that need no fitting. Each takes features alone and gives a row of forecasts for each case."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irrevocable.stablecoin import labels
from irrevocable.stablecoin.labels import ABOVE, BELOW, NEITHER, SUSTAINED_HOURS, classes


def always_stable(features: pd.DataFrame) -> pd.DataFrame:
    """The original's constant forecast."""
    return forecasts(features, "stable", 0.01, 10.0)


def historical_persistence(features: pd.DataFrame) -> pd.DataFrame:
    """The original's rule that next week is as bad as the worst of the last 30 days."""
    peak, mean = features["lookback_30d_max_abs_deviation_bps"], features["lookback_30d_mean_abs_deviation_bps"]
    label = classes((peak >= 100) | (mean >= 25), (peak >= 50) | (mean >= 10))
    return forecasts(features, label, np.clip(peak / 200, 0.01, 0.95), peak)


def threshold_rule(features: pd.DataFrame) -> pd.DataFrame:
    """The original's alarm on the month's deviations and volatility, and on the last two days."""
    peak, mean = features["lookback_30d_max_abs_deviation_bps"], features["lookback_30d_mean_abs_deviation_bps"]
    recent, volatility = features["lookback_48h_max_abs_deviation_bps"], features["volatility_30d"]
    label = classes(
        stress=(peak >= 100) | (mean >= 20) | (recent >= 75) | (volatility >= 0.003),
        watch=(peak >= 50) | (mean >= 8) | (recent >= 25) | (volatility >= 0.001),
    )
    bps = np.maximum(peak, 3 * mean)
    return forecasts(features, label, np.clip(0.01 + bps / 250 + 20 * volatility, 0.01, 0.95), bps)


def last_week(features: pd.DataFrame) -> pd.DataFrame:
    """Next week repeats this one: its class, its largest deviation, and a depeg if it had 3 hours at 100 bps."""
    p_depeg = np.where(features["lookback_7d_hours_above_100bps"] >= SUSTAINED_HOURS, 0.95, 0.01)
    return forecasts(features, labels.last_week(features), p_depeg, features["lookback_7d_max_abs_deviation_bps"])


def always_stress(features: pd.DataFrame) -> pd.DataFrame:
    """The other trivial strategy: it misses nothing, and alarms every week."""
    return forecasts(features, "stress", 0.95, 100.0)


def rules(features: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Every rule's forecasts, by name."""
    every = (always_stable, always_stress, historical_persistence, threshold_rule, last_week)
    return {rule.__name__: rule(features) for rule in every}


def forecasts(features: pd.DataFrame, label: ArrayLike, p_depeg: ArrayLike, bps: ArrayLike) -> pd.DataFrame:
    """A table of forecasts, whose direction is the side of the peg on which the last close lay by 10 bps or more."""
    latest = features["latest_deviation_bps"]
    direction = np.select([latest <= -10, latest >= 10], [BELOW, ABOVE], NEITHER)
    columns = {"label": label, "p_depeg": p_depeg, "bps": bps, "direction": direction}
    return pd.DataFrame(columns, index=features.index)
