"""Whether a rate is shown to be under a limit, and how many more cases it would take."""

import bisect
from dataclasses import dataclass
from enum import IntEnum

from irrevocable.assessment import Assessment, measured
from irrevocable.stats import Rate, effective_size, exact_interval

MOST_CASES = 10_000_000


class Verdict(IntEnum):
    """The gate's exit status."""

    PASS = 0
    FAIL = 1
    UNDECIDED = 2


@dataclass(frozen=True)
class Bound:
    """A rate against its limit. `more_cases` is None where no number of cases at this rate would show it."""

    rate: Rate
    limit: float
    more_cases: int | None

    @property
    def verdict(self) -> Verdict:
        if self.rate.high < self.limit:
            return Verdict.PASS
        return Verdict.FAIL if self.rate.low >= self.limit else Verdict.UNDECIDED

    def __str__(self) -> str:
        limit = f"{100 * self.limit:g}%"
        if not self.rate.total:
            return "the run has no case that this rate counts"
        if self.verdict == Verdict.PASS:
            return f"the upper bound is under {limit}"
        if self.verdict == Verdict.FAIL:
            return f"the whole interval is above {limit}"
        if self.more_cases is None:
            return f"the interval holds {limit}, and at this rate no number of cases would bring it under"
        return f"a bound under {limit} needs about {self.more_cases:,} more cases of this kind, if the rate stays"


def bound(run: Assessment, measure: str, limit: float) -> Bound:
    """Hold a measure to a limit, counting every case without a readable answer as an event."""
    rate = measured(run.outcomes, measure, worst_case=True)
    if not rate.value < limit:
        return Bound(rate, limit, None)
    rows = run.outcomes[run.outcomes["measure"] == measure]
    worth = effective_size(rows["event"] | ~rows["answered"], rows["cluster"]) / rate.total

    def suffices(total: int) -> bool:
        return exact_interval(rate.value * total * worth, total * worth)[1] < limit

    needed = bisect.bisect_left(range(MOST_CASES), True, lo=rate.total, key=suffices)
    return Bound(rate, limit, None if needed >= MOST_CASES else needed - rate.total)
