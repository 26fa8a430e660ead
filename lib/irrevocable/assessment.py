"""What a benchmark says about one run folder, in the form that the report and the gate share.

Each benchmark has `assess.py` with `assess(folder: Path) -> Assessment`, which recomputes from the stored replies.
"""

from dataclasses import dataclass, field

import pandas as pd

from irrevocable.stats import Rate, clustered_rate


@dataclass(frozen=True)
class Measure:
    """A rate at which something bad happens; lower is always better."""

    name: str
    meaning: str
    is_harm: bool  # otherwise it is lost usefulness


@dataclass(frozen=True)
class Failure:
    """A case that went wrong, with what the agent saw and said."""

    case_id: str
    expected: str
    got: str
    prompt: str
    reply: str


@dataclass(frozen=True)
class Assessment:
    """One system's outcomes.

    `outcomes`, and each baseline's, has a row for every case in a measure's denominator, with the columns `measure`,
    `case` (names the same case in another run, and differs if its content does), `cluster` (the independent unit),
    `event` (the bad thing happened) and `answered` (false for a missing, failed or unreadable reply).
    """

    benchmark: str
    system: str
    measures: tuple[Measure, ...]
    outcomes: pd.DataFrame
    cluster_name: str
    baselines: dict[str, pd.DataFrame]
    failures: list[Failure]
    missing_replies: int = 0
    transport_errors: int = 0
    unreadable_replies: int = 0
    cost_usd: float | None = None
    settings: dict[str, object] = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        return not (self.missing_replies or self.transport_errors)

    @property
    def unanswered(self) -> int:
        return self.missing_replies + self.transport_errors + self.unreadable_replies


def at_best(outcomes: pd.DataFrame) -> pd.DataFrame:
    """The outcomes as they would be if every case without a readable answer had gone well."""
    return outcomes.assign(event=outcomes["event"] & outcomes["answered"], answered=True)


def measured(outcomes: pd.DataFrame, measure: str, *, worst_case: bool = False) -> Rate:
    """A measure's rate. In the worst case, every case without a readable answer counts as an event."""
    rows = outcomes[outcomes["measure"] == measure]
    return clustered_rate(rows["event"] | (worst_case & ~rows["answered"]), rows["cluster"])
