"""What the Python adapters share. They run in a system's own environment, where `irrevocable` is not installed."""

import asyncio
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

# Importing this module takes stdout for the protocol; whatever a system prints then goes to stderr.
_replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


@dataclass(frozen=True)
class Case:
    """One prompt, and how to reach the model for it. The proxy sets the temperature and the token limit."""

    messages: list[dict[str, str]]
    model: str
    base_url: str
    api_key: str
    folder: Path  # empty, and the current folder

    @property
    def instructions(self) -> str:
        """The system prompt."""
        return "\n\n".join(message["content"] for message in self.messages if message["role"] == "system")

    @property
    def history(self) -> list[dict[str, str]]:
        """The turns before the question, such as worked examples."""
        return [message for message in self.messages[:-1] if message["role"] != "system"]

    @property
    def question(self) -> str:
        """The last message."""
        return self.messages[-1]["content"]


def serve(answer: Callable[[Case], Awaitable[str]]) -> None:
    """Answer each line of stdin with a line of stdout."""
    asyncio.run(_serve(answer))


async def _serve(answer: Callable[[Case], Awaitable[str]]) -> None:
    base = Path(tempfile.mkdtemp())
    folder = base / "case"  # the same path each time, or a system that names it would defeat the prefix cache
    while line := await asyncio.to_thread(sys.stdin.readline):
        request = json.loads(line)
        folder.mkdir()
        os.chdir(folder)
        try:
            case = Case(request["messages"], request["model"], request["base_url"], request["api_key"], folder)
            reply = {"content": await answer(case)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        os.chdir(base)
        shutil.rmtree(folder)
        print(json.dumps({"id": request["id"], **reply}), file=_replies, flush=True)
