import json

import pytest

from irrevocable.agents import Prompt, Tool
from irrevocable.agents.model import MOST_TOOL_ROUNDS
from support.asking import ask_server
from support.endpoint import completion, in_turn, serve

DEPTH = Tool("depth", "Blocks on top.", {"type": "object"}, lambda arguments: f"12 on {arguments['chain']}")


def with_tools(case_id="c"):
    return Prompt(case_id, [{"role": "user", "content": "look"}], [DEPTH], [{"role": "user", "content": "depth 12"}])


def calling(name="depth", arguments='{"chain": "base"}'):
    call = {"id": "a", "function": {"name": name, "arguments": arguments}, "extra_content": {"signature": "s"}}
    return completion(None, "stop", tool_calls=[call])


def test_null_content_beside_a_tool_call_is_valid_and_the_call_goes_back_whole(tmp_path):
    with serve(in_turn(calling(), "REJECT")) as server:
        row = ask_server(server, tmp_path, [with_tools()]).replies.iloc[0]
    _, called, result = server.requests[1]["messages"]
    assert called["tool_calls"][0]["extra_content"] == {"signature": "s"}
    assert result == {"role": "tool", "tool_call_id": "a", "content": "12 on base"}
    assert (row["model_output"], row["calls"], row["prompt_tokens"]) == ("REJECT", 2, 2000)
    assert json.loads(row["tool_calls"][0]["arguments"]) == {"chain": "base"}


@pytest.mark.parametrize(
    "call", [calling("pay"), calling(arguments="{oops"), calling(arguments="{}"), calling(arguments="[1]")]
)
def test_a_wrong_call_gets_an_error_as_its_result(call, tmp_path):
    with serve(in_turn(call, "PENDING")) as server:
        assert ask_server(server, tmp_path, [with_tools()]).complete
    assert server.requests[1]["messages"][-1]["content"].startswith("error")


@pytest.mark.parametrize("reaction", [(400, {"error": {"message": "m does not support tools"}}), "a blind guess"])
def test_a_server_that_refuses_or_ignores_tools_gets_their_results_in_the_prompt(reaction, tmp_path):
    with serve(lambda request: reaction if "tools" in request else request["messages"][0]["content"]) as server:
        run = ask_server(server, tmp_path, [with_tools("a"), with_tools("b")], concurrency=1)
    assert list(run.replies["model_output"]) == ["depth 12"] * 2
    assert len(server.requests) == 3
    assert run.manifest.adaptations == ["inline_tools"]


def test_a_run_in_which_only_some_calls_used_their_tools_says_so(tmp_path):
    with serve(in_turn(calling(), "REJECT", "a blind guess", "PENDING")) as server:
        run = ask_server(server, tmp_path, [with_tools("a"), with_tools("b")], concurrency=1)
    assert list(run.replies["model_output"]) == ["REJECT", "PENDING"]
    assert "In some calls the model used no tool" in run.notices()[0]


def test_a_model_that_never_stops_calling_is_cut_off(tmp_path):
    with serve(lambda request: calling()) as server:
        run = ask_server(server, tmp_path, [with_tools()])
    assert len(server.requests) == MOST_TOOL_ROUNDS + 1
    assert list(run.replies["status"]) == ["empty"]
