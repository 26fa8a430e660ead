"""The figure of the replay chapter."""

import pandas as pd
from matplotlib.figure import Figure

from irrevocable import style

LOOKS = {"SETTLE": (style.GREEN, ""), "PENDING": (style.ORANGE, "///"), "REJECT": (style.VERMILION, "..")}


def decision_bars(counts: pd.DataFrame) -> Figure:
    """A bar for each chain and kind of invoice, split by decision."""
    table = counts.pivot_table(index=["chain", "origin"], columns="decision", values="invoices", aggfunc="sum")
    table = table.reindex(columns=list(LOOKS)).fillna(0)
    figure, axes = style.subplots(height=1.1 + 0.3 * len(table))
    names, left = [f"{chain}: {origin.replace('_', ' ')}" for chain, origin in table.index], table["SETTLE"] * 0
    for decision, (colour, hatch) in LOOKS.items():
        bars = axes.barh(
            names, table[decision], left=left, color=colour, hatch=hatch, edgecolor="white", label=decision
        )
        left = left + table[decision]
    axes.bar_label(bars, [f"{total:.0f}" for total in left], padding=3)
    axes.set(xlabel="Invoices", xlim=(0, 1.08 * left.max()))
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=3)
    return figure
