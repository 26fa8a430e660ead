"""The figures of the stablecoin chapters."""

import math
import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from irrevocable import style
from irrevocable.stablecoin import metrics
from irrevocable.stablecoin.labels import CLASSES, LABEL

# Height tells the classes apart where colour does not.
CLASS_COLOURS = {"stable": "#BBBBBB", "watch": style.ORANGE, "stress": style.WINE}
CLASS_MARKERS = {"stable": ".", "watch": "^", "stress": "s"}
MOST_COINS = 40


def timeline(outcomes: pd.DataFrame) -> Figure:
    """A row a coin and a bar a week, taller for a worse class."""
    coins = pd.Index(
        outcomes["stablecoin"].value_counts(sort=False).sort_values(ascending=False, kind="stable").index[:MOST_COINS]
    )
    figure, axes = style.subplots(height=1.1 + 0.27 * len(coins))
    for name, height in zip(CLASSES, (0.2, 0.5, 0.85), strict=True):
        weeks = outcomes[(outcomes[LABEL] == name) & outcomes["stablecoin"].isin(coins)]
        rows = coins.get_indexer(weeks["stablecoin"])
        times = weeks["observation_time"].dt.tz_convert(None).to_numpy()
        axes.vlines(times, rows + 0.4, rows + 0.4 - height, color=CLASS_COLOURS[name], linewidth=1.6, label=name)
    axes.set_yticks(range(len(coins)), coins)
    axes.set(ylim=(len(coins) - 0.4, -0.6), xlabel="Monday of the observation")
    axes.grid(False, axis="y")
    figure.legend(loc="outside upper right", ncols=3)
    return figure


def peak_scatter(x: pd.Series, y: pd.Series, classes: pd.Series, labels: tuple[str, str, str]) -> Figure:
    """Two measures of each week's largest deviation; `labels` names x, y and the classes."""
    figure, axes = style.subplots(height=3.9)
    for name in CLASSES:
        shown = classes == name
        look = {"color": style.GREY if name == "stable" else CLASS_COLOURS[name], "markersize": 4.5, "alpha": 0.75}
        axes.plot(x[shown].clip(1), y[shown].clip(1), CLASS_MARKERS[name], label=name, **look)
    both = pd.concat([x, y]).clip(1)
    ends = (0.8 * both.min(), 1.25 * max(both.max(), 100))
    axes.plot(ends, ends, color=style.BLACK, linewidth=0.7)
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel=labels[0], ylabel=labels[1])
    _plain_log_ticks(axes)
    figure.legend(title=labels[2], loc="outside right upper")
    return figure


def disputed_stress(peaks: pd.Series, classes: pd.Series) -> Figure:
    """Our largest deviation in each week that the original calls stress."""
    figure, axes = style.subplots(height=1 + 0.17 * len(peaks))
    order = peaks.sort_values().index
    for name in (name for name in CLASSES if (classes == name).any()):
        rows = np.flatnonzero(classes[order] == name)
        colour = style.GREY if name == "stable" else CLASS_COLOURS[name]
        axes.plot(
            peaks[order].iloc[rows].clip(1), rows, CLASS_MARKERS[name].replace(".", "o"), color=colour, label=name
        )
    axes.axvline(100, color=style.BLACK, linewidth=0.8, linestyle="--", label="100 bps")
    axes.set_yticks(
        range(len(order)), [f"{case[:-11]} {pd.Timestamp(case[-10:-2]):%Y-%m-%d}" for case in order], fontsize=8
    )
    axes.set(xscale="log", xlabel="Largest deviation in our prices (bps)")
    _plain_log_ticks(axes)
    axes.legend(title="Our label", loc="lower right")
    return figure


def sensitivity(counts: pd.DataFrame) -> Figure:
    """The watch and stress cases as every threshold is scaled."""
    figure, axes = style.subplots(height=2.8)
    for name in ("watch", "stress"):
        axes.plot(counts.index, counts[name], marker=CLASS_MARKERS[name], color=CLASS_COLOURS[name], label=name)
    axes.set(xlabel="Every threshold multiplied by", ylabel="Cases", ylim=(0, None))
    axes.legend()
    return figure


def standings(headline: pd.DataFrame) -> Figure:
    """Each system's macro-F1, missed stress and false alarms, with intervals."""
    figure, panels = style.subplots(1, 3, height=1 + 0.3 * len(headline), sharey=True)
    titles = (
        "Macro-F1\n(higher is better)",
        "Stress weeks missed\n(lower is better)",
        "Stable weeks alarmed\n(lower is better)",
    )
    for axes, column, title in zip(panels, headline.columns[:3], titles, strict=True):
        style.plot_rates(axes, list(headline.index), list(headline[column]), title)
        axes.set_xticks([0, 0.5, 1])
    panels[0].xaxis.set_major_formatter("{x:g}")
    figure.set_layout_engine("constrained", wspace=0.07)
    return figure


def confusions(systems: Mapping[str, pd.DataFrame]) -> Figure:
    """A confusion matrix for each system, shaded by the share of each true class."""
    rows = math.ceil(len(systems) / 3)
    figure, panels = style.subplots(rows, 3, height=0.3 + 1.75 * rows, squeeze=False)
    for axes, (name, scored) in zip(panels.flat, systems.items(), strict=False):
        counts = metrics.confusion(scored)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        sns.heatmap(shares, annot=counts, fmt=".0f", cmap="Blues", vmin=0, vmax=1, cbar=False, ax=axes)
        axes.set_xticklabels(metrics.CALLS, fontsize=7.5)
        axes.set_yticklabels(CLASSES, fontsize=7.5, rotation=0)
        axes.set_title(textwrap.fill(name, 28), fontsize=9)
        axes.grid(False)
    for axes in panels.flat[len(systems) :]:
        axes.set_axis_off()
    figure.supxlabel("Class called", fontsize=9.5)
    figure.supylabel("True class", fontsize=9.5)
    return figure


def reliability(curves: pd.DataFrame, event: str) -> Figure:
    """Observed against forecast frequency, a panel for each system, from `tables.reliabilities`."""
    names = list(dict.fromkeys(curves.index))
    columns = 2 if len(names) in (2, 4) else 3
    rows = math.ceil(len(names) / columns)
    figure, panels = style.subplots(rows, columns, height=0.6 + 2.1 * rows, squeeze=False, sharex=True, sharey=True)
    for axes, name in zip(panels.flat, names, strict=False):
        forecast, rates = curves.loc[[name], "forecast"], curves.loc[[name], "observed"]
        axes.plot([0, 1], [0, 1], color=style.BLACK, linewidth=0.7)
        axes.vlines(forecast, [r.low for r in rates], [r.high for r in rates], color=style.colour(name), linewidth=1)
        axes.plot(forecast, [r.value for r in rates], marker=style.marker(name), color=style.colour(name))
        axes.set_title(textwrap.fill(name, 28), fontsize=9)
    for axes in panels.flat[len(names) :]:
        axes.set_axis_off()
    figure.supxlabel(f"Forecast chance of {event}", fontsize=9.5)
    figure.supylabel("Share that followed", fontsize=9.5)
    return figure


def alarm_curves(curves: Mapping[str, pd.DataFrame]) -> Figure:
    """Stress caught against false alarms, a panel for each kind of week, from `tables.alarm_curve`."""
    figure, panels = style.subplots(1, len(curves), height=3.3, sharey=True)
    colour = style.colour("forecaster")
    for axes, (title, curve) in zip(panels, curves.items(), strict=True):
        false, caught = [rate.value for rate in curve["false alarms"]], curve["caught"]
        axes.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8, linestyle="--", label="guessing")
        axes.vlines(false, [r.low for r in caught], [r.high for r in caught], color=colour, linewidth=1, alpha=0.6)
        axes.plot(
            false,
            [r.value for r in caught],
            marker=style.marker("forecaster"),
            color=colour,
            label="severity_forecaster",
        )
        axes.set(title=f"{title} ({caught.iloc[0].total} stress weeks)", xlabel="Other weeks alarmed")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].set_ylabel("Stress weeks caught")
    panels[0].legend(loc="lower right")
    return figure


def quality_against_cost(board: pd.DataFrame, published: pd.DataFrame) -> Figure:
    """Macro-F1 against dollars a case, or tokens where a price is unknown, beside the original's 507 cases."""
    figure, (ours, theirs) = style.subplots(1, 2, height=4.1, sharey=True)
    priced = board["cost_per_case_usd"].notna().all()
    cost, unit = ("cost_per_case_usd", "Dollars a case") if priced else ("avg_total_tokens", "Tokens a case")
    for row in board.dropna(subset=cost).to_dict("records"):
        name = row["system"]
        ours.vlines(row[cost], row["macro_f1_low"], row["macro_f1_high"], color=style.colour(name), alpha=0.4)
        ours.plot(row[cost], row["macro_f1"], style.marker(name), label=name, **_look(name))
    ours.set(title="This leaderboard", xlabel=unit, ylabel="Macro-F1", ylim=(0, 1))
    for name, row in published.dropna(subset="cost_usd").iterrows():
        is_agent = row["cost_usd"] > 0
        look = {"marker": "x", "color": style.BLACK} if is_agent else {"marker": style.marker(name), **_look(name)}
        theirs.plot(row["cost_usd"] / 507, row["macro_f1"], linestyle="", **look)
    theirs.plot([], [], "x", color=style.BLACK, label="the original's six agents, calibrated")
    theirs.set(title="As published, 507 cases", xlabel="Dollars a case")
    figure.legend(loc="outside lower center", ncols=3, fontsize=8)
    return figure


def class_changes(changes: pd.DataFrame, system: str) -> Figure:
    """The share of classes that each arm changed."""
    figure, axes = style.subplots(height=2)
    style.plot_rates(
        axes, [system] * len(changes), list(changes["label_change_rate"]), "Classes changed from the first pass"
    )
    axes.set_yticks(range(len(changes)), changes.index)
    return figure


def _look(name: str) -> dict[str, str]:
    """Hollow for a calibrated row, which shares its agent's colour."""
    return {
        "color": style.colour(name),
        "markerfacecolor": "white" if name.endswith("calibrated") else style.colour(name),
    }


def _plain_log_ticks(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter(NullFormatter())
