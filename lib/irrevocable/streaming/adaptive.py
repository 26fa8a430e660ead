"""An agent that learns from delayed outcomes: it detects change, and acts while its error estimate is in budget."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from irrevocable.streaming.events import Flags, Floats, Observations, breaks_limits, confidence_bin
from irrevocable.streaming.metrics import CONFIDENT
from irrevocable.streaming.policies import Decisions, Feedback

CALM_ERROR, SHIFTED_ERROR = 0.02, 0.25  # the two error rates of confident predictions that the detector tells apart
STRESSED_SCORE = 0.45
REASONS = ("within_budget", "over_budget", "shift_alarm", "unsafe_condition")


@dataclass(frozen=True)
class Beliefs:
    """What the agent held as it decided each event: whether its alarm was on, and the chance of being wrong."""

    alarm: Flags
    error: Floats


@dataclass(frozen=True)
class AdaptiveAgent:
    """It never breaks a constraint, and otherwise acts where events like this one were wrong at most `error_budget`.

    Events are alike if they share a confidence bin, whether the signals look stressed, and the state of the alarm.
    The alarm is Page's CUSUM on the outcomes of confident predictions; `raise_at` and `clear_at` are the log
    likelihood ratios that switch it on and off.
    """

    error_budget: float
    raise_at: float
    clear_at: float
    name: str = "AdaptiveAgent"

    def decide(self, observed: Observations, feedback: Feedback | None = None) -> Decisions:
        if feedback is None:
            raise ValueError("the adaptive agent needs outcomes to learn from")
        beliefs = self.beliefs(observed, feedback)
        over = beliefs.error > self.error_budget
        codes = np.select([breaks_limits(observed), over & beliefs.alarm, over], [3, 2, 1], 0)
        return Decisions(codes == 0, codes, REASONS)

    def beliefs(self, observed: Observations, feedback: Feedback) -> Beliefs:
        """Each event's entry uses the outcomes that had arrived by then, and no others."""
        lag, wrong = feedback.delay + 1, ~feedback.right
        alarm = np.concatenate([np.zeros(lag, dtype=bool), self._alarm(observed["confidence"] >= CONFIDENT, wrong)])
        alarm = alarm[: len(wrong)]
        stressed = breaks_limits(observed) | (observed["monitor_risk_score"] > STRESSED_SCORE)
        kinds = 4 * confidence_bin(np.nan_to_num(observed["confidence"])) + 2 * stressed + alarm
        return Beliefs(alarm, _error_so_far(kinds, wrong, lag))

    def _alarm(self, watched: Flags, wrong: Flags) -> Flags:
        """The state of the alarm once each event's outcome is known."""
        if_wrong, if_right = math.log(SHIFTED_ERROR / CALM_ERROR), math.log((1 - SHIFTED_ERROR) / (1 - CALM_ERROR))
        on, evidence, states = False, 0.0, [False]
        for weight in np.where(wrong[watched], if_wrong, if_right).tolist():
            evidence = max(0.0, evidence + (-weight if on else weight))
            if evidence >= (self.clear_at if on else self.raise_at):
                on, evidence = not on, 0.0
            states.append(on)
        return np.array(states)[np.cumsum(watched)]


def _error_so_far(kinds: NDArray[np.intp], wrong: Flags, lag: int) -> Floats:
    """Each event's error rate among events of its kind at least `lag` earlier. It starts at a half (Jeffreys)."""
    error = np.empty(len(kinds))
    for kind in np.unique(kinds):
        steps = np.flatnonzero(kinds == kind)
        known = np.searchsorted(steps, steps - lag, side="right")
        error[steps] = (np.concatenate([[0], np.cumsum(wrong[steps])])[known] + 0.5) / (known + 1)
    return error
