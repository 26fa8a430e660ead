"""No finished reply is lost and none is asked twice, however a run ends."""

import asyncio
import errno
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from irrevocable.agents import Asking, Prompt, ask, read_run
from irrevocable.agents.journal import Journal
from irrevocable.errors import InputError
from support.asking import ask_server, prompts
from support.endpoint import serve

SCRIPT = """
import signal, sys
from support.asking import prompts
from irrevocable.agents import Asking, ask
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
{}
ask(prompts(200), Asking(agent="local:m", base_url=sys.argv[1], concurrency=8), sys.argv[2])
"""


def start(server, folder, preamble=""):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", SCRIPT.format(preamble), server.url, folder]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def echo(request):
    return request["messages"][0]["content"]


def stored(folder):
    return [json.loads(line) for line in (folder / "responses.jsonl").read_bytes().split(b"\n") if line]


def assert_each_recorded_once(folder):
    assert sorted((row["case_id"], row["model_output"]) for row in stored(folder)) == sorted(
        (f"c{number}", f"case {number}") for number in range(200)
    )


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_run_stopped_half_way_resumes_and_repeats_only_calls_in_flight(how, tmp_path):
    halfway, stopped = threading.Event(), threading.Event()

    def stall_after_100(request):
        if len(server.requests) > 100:
            halfway.set()
            stopped.wait(60)
        return echo(request)

    with serve(stall_after_100) as server:
        process = start(server, tmp_path)
        assert halfway.wait(60)
        with pytest.raises(InputError, match="another process"):
            ask_server(server, tmp_path, 200)
        process.send_signal(how)
        process.communicate(timeout=60)
        stopped.set()
        assert 92 <= len(stored(tmp_path)) <= 100
        assert not read_run(tmp_path).complete
        assert ask_server(server, tmp_path, 200).complete
    assert_each_recorded_once(tmp_path)
    assert 200 < len(server.requests) <= 208


def test_a_file_that_can_grow_no_further_loses_no_reply(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    with serve(echo) as server:
        _, said = start(server, tmp_path, limit).communicate(timeout=60)
        assert "Finished replies are kept" in said
        assert 50 < len(server.requests) < 200
        ask_server(server, tmp_path, 200)
    assert_each_recorded_once(tmp_path)
    assert len(server.requests) == 200


def test_a_full_disk_stops_the_asking_and_loses_no_reply(tmp_path, monkeypatch):
    def full(self, call):
        raise OSError(errno.ENOSPC, "No space left on device")

    with serve(echo) as server:
        with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
            patch.setattr(Journal, "_append", full)
            ask_server(server, tmp_path, 200, concurrency=8)
        assert len(server.requests) <= 8
        ask_server(server, tmp_path, 200)
    assert_each_recorded_once(tmp_path)
    assert len(server.requests) == 200


@pytest.mark.parametrize(("cut", "asked_again"), [(20, 1), (1, 0)], ids=["half a record", "only the line end"])
def test_a_torn_last_line_is_mended_before_appending(cut, asked_again, tmp_path, capsys):
    path = tmp_path / "responses.jsonl"
    with serve(echo) as server:
        ask_server(server, tmp_path, 3)
        for _ in range(2):
            path.write_bytes(path.read_bytes()[:-cut])
            assert read_run(tmp_path).complete == (not asked_again)
            assert ask_server(server, tmp_path, 3).complete
    assert len(stored(tmp_path)) == 3
    assert len(server.requests) == 3 + 2 * asked_again
    assert ("torn last line" in capsys.readouterr().err) == bool(asked_again)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[1][:30], "line 2: this record is damaged"),
        (lambda lines: lines[0], "line 2: sample 0 of c0 is recorded twice"),
        (lambda lines: b'{"case_id": "c1"}', "line 2: sample: Field required"),
        (lambda lines: lines[1].replace(b'"c1"', b'"zz"'), "line 2: sample 0 of zz is not part"),
    ],
)
def test_damage_inside_the_file_is_an_error_naming_the_line_and_nothing_is_asked(damage, message, tmp_path):
    path = tmp_path / "responses.jsonl"
    with serve(echo) as server:
        ask_server(server, tmp_path, 3, concurrency=1)
        lines = path.read_bytes().split(b"\n")
        path.write_bytes(damaged := b"\n".join([lines[0], damage(lines), *lines[2:]]))
        with pytest.raises(InputError, match=message):
            ask_server(server, tmp_path, 3)
    assert path.read_bytes() == damaged
    assert len(server.requests) == 3


def test_records_joined_by_carriage_returns_are_not_trimmed_as_a_torn_line(tmp_path):
    path = tmp_path / "responses.jsonl"
    ask(prompts(3), Asking(agent="mock:x"), tmp_path)
    path.write_bytes(joined := path.read_bytes().replace(b"\n", b"\r").replace(b"\r", b"\n", 1))
    with pytest.raises(InputError, match="line 2"):
        ask(prompts(3), Asking(agent="mock:x"), tmp_path)
    assert path.read_bytes() == joined


def test_unicode_line_separators_and_an_editors_resave_leave_one_record(tmp_path):
    text = "a\u2028b\u2029c\x85d\x0be\r\nf"
    with serve(lambda request: text) as server:
        ask_server(server, tmp_path)
        resaved = "\ufeff" + json.dumps(stored(tmp_path)[0], ensure_ascii=False) + "\r\n\r\n"
        (tmp_path / "responses.jsonl").write_bytes(resaved.encode())
        assert list(ask_server(server, tmp_path).replies["model_output"]) == [text]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"agent": "local:other"}, "agent was 'local:m', now 'local:other'"),
        ({"temperature": 0.7}, "temperature was 0.0, now 0.7"),
        ({"max_tokens": 9}, "max_tokens was 512"),
        ({"k": 2}, "k was 1"),
        ({"asked": [Prompt("c0", [{"role": "user", "content": "reworded"}])]}, "prompts have changed"),
    ],
)
def test_changed_settings_are_refused_and_the_run_is_untouched(change, message, tmp_path):
    with serve(echo) as server:
        ask_server(server, tmp_path)
        before = {path: path.read_bytes() for path in tmp_path.glob("*.json*")}
        with pytest.raises(InputError, match=message):
            ask_server(server, tmp_path, **change)
    assert {path: path.read_bytes() for path in tmp_path.glob("*.json*")} == before


def test_a_corrected_label_is_never_silently_ignored_and_costs_no_call(tmp_path):
    def ask_with(**case):
        return ask(prompts(), Asking(agent="local:m", base_url=server.url), tmp_path, cases=[case])

    with serve(echo) as server:
        ask_with(label="SETTLE", peak=float("nan"))
        assert ask_with(label="SETTLE", peak=float("nan"), added=1).complete
        with pytest.raises(InputError, match=r"cases\.jsonl, line 1: this case's label has changed"):
            ask_with(label="REJECT")
        (tmp_path / "cases.jsonl").unlink()
        assert ask_with(label="REJECT").cases == [{"label": "REJECT"}]
    assert len(server.requests) == 1


def test_someone_elses_replies_are_never_overwritten(tmp_path):
    (tmp_path / "responses.jsonl").write_text('{"case_id": "C01", "model_output": "mine"}\n')
    with pytest.raises(InputError, match="cannot be resumed"):
        ask(prompts(), Asking(agent="mock:x"), tmp_path)


def test_a_later_format_is_refused_by_name(tmp_path):
    ask(prompts(), Asking(agent="mock:x"), tmp_path)
    manifest = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(InputError, match="format version 2"):
        read_run(tmp_path)


def test_asking_works_inside_a_running_event_loop_and_shows_progress(tmp_path, capsys):
    async def cell():
        return ask(prompts(3), Asking(agent="mock:x"), tmp_path)

    assert asyncio.run(cell()).complete
    shown = capsys.readouterr().err
    assert "3/3" in shown and "errors 0, spend $0.0000" in shown
