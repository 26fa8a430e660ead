"""Synthetic hourly prices for the stablecoin tests."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2023-01-01", tz="UTC")
FIRST_MONDAY = pd.Timestamp("2023-01-30 23:00", tz="UTC")


def hours(weeks):
    """Exactly the hours that this many cases need."""
    return pd.date_range(START, periods=720 + 168 * weeks, freq="h", unit="s")


def flat(weeks=1, price=1.0):
    return pd.DataFrame({"close": price}, index=hours(weeks))


def noisy(weeks, seed):
    """Bars whose weeks differ in calm, so that every class occurs."""
    random, index = np.random.default_rng(seed), hours(weeks)
    scale = np.repeat(random.choice([2e-4, 2e-4, 1.5e-3, 9e-3], len(index) // 168 + 2), 168)[120 : 120 + len(index)]
    close = (1 + scale * random.standard_normal(len(index))).round(6)
    columns = {"open": np.r_[1, close[:-1]], "high": close + 1e-4, "low": close - 1e-4, "close": close}
    return pd.DataFrame(columns | {"volume_usd": random.exponential(1e6, len(index)).round()}, index=index).round(6)


def write_folder(folder, weeks=12, coins=("AAA", "BBB", "USDC", "DDD")):
    folder.mkdir()
    for seed, coin in enumerate(coins):
        noisy(weeks, seed).to_csv(folder / f"{coin}.csv", index_label="timestamp")
    return folder
