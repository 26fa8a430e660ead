"""Where the book's sources are, in a checkout and in an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
INSTALLED = (PACKAGE / "_project").is_dir()
ROOT = PACKAGE / "_project" if INSTALLED else PACKAGE.parents[1]
DATA = ROOT / "data"
FRAMEWORKS = ROOT / "frameworks"
NOTEBOOKS = ROOT / "notebooks"
BENCHMARKS = ("settlement", "streaming", "stablecoin", "payments")
