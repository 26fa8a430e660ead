"""One way to ask any model, function or program. This package knows no benchmark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irrevocable.agents.loop import ask
    from irrevocable.agents.protocol import Prompt, Tool
    from irrevocable.agents.runs import Run, read_run
    from irrevocable.agents.settings import Asking

__all__ = ["Asking", "Prompt", "Run", "Tool", "ask", "read_run"]
_MODULES = {
    "Asking": "settings",
    "Prompt": "protocol",
    "Tool": "protocol",
    "Run": "runs",
    "read_run": "runs",
    "ask": "loop",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without pandas."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
