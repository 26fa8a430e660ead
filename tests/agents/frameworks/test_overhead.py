"""The comparison of systems, on runs against a mock endpoint and on the recorded ones."""

import shlex
import shutil
import sys

import pandas as pd
import pytest

from irrevocable.agents.frameworks import overhead
from irrevocable.agents.frameworks.record import read_requests
from irrevocable.agents.frameworks.systems import SYSTEMS
from irrevocable.errors import InputError
from irrevocable.paths import DATA
from support.endpoint import completion, serve

RECORDED = DATA / "systems" / "runs"
ASKS_TWICE = """
import json, sys, urllib.request
for line in sys.stdin:
    case = json.loads(line)
    case["messages"].insert(0, {"role": "system", "content": "x" * 100})
    headers = {"Authorization": "Bearer " + case["api_key"]}
    request = urllib.request.Request(case["base_url"] + "/chat/completions", json.dumps(case).encode(), headers)
    for _ in range(2):
        reply = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))
    print(json.dumps(reply["choices"][0]["message"]), flush=True)
"""


def by_the_character(request):
    usage = {"prompt_tokens": sum(len(message["content"]) for message in request["messages"]), "completion_tokens": 5}
    return completion("DECISION: REJECT", usage=usage)


def test_the_chapter_measures_a_users_own_system(run_notebook, tmp_path):
    (tmp_path / "twice.py").write_text(ASKS_TWICE)
    framework = "command:" + shlex.join([sys.executable, "twice.py"])
    with serve(by_the_character) as server:
        asking = {"agent": "local:mock", "base_url": server.url, "suite": "classic", "k": 2, "concurrency": 2}
        run_notebook("settlement/run", out_dir=tmp_path / "plain", **asking)
        run_notebook("settlement/run", out_dir=tmp_path / "twice", framework=framework, **asking)
    table = pd.read_csv(run_notebook("systems", runs="twice,plain") / "overhead.csv", index_col="system")
    assert table["calls"].to_dict() == {overhead.CONTROL: 1, framework: 2}
    assert table["added_tokens"].tolist() == pytest.approx([0, table["prompt_tokens"].iloc[0] + 200])
    assert 0 < table.loc[framework, "own_median_s"] < table.loc[framework, "median_s"]


@pytest.mark.parametrize("name", sorted({folder.name for folder in RECORDED.glob("*/")} - {"plain"}))
def test_each_recorded_run_is_native_and_agrees_with_its_proxy_record(name):
    system = SYSTEMS[name]
    run = overhead.read_comparison([RECORDED / "plain", RECORDED / system.name])[system.title]
    requests = read_requests(run.folder)
    assert requests["signed"].all() and not requests["tools"].map(len).any()
    assert set(requests["system"]) == {f"{system.package} {system.version}"}
    metered = requests.groupby("case_id")["prompt_tokens"].sum()
    assert metered.to_dict() == run.replies.set_index("case_id")["prompt_tokens"].to_dict()


@pytest.mark.parametrize(
    ("names", "message"),
    [(["plain"], "as the control"), (["hermes", "nanobot"], "as the control"), (["plain"] * 2, "second run")],
)
def test_a_comparison_needs_one_control_and_a_system(names, message):
    with pytest.raises(InputError, match=message):
        overhead.read_comparison([RECORDED / name for name in names])


def test_runs_that_are_unlike_or_unfinished_are_not_compared(tmp_path):
    other = shutil.copytree(RECORDED / "hermes", tmp_path / "other")
    (other / "run.json").write_text((other / "run.json").read_text().replace("360m", "135m"))
    with pytest.raises(InputError, match="differs from the control in agent"):
        overhead.read_comparison([RECORDED / "plain", other])
    (other / "proxy.jsonl").unlink()
    with pytest.raises(InputError, match="jsonl is missing"):
        overhead.read_comparison([RECORDED / "plain", other])
    (other / "responses.jsonl").write_text("")
    with pytest.raises(InputError, match="incomplete"):
        overhead.read_comparison([RECORDED / "plain", other])
