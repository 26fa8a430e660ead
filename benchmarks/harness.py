"""What the speed benchmarks share. Each module here has `measure() -> list[Result]`."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    """A ratio between two measurements of one run, and the bounds that it should keep."""

    claim: str
    ratio: float
    detail: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.ratio < self.at_least
        return not (too_low or (self.at_most is not None and self.ratio > self.at_most))


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time that the work takes in this process; other programs disturb it less than wall time."""
    timings = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        timings.append(time.process_time() - start)
    return min(timings)


def peak_megabytes(work: Callable[..., object], *arguments: object) -> float:
    """The most memory that a new process holds while it does the work.

    It comes from a fork server, because a process that this one started itself would inherit this one's peak.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_peak_after, work, *arguments).result()


def _peak_after(work: Callable[..., object], *arguments: object) -> float:
    work(*arguments)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def linearity(claim: str, small: tuple[int, float], large: tuple[int, float]) -> Result:
    """Seconds an item at a large size over the same at a small one, each given as (size, seconds); 1 is linear."""
    ratio = (large[1] / large[0]) / (small[1] / small[0])
    return Result(claim, ratio, f"{small[0]:,} in {small[1]:.3g} s; {large[0]:,} in {large[1]:.3g} s", at_most=1.5)
