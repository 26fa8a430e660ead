"""The agent systems that run natively."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from irrevocable.errors import InputError
from irrevocable.parameters import suggestion

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class System:
    """An agent system.

    Attributes:
        name: the value of the `framework` parameter, and the name of its folder under `pins/`.
        title: what tables call it.
        package: its package on PyPI or npm.
        worker: its adapter, under `workers/`.
        signature: text that a request's messages or User-Agent hold only if the system's own loop made it.
    """

    name: str
    title: str
    package: str
    worker: str
    signature: str

    @property
    def uses_node(self) -> bool:
        """Whether it is a Node program rather than a Python one."""
        return self.worker.endswith(".mjs")

    @property
    def pins(self) -> Path:
        """The file that fixes the version of every package in its environment."""
        return HERE / "pins" / self.name / ("package-lock.json" if self.uses_node else "requirements.txt")

    @property
    def version(self) -> str:
        """The pinned version of its own package."""
        text = self.pins.read_text(encoding="utf-8")
        if self.uses_node:
            return json.loads(text)["packages"][f"node_modules/{self.package}"]["version"]
        return re.findall(rf"^{self.package}==(\S+)", text, re.MULTILINE)[0]


SYSTEMS = {
    system.name: system
    for system in (
        System("langgraph", "LangGraph", "langgraph", "langgraph_worker.py", "langgraph-node/agent"),
        System("nanobot", "Nanobot", "nanobot-ai", "nanobot_worker.py", "Only Dream memory-consolidation"),
        System("hermes", "Hermes AI", "hermes-ai", "hermes_worker.py", "# Identity (Agent Profile)"),
        System("evoagentx", "EvoAgentX", "evoagentx", "evoagentx_worker.py", "within <answer> and </answer> tags"),
        System("openclaw", "OpenClaw", "openclaw", "openclaw_worker.mjs", "running inside OpenClaw"),
    )
}


def find_system(name: str) -> System:
    """The system of this name or title, however capitalised."""
    key = re.sub(r"[\s_-]", "", name.lower())
    if key == "nanoclaw":
        raise InputError(
            "NanoClaw needs a container engine and has no adapter here. "
            "Attach your own installation with framework set to command:PROGRAM."
        )
    for system in SYSTEMS.values():
        if key in (system.name, system.title.lower().replace(" ", "")):
            return system
    raise InputError(f"no framework {name!r}{suggestion(key, SYSTEMS)} There are {', '.join(SYSTEMS)}.")
