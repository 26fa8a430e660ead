"""What StableEval Arena published, restated in data/stablecoin, and what follows from it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from irrevocable import stats
from irrevocable.agents import Asking
from irrevocable.agents.estimate import estimate
from irrevocable.stablecoin import blocks, metrics, prompts
from irrevocable.stablecoin.blocks import ENRICHED_COUNTS, NATURAL_COINS, NATURAL_WEEKS
from irrevocable.stablecoin.cases import EMBEDDED, embedded, with_identity
from irrevocable.stablecoin.labels import DEPEG, LABEL

USD_PER_MILLION_INPUT, USD_PER_MILLION_OUTPUT = 0.36, 0.40  # of Qwen 2.5 72B, as the saved rows imply
DEPEG_WEEK = "2023030623"
NATURAL_COUNTS = {"stable": 441, "watch": 45, "stress": 21}
BASELINES = ("always_stable", "historical_persistence", "threshold_rule", "simple_ml_softmax_logistic")


def token_cost_usd(prompt_tokens: float, completion_tokens: float) -> float:
    """What the original paid for a call."""
    return (prompt_tokens * USD_PER_MILLION_INPUT + completion_tokens * USD_PER_MILLION_OUTPUT) / 1e6


def results(cases: int) -> pd.DataFrame:
    """The published leaderboard of the 507 or the 120 cases, and two rates that follow from its counts."""
    table = pd.read_csv(EMBEDDED / "published_results.csv").query("cases == @cases").set_index("system")
    counts = NATURAL_COUNTS if cases == 507 else ENRICHED_COUNTS
    return table.drop(columns="cases").assign(
        missed_stress_rate=1 - table["stress_right"] / counts["stress"],
        stable_false_alarm_rate=1 - table["stable_right"] / counts["stable"],
    )


def chance_macro_f1(draws: int = 4000) -> tuple[float, float]:
    """The range that holds 95% of macro-F1 scores when the 120 true labels are handed out at random."""
    truth = np.repeat(range(3), list(ENRICHED_COUNTS.values()))
    calls = np.random.default_rng(0).permuted(np.tile(truth, (draws, 1)), axis=1)
    matrices = np.eye(9)[3 * truth + calls].sum(axis=1).reshape(-1, 3, 3)
    return stats.percentile_interval(metrics.f1_scores(matrices).mean(axis=-1))


def labels() -> pd.DataFrame:
    """The class and the depeg flag of the 507 cases. Their sizes and directions are not restated."""
    ids = pd.Index([f"{coin}_{week:%Y%m%d%H}" for week in NATURAL_WEEKS for coin in NATURAL_COINS], name="case_id")
    grid = pd.read_csv(EMBEDDED / "published_labels.csv", index_col="monday").stack().dropna()
    known = {f"{coin}_{day.replace('-', '')}23": label for (day, coin), label in grid.items()}
    table = {LABEL: [known.get(case, "stable") for case in ids], DEPEG: ids.str.endswith(DEPEG_WEEK)}
    return with_identity(pd.DataFrame(table, ids))


def ablations() -> pd.DataFrame:
    """Macro-F1 of each variant on the 120 cases, and the classes that anonymity changed among twelve."""
    return pd.read_csv(EMBEDDED / "published_ablations.csv", index_col="system")


def beside_ours(natural: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Published figures beside those of the baselines' scored tables on our natural block."""
    truth, table = natural["always_stable"]["actual"], results(507)
    rows = [
        ("Cases in the natural block", "507", str(len(truth)), "Our prices end earlier."),
        ("Stress cases among them", "21", str((truth == "stress").sum()), "Most of its spikes are not in our prices."),
    ]
    reasons = {
        "always_stable": "More of our weeks are stable.",
        "historical_persistence": "Other prices, and so other labels.",
        "threshold_rule": "Other prices, and so other labels.",
        "softmax": "Ours trains on earlier weeks only, of ten coins, with fewer inputs.",
    }
    for (name, why), theirs in zip(reasons.items(), BASELINES, strict=True):
        ours = str(metrics.macro_f1(natural[name]))
        rows.append((f"Macro-F1 of {name}", f"{table.at[theirs, 'macro_f1']:.2f}", ours, why))
    return pd.DataFrame(rows, columns=["figure", "published", "ours", "why"])


def cost_of_asking_again(scratch: Path) -> str:
    """The dry run of the original's model on the embedded enriched block, at its token prices and reply limit."""
    cases = embedded()
    questions = prompts.build(cases.features.loc[blocks.select(cases.outcomes, "enriched")], prompts.Wording())
    asking = Asking(
        agent="openrouter:qwen/qwen-2.5-72b-instruct",
        max_tokens=1600,
        usd_per_million_input=USD_PER_MILLION_INPUT,
        usd_per_million_output=USD_PER_MILLION_OUTPUT,
    )
    return estimate(questions, asking, scratch / "not-asked", task={})
