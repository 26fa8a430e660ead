"""Percentile intervals from resampling events within each regime. Agents share each resample, which pairs them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from irrevocable import stats
from irrevocable.errors import InputError
from irrevocable.streaming.events import CONFIDENCE_BINS, Floats
from irrevocable.streaming.metrics import N_COUNTS, from_sums, hazards, overconfidence, sums
from irrevocable.streaming.policies import Trial

Resamples = Annotated[int, Field(ge=0, le=100_000)]

N_SUMS = N_COUNTS + CONFIDENCE_BINS
SEED_OFFSET = 999
BATCH = 50  # resamples held at a time
DRAWS_A_CALL = 2**15
SLICE = 512  # events multiplied at a time, so that the work stays in the processor's cache
MAX_DRAWS = 10**10
GRAIN = 2.0**-30  # sums of multiples of this are exact, so no processor's order of addition shows in a result


@dataclass(frozen=True)
class Bootstrap:
    """The sums of `metrics.sums` over n events a regime, as measured and in each resample."""

    agents: list[str]
    regimes: list[str]
    n: int
    measured_sums: Floats
    resampled_sums: Floats

    @cached_property
    def measured(self) -> dict[str, Floats]:
        """Each metric, shaped (agents, regimes)."""
        return from_sums(self.measured_sums, self.n)

    @cached_property
    def resampled(self) -> dict[str, Floats]:
        """Each metric, shaped (resamples, agents, regimes)."""
        return from_sums(self.resampled_sums, self.n)

    def pooled(self, regimes: Iterable[str]) -> "Bootstrap":
        """The same resamples, with the events of these regimes taken as one."""
        places = [self.regimes.index(name) for name in regimes]
        measured = self.measured_sums[:, places].sum(axis=-2, keepdims=True)
        resampled = self.resampled_sums[:, :, places].sum(axis=-2, keepdims=True)
        return Bootstrap(self.agents, ["all"], self.n * len(places), measured, resampled)

    def mean(self, metric: str, agent: str) -> tuple[float, Floats]:
        """An agent's mean over the regimes: as measured, and in each resample."""
        place = self.agents.index(agent)
        return self.measured[metric][place].mean(), self.resampled[metric][:, place].mean(axis=-1)


def resample(trials: Sequence[Trial], resamples: int, seed: int) -> Bootstrap:
    """Resample the trials of several agents on the same equally long streams."""
    agents = list(dict.fromkeys(trial.agent for trial in trials))
    streams = sorted({trial.stream for trial in trials}, key=lambda stream: stream.regime)
    n = len(streams[0])
    check_size(resamples, n * len(streams))
    rng = np.random.default_rng(seed + SEED_OFFSET)
    groups = [[trial for trial in trials if trial.stream is stream] for stream in streams]
    measured = np.stack([[sums(trial.stream, trial.acts) for trial in group] for group in groups], axis=-2)
    resampled = np.stack([_resampled_sums(group, resamples, rng) for group in groups], axis=-2)
    return Bootstrap(agents, [stream.regime for stream in streams], n, measured, resampled)


def check_size(resamples: int, events: int) -> None:
    """Refuse a bootstrap that would run for hours."""
    if resamples * events > MAX_DRAWS:
        raise InputError(f"{resamples:,} resamples of {events:,} events pass the limit of {MAX_DRAWS:,} draws.")


def draw_counts(n: int, resamples: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """How often each of n events is drawn, for a batch of resamples at a time. No count comes near 256."""
    together = max(1, DRAWS_A_CALL // n)
    for done in range(0, resamples, BATCH):
        counts = np.empty((min(BATCH, resamples - done), n), dtype=np.uint8)
        for start in range(0, len(counts), together):
            rows = counts[start : start + together]
            for row, drawn in zip(rows, rng.integers(0, n, rows.shape), strict=True):
                row[:] = np.bincount(drawn, minlength=n)
        yield counts


def percentiles(replicates: Floats) -> tuple[Floats, Floats]:
    """`stats.percentile_interval` along the first axis, for every other position at once."""
    ordered = np.sort(np.concatenate([replicates, np.full((1, *replicates.shape[1:]), np.nan)]), axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
    place = np.stack([last * stats.ALPHA / 2, last * (1 - stats.ALPHA / 2)])
    below, above = (np.take_along_axis(ordered, side(place).astype(int), axis=0) for side in (np.floor, np.ceil))
    low, high = below + (above - below) * (place % 1)
    return low, high


def _resampled_sums(trials: Sequence[Trial], resamples: int, rng: np.random.Generator) -> Floats:
    """`metrics.sums` of every agent in every resample: the product of draw counts and per-event terms."""
    slices = list(_terms(trials))
    totals = np.zeros((len(trials) * N_SUMS, resamples))
    for batch, counts in enumerate(draw_counts(len(trials[0].stream), resamples, rng)):
        for part, rows, terms in slices:
            totals[rows, batch * BATCH : (batch + 1) * BATCH] += terms @ counts[:, part].astype(float).T
    return totals.T.reshape(resamples, len(trials), N_SUMS)


def _terms(trials: Sequence[Trial]) -> Iterator[tuple[slice, np.ndarray, Floats]]:
    """For each slice of events, the sums that it adds to, and what each event adds.

    Events are taken in order of confidence bin, which leaves most sums untouched by any one slice.
    """
    stream = trials[0].stream
    order = np.argsort(stream.confidence_bin, kind="stable")
    bins = stream.confidence_bin == np.arange(CONFIDENCE_BINS)[:, None]
    kinds = np.vstack([np.ones(len(stream), dtype=bool), *hazards(stream).values(), bins]).take(order, axis=1)
    acts = np.array([trial.acts[order] for trial in trials])
    gaps = np.round(overconfidence(stream)[order] / GRAIN) * GRAIN
    for start in range(0, len(stream), SLICE):
        part = slice(start, start + SLICE)
        counted = (acts[:, None, part] & kinds[:, part]).reshape(len(trials) * N_SUMS, -1)
        rows = np.flatnonzero(counted.any(axis=1))
        yield part, rows, counted[rows] * np.where(rows[:, None] % N_SUMS < N_COUNTS, 1.0, gaps[part])
