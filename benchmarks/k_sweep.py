"""The K-sweep against a plain Python loop over trials and cases, on synthetic votes."""

import random
from collections import Counter

import numpy as np

from benchmarks.harness import Result, cpu_seconds, linearity
from irrevocable.settlement.ensemble import OPTIONS, Ballots, threshold
from irrevocable.settlement.scoring import case_table
from irrevocable.settlement.suites import classic
from irrevocable.settlement.sweep import run_trials, sweep_table

K_VALUES, TRIALS, CASES, REPLIES = (1, 3, 5, 7), 1000, 600, 9


def synthetic_ballots(n_cases: int) -> Ballots:
    cases = case_table((classic() * n_cases)[:n_cases]).assign(cluster=np.arange(n_cases))
    return Ballots(cases, np.random.default_rng(0).integers(len(OPTIONS), size=(n_cases, REPLIES), dtype=np.int8))


def plain_loop(ballots: Ballots) -> list[float]:
    """Mean accuracy for each K, and no other figure of the sweep."""
    generator, means = random.Random(0), []
    cases = list(zip(ballots.votes.tolist(), ballots.labels.tolist(), strict=True))
    for k in K_VALUES:
        passes, needed = 0, threshold(k)
        for _ in range(TRIALS):
            for votes, label in cases:
                passes += Counter(generator.sample(votes, k))[label] >= needed
        means.append(100 * passes / (TRIALS * len(cases)))
    return means


def sweep(ballots: Ballots, trials: int) -> list[float]:
    """The whole table, with its exact means and intervals."""
    return list(sweep_table(ballots, run_trials(ballots, K_VALUES, trials, 0), 0, 0)["accuracy_pct"])


def measure() -> list[Result]:
    ballots, many = synthetic_ballots(CASES), synthetic_ballots(10 * CASES)
    expected: list[float] = []
    slow = cpu_seconds(lambda: expected.extend(plain_loop(ballots)), repeats=1)
    np.testing.assert_allclose(sweep(ballots, TRIALS), expected, atol=0.4)
    fast = cpu_seconds(lambda: sweep(ballots, TRIALS))
    detail = f"{CASES} cases, {TRIALS:,} trials, K = 1, 3, 5, 7: {fast:.3g} s against {slow:.3g} s"
    return [
        Result("K-sweep: times faster than a plain Python loop", slow / fast, detail, at_least=30),
        linearity("K-sweep: linear in cases", (CASES, fast), (10 * CASES, cpu_seconds(lambda: sweep(many, TRIALS)))),
        linearity(
            "K-sweep: linear in trials", (TRIALS, fast), (10 * TRIALS, cpu_seconds(lambda: sweep(ballots, 10 * TRIALS)))
        ),
    ]
