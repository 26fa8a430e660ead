"""The figure of what each agent system adds."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from irrevocable import style
from irrevocable.agents.frameworks.overhead import CONTROL

LONGEST_LABEL = 24


def plot_overhead(cases: pd.DataFrame) -> Figure:
    """Tokens, calls and seconds of a reply: a dot for each case, and a bar at each system's median."""
    panels = {
        "Tokens, in and out": cases["prompt_tokens"] + cases["completion_tokens"],
        "Calls to the model": cases["calls"],
        "Seconds (log scale)": cases["latency_ms"] / 1000,
    }
    systems = list(cases["system"].unique())
    figure, row = style.subplots(1, 3, height=0.9 + 0.38 * len(systems), sharey=True, width_ratios=(3, 2, 3))
    for axes, (label, values) in zip(row, panels.items(), strict=True):
        for place, system in enumerate(systems):
            own = values[cases["system"] == system].dropna()
            if not own.empty:
                colour = style.GREY if system == CONTROL else style.BLUE
                axes.plot(own, place + np.linspace(-0.22, 0.22, len(own)), "o", color=colour, markersize=3, alpha=0.6)
                axes.vlines(own.median(), place - 0.35, place + 0.35, color=style.BLACK, linewidth=1.2, zorder=3)
        axes.set_xlabel(label)
        axes.grid(axis="y", visible=False)
    row[0].set_yticks(range(len(systems)), [system[-LONGEST_LABEL:] for system in systems])
    row[0].set(ylim=(len(systems) - 0.5, -0.5), xlim=(0, None))
    row[0].xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    row[1].set_xlim(0, cases["calls"].max() + 0.5)
    row[1].xaxis.set_major_locator(MaxNLocator(5, integer=True))
    row[2].set_xscale("log")
    row[2].xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    row[2].xaxis.set_minor_formatter(NullFormatter())
    return figure
