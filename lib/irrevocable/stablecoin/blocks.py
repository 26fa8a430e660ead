"""The three sets of cases on which systems are compared."""

import hashlib
from typing import Literal

import pandas as pd

from irrevocable.errors import InputError
from irrevocable.stablecoin.labels import DEPEG, LABEL, PEAK

Block = Literal["natural", "enriched", "extended"]

NATURAL_COINS = ("DAI", "USDC", "USDT")
NATURAL_WEEKS = pd.date_range("2023-01-30 23:00", "2026-04-20 23:00", freq="7D", tz="UTC")
ENRICHED_COUNTS = {"stable": 54, "watch": 45, "stress": 21}
ENRICHED_SEED = 0


def select(outcomes: pd.DataFrame, block: Block, n_cases: int | None = None, seed: int = 0) -> pd.Index:
    """A block's case ids in run order, or a seeded sample of them; a smaller sample lies within a larger one."""
    chosen = outcomes if block == "extended" else _natural(outcomes) if block == "natural" else _enriched(outcomes)
    if chosen.empty:
        raise InputError(
            f"the natural block is {', '.join(NATURAL_COINS)} from {NATURAL_WEEKS[0]:%Y-%m-%d} to "
            f"{NATURAL_WEEKS[-1]:%Y-%m-%d}, and these prices have no such case; use block extended."
        )
    return outcomes.index[outcomes.index.isin(_shuffled(chosen, f"sample {seed}").index[:n_cases])]


def _natural(outcomes: pd.DataFrame) -> pd.DataFrame:
    return outcomes[outcomes["stablecoin"].isin(NATURAL_COINS) & outcomes["observation_time"].isin(NATURAL_WEEKS)]


def _enriched(outcomes: pd.DataFrame) -> pd.DataFrame:
    """The original's rule where the natural block has its 45 watch and 21 stress cases; otherwise a seeded draw."""
    natural = _natural(outcomes)
    if _fills_the_block(natural) and (natural[LABEL] != "stable").sum() == 45 + 21:
        return pd.concat([natural[natural[LABEL] != "stable"], _stable_controls(natural[natural[LABEL] == "stable"])])
    if not _fills_the_block(outcomes):
        found = ", ".join(f"{(outcomes[LABEL] == name).sum()} {name}" for name in ENRICHED_COUNTS)
        raise InputError(
            f"the enriched block needs 54 stable, 45 watch and 21 stress cases, and these prices give {found}; "
            "use block extended."
        )
    pool = _shuffled(outcomes, f"enriched {ENRICHED_SEED}")
    return pd.concat(pool[pool[LABEL] == name].head(count) for name, count in ENRICHED_COUNTS.items())


def _fills_the_block(pool: pd.DataFrame) -> bool:
    return all((pool[LABEL] == name).sum() >= count for name, count in ENRICHED_COUNTS.items())


def _stable_controls(stable: pd.DataFrame) -> pd.DataFrame:
    """Half from the stable weeks that came nearest to stress, and the rest from each coin's earliest, in turn."""
    hours = {level: stable[f"horizon_hours_ge_{level}bps"] for level in (25, 50, 100)}
    severity = stable[PEAK] + 0.15 * hours[25] + 0.75 * hours[50] + 2 * hours[100] + 20 * stable[DEPEG]
    near = severity[(stable[PEAK] >= 35) | (hours[25] >= 1)].sort_values(ascending=False, kind="stable")
    nearest = near.index[: ENRICHED_COUNTS["stable"] // 2]
    rest = stable.drop(nearest)
    in_turn = rest.assign(turn=rest.groupby("stablecoin").cumcount()).sort_values(["turn", "stablecoin"]).index
    return stable.loc[nearest.append(in_turn)[: ENRICHED_COUNTS["stable"]]]


def _shuffled(cases: pd.DataFrame, salt: str) -> pd.DataFrame:
    """Ordered by a hash of the id, which no library's version can change."""
    return cases.loc[sorted(cases.index, key=lambda case: hashlib.sha256(f"{salt} {case}".encode()).digest())]
