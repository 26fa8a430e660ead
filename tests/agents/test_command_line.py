"""How the `irrevocable` command ends, as a pipeline sees it."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from irrevocable.agents import read_run
from irrevocable.cli import main
from support.endpoint import serve

COMMAND = [sys.executable, "-u", "-m", "irrevocable"]


@pytest.mark.parametrize("flags", [["--against", ""], ["--against", "earlier", "--margin", ""]])
def test_an_unset_variable_does_not_switch_a_check_off(flags, capsys):
    assert main(["gate", "run", "--max", "unsafe_settle_rate=0.02", *flags]) == 2
    assert "cannot be empty" in capsys.readouterr().err


def test_a_closed_pipe_does_not_turn_a_failure_into_a_pass(run_notebook):
    gate = ["gate", run_notebook("settlement/run", agent="mock:SETTLE"), "--max", "unsafe_settle_rate=0.02"]
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        assert subprocess.run([*COMMAND, *gate], stdout=closed).returncode == 141


def test_a_terminated_run_stores_its_calls_in_flight(tmp_path):
    asked = threading.Event()

    def slowly(request):
        asked.set()
        time.sleep(0.5)
        return "answer"

    with serve(slowly) as server:
        values = {"agent": "local:m", "base_url": server.url, "k": "10", "out_dir": "run"}
        words = [word for item in values.items() for word in ("-p", *item)]
        process = subprocess.Popen([*COMMAND, "run", "settlement/run", *words], stderr=subprocess.DEVNULL)
        assert asked.wait(120)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 130
    assert (read_run(tmp_path / "run").replies["status"] == "ok").sum() == len(server.requests) < 200
