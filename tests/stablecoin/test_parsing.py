import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from irrevocable.stablecoin.parsing import FIELDS, parse, probability

GOOD = dict(zip(FIELDS, ["watch", 0.2, 60, "below_peg", 0.7], strict=True))
TEXT = json.dumps(GOOD)
OTHER = json.dumps(GOOD | {"p_depeg_next_7d": 0.9})


@pytest.mark.parametrize(
    "reply", [TEXT, f"\n{TEXT} ", json.dumps(GOOD | {"rationale": f"```json {OTHER}``` </think>"})]
)
def test_a_reply_as_asked_is_strictly_valid(reply):
    forecast = parse(reply)
    assert (forecast.label, forecast.p_depeg, forecast.bps, forecast.strict) == ("watch", 0.2, 60, True)


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure:\n```json\n{TEXT}\n```",
        f"Sure:\n```json\n{TEXT.replace('p_depeg_next_7d', 'p_depeg')}\n```",
        f"{OTHER} no</think>{TEXT}",
        f"{TEXT} that is, {TEXT}",
        json.dumps(GOOD | {"p_depeg_next_7d": "20%", "predicted_max_abs_deviation_bps": "60 bps"}),
        json.dumps(GOOD | {"price_stability_next_7d": "**WATCH**"}),
        json.dumps(GOOD | {"confidence": "high"}),
        json.dumps(GOOD | {"predicted_direction": "down"}),
    ],
)
def test_repair_changes_form_only(reply):
    forecast = parse(reply)
    assert (forecast.label, forecast.p_depeg, forecast.bps, forecast.strict) == ("watch", 0.2, 60, False)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I expect stress.",
        TEXT[:-20],
        TEXT + OTHER,
        TEXT[:-1] + ', "p_depeg_next_7d": 0.9}',
        f"<think>{TEXT}",
        '{"p_depeg": 0.2}',
        "[" * 100_000,
        *(json.dumps(GOOD | {FIELDS[0]: label}) for label in ("stable|watch|stress", "not stable", None)),
        *(json.dumps(GOOD | {FIELDS[1]: p}) for p in (12, None, -0.1)),
        *(json.dumps(GOOD | {FIELDS[2]: bps}) for bps in (-5, math.inf, "1%")),
    ],
    ids=lambda reply: str(len(reply)),
)
def test_nothing_is_guessed(reply):
    assert parse(reply) is None


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("12%", 0.12),
        ("0.5%", 0.005),
        ("0.12", 0.12),
        (1e-7, 1e-7),
        (1, 1),
        *((bad, None) for bad in (12, "high", True, math.nan, "120%")),
    ],
)
def test_probabilities(value, expected):
    assert probability(value) == expected


@given(
    st.sampled_from(FIELDS), st.recursive(st.none() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=3)
)
def test_any_value_gives_a_sound_forecast_or_none(field, value):
    forecast = parse(json.dumps(GOOD | {field: value}))
    assert forecast is None or (0 <= forecast.p_depeg <= 1 and 0 <= forecast.bps < math.inf)
