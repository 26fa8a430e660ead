"""`python -m benchmarks [NAME ...]`: print each ratio, and store it in `data/speed` for the book."""

import importlib
import os
import pkgutil
import platform
import re
import sys
from pathlib import Path

import pandas as pd

from benchmarks.harness import Result
from irrevocable.paths import DATA
from irrevocable.writing import write_csv


def hardware() -> str:
    """The processor, cores and Python that the figures come from."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def row(result: Result) -> dict[str, str]:
    """A result as the book shows it."""
    bounds = {"≥": result.at_least, "≤": result.at_most}
    return {
        "Ratio": result.claim,
        "Measured": f"{result.ratio:,.2f}",
        "Target": " and ".join(f"{sign} {bound:g}" for sign, bound in bounds.items() if bound is not None),
        "Met": "yes" if result.met else "NO",
        "From": result.detail,
    }


def main(names: list[str]) -> int:
    """Run the named benchmarks, or all; fail if a target is missed."""
    modules = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    results = []
    for name in names or [name for name in modules if name != "harness" and not name.startswith("_")]:
        measured = importlib.import_module(f"benchmarks.{name}").measure()
        table = pd.DataFrame(map(row, measured))
        print(f"\n{name}\n{table.to_string(index=False)}", flush=True)
        write_csv(DATA / "speed" / f"{name}.csv", table)
        results += measured
    (DATA / "speed" / "hardware.txt").write_text(hardware() + "\n")
    return 0 if all(result.met for result in results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
