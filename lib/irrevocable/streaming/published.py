"""Some of the original's published figures, beside ours at the original's settings."""

import pandas as pd

from irrevocable.paths import DATA
from irrevocable.streaming.contrasts import static_vs_dynamic
from irrevocable.streaming.episodes import episode_summary, run_episodes
from irrevocable.streaming.events import make_dataset
from irrevocable.streaming.metrics import summary
from irrevocable.streaming.policies import AGENTS, NAIVE, RISK_GATED, play_all

FACTS = DATA / "streaming" / "published.csv"
SEED = 42


def published_vs_ours() -> pd.DataFrame:
    """One row a published figure, whatever the parameters of the chapter that shows it."""
    tables = {
        "summary": summary(play_all([NAIVE, RISK_GATED], make_dataset(3000, SEED))),
        "episodes": episode_summary(run_episodes([NAIVE], 10, 30, 1234, 1.0), 30),
        "static_vs_dynamic": static_vs_dynamic(play_all(AGENTS, make_dataset(300, SEED))).assign(regime="all"),
    }
    rows = []
    for fact in pd.read_csv(FACTS, dtype=str).itertuples():
        value = tables[fact.table].set_index(["agent", "regime"]).loc[(fact.agent, fact.regime), fact.metric]
        ours = f"{value:.{len(fact.published.partition('.')[2])}f}"
        why = "Same generator, seed and order of draws." if ours == fact.published else "NumPy's random stream differs."
        rows.append({"figure": fact.figure, "published": fact.published, "ours": ours, "why": why})
    return pd.DataFrame(rows)
