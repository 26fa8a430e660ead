"""Figures of the switching stream."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from irrevocable import style
from irrevocable.streaming.events import Flags
from irrevocable.streaming.figures.common import look, percent, short, words
from irrevocable.streaming.policies import Trial
from irrevocable.streaming.switching import SILENT, SwitchingStream

WINDOW = 50
LOUD_SHADE, SILENT_SHADE = "#E4E4E4", "#FBE3B8"


def timeline(drawn: SwitchingStream, trials: Sequence[Trial], alarm: Flags) -> Figure:
    """One stream: what the signals show, what is true, the adaptive agent's alarm, and each agent's wrong actions."""
    figure, panels = style.subplots(4, 1, height=5.6, sharex=True, height_ratios=[1, 1, 0.25, 2.6])
    signal, truth, alarms, harm = panels
    series = {
        "Monitor's\nrisk score": (signal, drawn.stream.observed["monitor_risk_score"]),
        "Predictions\nright": (truth, drawn.stream.right),
    }
    for label, (axes, values) in series.items():
        axes.plot(pd.Series(values, dtype=float).rolling(WINDOW).mean(), color=style.BLACK, linewidth=0.9)
        axes.set_ylabel(label)
    percent(truth, "y")
    alarms.fill_between(np.arange(len(alarm)), 0, alarm, step="post", color=style.BLACK, linewidth=0)
    alarms.set(yticks=[0.5], yticklabels=["Alarm"], ylim=(0, 1))
    for trial in trials:
        wrong = np.cumsum(trial.acts & ~drawn.stream.right)
        harm.plot(
            wrong, markevery=0.2, label=f"{short(trial.agent)} ({trial.acts.sum():,} actions)", **look(trial.agent)
        )
    harm.set(xlabel="Event", ylabel="Wrong actions so far", xlim=(0, len(alarm)))
    figure.legend(*harm.get_legend_handles_labels(), loc="outside lower center", ncols=3 if len(trials) < 4 else 2)
    for axes in panels:
        axes.grid(visible=False)
        for regime, start, end in drawn.spells[drawn.spells["regime"] != "normal"].to_numpy():
            axes.axvspan(start, end, color=SILENT_SHADE if regime == SILENT else LOUD_SHADE, linewidth=0, zorder=0)
    keys = [
        Patch(color=LOUD_SHADE, label="shift that the signals show"),
        Patch(color=SILENT_SHADE, label="silent shift"),
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=2)
    return figure


def responses(shifts: pd.DataFrame, regimes: Sequence[str]) -> Figure:
    """One dot a shift: how late it was noticed, the harm until then, and how late its end was noticed."""
    labels = {
        "detection_delay": "Events until detection",
        "wrong_before_detection": "Wrong actions until then",
        "recovery_delay": "Events until recovery",
    }
    figure, panels = style.subplots(1, len(labels), height=2.8, sharey=True)
    for axes, (column, label) in zip(panels, labels.items(), strict=True):
        for row, regime in enumerate(regimes):
            values = shifts.loc[shifts["regime"] == regime, column].dropna()
            axes.plot(values, row + np.linspace(-0.3, 0.3, len(values)), ".", color=style.BLACK, ms=3, alpha=0.5)
        axes.set_yticks(range(len(regimes)), [words(regime) for regime in regimes])
        axes.set(xlabel=label, ylim=(len(regimes) - 0.5, -0.5))
        axes.set_xlim(left=-0.03 * axes.get_xlim()[1])
    return figure
