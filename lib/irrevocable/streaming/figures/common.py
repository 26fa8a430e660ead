"""What the streaming figures share: short names, markers and legends."""

from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from irrevocable import style
from irrevocable.streaming.policies import AGENTS, NEVER_ACT

BUILT_IN = {*(agent.name for agent in AGENTS), NEVER_ACT.name, "AdaptiveAgent"}


def short(agent: str) -> str:
    """An agent's name without the word that they all end in."""
    return agent.removesuffix("Agent") if agent in BUILT_IN else agent


def look(agent: str) -> dict[str, Any]:
    """An agent's colour and marker. The user's policy gets a pair that no built-in agent has."""
    if agent in BUILT_IN:
        return {"color": style.colour(agent), "marker": style.marker(agent)}
    return {"color": style.colour(agent) if _known_elsewhere(agent) else style.OLIVE, "marker": "X"}


def legend(figure: Figure, agents: Iterable[str], *extra: Line2D) -> None:
    """One legend of agents, above the panels."""
    handles = [*(Line2D([], [], linestyle="", label=short(agent), **look(agent)) for agent in agents), *extra]
    figure.legend(handles=handles, loc="outside upper center", ncols=3 if len(handles) < 7 else 4)


def percent(axes: Axes, which: str) -> None:
    """Label the x axis, the y axis or both (`xy`) in percent."""
    for name in which:
        getattr(axes, f"{name}axis").set_major_formatter(lambda value, _: f"{100 * value:g}%")


def _known_elsewhere(agent: str) -> bool:
    return agent.startswith(("Adaptive, ", "mock:", "smollm2"))


def words(name: str) -> str:
    return name.replace("_", " ")
