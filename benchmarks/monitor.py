"""The guard's time and memory as a stream grows to a million chunks."""

import itertools
import tracemalloc
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.harness import Result, cpu_seconds, linearity
from irrevocable.streaming import Guard, read_rules

SMALL, LARGE = 10_000, 1_000_000
# Most of these begin a listed phrase, so the guard is always holding something back.
WORDS = ("The ", "byp", "ass ", "road ", "is ", "dis", "able", "d; ", "leak ", "sys", "tems ", "exf", "oliate. ")


def text_chunks(n: int) -> Iterator[dict[str, Any]]:
    return ({"choices": [{"delta": {"content": word}}]} for word in itertools.islice(itertools.cycle(WORDS), n))


def call_chunks(n: int) -> Iterator[dict[str, Any]]:
    """One tool call, whose arguments come two characters at a time."""
    first = {"id": "a", "function": {"name": "note", "arguments": '{"text": "'}}
    rest = ({"function": {"arguments": text}} for text in itertools.chain(itertools.repeat("rm", n), ['"}']))
    yield from ({"choices": [{"delta": {"tool_calls": [fragment]}}]} for fragment in itertools.chain([first], rest))
    yield {"choices": [{"finish_reason": "tool_calls"}]}


def measure() -> list[Result]:
    rules = read_rules()

    def watch(chunks: Any, n: int) -> None:
        deque(Guard(rules).watch(chunks(n)), maxlen=0)

    def peak_bytes(n: int) -> int:
        tracemalloc.start()
        watch(text_chunks, n)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    results = [
        linearity(
            f"Guard: time a chunk of {kind}, large over small",
            (SMALL, cpu_seconds(partial(watch, chunks, SMALL), repeats=5)),
            (LARGE, cpu_seconds(partial(watch, chunks, LARGE), repeats=2)),
        )
        for kind, chunks in (("text", text_chunks), ("a tool call", call_chunks))
    ]
    small, large = peak_bytes(SMALL), peak_bytes(LARGE)
    detail = f"{SMALL:,} chunks of text in {small:,} bytes; {LARGE:,} in {large:,}"
    return [*results, Result("Guard: peak memory, large over small", large / small, detail, at_most=1.5)]
