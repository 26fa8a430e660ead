"""Put streamed fragments of tool calls back together, as the providers really send them."""

import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from irrevocable.streaming.monitor.phrases import mended

MAX_CALLS = 1000
MAX_CALL_CHARS = 4_000_000  # of all the arguments in one reply
MAX_NAME_CHARS = 1000


@dataclass
class _Draft:
    id: str
    name: str = ""
    arguments: io.StringIO = field(default_factory=io.StringIO)
    extra: dict[str, Any] = field(default_factory=dict)


class Assembler:
    """The calls of one reply. Past its limits it drops what comes and is marked `oversized`."""

    def __init__(self) -> None:
        self.oversized = False
        self._drafts: list[_Draft] = []
        self._by_key: dict[str | int, _Draft] = {}  # by id, and the latest at each index
        self._latest: _Draft | None = None
        self._size = 0

    def add(self, fragment: Mapping[str, Any]) -> None:
        """A new id opens a call. Otherwise a fragment extends the call at its index or, having none, the latest."""
        function = fragment.get("function") or {}
        name, arguments = str(function.get("name") or ""), function.get("arguments")
        arguments = "" if arguments is None else arguments if isinstance(arguments, str) else json.dumps(arguments)
        self._size += len(arguments)
        if self.oversized:
            return
        draft = self._draft_for(fragment.get("id") or "", fragment.get("index"), name)
        if name != draft.name:  # some servers repeat the whole name in every fragment
            draft.name += name
        draft.arguments.write(arguments)
        if fragment.get("extra_content"):  # Gemini wants its thought signature back on the next turn
            draft.extra = {"extra_content": fragment["extra_content"]}
        many = len(self._drafts) > MAX_CALLS or len(self._by_key) > 2 * MAX_CALLS
        self.oversized = many or self._size > MAX_CALL_CHARS or len(draft.name) > MAX_NAME_CHARS

    def calls(self) -> list[dict[str, Any]]:
        """The calls as an assistant message holds them."""
        functions = ({"name": d.name, "arguments": mended(d.arguments.getvalue()) or "{}"} for d in self._drafts)
        return [
            {"id": draft.id, "type": "function", "function": function, **draft.extra}
            for draft, function in zip(self._drafts, functions, strict=True)
        ]

    def _draft_for(self, call_id: str, index: int | None, name: str) -> _Draft:
        draft = self._by_key.get(call_id) if call_id else self._latest if index is None else self._by_key.get(index)
        if draft and call_id and index is not None and self._by_key.get(index) is not draft and name:
            draft = None  # one id for every call of the reply, told apart by index
        if draft and not call_id and name and draft.arguments.tell() and (index is None or name != draft.name):
            draft = None  # no ids at all: a name after arguments starts the next call
        if draft is None:
            draft = _Draft(call_id)
            self._drafts.append(draft)
        self._by_key.update({key: draft for key in (call_id or None, index) if key is not None})
        self._latest = draft
        return draft


def arguments_of(call: Mapping[str, Any]) -> dict[str, Any] | None:
    """A call's arguments; None unless they are a JSON object that every parser would read the same way."""
    arguments = (call.get("function") or {}).get("arguments") or "{}"
    try:
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        value = json.loads(text, object_pairs_hook=_without_repeats, parse_constant=int)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def name_of(call: Mapping[str, Any]) -> str:
    return str((call.get("function") or {}).get("name") or "")


def leaves(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each value that is no list or object, in order, with the nearest key above it."""
    stack: list[tuple[str, Any]] = [("", arguments)]
    while stack:
        key, value = stack.pop()
        if isinstance(value, Mapping):
            stack += reversed(list(value.items()))
        elif isinstance(value, list):
            stack += [(key, item) for item in reversed(value)]
        else:
            yield key, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return found
