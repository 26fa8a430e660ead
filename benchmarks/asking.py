"""The asking loop against a bare `AsyncOpenAI` loop, and its memory as a run grows."""

import asyncio
import io
import tempfile
import time
from contextlib import redirect_stderr

from openai import AsyncOpenAI

from benchmarks._server import serving
from benchmarks.harness import Result, peak_megabytes
from irrevocable.agents import Asking, Prompt, ask

CONCURRENCY, DELAY_S, CALLS = 64, 0.05, 2000
CASE = "A payment of 250 USDC has three confirmations. " * 25


def ours(url: str, calls: int) -> float:
    """Calls a second, with every reply stored."""
    prompts = [Prompt(f"c{number}", [{"role": "user", "content": CASE}]) for number in range(calls // 10)]
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
        start = time.perf_counter()
        run = ask(prompts, Asking(agent="local:mock", base_url=url, concurrency=CONCURRENCY), folder, k=10)
        assert run.manifest.complete
        return calls / (time.perf_counter() - start)


async def bare(url: str, calls: int) -> float:
    """Calls a second of the client with its defaults, storing nothing."""
    pending = iter(range(calls))
    async with AsyncOpenAI(base_url=url, api_key="none") as client:

        async def work() -> None:
            for _ in pending:
                await client.chat.completions.create(model="mock", messages=[{"role": "user", "content": CASE}])

        start = time.perf_counter()
        await asyncio.gather(*(work() for _ in range(CONCURRENCY)))
        return calls / (time.perf_counter() - start)


def measure() -> list[Result]:
    """Throughput takes the better of two alternating rounds; each memory figure comes from a new process."""
    with serving(DELAY_S) as url:
        rounds = [(ours(url, CALLS), asyncio.run(bare(url, CALLS))) for _ in range(2)]
        small, large = (peak_megabytes(ours, url, calls) for calls in (CALLS, 10 * CALLS))
    mine, theirs = map(max, zip(*rounds, strict=True))
    return [
        Result(
            "Calls a second, ours over a bare AsyncOpenAI loop (50 ms server, 64 in flight)",
            mine / theirs,
            f"{mine:.0f} against {theirs:.0f}, over {CALLS:,} calls",
            at_least=0.7,
        ),
        Result(
            "Peak memory at 20,000 calls over 2,000", large / small, f"{large:.0f} MB against {small:.0f}", at_most=1.1
        ),
    ]
