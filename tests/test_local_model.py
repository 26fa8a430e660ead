"""The 20 classic cases against a real model, served by `make local-model`."""

import json

import pytest

from irrevocable.agents import read_run
from irrevocable.settlement.assess import assess

pytestmark = pytest.mark.local_model


def test_a_small_model_answers_the_classic_cases_once(run_notebook):
    settings = {"agent": "local:smollm2-360m", "examples": True, "max_tokens": 96, "concurrency": 1, "timeout_s": 600}
    folder = run_notebook("settlement/run", suite="classic", mode="v0", **settings)
    run = read_run(folder)
    assert run.complete and len(run.replies) == 20
    assert (run.replies["prompt_tokens"] > 100).all() and not run.replies["prompt_cut"].any()
    unreadable = assess(folder).unreadable_replies
    assert unreadable < 10  # worked examples keep it in format; whether it is right is for the book to report
    assert json.loads((folder / "results_summary.json").read_text())["unreadable_replies"] == unreadable

    stored = (folder / "responses.jsonl").read_bytes()
    run_notebook("settlement/run", suite="classic", mode="v0", **settings)
    assert (folder / "responses.jsonl").read_bytes() == stored
