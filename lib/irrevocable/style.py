"""The book's one figure style: colour-blind-safe colours, fixed for each system, on white."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from irrevocable.stats import Rate

# Okabe and Ito's palette without its yellow, which is faint on white, and with three of Paul Tol's muted colours.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INDIGO, WINE, OLIVE, BLACK, GREY = "#332288", "#882255", "#999933", "#222222", "#8C8C8C"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, INDIGO, WINE, OLIVE)
MARKERS = "osD^vPX<>"
HARM, REFUSAL = VERMILION, BLUE
WIDTH_INCHES = 7.2

# A name takes the colour of the first entry that it contains, ignoring case. Trivial strategies are grey.
_FIXED = {
    "always": GREY,
    "never": GREY,
    "mock": GREY,
    "naive": VERMILION,
    "confidencethreshold": ORANGE,
    "riskgated": BLUE,
    "monitorthenact": GREEN,
    "conservative": PURPLE,
    "adaptive": BLACK,
    "135m": SKY,
    "360m": INDIGO,
    "1.7b": WINE,
    "historical_persistence": ORANGE,
    "threshold_rule": PURPLE,
    "last_week": BLUE,
    "softmax": OLIVE,
    "forecaster": GREEN,
}


def colour(system: str) -> str:
    """The colour that a system has in every figure."""
    name = system.lower()
    return next((value for key, value in _FIXED.items() if key in name), PALETTE[_slot(name)])


def marker(system: str) -> str:
    """The marker that goes with a system's colour, so that colour is never the only cue."""
    shade = colour(system)
    return MARKERS[PALETTE.index(shade)] if shade in PALETTE else "*" if shade == BLACK else "h"


def subplots(rows: int = 1, columns: int = 1, height: float = 3.6, **options: Any) -> tuple[Figure, Any]:
    """A figure as wide as the page, in the book's style; `options` go to `Figure.subplots`."""
    rcParams.update(
        {
            "axes.prop_cycle": cycler(color=PALETTE),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "axes.titlesize": 10,
            "figure.facecolor": "white",
            "font.size": 9.5,
            "grid.color": "#E6E6E6",
            "legend.frameon": False,
            "legend.fontsize": 8.5,
            "text.parse_math": False,  # a dollar sign in a name is text
        }
    )
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def plot_rates(axes: Axes, systems: Sequence[str], rates: Sequence[Rate], label: str) -> None:
    """Draw one row a system, top to bottom: its rate as a point on its interval."""
    for row, (system, rate) in enumerate(zip(systems, rates, strict=True)):
        axes.plot([rate.low, rate.high], [row, row], color=colour(system), linewidth=1.6)
        axes.plot(rate.value, row, marker(system), color=colour(system), clip_on=False)
    axes.set_yticks(np.arange(len(systems)), systems)
    axes.set(xlabel=label, xlim=(-0.02, 1.02), ylim=(len(systems) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _slot(name: str) -> int:
    return zlib.crc32(name.encode()) % len(PALETTE)
