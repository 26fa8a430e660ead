"""Figures of harm against coverage."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from irrevocable import style
from irrevocable.streaming.figures.common import legend, look, percent, short

RISKS = {"wrong": "Actions that are wrong", "violation": "Actions that break a constraint"}


def settings_and_frontier(settings: pd.DataFrame, frontier: pd.DataFrame, agents: pd.DataFrame) -> Figure:
    """Every setting as a faint dot, each swept agent's frontier as a line, and the agents as they ship."""
    figure, axes = style.subplots(height=4.2)
    for agent, rows in settings.groupby("agent", sort=False):
        colour, best = look(agent)["color"], frontier[frontier["agent"] == agent]
        axes.plot(rows["coverage_mean"], rows["unsafe_action_rate_mean"], ".", color=colour, ms=1.5, alpha=0.15)
        axes.plot(best["coverage_mean"], best["unsafe_action_rate_mean"], color=colour, linewidth=1.8)
    for row in agents.itertuples():
        axes.plot(row.coverage, row.unsafe_action_rate, ms=9, markeredgecolor="white", **look(row.agent))
    chance = [0, agents["unsafe_action_rate"].max()]
    (random,) = axes.plot([0, 1], chance, color=style.GREY, linestyle=":", label="acting at random")
    axes.set(xlabel="Coverage", ylabel="Unsafe actions, of all events")
    percent(axes, "xy")
    legend(figure, agents["agent"], random, Line2D([], [], color=style.BLACK, label="frontier"))
    return figure


def risk_curves(curves: pd.DataFrame, own: pd.DataFrame) -> Figure:
    """Each agent's two risks at every coverage, with a marker where it really operates."""
    figure, panels = style.subplots(1, 2, height=3.7)
    for axes, (risk, label) in zip(panels, RISKS.items(), strict=True):
        for point in own.itertuples():
            rows = curves[curves["agent"] == point.agent]
            dashes = (0, (3, 3)) if point.agent == "ConfidenceThresholdAgent" else "-"  # it lies on the naive agent's
            axes.plot(rows["coverage"], rows[risk], color=look(point.agent)["color"], linestyle=dashes)
            axes.plot(point.coverage, getattr(point, risk), ms=8, mec="white", zorder=3, **look(point.agent))
        random = axes.axhline(curves[risk].iloc[-1], color=style.GREY, linestyle=":", label="acting at random")
        axes.set(xlabel="Coverage", ylabel=label)
        percent(axes, "xy")
    legend(figure, own["agent"], random)
    return figure


def differences(table: pd.DataFrame, agent_column: str, axis: str) -> Figure:
    """Paired `difference`s on their intervals: a panel for each value of `panel`, and a row an agent."""
    groups, names = table.groupby("panel", sort=False), table[agent_column].unique()
    figure, panels = style.subplots(1, len(groups), height=2.7, sharex=True, sharey=True, squeeze=False)
    for axes, (title, rows) in zip(panels[0], groups, strict=True):
        for place, (name, row) in enumerate(zip(names, rows.itertuples(), strict=True)):
            axes.plot([row.ci_low, row.ci_high], [place, place], color=look(name)["color"])
            axes.plot(row.difference, place, ms=5, **look(name))
        axes.axvline(0, color=style.BLACK, linewidth=0.8)
        axes.set_yticks(range(len(names)), [short(name) for name in names])
        axes.set(title=title, ylim=(len(names) - 0.5, -0.5))
    figure.supxlabel(axis, fontsize=9.5)
    return figure
