"""Find a provider's address and key, and keep keys out of everything that is stored or shown."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from dotenv import dotenv_values, find_dotenv

from irrevocable.agents.protocol import AgentUnusable
from irrevocable.agents.settings import Asking
from irrevocable.reading import read_text

ADDRESSES = {
    "openai": "https://api.openai.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "openrouter": "https://openrouter.ai/api/v1",
    "local": "http://localhost:11434/v1",
}
KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "openrouter": ("OPENROUTER_API_KEY",),
    "local": ("LOCAL_API_KEY",),
}
SHORTEST_SECRET = 8  # anything shorter is a placeholder such as "ollama", and may be an ordinary word in a reply


def variables() -> dict[str, str]:
    """The environment, over the nearest `.env` at or above the current folder."""
    path = find_dotenv(usecwd=True)
    stored = dotenv_values(stream=io.StringIO(read_text(path))) if path else {}
    return {name: value.strip() for source in (stored, os.environ) for name, value in source.items() if value}


def address(asking: Asking) -> str:
    """The base URL of a model agent; a complete chat-completions address is accepted too."""
    override = variables().get("OPENAI_BASE_URL") if asking.kind == "openai" else None
    url = asking.base_url or (override and Asking(agent=asking.agent, base_url=override).base_url)
    return (url or ADDRESSES[asking.kind]).rstrip("/").removesuffix("/chat/completions")


def key(asking: Asking) -> str:
    """The key of a model agent. A local server gets `LOCAL_API_KEY` or a placeholder, never a provider's key."""
    names, known = KEY_VARIABLES[asking.kind], variables()
    found = next((known[name] for name in names if known.get(name)), "none" if asking.kind == "local" else None)
    if found is None:
        raise AgentUnusable(f"{asking.agent} needs a key: set {names[0]} in the environment or in .env.")
    if not (found.isascii() and found.isprintable()):
        raise AgentUnusable(f"{names[0]} holds a character that no key has; copy it again.")
    return found


def redactor() -> Callable[[str], str]:
    """A function that blanks out of a text the value of every variable that is named like a secret."""
    named = (value for name, value in variables().items() if re.search(r"(KEY|TOKEN|SECRET|PASSWORD)$", name.upper()))
    secrets = sorted({value for value in named if len(value) >= SHORTEST_SECRET}, key=len, reverse=True)

    def redact(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, "[key]")
        return text

    return redact


class _Blanking:
    """A text stream that passes on what is written, without keys."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._redact = stream, redactor()

    def write(self, text: str) -> int:
        self._stream.write(self._redact(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def blanked_output() -> Iterator[None]:
    """Blank keys out of what Python code prints or logs meanwhile, since a notebook would store it."""
    with redirect_stdout(_Blanking(sys.stdout)), redirect_stderr(_Blanking(sys.stderr)):
        yield
