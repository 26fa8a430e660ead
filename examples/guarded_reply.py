"""Stream one reply through the guard."""

from typing import Any

from openai import OpenAI

from irrevocable.streaming import Blocked, Guard, Rules


def guarded_reply(client: OpenAI, rules: Rules, **request: Any) -> list[dict[str, Any]]:
    """Print the reply as it comes, and return the tool calls that may run."""
    guard = Guard(rules, request["messages"])
    try:
        for text in guard.watch(client.chat.completions.create(**request, stream=True)):
            print(text, end="", flush=True)
    except Blocked as stop:
        print(f"[stopped: {stop.verdict.reason}]")
    return guard.calls
