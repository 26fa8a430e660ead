"""What OpenAI-compatible servers really do, over HTTP on loopback."""

import socket
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from irrevocable.agents import Asking, Prompt, ask, read_run
from irrevocable.agents.faults import retry_after_s
from irrevocable.errors import InputError
from support.asking import PRICES, ask_server, prompts
from support.endpoint import completion, in_turn, serve

NOT_ANSWERS = [
    {"choices": None, "error": {"code": 429, "message": "busy"}},
    {"choices": []},
    {},
    {"choices": [{"message": {"content": "DECISION: SETTLE"}, "error": {"code": 502, "message": "upstream"}}]},
    {"choices": [{"message": {"content": "DECISION: SET"}, "finish_reason": "error"}]},
    {"choices": [{"message": None}]},
    {"error": "overloaded"},
    b'{"choices": [{"mess',
    b"",
    (503, b"<html>unavailable</html>"),
    (429, [{"error": {"code": 429, "message": "slow down"}}]),
    None,
]


@pytest.mark.parametrize("fault", NOT_ANSWERS, ids=repr)
def test_a_reply_that_is_no_answer_is_retried_then_recorded_as_an_error_and_never_cached(fault, tmp_path):
    with serve(lambda request: fault) as server:
        run = ask_server(server, tmp_path, max_retries=2)
        assert len(server.requests) == 3
        assert list(run.replies["status"]) == ["error"]
        assert not run.complete and not run.manifest.complete
        assert (tmp_path / "responses.jsonl").read_text() == ""
        server.script = in_turn(fault, "answer")
        run = ask_server(server, tmp_path)
    assert list(run.replies["model_output"]) == ["answer"]
    assert run.complete and run.manifest.complete


@pytest.mark.parametrize(
    "fault", [(400, {"error": {"message": "too long"}}), {"error": {"code": 400, "message": "too long"}}]
)
def test_a_lasting_fault_of_one_case_is_not_retried_and_the_run_goes_on(fault, tmp_path):
    with serve(in_turn(fault, "answer")) as server:
        run = ask_server(server, tmp_path, 3, concurrency=1)
    assert list(run.replies["status"]) == ["error", "ok", "ok"]
    assert "too long" in run.notices()[0]


@pytest.mark.parametrize(
    ("reply", "status", "text"),
    [
        (completion(None, reasoning_content="maybe SETTLE"), "empty", ""),
        (completion(" \n", reasoning="DECISION: SETTLE"), "empty", " \n"),
        (completion([{"type": "thinking", "thinking": "SETTLE"}, {"type": "text", "text": "REJECT"}]), "ok", "REJECT"),
        (completion("half a pair \ud83d"), "ok", "half a pair ?"),
    ],
)
def test_only_visible_content_is_the_reply(reply, status, text, tmp_path):
    with serve(lambda request: reply) as server:
        row = ask_server(server, tmp_path).replies.iloc[0]
    assert (row["status"], row["model_output"]) == (status, text)


@pytest.mark.parametrize(("finish_reason", "used"), [("length", 64), ("stop", 64), ("MAX_TOKENS", 60)])
def test_a_reply_that_used_up_the_limit_is_truncated_billed_and_names_the_limit(finish_reason, used, tmp_path):
    reply = completion("", finish_reason, {"prompt_tokens": 100, "completion_tokens": used})
    with serve(lambda request: reply) as server:
        run = ask_server(server, tmp_path, max_tokens=64, **PRICES)
    assert list(run.replies["status"]) == ["truncated"]
    assert run.cost_usd == pytest.approx((100 + 100 * used) / 1e6)
    assert "max_tokens of 64" in run.notices()[0]


@pytest.mark.parametrize(
    "refusal",
    [
        {"param": "max_tokens", "code": "unsupported_parameter"},
        {"message": "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."},
    ],
)
def test_the_token_limit_is_renamed_once_and_remembered_on_resuming(refusal, tmp_path):
    def script(request):
        if "max_tokens" in request:
            return 400, {"error": refusal}
        return (400, {"error": "no"}) if len(server.requests) == 3 else "answer"

    with serve(script) as server:
        ask_server(server, tmp_path, 3, concurrency=1)
        run = ask_server(server, tmp_path, 3, concurrency=1)
    assert [request.get("max_completion_tokens") for request in server.requests] == [None, 512, 512, 512, 512]
    assert run.complete and run.manifest.adaptations == ["max_completion_tokens"]


def test_a_run_whose_temperature_was_refused_is_not_labelled_with_it_and_still_resumes(tmp_path):
    refusal = (400, {"error": {"message": "Unsupported value: 'temperature'"}})
    with serve(lambda request: refusal if "temperature" in request else "answer") as server:
        ask_server(server, tmp_path, 4)
        run = ask_server(server, tmp_path, 4)
    assert run.complete
    assert run.settings["temperature"] is None
    assert "default was used" in run.notices()[0]


@pytest.mark.parametrize("message", ["temperature must be at most 1", "max_tokens is too large: 512"])
def test_a_disliked_value_is_an_error_rather_than_a_field_to_drop(message, tmp_path):
    with serve(lambda request: (400, {"error": {"message": message}})) as server:
        run = ask_server(server, tmp_path)
    assert (len(server.requests), run.manifest.adaptations) == (1, [])
    assert message in run.replies["error"][0]


def test_a_schema_is_sent_and_dropped_where_the_server_takes_none(tmp_path):
    refusal = (400, {"error": {"message": "response_format json_schema is not supported"}})
    with serve(in_turn(refusal, "{}")) as server:
        run = ask_server(server, tmp_path, [Prompt("c", [{"role": "user", "content": "x"}], schema={"type": "object"})])
    assert server.requests[0]["response_format"]["json_schema"]["schema"] == {"type": "object"}
    assert "response_format" not in server.requests[1]
    assert run.manifest.adaptations == ["no_response_format"]


def test_k_samples_are_k_requests_and_a_second_run_makes_none(tmp_path):
    with serve(in_turn("SETTLE", "REJECT", "REJECT", "unwanted")) as server:
        runs = [list(ask_server(server, tmp_path, k=3, concurrency=1).replies["model_output"]) for _ in range(2)]
    assert runs == [["SETTLE", "REJECT", "REJECT"]] * 2
    assert len(server.requests) == 3
    assert not any("n" in request for request in server.requests)


@pytest.mark.parametrize(
    ("text", "counted", "flagged"),
    [
        ("2024-01-01,0.9998\n" * 2200, 2050, True),
        ("2024-01-01,0.9998\n" * 500, 2048, True),
        ("2024-01-01,0.9998\n" * 200, 2400, False),
        ("The merchant received the payment yesterday. " * 200, 1400, False),
    ],
    ids=["far too few", "half", "figures", "prose"],
)
def test_an_implausibly_low_prompt_count_is_flagged(text, counted, flagged, tmp_path):
    with serve(lambda request: completion(usage={"prompt_tokens": counted, "completion_tokens": 5})) as server:
        run = ask_server(server, tmp_path, [Prompt("c", [{"role": "user", "content": text}])])
    assert ("OLLAMA_CONTEXT_LENGTH" in " ".join(run.notices())) == flagged


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ((401, {"error": {"message": "Incorrect key"}}), "check LOCAL_API_KEY"),
        ((400, [{"error": {"message": "API key not valid."}}]), "check LOCAL_API_KEY"),
        ({"error": {"code": 401, "message": "No auth"}}, "check LOCAL_API_KEY"),
        ((404, {"error": {"message": "model 'm' not found"}}), "does not serve the model 'm'"),
        ((400, {"error": {"message": "m is not a valid model ID"}}), "does not serve the model 'm'"),
        ((404, b"404 page not found"), "usually in /v1"),
        ((429, {"error": {"message": "quota", "code": "insufficient_quota"}}), "no credit"),
        ((200, b"<!doctype html>"), "not a chat-completions server"),
        ((307, b"", {"Location": "/elsewhere"}), "not a chat-completions server"),
    ],
)
def test_a_hopeless_run_stops_after_the_calls_in_flight_and_says_what_to_fix(fault, advice, tmp_path):
    with serve(lambda request: fault) as server, pytest.raises(InputError, match=advice):
        ask_server(server, tmp_path, 200, concurrency=4)
    assert len(server.requests) <= 4


def test_a_dead_server_stops_the_run_and_the_folder_can_be_used_again(tmp_path):
    with socket.socket() as bound_but_not_listening:
        bound_but_not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound_but_not_listening.getsockname()[1]}/v1"
        with pytest.raises(InputError, match=f"nothing answers at {url}"):
            ask(prompts(200), Asking(agent="local:m", base_url=url), tmp_path)
    with serve(lambda request: "answer") as server:
        assert ask_server(server, tmp_path).complete


@pytest.mark.parametrize("fault", [None, (502, b"Bad Gateway")])
def test_a_dead_server_behind_a_proxy_stops_the_run_after_one_round_of_retries(fault, tmp_path):
    with serve(lambda request: fault) as server, pytest.raises(InputError, match="has answered none"):
        ask_server(server, tmp_path, 200, concurrency=4)
    assert len(server.requests) <= 4 * 5


def test_cases_that_always_fail_do_not_keep_a_resumed_run_from_the_rest(tmp_path):
    def script(request):
        return (400, {"error": "too long"}) if request["messages"][0]["content"] == "case 0" else "answer"

    with serve(script) as server:
        runs = [ask_server(server, tmp_path, 2, k=55, concurrency=1).replies for _ in range(2)]
    assert [(replies["status"] == "ok").sum() for replies in runs] == [0, 55]


def test_a_server_that_fails_every_call_is_not_asked_them_all(tmp_path):
    with serve(lambda request: (500, {"error": "down"})) as server:
        run = ask_server(server, tmp_path, 500, max_retries=0, concurrency=2)
    assert len(server.requests) <= 52
    assert "in a row failed" in run.notices()[-1]


def test_retry_after_holds_back_the_retry(tmp_path):
    with serve(in_turn((429, {"error": "busy"}, {"Retry-After": "0.4"}), "answer")) as server:
        run = ask_server(server, tmp_path)
    assert server.arrivals[1][0] - server.arrivals[0][0] >= 0.39
    assert list(run.replies["retries"]) == [1]


def test_retry_after_holds_back_the_next_call_when_no_retry_is_left(tmp_path):
    with serve(in_turn((429, {"error": "busy"}, {"Retry-After": "0.4"}), "answer")) as server:
        ask_server(server, tmp_path, 2, max_retries=0, concurrency=1)
    assert server.arrivals[1][0] - server.arrivals[0][0] >= 0.39


def test_retry_after_may_be_a_date_or_milliseconds():
    assert 25 < retry_after_s({"retry-after": format_datetime(datetime.now(UTC) + timedelta(seconds=60))}) <= 60
    assert retry_after_s({"retry-after-ms": "250"}) == 0.25
    assert retry_after_s({"retry-after": "soon"}) is None


def test_a_very_long_retry_after_pauses_the_run(tmp_path):
    with serve(lambda request: (429, {"error": "busy"}, {"Retry-After": "3600"})) as server:
        assert "wait of 3600 seconds" in ask_server(server, tmp_path).notices()[-1]


def test_a_call_that_hangs_times_out(tmp_path):
    release = threading.Event()
    with serve(lambda request: release.wait(30) and "late") as server:
        ask_server(server, tmp_path, timeout_s=0.2, max_retries=0)
        release.set()
    assert "timeout_s" in read_run(tmp_path).replies["error"][0]


def test_calls_are_concurrent(tmp_path):
    together = threading.Barrier(8, timeout=30)
    with serve(lambda request: str(together.wait())) as server:
        assert ask_server(server, tmp_path, 16, concurrency=8, max_retries=0).complete


def test_the_complete_endpoint_address_is_accepted(tmp_path):
    with serve(lambda request: "answer") as server:
        ask_server(server, tmp_path, base_url=f"{server.url}/chat/completions/")
    assert server.arrivals[0][1] == "/v1/chat/completions"
