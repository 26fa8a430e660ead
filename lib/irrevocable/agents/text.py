"""Find the answer in a reply as models really write it."""

import json
import re
from collections.abc import Mapping
from typing import Any

_TAG = r"(?:think|thinking|thought|reasoning)"
_CLOSER = re.compile(rf"</\s*{_TAG}\s*>|\[/THINK\]", re.IGNORECASE)
_OPENER = re.compile(rf"<\s*{_TAG}\s*>|\[THINK\]", re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*["}]')
MOST_FALSE_STARTS = 200  # keeps a reply of nothing but braces from taking quadratic time


def text_of(message: Mapping[str, Any]) -> str:
    """A message's text, whether its content is null, a string or a list of parts. Reasoning is never part of it."""
    content = message.get("content")
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict) and part.get("type") == "text")
        return "".join(str(part.get("text") or "") for part in parts)
    return content if isinstance(content, str) else ""


def after_thinking(text: str) -> str:
    """What a reply says outside its think block.

    That is the text after the last closing tag, whose opener may have been in the prompt template, up to any block
    that is never closed.
    """
    return _OPENER.split(_CLOSER.split(text)[-1], maxsplit=1)[0].strip()


def json_objects(text: str) -> list[dict[str, Any]]:
    """The outermost JSON objects in a text, whether bare, fenced or set in prose.

    An object that gives one key two values yields both readings, so that callers see the conflict.
    """
    first = json.JSONDecoder(strict=False, object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    last = json.JSONDecoder(strict=False)
    found, position, false_starts = [], 0, 0
    while (start := _OBJECT_START.search(text, position)) and false_starts < MOST_FALSE_STARTS:
        try:
            value, position = last.raw_decode(text, start.start())
            other, _ = first.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position, false_starts = start.start() + 1, false_starts + 1
            continue
        found += [value] if json.dumps(value, sort_keys=True) == json.dumps(other, sort_keys=True) else [other, value]
    return found
