"""Make nbval write to a scratch folder, and ignore what differs between two correct runs."""

import os
import tempfile

import pytest

RUNS = tempfile.TemporaryDirectory()
os.environ["IRREVOCABLE_RUNS"] = RUNS.name


def pytest_collectstart(collector: pytest.Collector) -> None:
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr",)  # progress bars
