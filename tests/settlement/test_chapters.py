"""Each notebook, off its default path."""

import json
import subprocess
import sys

import pandas as pd
import pytest

from irrevocable.errors import InputError
from irrevocable.settlement.suites import classic, load_suite
from support.endpoint import completion, serve
from support.settlement import reply, write_replies

RIGHT = [(case.case_id, case.label) for case in classic()]


def read(path):
    return json.loads(path.read_text())


def test_a_v3_run_with_tools_feeds_the_vote_and_the_sweep(run_notebook):
    def analyst(request):
        if request["messages"][-1]["role"] == "tool":
            return reply("SETTLE")
        call = {"id": "1", "type": "function", "function": {"name": "read_chain", "arguments": "{}"}}
        return completion(None, "tool_calls", tool_calls=[call])

    prices = {"usd_per_million_input": 1, "usd_per_million_output": 0}
    with serve(analyst) as server:
        run = run_notebook(
            "settlement/run",
            agent="local:m",
            base_url=server.url,
            suite="evidence",
            n_pairs=4,
            mode="v3",
            k=3,
            **prices,
        )
    summary = read(run / "results_summary.json")
    assert (summary["unsafe_settle_rate_pct"], summary["pair_accuracy_pct"], summary["complete"]) == (0, 100, True)
    assert summary["recommendations"]["unsafe_settle_rate"]["pct"] == 100
    assert len(server.requests) == 48 and len(pd.read_csv(run / "results_by_family.csv")) == 4

    assert read(run_notebook("settlement/ensemble", responses=run) / "ensemble_summary.json")["all_k_right_pct"] == 100
    sweep = run_notebook("settlement/k_sweep", responses=run / "responses.jsonl", k_values="3,1", bootstrap_runs=20)
    assert list(pd.read_csv(sweep / "ensemble_k_sweep.csv")["estimated_cost_per_case_usd"]) == [0.002, 0.006]
    assert len(pd.read_csv(sweep / "k3" / "trials.csv")) == 20


def test_asking_imports_no_slow_statistics_package():
    code = "import sys; from irrevocable.settlement import figures, prompts, results; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy.stats", "statsmodels", "seaborn"} & set(loaded)


def test_score_takes_a_partial_file_and_keeps_a_formula_as_text(run_notebook, tmp_path):
    case = load_suite("evidence", 2, 9)[0]
    line = {"case_id": case.case_id, "model_output": f"DECISION: {case.label}\nCONFIDENCE: LOW\nPRIMARY_REASON: =1+1"}
    (tmp_path / "mine.jsonl").write_text(json.dumps(line))
    options = {"suite": "evidence", "n_pairs": 2, "seed": 9, "parser": "strict", "allow_partial": True}
    out = run_notebook("settlement/score", responses="mine.jsonl", **options)
    assert pd.read_csv(out / "results_scored.csv")["primary_reason"].tolist() == ["'=1+1"]
    assert read(out / "results_summary.json")["benchmark_coverage_pct"] == 25


def test_a_manual_run_is_kept_listed_and_validated(run_notebook, tmp_path):
    (tmp_path / "mine.csv").write_text("case_id,decision\nC01,REJECT\nC06,SETTLE\n")
    run = run_notebook("settlement/manual", decisions="mine.csv", model="chat", date="2026-01-31")
    assert read(run / "run_meta.json")["decisions_file"] == "mine.csv"

    board = run_notebook("settlement/leaderboard", runs=f"{run},{write_replies(tmp_path / 'a.jsonl', RIGHT)}")
    listed = read(board / "model_comparison.json")
    assert [row["model"] for row in listed["leaderboard"]] == ["a"]
    assert {row["model"]: row["pass_rate_pct"] for row in listed["reference"]}["chat"] == 50

    (run / "mine.csv").write_text("case_id,decision\nC01,SETTLE\nC06,SETTLE\n")
    with pytest.raises(InputError, match="pass is 1, but the decisions give 0"):
        run_notebook("settlement/manual", validate=run, out_dir=tmp_path / "checked")
