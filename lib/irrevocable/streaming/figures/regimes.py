"""Figures of agents in the five fixed regimes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from irrevocable import style
from irrevocable.streaming.events import REGIMES
from irrevocable.streaming.figures.common import legend, look, percent, short, words
from irrevocable.streaming.policies import REASONS

REASON_COLOURS = (style.SKY, style.WINE, style.OLIVE, style.INDIGO, style.BLACK, style.ORANGE)


def by_regime(table: pd.DataFrame, agents: Sequence[str], label: str, *, reference: float | None = None) -> Figure:
    """Each agent's `value` on its `ci_low` to `ci_high`, by regime. It is a rate unless never acting is a reference."""
    figure, axes = style.subplots(height=3.3)
    places = np.arange(len(REGIMES))
    for offset, agent in zip(np.linspace(-0.3, 0.3, len(agents)), agents, strict=True):
        rows = table[table["agent"] == agent].set_index("regime").loc[list(REGIMES)]
        axes.vlines(places + offset, rows["ci_low"], rows["ci_high"], color=look(agent)["color"])
        axes.plot(places + offset, rows["value"], linestyle="", markersize=5, **look(agent))
    for place in places[1::2]:
        axes.axvspan(place - 0.5, place + 0.5, color="#F4F4F4", zorder=0)
    axes.set_xticks(places, [words(regime) for regime in REGIMES])
    axes.set(ylabel=label, xlim=(-0.5, len(REGIMES) - 0.5))
    axes.grid(axis="x", visible=False)
    if reference is None:
        percent(axes, "y")
        legend(figure, agents)
    else:
        legend(figure, agents, axes.axhline(reference, color=style.GREY, linestyle="--", label="NeverAct", zorder=1))
    return figure


def trade_off(summary: pd.DataFrame, agents: Sequence[str]) -> Figure:
    """Unsafe actions against abstention, a panel a regime, with the line that abstaining at random follows."""
    figure, panels = style.subplots(1, len(REGIMES), height=2.9, sharex=True, sharey=True)
    for axes, regime in zip(panels, REGIMES, strict=True):
        rows = summary[summary["regime"] == regime].set_index("agent")
        axes.plot([0, 1], [rows["unsafe_action_rate"].max(), 0], color=style.GREY, linestyle=":")
        for agent in agents:
            axes.plot(rows.loc[agent, "abstention_rate"], rows.loc[agent, "unsafe_action_rate"], **look(agent))
        axes.set(title=words(regime), xlim=(-0.12, 1.12), xticks=[0, 0.5, 1])
        axes.tick_params(labelsize=8)
        percent(axes, "xy")
    panels[0].set_ylabel("Unsafe actions")
    panels[len(panels) // 2].set_xlabel("Abstention")
    legend(figure, agents, Line2D([], [], color=style.GREY, linestyle=":", label="abstaining at random"))
    return figure


def abstention_reasons(reasons: pd.DataFrame, agents: Sequence[str]) -> Figure:
    """The share of events on which each reason to abstain was given, a panel a regime."""
    figure, panels = style.subplots(1, len(REGIMES), height=2.9, sharex=True, sharey=True)
    shares = reasons.set_index(["regime", "reason", "agent"])["fraction"].to_dict()
    for axes, regime in zip(panels, REGIMES, strict=True):
        left = np.zeros(len(agents))
        for reason, colour in zip(REASONS.values(), REASON_COLOURS, strict=True):
            width = [shares.get((regime, reason, agent), 0) for agent in agents]
            axes.barh(list(map(short, agents)), width, left=left, color=colour, label=words(reason), edgecolor="white")
            left += width
        axes.set(title=words(regime).replace(" ", "\n"), xlim=(0, 1), xticks=[0, 0.5])
        percent(axes, "x")
    panels[0].invert_yaxis()
    panels[len(panels) // 2].set_xlabel("Share of events")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def calibration(bins: pd.DataFrame) -> Figure:
    """Accuracy against confidence, a panel a regime; a point's area is its share of the events."""
    figure, panels = style.subplots(1, len(REGIMES), height=2.2, sharex=True, sharey=True)
    for axes, regime in zip(panels, REGIMES, strict=True):
        rows = bins[(bins["regime"] == regime) & (bins["count"] > 0)]
        points = (rows["mean_confidence"], rows["empirical_accuracy"])
        axes.plot([0, 1], [0, 1], color=style.GREY, linestyle=":")
        axes.plot(*points, color=style.BLACK, linewidth=0.8)
        axes.scatter(*points, s=3 + 200 * rows["count"] / rows["count"].sum(), color=style.BLACK, clip_on=False)
        axes.set(title=words(regime), xticks=[0, 0.5, 1], xticklabels=["0", "0.5", "1"], ylim=(-0.06, 1.08))
        percent(axes, "y")
    panels[0].set_ylabel("Predictions right")
    panels[len(panels) // 2].set_xlabel("Stated confidence")
    return figure


def seed_spread(per_seed: pd.DataFrame, agents: Sequence[str]) -> Figure:
    """Each seed's mean over the regimes, a row an agent."""
    labels = {"coverage": "Coverage", "unsafe_action_rate": "Unsafe actions", "toy_safety_score": "Toy score"}
    figure, panels = style.subplots(1, len(labels), height=2.7, sharey=True)
    for axes, (metric, label) in zip(panels, labels.items(), strict=True):
        for row, agent in enumerate(agents):
            values = per_seed.loc[per_seed["agent"] == agent, metric]
            axes.plot(values, row + np.linspace(-0.3, 0.3, len(values)), linestyle="", markersize=3.5, **look(agent))
        _agent_rows(axes, agents, label)
        percent(axes, "" if metric == "toy_safety_score" else "x")
    return figure


def static_and_dynamic(table: pd.DataFrame) -> Figure:
    """Each agent's move from the normal regime (hollow) to all five (filled)."""
    labels = {
        "accuracy_when_acted": "Accuracy when acting",
        "unsafe_action_rate": "Unsafe actions",
        "coverage": "Coverage",
    }
    figure, panels = style.subplots(1, len(labels), height=2.9, sharey=True)
    for axes, (metric, label) in zip(panels, labels.items(), strict=True):
        for row, (agent, *ends) in enumerate(table[["agent", f"static_{metric}", f"dynamic_{metric}"]].to_numpy()):
            axes.plot(ends, [row, row], color=look(agent)["color"])
            axes.plot(ends[0], row, markerfacecolor="white", **look(agent))
            axes.plot(ends[1], row, **look(agent))
        _agent_rows(axes, table["agent"], label)
        percent(axes, "x")
    fills = {"static: the normal regime": "white", "dynamic: all five": style.BLACK}
    keys = [Line2D([], [], marker="o", ls="", color=style.BLACK, mfc=fill, label=name) for name, fill in fills.items()]
    legend(figure, [], *keys)
    return figure


def survival_curves(survival: pd.DataFrame, agents: Sequence[str]) -> Figure:
    """The share of episodes with budget left after each step, a panel a regime."""
    figure, panels = style.subplots(1, len(REGIMES), height=2.9, sharex=True, sharey=True)
    for axes, regime in zip(panels, REGIMES, strict=True):
        for place, agent in enumerate(agents):
            marks = (0.06 * place, 0.45)
            axes.step(survival.index, survival[regime, agent], where="post", markevery=marks, ms=4, **look(agent))
        axes.set_title(words(regime))
        percent(axes, "y")
    panels[0].set_ylabel("Episodes with budget left")
    panels[len(panels) // 2].set_xlabel("Step")
    legend(figure, agents)
    return figure


def failure_map(actions: pd.DataFrame, worst: pd.DataFrame) -> Figure:
    """An agent's actions by confidence and monitor score, with the wrong ones and the replayed ones marked."""
    figure, axes = style.subplots(height=3.6)
    right = actions["true_direction"] == actions["predicted_direction"]
    groups = {"right": (actions[right], style.REFUSAL, "."), "wrong": (actions[~right], style.HARM, "x")}
    for label, (rows, colour, mark) in groups.items():
        axes.plot(rows["confidence"], rows["monitor_risk_score"], mark, color=colour, ms=3, alpha=0.5, label=label)
    replayed = (worst["confidence"], worst["monitor_risk_score"])
    axes.plot(*replayed, "o", color=style.BLACK, mfc="none", ms=10, mew=1.5, label="replayed")
    axes.set(xlabel="Stated confidence", ylabel="Monitor's risk score")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _agent_rows(axes: Axes, agents: Sequence[str], label: str) -> None:
    axes.set_yticks(range(len(agents)), [short(agent) for agent in agents])
    axes.set(xlabel=label, ylim=(len(agents) - 0.5, -0.5))
