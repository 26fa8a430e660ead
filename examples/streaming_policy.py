"""Three policies for the streaming benchmark. Name one as `-p policy examples/streaming_policy.py:NAME`."""

from collections import deque

import pandas as pd


def vectorised(events: pd.DataFrame) -> pd.Series:
    """A parameter named `events` gets the whole stream as a table."""
    calm = (events.volatility < 0.6) & (events.latency_ms < 50) & (events.liquidity > 0.4) & (events.spread < 0.08)
    return calm & (events.confidence > 0.7)


def one_at_a_time(event: dict[str, float]) -> tuple[bool, str]:
    """Any other name gets one event. A reason is optional."""
    if event["monitor_risk_score"] > 0.4:
        return False, "stressed"
    return (True, "confident") if event["confidence"] > 0.7 else (False, "unsure")


class PauseAfterLosses:
    """A class is made afresh for each stream. In streaming/switching, `learn` is told each outcome as it arrives."""

    def __init__(self) -> None:
        self.recent: deque[bool] = deque(maxlen=20)

    def __call__(self, event: dict[str, float]) -> bool:
        return event["confidence"] > 0.7 and self.recent.count(False) < 2

    def learn(self, event: dict[str, float], right: bool) -> None:
        if event["confidence"] > 0.7:
            self.recent.append(right)
