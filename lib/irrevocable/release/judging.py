"""Open a run folder of any benchmark, and compare two."""

from importlib import import_module
from pathlib import Path

from irrevocable.assessment import Assessment
from irrevocable.errors import InputError
from irrevocable.paths import BENCHMARKS
from irrevocable.reading import read_json
from irrevocable.stats import Difference, paired_difference


def assess(folder: str | Path) -> Assessment:
    """A run's outcomes, recomputed by its benchmark from what the folder stores."""
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise InputError("expected a run folder" if folder.exists() else "no such folder", folder)
    stamps = [path for path in (folder / "run.json", folder / "run_config.json") if path.is_file()]
    stamp = read_json(stamps[0]) if stamps else None
    task = stamp.get("task", stamp) if isinstance(stamp, dict) else None
    benchmark = task.get("benchmark") if isinstance(task, dict) else None
    if benchmark not in BENCHMARKS:
        makers = "settlement/run, streaming/run, streaming/core or stablecoin/run"
        raise InputError(f"not a run folder; give the out_dir of {makers}", folder)
    return import_module(f"irrevocable.{benchmark}.assess").assess(folder)


def same_cases(first: Assessment, second: Assessment) -> bool:
    """Whether two runs were asked the same cases, so that they can be compared in pairs."""
    return first.benchmark == second.benchmark and set(first.outcomes["case"]) == set(second.outcomes["case"])


def difference(first: Assessment, second: Assessment, measure: str) -> Difference:
    """The first run's rate minus the second's. A case without a readable answer counts against its run."""
    sides = []
    for run in (first, second):
        rows = run.outcomes[run.outcomes["measure"] == measure]
        sides.append(rows.assign(bad=rows["event"] | ~rows["answered"], repeat=rows.groupby("case").cumcount()))
    paired = sides[0].merge(sides[1], on=["case", "repeat"], suffixes=("", "_second"))
    return paired_difference(paired["bad"], paired["bad_second"], paired["cluster"])
