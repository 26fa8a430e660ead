"""A stablecoin agent without a model: it reads the packet and says that next week repeats this one."""

import json


def forecast(messages: list[dict[str, str]]) -> str:
    packet = next(
        message["content"]
        for message in reversed(messages)
        if message["role"] == "user" and message["content"].startswith("{")
    )
    week = json.loads(packet)["week"]
    hours_25, hours_50, hours_100 = week["hours"]
    stress = week["max"] >= 100 or hours_50 >= 6 or week["mean"] >= 25
    watch = week["max"] >= 50 or hours_25 >= 6 or week["mean"] >= 10
    return json.dumps(
        {
            "price_stability_next_7d": "stress" if stress else "watch" if watch else "stable",
            "p_depeg_next_7d": 0.5 if hours_100 >= 3 else 0.01,
            "predicted_max_abs_deviation_bps": week["max"],
            "predicted_direction": "two_sided_or_no_meaningful",
            "confidence": 0.8,
        }
    )
