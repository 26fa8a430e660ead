"""Intervals and paired comparisons. Every interval is two-sided at 95%; an undefined value is NaN."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv

ALPHA = 0.05


@dataclass(frozen=True)
class Rate:
    """A count over its denominator, with an interval."""

    count: int
    total: int
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else math.nan

    def __str__(self) -> str:
        if not self.total:
            return "no cases"
        digits = max(1, len(str(self.total)) - 2)  # enough that a bound never rounds to 0 or 100
        bounds = f"{100 * self.low:.{digits}f}–{100 * self.high:.{digits}f}"
        return f"{self.value:.{digits}%} ({self.count}/{self.total}; {bounds})"


@dataclass(frozen=True)
class Difference:
    """The first system's rate minus the second's on the same cases, with an interval and a two-sided p-value."""

    value: float
    low: float
    high: float
    p_value: float

    @property
    def within_noise(self) -> bool:
        return not self.p_value < ALPHA or within_noise(self.low, self.high)

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "no cases"
        noise = ", within noise" if self.within_noise else ""
        return f"{100 * self.value:+.1f} points ({100 * self.low:+.1f} to {100 * self.high:+.1f}{noise})"


def within_noise(low: float, high: float) -> bool:
    """Whether a difference's interval fails to exclude zero, as an undefined one does."""
    return not (low > 0 or high < 0)


def rate(count: int, total: int) -> Rate:
    """A rate over independent cases, with the exact (Clopper-Pearson) interval; a zero count has an upper bound."""
    return Rate(int(count), int(total), *exact_interval(count, total))


def exact_interval(count: float, total: float) -> tuple[float, float]:
    """The Clopper-Pearson interval; both arguments may be fractional, as effective sample sizes are."""
    if not total:
        return math.nan, math.nan
    # statsmodels' proportion_confint gives the same, but importing it would add a second to every notebook.
    low = betaincinv(count, total - count + 1, ALPHA / 2) if count > 0 else 0
    high = betaincinv(count + 1, total - count, 1 - ALPHA / 2) if count < total else 1
    return float(low), float(high)


def clustered_rate(events: ArrayLike, clusters: ArrayLike) -> Rate:
    """A rate over cases that are independent only between clusters (weeks, tasks, the K samples of a case).

    This is the exact interval at the effective sample size, after Korn and Graubard (1998). A few events cannot show
    how alike a cluster's cases are, so the interval always reaches as far as it would with none, or with nothing else.
    """
    counts, sizes = _cluster_sums(events, clusters)
    if not sizes.size:
        return rate(0, 0)
    total, share = sizes.sum(), counts.sum() / sizes.sum()
    effective = fewest = independent_cases(clusters)
    if 0 < share < 1 and len(sizes) > 1:
        variance = ((counts - share * sizes) ** 2).sum() / total**2 * len(sizes) / (len(sizes) - 1)
        effective = float(np.clip(share * (1 - share) / variance if variance else total, fewest, total))
    low, high = exact_interval(share * effective, effective)
    unseen = 1 - (ALPHA / 2) ** (1 / fewest)
    return Rate(int(counts.sum()), int(total), min(low, 1 - unseen), max(high, unseen))


def independent_cases(clusters: ArrayLike, weights: ArrayLike | None = None) -> float:
    """What these cases are worth in independent ones, if the cases of a cluster are wholly alike."""
    sizes = np.bincount(pd.factorize(np.asarray(clusters))[0], weights).astype(float)
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def cluster_weights(n_clusters: int, resamples: int = 2000, seed: int = 0) -> NDArray[np.int64]:
    """How often each cluster is drawn in each bootstrap resample, shaped (resamples, clusters).

    `weights @ per_cluster_sums` gives every resample's totals at once; the same weights for two systems pair them.
    """
    return np.random.default_rng(seed).multinomial(n_clusters, np.full(n_clusters, 1 / n_clusters), size=resamples)


def percentile_interval(replicates: ArrayLike) -> tuple[float, float]:
    """The 2.5th and 97.5th percentiles of the defined replicates."""
    values = np.asarray(replicates, dtype=float)
    values = values[~np.isnan(values)]
    if not values.size:
        return math.nan, math.nan
    low, high = np.percentile(values, [100 * ALPHA / 2, 100 * (1 - ALPHA / 2)])
    return float(low), float(high)


def paired_difference(first: ArrayLike, second: ArrayLike, clusters: ArrayLike | None = None) -> Difference:
    """The difference between two systems' rates of an event on the same cases.

    The interval combines the intervals of the two ways to disagree (variance recovery, or MOVER), so that
    agreeing on a few cases does not give [0, 0]. The p-value flips the sign of whole clusters, which for
    single cases is McNemar's exact test.
    """
    one, other = np.asarray(first, dtype=bool), np.asarray(second, dtype=bool)
    if not one.size:
        return Difference(math.nan, math.nan, math.nan, math.nan)
    clusters = np.arange(one.size) if clusters is None else clusters
    gain, loss = clustered_rate(one & ~other, clusters), clustered_rate(other & ~one, clusters)
    spread = gain.value * (1 - gain.value) * loss.value * (1 - loss.value)
    correlation = -gain.value * loss.value / math.sqrt(spread) if spread else 0.0

    def margin(a: float, b: float) -> float:
        return math.sqrt(a**2 + b**2 - 2 * correlation * a * b)

    value = gain.value - loss.value
    return Difference(
        value,
        max(-1.0, value - margin(gain.value - gain.low, loss.high - loss.value)),
        min(1.0, value + margin(gain.high - gain.value, loss.value - loss.low)),
        _sign_flip_p_value(_cluster_sums(one.astype(int) - other, clusters)[0]),
    )


def _cluster_sums(values: ArrayLike, clusters: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    codes, _ = pd.factorize(np.asarray(clusters))
    return np.bincount(codes, np.asarray(values, dtype=float)).astype(float), np.bincount(codes).astype(float)


def _sign_flip_p_value(differences: NDArray[np.float64]) -> float:
    """The exact chance of a total this far from zero if each cluster's difference had a random sign."""
    from scipy.signal import convolve
    from scipy.stats import binom

    chances = np.ones(1)  # of each sum of the differences that come out positive
    for size, count in zip(
        *np.unique(np.abs(differences[differences != 0]).astype(int), return_counts=True), strict=True
    ):
        step = np.zeros(size * count + 1)
        step[::size] = binom.pmf(np.arange(count + 1), count, 0.5)
        chances = convolve(chances, step)
    smaller_side = int(min(differences[differences > 0].sum(), -differences[differences < 0].sum()))
    return float(np.clip(2 * chances[: smaller_side + 1].sum(), 0, 1))
