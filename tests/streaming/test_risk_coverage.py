from dataclasses import replace

import numpy as np
import pytest

from irrevocable.streaming.events import make_dataset
from irrevocable.streaming.policies import AGENTS, RISK_GATED, play, play_all, pool_trials
from irrevocable.streaming.risk_coverage import compare, preference, risk_curve

TRIALS = pool_trials(play_all(AGENTS, make_dataset(400, 9)))


def test_a_curve_worked_by_hand():
    assert list(risk_curve(np.array([False, True, False, True]))) == [0, 1 / 2, 1 / 3, 1 / 2]


def test_each_curve_passes_through_the_agents_own_point():
    for trial in TRIALS:
        levels, _ = compare([trial, TRIALS[0]], [trial.acts.mean()], 0, 9)
        assert levels["value"][0] == pytest.approx((~trial.stream.right)[trial.acts].mean())


def test_the_order_uses_no_outcome():
    stream = TRIALS[0].stream
    flipped = replace(stream, right=~stream.right)
    assert np.array_equal(preference(play(RISK_GATED, stream)), preference(play(RISK_GATED, flipped)))


def test_comparisons_are_paired():
    levels, pairs = compare(TRIALS[:3], [0.2, 1], 60, 9)
    pairs = pairs.set_index(["first", "second", "risk", "coverage"]).sort_index()
    assert (pairs.loc[("NaiveAgent", "ConfidenceThresholdAgent"), ["ci_low", "ci_high"]] == 0).all(axis=None)
    assert pairs.loc[("NaiveAgent", "RiskGatedAgent", "wrong", "0.2"), "ci_low"] > 0
    assert pairs.loc[("NaiveAgent", "RiskGatedAgent", "wrong", "1"), "within_noise"]
    assert (levels["ci_low"] < levels["ci_high"]).all()
